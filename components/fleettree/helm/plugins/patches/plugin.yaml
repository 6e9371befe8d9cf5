apiVersion: v1
type: postrenderer/v1
name: fleettree-patches
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: env
      args: ["${FLEETTREE_PYTHON}", -P, -m, fleettree.helm.post_renderer]
