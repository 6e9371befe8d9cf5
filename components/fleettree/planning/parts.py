"""Makes the Part of a profile or provider from its leaves."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from fleettree.documents.environment import Environment
from fleettree.documents.specs import AddonSpec, Profile
from fleettree.errors import bad_input
from fleettree.ownership.leaves import LeafTarget, Owner
from fleettree.ownership.marks import KeepWhen
from fleettree.planning.plan import Check, Leaf, Part, Role

if TYPE_CHECKING:  # the plugin imports this module, and needs no template engine
    from fleettree.rendering.scope import Scope


def addon_part(
    owner: Owner, role: Role, spec: AddonSpec, leaves: Iterable[Leaf], after: tuple[str, ...], scope: "Scope"
) -> Part:
    return Part(
        owner=owner,
        role=role,
        name=scope.document.name,
        leaves=tuple(leaves),
        after=after,
        adopt=spec.adopt,
        wait=spec.wait,
        timeout=spec.timeout,
        checks=tuple(_check(spec, index, scope) for index in range(len(spec.health_checks))),
        awaits_cluster=scope.used_unknown,
    )


def _check(spec: AddonSpec, index: int, scope: "Scope") -> Check:
    import jsonpath  # slow to import, and few fleets have health checks

    given, origin = spec.health_checks[index], scope.document.where("spec", "healthChecks", index)
    fields = given.model_dump(exclude_none=True, exclude={"target"})
    condition = scope.render_public(fields, origin, "a health check")
    # kubectl's spelling, {.status.phase}, is the one that people know.
    path = condition["jsonPath"].removeprefix("{").removesuffix("}")
    condition["jsonPath"] = path if path.startswith("$") else f"$.{path.removeprefix('.')}"
    try:
        jsonpath.compile(condition["jsonPath"])
    except jsonpath.JSONPathError as error:
        raise bad_input(f"jsonPath: {str(error).splitlines()[0]}", origin) from None
    target: LeafTarget = (given.target or "cluster") if scope.cluster else "management"
    return Check(target=target, condition=condition)


def keep_when_of(profile: Profile) -> frozenset[KeepWhen]:
    asked = {
        KeepWhen.ON_MISMATCH: profile.spec.stop_matching_behavior == "LeavePolicies",
        KeepWhen.ON_RETIREMENT: profile.spec.on_retirement == "leave",
        KeepWhen.DROPPED: "dropped" in profile.spec.keep,
    }
    return frozenset(keep_when for keep_when, wanted in asked.items() if wanted)


def keep_when_by_part(environment: Environment) -> dict[str, frozenset[KeepWhen]]:
    """What each profile asks for today, by its title. It holds for leaves that were deployed without it."""
    return {f"Profile {name}": keep_when_of(each) for name, each in environment.profiles.items()}
