apiVersion: v1
kind: Namespace
metadata: {name: metal-webhooks}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: hosts.metal.example.com}
spec:
  group: metal.example.com
  scope: Namespaced
  names: {kind: Host, plural: hosts}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: metal-webhook, namespace: metal-webhooks}
spec:
  selector:
    matchLabels: {app: metal-webhook}
  template:
    metadata:
      labels: {app: metal-webhook}
    spec:
      containers: [{name: webhook, image: "registry.example.com/metal-webhook:1.0.0"}]
