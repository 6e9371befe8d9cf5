"""What the documents say today. The program announces it; without a program, the plugin reads it."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

from fleettree.documents.environment import Environment
from fleettree.formats.json_text import Json
from fleettree.kube.sources import kubeconfig_sources


@dataclass(frozen=True, kw_only=True)
class Intent:
    sources: dict[str, Json] = field(default_factory=dict)
    clusters: dict[str, str] = field(default_factory=dict)  # each with its shard
    renames: dict[str, str] = field(default_factory=dict)
    protected: list[str] = field(default_factory=list)
    frozen: list[str] = field(default_factory=list)  # owners to be left exactly as they are
    keep_when: dict[str, list[str]] = field(default_factory=dict)  # by profile
    sharded: bool = False
    delete_timeout: str = ""
    # Only a program knows these.
    wanted: list[str] = field(default_factory=list)  # leaves
    moved: list[str] = field(default_factory=list)  # leaves that another shard has now
    arriving: list[str] = field(default_factory=list)  # leaves that take an object over from another leaf
    parts: list[str] = field(default_factory=list)  # each an owner, a space, and a part's title
    cluster_uids: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, environment: Environment) -> Self:
        from fleettree.planning.planner import keep_when_of  # the plugin seldom needs the planner

        clusters = environment.clusters.values()
        return cls(
            sources={cluster: source.stored() for cluster, source in kubeconfig_sources(environment).items()},
            clusters={name: environment.shard_of(name) for name in environment.clusters},
            renames={old: each.name for each in clusters for old in each.spec.previous_names},
            protected=[each.name for each in clusters if each.spec.protect],
            frozen=[each.name for each in clusters if each.spec.paused],
            keep_when={
                f"Profile {name}": sorted(keep_when_of(each)) for name, each in environment.profiles.items()
            },
            sharded=environment.fleet.spec.shards > 1,
            delete_timeout=environment.fleet.spec.delete_timeout,
        )

    def text(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(**json.loads(text))
