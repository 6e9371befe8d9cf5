apiVersion: fleettree.dev/v1
kind: Provider
metadata: {name: vsphere}
spec:
  releases:
    - {name: vsphere-provider, chart: "oci://registry.example.com/placeholder", version: 1.0.0, via: flux}
