apiVersion: fleettree.dev/v1
kind: Provider
metadata: {name: metal-a}
spec:
  family: metal
  manifests: [{path: templates/controller.yaml.j2}]
  shared:
    manifests: [{path: templates/metal-shared.yaml}]
