"""What the documents say today. The program announces it; without a program, the plugin reads it."""

import json
from dataclasses import dataclass, field
from typing import Self

from fleettree.changes.cluster_names import ClusterNames
from fleettree.documents.environment import Environment
from fleettree.formats.json_text import Json
from fleettree.kube.sources import kubeconfig_sources
from fleettree.objects.redaction import hide_secrets
from fleettree.ownership.leaves import LeafId
from fleettree.planning.parts import keep_when_by_part


@dataclass(frozen=True, kw_only=True)
class Intent:
    sources: dict[str, Json] = field(default_factory=dict)
    clusters: dict[str, str] = field(default_factory=dict)  # each with its shard
    renames: dict[str, str] = field(default_factory=dict)
    frozen: list[str] = field(default_factory=list)  # owners to be left exactly as they are
    replayed: list[str] = field(default_factory=list)  # and so are these resources of other owners, by name
    keep_when: dict[str, list[str]] = field(default_factory=dict)  # by profile
    delete_timeout: str = ""
    # Only a program knows these.
    wanted: list[str] = field(default_factory=list)  # leaves
    moved: list[str] = field(default_factory=list)  # leaves that another shard is seen to hold
    arriving: list[str] = field(default_factory=list)  # leaves that take an object over from another leaf
    losses: list[str] = field(default_factory=list)  # what adopted releases drop, as the guards saw it
    waves: list[Json] = field(default_factory=list)  # each some `leaves`, and what they wait for: `awaits`
    installing: list[str] = field(default_factory=list)  # the hooks of parts that were never installed
    creating: list[str] = field(default_factory=list)  # leaves that are new
    departing: list[str] = field(default_factory=list)  # the leaves from which those take it
    # By leaf, the `inputs` and `outputs` that another resource has for it in the state.
    inherited: dict[str, Json] = field(default_factory=dict, repr=False)
    doubted: list[str] = field(default_factory=list)  # leaves whose objects may differ from their records
    pending_creates: dict[str, str] = field(default_factory=dict)  # by leaf, a digest of those that list it
    maybe_removed: list[str] = field(default_factory=list)  # leaves whose objects may be gone
    unrecorded: list[Json] = field(default_factory=list, repr=False)  # first markers' inputs; see Addition
    shown: dict[str, Json] = field(default_factory=dict)  # by leaf, bodies with placeholders for secrets
    texts: dict[str, str] = field(default_factory=dict, repr=False)  # of bundled manifests, by digest
    parts: list[str] = field(default_factory=list)  # each an owner, a space, and a part's title
    secrets: list[str] = field(default_factory=list, repr=False)  # to be kept out of messages
    cluster_uids: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, environment: Environment) -> Self:
        clusters = environment.clusters.values()
        return cls(
            sources={cluster: source.stored() for cluster, source in kubeconfig_sources(environment).items()},
            clusters={name: environment.shard_of(name) for name in environment.clusters},
            renames=dict(ClusterNames.of(environment).renames),
            frozen=[each.name for each in clusters if each.spec.paused],
            keep_when={part: sorted(each) for part, each in keep_when_by_part(environment).items()},
            delete_timeout=environment.fleet.spec.delete_timeout,
        )

    def hide_secrets(self, message: str) -> str:
        """Any message can quote any secret of the run: a status can show what another profile has set."""
        if not self.secrets:
            return message
        refs = [LeafId.parse(each).ref for each in self.wanted]
        public = {*self.clusters, *(name for ref in refs for name in (ref.kind, ref.namespace, ref.name))}
        return hide_secrets(message, self.secrets, public)

    def text(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(**json.loads(text))
