apiVersion: fleettree.dev/v1
kind: Profile
metadata: {name: placement}
spec:
  clusterNames: [edge-1, edge-2, edge-3]
  manifests:
    - objects:
        - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: app-reader}}
