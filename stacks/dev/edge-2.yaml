apiVersion: fleettree.dev/v1
kind: Cluster
metadata:
  name: edge-2
  labels: {core-addons: enabled, region: eu}
spec:
  connection: {kubeconfig: .fleettree/sandbox/kubeconfig, context: edge-2}
