# The dev fleet lives in the sandbox: `fleettree sandbox up` starts these four control planes.
apiVersion: fleettree.dev/v1
kind: Fleet
metadata: {name: dev}
spec:
  management: {kubeconfig: .fleettree/sandbox/kubeconfig, context: management}
  granularity: profile
  include: [stacks/shared/*.yaml]
  vars: {registry: registry.example.com, replicas: 1}
