"""What the command, the program and the plugin agree on."""
