"""Brings repositories, downloads and charts to this machine, by the lock, and builds kustomizations."""
