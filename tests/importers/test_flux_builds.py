"""A Kustomization gives the objects that `flux build kustomization --dry-run` gives."""

import subprocess

import pytest
from importers.gitops import kustomization, put, with_root
from importers.workspace import config_map, document

from fleettree import programs
from fleettree.formats.yaml_reading import parse
from fleettree.objects.kinds import Ref
from fleettree.rendering.manifests import normalised
from support.documents import deployment

BASE = """
namespace: own
namePrefix: own-
resources: [../shared/web.yaml]
images: [{name: registry.example.com/app, newName: mirror.example.com/app, digest: "sha256:0123"}]
patches: [{target: {kind: Deployment}, patch: '[{"op": "add", "path": "/spec/replicas", "value": 2}]'}]
configMapGenerator: [{name: settings, files: [../shared/settings.ini]}]
"""
VARIABLES = r"""
apiVersion: example.com/v1
kind: Widget
metadata: {name: "w-${NAME}", namespace: default, annotations: {count: "n${COUNT}"}}
spec:
  number: "${COUNT}"
  flag: ${FLAG:=true}
  quoted: ${QUOTED}
  needsQuotes: "*${COUNT}: x"
  list: ${LIST}
  empty: ${EMPTY}
  emptyCountsAsUnset: ${EMPTY:-fallback}
  nested: ${UNSET:=${NAME}}
  forms: ${NAME^^} ${NAME:1:2} ${#NAME} ${NAME/d/D} ${NAME%ge} ${NAME#e}
  oneLine: ${LINES}
  script: |
    echo $HOME $${LITERAL} $$ a\\b
    echo ${NAME}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: untouched, namespace: default, labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}}
data: {key: "${NAME} $$"}
"""
VALUES = {"NAME": "edge", "COUNT": "3", "QUOTED": '"007"', "LIST": "[a, b]", "EMPTY": "", "LINES": "a\nb"}
REPLICAS = '[{"op": "replace", "path": "/spec/replicas", "value": 5}]'
CASES = {
    "the folder's own kustomization": ("base", {}),
    "fields replace and append": (
        "base",
        {
            "targetNamespace": "moved",
            "namePrefix": "a-",
            "nameSuffix": "-z",
            "images": [
                {"name": "registry.example.com/app", "newName": "other.example.com/app", "newTag": "2"}
            ],
            "patches": [{"target": {"kind": "Deployment"}, "patch": REPLICAS}],
            "components": ["../component", "../absent"],
            "ignoreMissingComponents": True,
        },
    ),
    "no kustomization": ("loose", {"targetNamespace": "moved"}),
    "variables": ("variables", {"postBuild": {"substitute": VALUES}}),
    "no variable is set": ("variables", {"postBuild": {}}),
}


def by_flux(work, path):
    programs.install(["flux"], print)
    command = [programs.find("flux"), "build", "kustomization", "k", "--dry-run", f"--path={path}"]
    done = subprocess.run(
        [*command, "--kustomization-file=root/k.yaml"], cwd=work.root, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    objects = [each.value for each in parse(done.stdout, "flux")]
    for each in objects:
        for mark in ("name", "namespace"):
            del each["metadata"]["labels"][f"kustomize.toolkit.fluxcd.io/{mark}"]
    return {Ref.of(each): each for each in (normalised(each, None) for each in objects)}


@pytest.mark.parametrize("case", CASES)
def test_the_objects_are_those_that_flux_builds(work, case):
    work.write("base/kustomization.yaml", BASE)
    work.write("shared/settings.ini", "colour=red\n")
    put(work, "shared/web.yaml", deployment("web"))
    work.write(
        "component/kustomization.yaml",
        "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, commonAnnotations: {a: b}}",
    )
    work.write("variables/all.yaml", VARIABLES)
    put(work, "loose/deep/er/one.yml", config_map("one"))
    work.write("loose/passed-over.json", "{}")
    work.write("loose/whole/kustomization.yaml", "resources: [two.yaml]")
    put(work, "loose/whole/two.yaml", config_map("two"))
    put(work, "loose/whole/unlisted.yaml", document("v1", "ConfigMap", "unlisted"))
    path, spec = CASES[case]
    put(work, "root/k.yaml", kustomization("k", f"./{path}", **spec))

    ours = {leaf.id.ref: leaf.body for _, leaf in work.plan(with_root()).leaves()}
    assert ours == by_flux(work, path)
