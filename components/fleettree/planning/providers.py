"""Plans the providers, and what each family of them shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fleettree.documents.environment import Environment
from fleettree.documents.specs import Adopt, Provider
from fleettree.errors import Problems, some
from fleettree.formats.fields import seconds
from fleettree.objects.kinds import CRD, NAMESPACE
from fleettree.ownership.leaves import Owner
from fleettree.ownership.marks import KeepWhen
from fleettree.planning.conflicts import resolve_within_owner, same_content
from fleettree.planning.contents import Source, render_leaves
from fleettree.planning.ordering import ordered
from fleettree.planning.parts import addon_part
from fleettree.planning.plan import Leaf, Part
from fleettree.planning.shared_parts import shared_refs
from fleettree.rendering.files import Files
from fleettree.rendering.scope import Facts, Scope


@dataclass(frozen=True)
class _Share:
    """What one instance gives to its family."""

    provider: Provider
    declared: list[Leaf]  # under `shared`
    recognised: list[Leaf]  # among its other objects


def plan_providers(
    environment: Environment, facts: Facts, files: Files, problems: Problems
) -> tuple[dict[str, Part], dict[str, Part]]:
    providers: dict[str, Part] = {}
    shares: dict[str, list[_Share]] = {}
    for provider in _in_order(environment, problems):
        scope = Scope(fleet=environment.fleet, document=provider, cluster=None, facts=facts)
        spec, owner, family = (
            provider.spec,
            Owner("provider", provider.name),
            Owner("family", provider.family),
        )
        source = Source(contents=spec, owner=owner, fixed_target="management", addon=spec)
        own, declared = list[Leaf](), list[Leaf]()
        with problems.collect(provider.where()):
            own = render_leaves(source, scope, files)
        with problems.collect(provider.where()):
            shared = replace(source, contents=spec.shared, path=("spec", "shared"), owner=family)
            declared = render_leaves(shared, scope, files)
        common = shared_refs(own, declared)
        recognised = [
            replace(leaf, id=replace(leaf.id, owner=family)) for leaf in own if leaf.id.ref in common
        ]
        shares.setdefault(provider.family, []).append(_Share(provider, declared, recognised))
        with problems.collect(provider.where()):
            leaves = [_spared(leaf, [provider]) for leaf in own if leaf.id.ref not in common]
            part = addon_part(owner, "provider", spec, leaves, tuple(spec.depends_on), scope)
            providers[provider.name] = resolve_within_owner([part], {}, problems)[0][0]
    families = {name: _family(name, instances, problems) for name, instances in shares.items()}
    return providers, {name: part for name, part in families.items() if part.leaves}


def _in_order(environment: Environment, problems: Problems) -> list[Provider]:
    providers = environment.providers
    for provider in providers.values():
        for index, name in enumerate(provider.spec.depends_on):
            if name not in providers:
                message = f"Provider {provider.name} depends on {name}, which is not a Provider here"
                problems.add(message, provider.where("spec", "dependsOn", index))
    after = {name: provider.spec.depends_on for name, provider in providers.items()}
    # A family comes after all that its instances depend on, so families too can form a circle.
    families: dict[str, set[str]] = {}
    for provider in providers.values():
        needed = {providers[name].family for name in provider.spec.depends_on if name in providers}
        families.setdefault(provider.family, set()).update(needed - {provider.family})
    with problems.collect():
        order = ordered(after, str, "dependsOn", lambda name: providers[name].where("spec", "dependsOn"))
        family_order = ordered(
            {name: sorted(each) for name, each in families.items()}, str, "dependsOn of families"
        )
        return sorted((providers[name] for name in order), key=lambda each: family_order.index(each.family))
    return list(providers.values())


def _family(name: str, shares: Sequence[_Share], problems: Problems) -> Part:
    instances = [share.provider for share in shares]
    _check_same_declarations(shares, problems)
    leaves = _merge_shares(shares, problems)
    return Part(
        owner=Owner("family", name),
        role="shared",
        name=name,
        leaves=tuple(_spared(leaf, instances) for leaf in leaves),
        after=_outside_dependencies(instances),
        adopt=_family_adoption(instances),
        wait=any(each.spec.wait for each in instances),
        timeout=max((each.spec.timeout for each in instances), key=seconds),
    )


def _check_same_declarations(shares: Sequence[_Share], problems: Problems) -> None:
    """Instances that declare shared parts must declare the same objects."""
    declaring = [share for share in shares if share.declared]
    if not declaring:
        return
    first, *others = declaring
    expected = {leaf.id.ref for leaf in first.declared}
    for share in others:
        if odd := {leaf.id.ref for leaf in share.declared} ^ expected:
            _differ(first.provider, share.provider, f"only one has {some(sorted(map(str, odd)))}", problems)


def _merge_shares(shares: Sequence[_Share], problems: Problems) -> list[Leaf]:
    """Gives one leaf for each object: the first, unless that is only implied."""
    chosen: dict[str, tuple[Provider, Leaf]] = {}
    for share in shares:
        for leaf in (*share.declared, *share.recognised):
            first, other = chosen.setdefault(leaf.id.ref.key, (share.provider, leaf))
            if not same_content(leaf, other):
                _differ(first, share.provider, f"{leaf.id.ref} is not the same", problems)
            elif other.implicit:
                chosen[leaf.id.ref.key] = share.provider, leaf
    return [leaf for _, leaf in chosen.values()]


def _outside_dependencies(instances: Sequence[Provider]) -> tuple[str, ...]:
    needed = {name for each in instances for name in each.spec.depends_on}
    return tuple(sorted(needed - {each.name for each in instances}))


def _family_adoption(instances: Sequence[Provider]) -> Adopt:
    asked = {each.spec.adopt for each in instances}
    if "keep" in asked:
        return "keep"
    return "own" if "own" in asked else "never"


def _differ(first: Provider, second: Provider, how: str, problems: Problems) -> None:
    problems.add(
        f"Providers {first.name} and {second.name} are of the family {first.family}, but their shared parts "
        f"differ: {how}. Give them the same shared parts, or different families",
        second.where("spec", "shared"),
    )


def _spared(leaf: Leaf, instances: Sequence[Provider]) -> Leaf:
    kind, keep_when = leaf.id.ref.group_kind, set()
    if (kind == CRD or leaf.id.is_release) and not all(each.spec.include_crds for each in instances):
        keep_when.add(KeepWhen.CRDS)
    if (kind == NAMESPACE or leaf.id.is_release) and not all(
        each.spec.include_namespace for each in instances
    ):
        keep_when.add(KeepWhen.NAMESPACES)
    return replace(leaf, keep_when=frozenset(keep_when)) if keep_when else leaf
