"""A fleet as plain data: the documents that describe it, and the objects that it should have.

`desired` works from this data alone and uses nothing of fleettree's, so it can judge the planner.
"""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from support import documents

PLANES = ("edge-1", "edge-2", "management")
LABELS = ("a", "b")
CHART = "charts/maps"
CHART_TEMPLATE = """{{- define "hook" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ index . 0 }}
  annotations: {helm.sh/hook: "{{ index . 1 }}", helm.sh/hook-delete-policy: "{{ index . 2 }}"}
{{- end }}
{{- range .Values.names }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ . }} }, data: {key: "{{ $.Values.version }}"}}
{{- end }}
{{- if .Values.hooks }}
{{- $name := .Release.Name }}
{{- include "hook" (list (print $name "-seed") "post-install" "before-hook-creation") }}
{{- include "hook" (list (print $name "-brief") "pre-install,pre-upgrade,post-upgrade" "hook-succeeded") }}
{{- include "hook" (list (print $name "-farewell") "pre-delete,post-delete" "before-hook-creation") }}
{{- end }}
{{- if eq .Values.fault "object" }}
---
{apiVersion: v1, kind: Service, metadata: {name: {{ .Release.Name }} }, spec: {ports: [{port: 0}]}}
{{- else if .Values.fault }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}
  annotations: {helm.sh/hook: "{{ .Values.fault }}-install,{{ .Values.fault }}-upgrade"}
spec:
  backoffLimit: 0
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: always-fails}]}}
{{- end }}
"""
WEBHOOK = "ValidatingWebhookConfiguration"
_MOMENTS = ("pre-install,pre-upgrade", "post-install,post-upgrade", "pre-delete")
BULK = 72  # as many changes as this take the path without checkpoints


class Place(NamedTuple):
    plane: str
    kind: str
    name: str


@dataclass
class Item:
    """Something that a profile or the provider declares."""

    name: str
    shape: str  # map, webhook, keeper (annotated to be kept), hook, release, or bulk (many maps)
    scope: str  # cluster; or on the management cluster: own (one for each cluster) or shared
    holders: list  # names of profiles, or of the provider
    version: int = 0
    # Only a release has these.
    suffix: str = ""  # of its name, which its objects do not share
    hooks: bool = False
    atomic: bool = False
    fault: str = ""  # an "object" that the server refuses, or a "pre" or "post" hook that fails

    def objects(self, cluster):
        name = f"{self.name}-{cluster}" if self.scope == "own" else self.name
        if self.shape == "release":
            # An upgrade keeps one object and swaps the other.
            maps = [name, f"{name}-v{self.version % 2}", *[f"{name}{self.suffix}-seed"] * self.hooks]
            return [("Release", name + self.suffix), *(("ConfigMap", each) for each in maps)]
        if self.shape == "bulk":
            return [("ConfigMap", f"{name}-{number}") for number in range(BULK)]
        return [(WEBHOOK if self.shape == "webhook" else "ConfigMap", name)]

    def manifests(self):
        names = [name for _, name in self.objects("{{ cluster.name }}")]
        if self.shape == "webhook":
            return [documents.webhook(name, f"v{self.version}") for name in names]
        annotations = {
            "keeper": {"fleettree.dev/on-removal": "keep"},
            "hook": {"fleettree.dev/hook": _MOMENTS[self.version]},
            "map": {"fleettree.dev/wave": ("0", "-1", "1")[self.version]},
        }.get(self.shape)
        return [documents.config_map(each, annotations=annotations, key=str(self.version)) for each in names]

    def release(self):
        name, *maps = (name for _, name in self.objects("{{ cluster.name }}"))
        values = {"names": maps[:2], "version": self.version, "hooks": self.hooks, "fault": self.fault}
        return documents.release(name, CHART, values=values, atomic=self.atomic)

    @property
    def target(self):
        return "cluster" if self.scope == "cluster" else "management"


@dataclass
class Cluster:
    name: str
    labels: set
    previous_names: list = field(default_factory=list)
    protect: bool = False


class Wanted(NamedTuple):
    item: Item
    claims: int


class World:
    """Every object's name starts with `prefix`."""

    PROVIDER = "infra"

    def __init__(self, prefix):
        self.prefix, self._numbers = prefix, count()
        self.clusters = {plane: Cluster(plane, set(LABELS)) for plane in PLANES[:2]}  # by plane
        self.profiles = {self.fresh("p"): label for label in LABELS}  # the label that each selects
        self.items = []
        self.shards = 1
        self._saved = None

    def fresh(self, stem):
        return f"{stem}{next(self._numbers)}"

    def add(self, shape, scope, holder):
        self.items.append(Item(self.fresh(f"{self.prefix}-{shape}"), shape, scope, [holder]))
        return self.items[-1]

    def save(self):
        self._saved = deepcopy((self.profiles, self.items))

    def revert(self):
        """Takes the add-ons back to what they were at `save`. The clusters stay as they are."""
        self.profiles, self.items = deepcopy(self._saved)

    def failing(self):
        """Finds the items that are wanted somewhere, and cannot succeed."""
        return [each.item for each in self.desired().values() if each.item.fault]

    def desired(self):
        claims, items = Counter(), {}
        for item in self.items:
            labels = {self.profiles[each] for each in item.holders if each != self.PROVIDER}
            owners = [(plane, each.name) for plane, each in self.clusters.items() if labels & each.labels]
            for plane, owner in owners + [(None, None)] * (self.PROVIDER in item.holders):
                for kind, name in item.objects(owner):
                    place = Place(plane if item.scope == "cluster" else "management", kind, name)
                    items[place] = item
                    claims[place] += item.shape != "release" or kind == "Release"
        return {place: Wanted(item, claims[place]) for place, item in items.items()}

    def documents(self):
        provided = self._contents(self.PROVIDER, targets=False)
        providers = [self.PROVIDER] if any(provided.values()) else []
        clusters = [
            documents.cluster(
                each.name,
                plane,
                dict.fromkeys(sorted(each.labels), "on"),
                previousNames=each.previous_names,
                providers=providers,
                protect=each.protect,
            )
            for plane, each in self.clusters.items()
        ]
        profiles = [
            documents.profile(name, clusterSelector={"matchLabels": {label: "on"}}, **self._contents(name))
            for name, label in self.profiles.items()
        ]
        return [*clusters, *profiles, *(documents.provider(name, **provided) for name in providers)]

    def _contents(self, holder, targets=True):
        contents = {"manifests": [], "releases": []}
        for item in (each for each in self.items if holder in each.holders):
            target = {"target": item.target} if targets else {}
            if item.shape == "release":
                contents["releases"].append(item.release() | target)
            else:
                contents["manifests"].append({"objects": item.manifests(), "format": "jinja"} | target)
        return contents
