apiVersion: fleettree.dev/v1
kind: Cluster
metadata:
  name: edge-3
  labels: {core-addons: enabled, region: us}
spec:
  connection: {kubeconfig: .fleettree/sandbox/kubeconfig, context: edge-3}
