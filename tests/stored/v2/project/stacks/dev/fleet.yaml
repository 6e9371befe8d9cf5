apiVersion: fleettree.dev/v1
kind: Fleet
metadata: {name: dev}
spec:
  management: {kubeconfig: kubeconfig, context: management}
  deleteTimeout: 1m
  granularity: profile
---
apiVersion: fleettree.dev/v1
kind: Provider
metadata: {name: metal}
spec:
  manifests:
    - objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: stored-provider}}]
  shared:
    manifests:
      - objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: stored-family}}]
---
apiVersion: fleettree.dev/v1
kind: Cluster
metadata: {name: edge-1}
spec:
  connection: {kubeconfig: kubeconfig, context: edge-1}
  providers: [metal]
  manifests:
    - objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: stored-definition}}]
---
apiVersion: fleettree.dev/v1
kind: Cluster
metadata: {name: edge-2}
spec:
  connection: {kubeconfig: kubeconfig, context: edge-2}
---
apiVersion: fleettree.dev/v1
kind: Profile
metadata: {name: shared}
spec:
  allClusters: true
  manifests:
    - target: management
      objects:
        - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "stored:shared"}}
---
apiVersion: fleettree.dev/v1
kind: Profile
metadata: {name: addons}
spec:
  clusterNames: [edge-1]
  dependsOn: [shared]
  adopt: keep
  manifests:
    - objects:
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: stored-adopted}, data: {key: value}}
        - {apiVersion: v1, kind: Secret, metadata: {name: stored-secret}, stringData: {key: value}}
        - {apiVersion: stored.example.com/v1, kind: Widget, metadata: {name: stored-widget}, spec: {size: 1}}
  releases:
    - {name: stored, chart: chart, values: {nested: {greeting: hello}}}
---
apiVersion: fleettree.dev/v1
kind: Profile
metadata: {name: hooked}
spec:
  clusterNames: [edge-1]
  manifests:
    - objects:
        - {apiVersion: v1, kind: ConfigMap, metadata: {name: stored-late, annotations: {fleettree.dev/wave: "1"}}}
        - apiVersion: v1
          kind: ConfigMap
          metadata: {name: stored-hook, annotations: {fleettree.dev/hook: pre-install}}
