# Point the contexts at clusters of your own. With no `kubeconfig`, they are looked up in $KUBECONFIG.
apiVersion: fleettree.dev/v1
kind: Fleet
metadata: {name: prod}
spec:
  management: {context: prod-management}
  granularity: profile
  include: [stacks/shared/*.yaml]
  vars: {registry: registry.example.com, replicas: 2}
  maxDeletions: 20
---
apiVersion: fleettree.dev/v1
kind: Cluster
metadata:
  name: prod-eu
  labels: {core-addons: enabled, region: eu}
spec:
  connection: {context: prod-eu}
  protect: true
---
apiVersion: fleettree.dev/v1
kind: Cluster
metadata:
  name: prod-us
  labels: {core-addons: enabled, region: us}
spec:
  connection: {context: prod-us}
  protect: true
