"""A shell outside the checkout. INSTALL_FROM names a source other than a fresh wheel, such as a Git URL."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fleettree import programs
from support.projects import REPOSITORY


class Shell:
    """Variables and the working directory last from one script to the next."""

    def __init__(self, folder, variables):
        self.folder, self.variables = folder, variables | {"PWD": str(folder)}
        sections = (REPOSITORY / "docs/tutorial.md").read_text().split("\n## ")[1:]
        self.unread = [
            (section.partition("\n")[0], "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", section)))
            for section in sections
        ]

    def follow(self, heading):
        """Runs the tutorial's next section."""
        found, script = self.unread.pop(0)
        assert found == heading
        return self.run(script)

    def run(self, script):
        saved = self.folder / "variables"
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", f'{script}\nenv -0 > "$0"', saved],
            cwd=self.variables["PWD"],
            env=self.variables,
            input="",
            capture_output=True,
            text=True,
            timeout=900,
        )
        print(f"$ {script}\n{done.stdout}{done.stderr}")
        assert done.returncode == 0
        self.variables = dict(entry.split("=", 1) for entry in saved.read_text().split("\0") if entry)
        return done.stdout


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    if given := os.environ.get("INSTALL_FROM"):
        return given
    built = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", built, REPOSITORY], check=True)
    return str(next(built.glob("*.whl")))


@pytest.fixture(scope="session")
def installed(source, tmp_path_factory):
    """The tutorial's first section has been run."""
    folder = tmp_path_factory.mktemp("user").resolve()
    (folder / "bin").mkdir()
    (folder / "bin/python3").symlink_to(Path(sys.executable).resolve())
    inherited = {name: value for name, value in programs.child_environment().items() if name != "PYTHONPATH"}
    identity = {
        f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
    }
    own = {
        "SOURCE": source,
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PIP_CONSTRAINT": str(REPOSITORY / "constraints.txt"),
        "PULUMI_HOME": str(folder / "pulumi-home"),
        "GIT_CONFIG_GLOBAL": os.devnull,
    }
    shell = Shell(folder, inherited | identity | own)
    shell.follow("Install")
    assert shell.run("python -c 'import fleettree; print(fleettree.__file__)'").startswith(str(folder))
    return shell


@pytest.fixture
def shell(installed):
    variables = installed.variables
    yield installed
    installed.variables = variables
