"""Starts the stock Kubernetes plugin: the one on PATH, else Pulumi's, downloaded if it is missing."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from fleettree import programs

_PROGRAM = "pulumi-resource-kubernetes"


def main() -> None:
    found = shutil.which(_PROGRAM)
    if found is None:
        wanted = version("pulumi-kubernetes")
        home = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi")
        found = str(home / "plugins" / f"resource-kubernetes-v{wanted}" / _PROGRAM)
        install = [str(programs.find("pulumi")), "plugin", "install", "resource", "kubernetes", wanted]
        # Standard output is for the plugin's port, and inside the project Pulumi would find this launcher.
        if not Path(found).exists() and subprocess.run(install, stdout=sys.stderr, cwd="/").returncode:
            sys.exit(f"{_PROGRAM} {wanted} is not on PATH and could not be downloaded")
    os.execv(found, [found, *sys.argv[1:]])


if __name__ == "__main__":
    main()
