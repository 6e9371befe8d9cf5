"""What a change to the files does to the fleet: the `plan` command."""
