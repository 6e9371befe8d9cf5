apiVersion: fleettree.dev/v1
kind: Provider
metadata: {name: addon}
spec:
  manifests: [{path: templates/controller.yaml.j2}]
---
# No machines stand behind this one: it is only its Cluster API object.
apiVersion: fleettree.dev/v1
kind: Cluster
metadata: {name: lab}
spec:
  providers: [addon]
  manifests:
    - objects:
        - {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: lab, namespace: default}}
