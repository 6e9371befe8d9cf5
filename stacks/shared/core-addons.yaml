apiVersion: fleettree.dev/v1
kind: Profile
metadata: {name: core-addons}
spec:
  clusterSelector:
    matchLabels: {core-addons: enabled}
  manifests:
    - path: templates/orchestrator.yaml.j2
      target: management
    - path: templates/cluster-info.yaml.j2
  releases:
    - name: metrics
      namespace: monitoring
      chart: templates/charts/metrics
      values:
        cluster: "{{ cluster.name }}"
        image: "{{ vars.registry }}/metrics:1.4.0"
        replicas: "{{ vars.replicas }}"
