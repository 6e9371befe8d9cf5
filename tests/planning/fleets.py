"""Writes small fleets as files, and plans them."""

import pytest

from fleettree.errors import BadInput
from fleettree.formats.json_text import to_yaml
from fleettree.loading.environments import load_environment
from fleettree.planning.planner import make_plan
from fleettree.rendering.scope import Facts


def document(kind, name, spec, **metadata):
    metadata = {"name": name} | metadata
    return {"apiVersion": "fleettree.dev/v1", "kind": kind, "metadata": metadata, "spec": spec}


def cluster(name, labels=None, **spec):
    return document("Cluster", name, {"connection": {"context": name}} | spec, labels=labels or {})


def profile(name, *objects, on=None, **spec):
    """For all clusters, or for those that have the labels `on`. Strings in `objects` are templates."""
    picks = {"clusterSelector": {"matchLabels": on}} if on else {"allClusters": True}
    return document("Profile", name, picks | contents(*objects) | spec)


def provider(name, *objects, **spec):
    return document("Provider", name, contents(*objects) | spec)


def contents(*objects, **entry):
    return {"manifests": [{"objects": list(objects), "format": "jinja"} | entry]} if objects else {}


def manifest(kind, name, api="v1", metadata=None, **fields):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name} | (metadata or {})} | fields


def config(name, **data):
    return manifest("ConfigMap", name, data=data)


def crd(plural="widgets"):
    spec = {"group": "example.com", "names": {"kind": plural[:-1].title(), "plural": plural}}
    return manifest("CustomResourceDefinition", f"{plural}.example.com", "apiextensions.k8s.io/v1", spec=spec)


def release(name="app", **fields):
    return {"name": name, "chart": "chart"} | fields


def chart(*templates, **files):
    """The files of the local chart that `release` names. A template is text or an object."""
    texts = (each if isinstance(each, str) else to_yaml(each) for each in templates)
    own = {
        "Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
        "templates/all.yaml": "---\n".join(texts),
    }
    return {f"chart/{name}": text for name, text in (own | files).items()}


def write(root, *documents, files=None, environment="dev", **fleet):
    fleet = document("Fleet", environment, {"management": {"context": "management"}} | fleet)
    text = "---\n".join(map(to_yaml, (fleet, *documents)))
    own = {"Pulumi.yaml": "{name: test, runtime: python}", f"stacks/{environment}/fleet.yaml": text}
    for name, content in (own | (files or {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content, "utf-8")


def planned(root, *documents, secrets=None, **options):
    write(root, *documents, **options)
    facts = Facts(secret=None if secrets is None else secrets.get)
    return make_plan(load_environment(root, root / "stacks/dev"), facts)


def refusal(root, *documents, **options):
    with pytest.raises(BadInput) as raised:
        planned(root, *documents, **options)
    return str(raised.value)


def leaves(plan):
    return [leaf for _, leaf in plan.leaves()]


def holders(plan):
    """The part that holds each object, by owner and object name."""
    return {(str(part.owner), leaf.id.ref.name): part.name for part, leaf in plan.leaves()}
