"""What fleettree needs of the machine that it is installed on."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import fleettree

SOURCES = sorted(Path(fleettree.__file__).parent.rglob("*.py"))


def test_windows_is_pointed_to_wsl():
    program = "import sys; sys.platform = 'win32'; sys.modules['fcntl'] = None; import fleettree.cli"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch(r"error: .* WSL .*\n", done.stderr)


def test_no_source_uses_what_only_linux_has():
    linux_only = re.compile(r"/proc\b|/dev/shm|memfd|pidfd|prctl|O_TMPFILE|sched_getaffinity|epoll|pipe2")
    assert [path.name for path in SOURCES if linux_only.search(path.read_text())] == []


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name.partition(".")[0] for each in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["go-templates"]
    declared = {re.match(r"[\w-]+", each)[0] for each in requirements}
    imported = {name for path in SOURCES for name in imported_packages(path)}
    providers = packages_distributions()
    undeclared = [
        name
        for name in imported - sys.stdlib_module_names - {"fleettree"}
        if not declared & {each.lower().replace("_", "-") for each in providers[name]}
    ]
    assert undeclared == []
