"""The environment variables under which plain `pulumi` works in a project."""

import os
import shutil
import sys
from pathlib import Path

from fleettree import programs
from fleettree.runner.backend import LOCAL, local_backend_variables
from fleettree.runner.project import Project

SANDBOX_DIRECTORY = f"{LOCAL}/sandbox"


def variables_for(project: Project) -> dict[str, str]:
    return {
        "PATH": _search_path(),
        "PULUMI_PYTHON_CMD": sys.executable,
        "PULUMI_SKIP_UPDATE_CHECK": "true",
    } | local_backend_variables(project.root, project.settings)


def _search_path() -> str:
    """The cache comes last, so that it hides no program of the user's, unless their pulumi is too old."""
    cache, scripts = str(programs.bin_directory()), str(Path(sys.executable).parent)
    folders = [each for each in os.environ.get("PATH", "").split(os.pathsep) if each != cache]
    if scripts not in folders:
        folders.insert(0, scripts)
    folders.append(cache)
    chosen = programs.find("pulumi")
    if shutil.which("pulumi", path=os.pathsep.join(folders)) != str(chosen):
        folders.insert(0, str(chosen.parent))
    return os.pathsep.join(dict.fromkeys(folders))
