"""Finds and installs the programs that fleettree runs."""
