"""Stand-ins for the kubelet and for controllers that cannot run in the sandbox."""
