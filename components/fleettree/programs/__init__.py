"""Finds the programs that fleettree runs, and installs the missing ones into a user cache."""

from fleettree.programs.catalog import DEVELOPMENT, RUNTIME, SANDBOX
from fleettree.programs.environment import bin_directory, cache_directory, child_environment
from fleettree.programs.installer import install
from fleettree.programs.lookup import MissingProgram, find

__all__ = [
    "DEVELOPMENT",
    "RUNTIME",
    "SANDBOX",
    "MissingProgram",
    "bin_directory",
    "cache_directory",
    "child_environment",
    "find",
    "install",
]
