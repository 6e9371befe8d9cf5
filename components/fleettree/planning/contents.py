"""Renders a document's manifests and releases into one owner's leaves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from fleettree.errors import BadInput, Location, Problem, Problems, bad_input
from fleettree.model.base import Json
from fleettree.model.contents import Contents, Manifest, Release, Target
from fleettree.model.documents import FieldPath, Workload
from fleettree.model.kinds import SYSTEM_NAMESPACES, Ref
from fleettree.ownership.leaves import LeafId, LeafTarget, Owner
from fleettree.ownership.stages import Stage, stage_of
from fleettree.planning.files import Files
from fleettree.planning.flux import flux_objects
from fleettree.planning.manifests import normalised, objects_of
from fleettree.planning.ordering import ordered
from fleettree.planning.patches import apply_patches, parse_patch
from fleettree.planning.plan import Leaf
from fleettree.planning.releases import release_of
from fleettree.planning.scope import Scope


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where contents come from, and whose they become."""

    contents: Contents
    path: FieldPath = ("spec",)
    owner: Owner
    fixed_target: LeafTarget | None = None
    workload: Workload | None = None  # its patches and ignored fields apply


def render_leaves(source: Source, scope: Scope, files: Files) -> list[Leaf]:
    """Renders with placeholders, then again with secrets if any were used: what differs is secret."""
    masked = _Renderer(source, scope, files).leaves()
    if not (scope.used_secrets and scope.facts.secret):
        return masked
    try:
        revealed = _Renderer(source, replace(scope, reveal=True), files).leaves()
    except BadInput as error:
        # The parser's message would quote the secret.
        hint = "this renders with a placeholder but not with the secret itself. Quote it: {{ secret(…) | tojson }}"
        raise BadInput(*(Problem(hint, problem.location) for problem in error.problems)) from None
    if [leaf.id for leaf in masked] != [leaf.id for leaf in revealed]:
        raise bad_input(
            "a secret decides which objects there are or what they are called, and names are public"
        )
    return [
        real if real.body == shown.body else replace(real, masked=shown.body)
        for real, shown in zip(revealed, masked, strict=True)
    ]


class _Renderer:
    def __init__(self, source: Source, scope: Scope, files: Files) -> None:
        self._source, self._scope, self._files = source, scope, files

    def leaves(self) -> list[Leaf]:
        contents, problems = self._source.contents, Problems()
        leaves: list[Leaf] = []
        for index, manifest in enumerate(contents.manifests):
            with problems.collect(origin := self._where("manifests", index)):
                leaves += self._manifest(manifest, origin)
        released: list[tuple[Release, list[Leaf]]] = []
        for index, release in enumerate(contents.releases):
            with problems.collect(self._where("releases", index)):
                released.append((release, self._release(release, index)))
        problems.raise_any()
        return leaves + _with_needs(released)

    def _where(self, *path: str | int) -> Location | None:
        return self._scope.document.where(*self._source.path, *path)

    def _target(self, asked: Target | None) -> LeafTarget:
        if self._source.fixed_target and asked == "cluster":
            raise bad_input("this is always on the management cluster, so `target: cluster` is not possible")
        return self._source.fixed_target or asked or "cluster"

    def _leaf(self, manifest: Json, target: LeafTarget, origin: Location | None) -> Leaf:
        ref = Ref.of(manifest)
        rules = self._source.workload.ignore if self._source.workload else ()
        ignore = tuple(path for rule in rules if rule.target.matches(manifest) for path in rule.paths)
        leaf = LeafId(self._source.owner, target, ref)
        return Leaf(id=leaf, body=manifest, stage=stage_of(ref), origin=origin, ignore=ignore)

    def _namespace(self, name: str, target: LeafTarget, origin: Location | None) -> list[Leaf]:
        if not name or name in SYSTEM_NAMESPACES:
            return []
        manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        return [replace(self._leaf(manifest, target, origin), implicit=True, ignore=())]

    def _manifest(self, entry: Manifest, origin: Location | None) -> Iterator[Leaf]:
        target = self._target(entry.target)
        for manifest, location in objects_of(entry, origin, self._scope, self._files):
            patched = apply_patches(manifest, self._patches) if self._patches else manifest
            if patched is None:
                continue
            leaf = self._leaf(
                manifest if patched is manifest else normalised(patched, None), target, location
            )
            if entry.create_namespaces:
                yield from self._namespace(leaf.id.ref.namespace, target, origin)
            yield leaf

    def _release(self, entry: Release, index: int) -> list[Leaf]:
        """The release's own leaf comes last."""
        origin, target, scope = self._where("releases", index), self._target(entry.target), self._scope
        earlier, scope.used_secrets = scope.used_secrets, False
        release = release_of(entry, origin, self._where("releases", index, "values"), scope, self._files)
        secret_values, scope.used_secrets = scope.used_secrets, earlier or scope.used_secrets
        if self._patches:
            release["patches"] = self._patches
        if self._source.workload and self._source.workload.ignore:
            release["ignore"] = [
                rule.model_dump(exclude_defaults=True) for rule in self._source.workload.ignore
            ]
        if entry.via == "helm":
            leaf = LeafId(self._source.owner, target, Ref.release(release["namespace"], release["name"]))
            own = Leaf(id=leaf, body=release, stage=Stage.RELEASES, origin=origin)
            return [*self._namespace(release["namespace"], target, origin), own]
        home: LeafTarget = "management" if target == "cluster" else target
        objects = flux_objects(release, target, scope.cluster, secret_values=secret_values)
        *support, own = (replace(self._leaf(each, home, origin), stage=Stage.BUILT_IN) for each in objects)
        namespace = [] if target == "cluster" else self._namespace(release["namespace"], home, origin)
        return [*namespace, *support, replace(own, stage=Stage.RELEASES)]

    @cached_property
    def _patches(self) -> list[Json]:
        cluster, chosen = self._scope.cluster, []
        for index, patch in enumerate(self._source.workload.patches if self._source.workload else ()):
            if patch.cluster_selector is not None or patch.cluster_names:
                selected = (
                    cluster
                    and patch.cluster_selector
                    and patch.cluster_selector.matches(cluster.metadata.labels)
                )
                if not (selected or (cluster and cluster.name in patch.cluster_names)):
                    continue
            origin = self._scope.document.where("spec", "patches", index, "patch")
            body = self._scope.render(patch.patch, origin)
            if isinstance(body, str):
                body = parse_patch(body, str(origin or "patch"))
            target = {"target": patch.target.model_dump(exclude_defaults=True)} if patch.target else {}
            chosen.append({"patch": body} | target)
        return chosen


def _with_needs(released: list[tuple[Release, list[Leaf]]]) -> list[Leaf]:
    """Each release after those that it needs. One that is needed is awaited in place."""
    named: dict[str, list[LeafId]] = {}
    for entry, leaves in released:
        for name in {entry.name, f"{entry.namespace}/{entry.name}", leaves[-1].id.ref.name}:
            named.setdefault(name, []).append(leaves[-1].id)
    own: dict[LeafId, list[Leaf]] = {}
    for entry, leaves in released:
        if unknown := [name for name in entry.needs if name not in named]:
            raise bad_input(
                f"release {entry.name} needs {unknown[0]}, which is not a release here", leaves[-1].origin
            )
        needs = tuple(leaf for name in entry.needs for leaf in named[name])
        own.setdefault(leaves[-1].id, []).extend([*leaves[:-1], replace(leaves[-1], needs=needs)])
    order = ordered(
        {leaf: leaves[-1].needs for leaf, leaves in own.items()}, lambda leaf: leaf.ref.name, "needs"
    )
    return [leaf for each in order for leaf in own[each]]
