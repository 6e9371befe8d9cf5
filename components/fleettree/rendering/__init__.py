"""Turns one entry of `manifests` or `releases` into objects. It reads files, and runs sops and kustomize."""
