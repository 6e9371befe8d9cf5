"""What the process environment says about where programs live and how they run."""

import os
from pathlib import Path


def cache_directory() -> Path:
    if chosen := os.environ.get("FLEETTREE_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "fleettree"


def bin_directory() -> Path:
    """Holds the installed programs and nothing else, so it is safe to put on PATH."""
    return cache_directory() / "bin"


def child_environment() -> dict[str, str]:
    """The environment without Pulumi's variables, which hold the passphrase and decrypted config."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")}
