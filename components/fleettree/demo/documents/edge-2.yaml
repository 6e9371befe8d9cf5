apiVersion: fleettree.dev/v1
kind: Cluster
metadata:
  name: edge-2
  labels: {core-addons: enabled, region: eu}
spec:
  connection: {kubeconfig: .fleettree/sandbox/kubeconfig, context: edge-2}
  providers: [vsphere]
  releases:
    - {name: edge-2-machines, chart: "oci://registry.example.com/placeholder", version: 1.0.0, via: flux}
