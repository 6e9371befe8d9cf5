"""What the documents say today. The program announces it; without a program, the plugin reads it."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

from fleettree.kube.address import addresses_of
from fleettree.model.base import Json
from fleettree.model.environment import Environment


@dataclass(frozen=True, kw_only=True)
class Intent:
    addresses: dict[str, Json] = field(default_factory=dict)
    clusters: list[str] = field(default_factory=list)
    renames: dict[str, str] = field(default_factory=dict)
    protected: list[str] = field(default_factory=list)
    frozen: list[str] = field(default_factory=list)  # owners to be left exactly as they are
    spare: dict[str, list[str]] = field(default_factory=dict)  # by profile
    sharded: bool = False
    delete_timeout: str = ""
    # Only a program knows these.
    wanted: list[str] = field(default_factory=list)  # leaves
    moved: list[str] = field(default_factory=list)  # leaves that another shard has now
    parts: list[str] = field(default_factory=list)  # each an owner, a space, and a part's title
    pins: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, environment: Environment) -> Self:
        from fleettree.planning.planner import spare_of  # the plugin seldom needs the planner

        clusters = environment.clusters.values()
        return cls(
            addresses={site: address.stored() for site, address in addresses_of(environment).items()},
            clusters=list(environment.clusters),
            renames={old: each.name for each in clusters for old in each.spec.previous_names},
            protected=[each.name for each in clusters if each.spec.protect],
            frozen=[each.name for each in clusters if each.spec.paused],
            spare={f"Profile {name}": sorted(spare_of(each)) for name, each in environment.profiles.items()},
            sharded=environment.fleet.spec.shards > 1,
            delete_timeout=environment.fleet.spec.delete_timeout,
        )

    def text(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(**json.loads(text))
