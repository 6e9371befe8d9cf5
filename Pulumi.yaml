name: fleettree
description: Add-ons for a fleet of Kubernetes clusters
runtime: python
stackConfigDir: stacks
plugins:
  providers:
    - name: fleettree
      path: plugins
    # Named here so that Pulumi downloads the stock plugin only if something uses it.
    - name: kubernetes
      path: plugins
