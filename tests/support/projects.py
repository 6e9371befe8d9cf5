"""A fleet repository in a temporary folder, driven through the real `pulumi` and `fleettree`."""

import json
import os
import shutil
import signal
import subprocess
import sys
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fleettree import programs
from fleettree.formats.json_text import to_yaml
from fleettree.stack.state import State
from support.documents import connection, document
from support.vault import VAULT, vault_variables

REPOSITORY = Path(__file__).parents[2]
_SECONDS = 240


def kill(process):
    """The command and the engine share a process group. The plugin must notice by itself."""
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


@dataclass
class Result:
    code: int
    stdout: str
    text: str  # both streams, on one line, as Pulumi wraps its messages

    def __contains__(self, words):
        return words in self.text


@cache
def _stand_in_for_pip():
    """Pulumi lists the packages at every run, for half a second. This gives pip's answer from memory."""
    command = [sys.executable, "-m", "pip", "list", "-v", "--format", "json", "--disable-pip-version-check"]
    return f"print({subprocess.run(command, capture_output=True, text=True, check=True).stdout!r})\n"


class FleetProject:
    """Its `name` is unique, so tests that share control planes put it in their objects' names.

    Its secrets provider is a stand-in for Vault, since each `pulumi` takes up to a second to turn a
    passphrase into a key. `secrets="passphrase"` gives Pulumi's default.
    """

    def __init__(self, root, kubeconfig, name=None, granularity="profile", secrets=VAULT):
        self.granularity, self.secrets = granularity, secrets
        self.root, self.name = root, name or f"t{uuid.uuid4().hex[:7]}"
        (root / "state").mkdir(parents=True)
        (root / "tmp").mkdir()
        shutil.copytree(REPOSITORY / "plugins", root / "plugins")
        shutil.copy(REPOSITORY / "__main__.py", root)
        shutil.copy(kubeconfig, root / "kubeconfig")
        self.file("pip.py", _stand_in_for_pip())
        settings = (REPOSITORY / "Pulumi.yaml").read_text()
        self.file("Pulumi.yaml", settings.replace("name: fleettree", f"name: {self.name}", 1))
        path = [Path(sys.executable).parent, programs.find("pulumi").parent, os.environ["PATH"]]
        self.variables = programs.child_environment() | {
            "PATH": os.pathsep.join(map(str, path)),
            "TMPDIR": str(root / "tmp"),
            "PULUMI_HOME": str(root / "pulumi-home"),
            "PULUMI_BACKEND_URL": f"file://{root / 'state'}",
            "PULUMI_CONFIG_PASSPHRASE": "for tests",
            "PULUMI_PYTHON_CMD": sys.executable,
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "GOGC": "400",  # Go programs that end within seconds need hardly collect garbage.
            **vault_variables(),
        }
        self.pulumi("stack", "init", "dev", f"--secrets-provider={secrets}")

    def file(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)
        return path

    def share_secrets_provider(self, stack):
        """With a stack that `fleettree` is yet to create."""
        if not (self.root / (settings := f"stacks/Pulumi.{stack}.yaml")).exists():
            self.file(settings, to_yaml({"secretsprovider": self.secrets}))

    def write(self, *documents, **fleet):
        """Replaces the environment's documents."""
        spec = {"management": connection("management"), "deleteTimeout": "1m"} | fleet
        if "delivery" not in fleet and self.granularity != "object":
            spec.setdefault("granularity", self.granularity)
        everything = [document("Fleet", "dev", **spec), *documents]
        self.file("stacks/dev/fleet.yaml", "---\n".join(map(to_yaml, everything)))

    def chart(self, name, *objects, crds=(), values=None):
        """Replaces a local chart. An object may be a template's text."""
        folder = f"charts/{name}"
        shutil.rmtree(self.root / folder, ignore_errors=True)
        self.file(f"{folder}/Chart.yaml", to_yaml({"apiVersion": "v2", "name": name, "version": "0.1.0"}))
        self.file(f"{folder}/values.yaml", to_yaml(values or {}))
        for directory, contents in (("templates", objects), ("crds", crds)):
            for index, each in enumerate(contents):
                self.file(
                    f"{folder}/{directory}/{index}.yaml", each if isinstance(each, str) else to_yaml(each)
                )
        return folder

    def start(self, *command, **variables):
        pipe = subprocess.PIPE
        environment = self.variables | variables
        return subprocess.Popen(
            command,
            cwd=self.root,
            env=environment,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )

    def run(self, *command, code=0, **variables):
        """`code` is the exit code to expect: None for any, "failure" for any but 0."""
        process = self.start(*command, **variables)
        stdout, stderr = process.communicate(timeout=_SECONDS)
        shown = f"{' '.join(command)} gave {process.returncode}:\n{stdout}\n{stderr}"
        assert "Traceback" not in shown and "a bug in fleettree" not in shown, shown
        assert process.returncode != 0 if code == "failure" else code in (None, process.returncode), shown
        return Result(process.returncode, stdout, " ".join(f"{stdout} {stderr}".split()))

    def pulumi(self, *arguments, **options):
        return self.run("pulumi", *arguments, "--non-interactive", **options)

    def cli(self, *arguments, **options):
        return self.run("fleettree", *arguments, **options)

    def up(self, *arguments, **options):
        return self.pulumi("up", "--yes", "--skip-preview", *arguments, **options)

    def destroy(self, *arguments, **options):
        return self.pulumi("destroy", "--yes", "--skip-preview", *arguments, **options)

    def retire(self, cluster, *arguments, **options):
        urn = self.cli("urn", cluster).stdout.strip()
        return self.destroy("--target", urn, "--target-dependents", *arguments, **options)

    def resources(self):
        """Loading the state also checks its integrity."""
        deployment = json.loads(self.pulumi("stack", "export").stdout)["deployment"]
        return (deployment or {}).get("resources") or []

    def leaves(self):
        exported = json.loads(self.pulumi("stack", "export", "--show-secrets").stdout)
        return sorted(map(str, State(exported).by_leaf))

    def lose_state(self):
        shutil.rmtree(self.root / "state" / ".pulumi")
