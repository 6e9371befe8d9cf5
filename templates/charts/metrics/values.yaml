cluster: unnamed
image: registry.example.com/metrics:1.4.0
replicas: 1
