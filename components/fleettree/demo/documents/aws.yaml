apiVersion: fleettree.dev/v1
kind: Provider
metadata: {name: aws}
spec:
  releases:
    - {name: aws-provider, chart: "oci://registry.example.com/placeholder", version: 1.0.0, via: flux}
