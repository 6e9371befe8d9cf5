"""An environment in a temporary folder. Each plan is also checked against that of its conversion."""

import base64
import io
import tarfile
from pathlib import Path

import pytest

from fleettree.errors import BadInput
from fleettree.formats.json_text import to_yaml
from fleettree.loading.converting import convert_files
from fleettree.loading.environments import load_environment
from fleettree.planning.planner import OFFLINE, make_plan

SAMPLES = Path(__file__).parents[3] / "shared" / "samples"


def document(api_version, kind, name, namespace=None, *, labels=None, annotations=None, **content):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {k: v for k, v in metadata.items() if v},
    } | content


def fleet(**spec):
    return document("fleettree.dev/v1", "Fleet", "dev", spec={"management": {"context": "hub"}} | spec)


def cluster(name, namespace=None, spec=None, **labels):
    spec = {"connection": {"context": name}} | (spec or {})
    return document("fleettree.dev/v1", "Cluster", name, namespace, labels=labels, spec=spec)


def config_map(name, namespace="default", *, template=False, **data):
    annotations = {"projectsveltos.io/template": "ok"} if template else None
    return document("v1", "ConfigMap", name, namespace, annotations=annotations, data=data)


def secret(name, namespace="default", type="Opaque", **data):
    encoded = {key: base64.b64encode(text.encode()).decode() for key, text in data.items()}
    return document("v1", "Secret", name, namespace, type=type, data=encoded)


def note(name, namespace="default", **data):
    """A manifest as text."""
    return to_yaml(config_map(name, namespace, **data))


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return {"kustomize.tar.gz": base64.b64encode(packed.getvalue()).decode()}


def rendered(plan):
    return [
        (
            part.name,
            part.after,
            part.adopt,
            part.wait,
            leaf.id,
            leaf.body,
            leaf.shown,
            leaf.keep_when,
            leaf.needs,
        )
        for part, leaf in plan.leaves()
    ]


def leaves(plan, owner):
    """By name, without the namespaces that are only implied."""
    return {
        leaf.id.ref.name: leaf
        for part, leaf in plan.leaves()
        if part.owner.name == owner and not leaf.implicit
    }


def served(plan):
    return [name for name, each in plan.clusters.items() if each.profiles]


def warned(plan):
    return "\n".join(map(str, plan.warnings))


class Workspace:
    def __init__(self, root):
        self.root = root
        self.directory = root / "stacks" / "dev"
        self.write("Pulumi.yaml", "name: test\nruntime: python\n")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def put(self, *documents):
        has_fleet = any(each.get("kind") == "Fleet" for each in documents)
        self.write(
            "stacks/dev/all.yaml",
            "---\n".join(map(to_yaml, documents if has_fleet else (fleet(), *documents))),
        )

    def plan(self, *documents, facts=OFFLINE):
        self.put(*documents)
        plan = make_plan(load_environment(self.root, self.directory), facts)
        self.write("stacks/converted/all.yaml", convert_files(self.root, [self.directory]).text)
        converted = make_plan(load_environment(self.root, self.root / "stacks" / "converted"), facts)
        assert rendered(converted) == rendered(plan)
        assert converted.waves == plan.waves
        return plan

    def refusal(self, *documents):
        with pytest.raises(BadInput) as raised:
            self.plan(*documents)
        assert all(problem.location for problem in raised.value.problems)
        return str(raised.value)

    def line_of(self, text):
        lines = (self.directory / "all.yaml").read_text().splitlines()
        return f"stacks/dev/all.yaml:{next(n for n, line in enumerate(lines, 1) if text in line)}:"
