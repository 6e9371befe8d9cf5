# Point the contexts at clusters of your own. With no `kubeconfig`, they are looked up in $KUBECONFIG.
apiVersion: fleettree.dev/v1
kind: Fleet
metadata: {name: staging}
spec:
  management: {context: staging-management}
  granularity: profile
  include: [stacks/shared/*.yaml]
  vars: {registry: registry.example.com, replicas: 1}
---
apiVersion: fleettree.dev/v1
kind: Cluster
metadata:
  name: staging-eu
  labels: {core-addons: enabled, region: eu}
spec:
  connection: {context: staging-eu}
