"""Where a project is. With `main:`, Pulumi starts the program and the plugin in a folder below it."""

from pathlib import Path

PROJECT_FILE = "Pulumi.yaml"


def find_root() -> Path | None:
    """Finds the folder of Pulumi.yaml, here or above."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / PROJECT_FILE).is_file()), None)
