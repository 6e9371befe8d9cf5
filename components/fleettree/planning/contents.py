"""Renders a document's manifests and releases into one owner's leaves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from fleettree.documents.contents import Contents, Manifest, Patch, Release, Target
from fleettree.documents.specs import AddonSpec, ClusterSpec
from fleettree.errors import BadInput, Location, Problem, Problems, bad_input
from fleettree.formats.json_text import FieldPath, Json, to_yaml
from fleettree.objects.kinds import SYSTEM_NAMESPACES, Ref
from fleettree.objects.masking import MASK, only_names
from fleettree.objects.patches import apply_patches, parse_patch
from fleettree.objects.phases import phase_of, wave_of
from fleettree.objects.stages import Stage, stage_of
from fleettree.ownership.leaves import LeafId, LeafTarget, Owner
from fleettree.planning.ordering import ordered
from fleettree.planning.plan import Leaf
from fleettree.planning.reloading import with_checksums
from fleettree.rendering.files import Files
from fleettree.rendering.flux import flux_objects, key_for
from fleettree.rendering.go_context import render_go
from fleettree.rendering.hiding import watched
from fleettree.rendering.manifests import Located, normalised, objects_of
from fleettree.rendering.releases import release_of
from fleettree.rendering.scope import Scope


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where contents come from, and whose they become."""

    contents: Contents
    path: FieldPath = ("spec",)
    owner: Owner
    fixed_target: LeafTarget | None = None
    addon: AddonSpec | None = None  # its patches and ignored fields apply


def render_leaves(source: Source, scope: Scope, files: Files) -> list[Leaf]:
    """Renders with placeholders, then again with secrets if any were used: what differs is secret."""
    masked = _Renderer(source, scope, files).leaves()
    if not (scope.used_secrets and scope.facts.secret):
        return masked
    try:
        revealed = _Renderer(source, replace(scope, reveal=True), files).leaves()
    except BadInput as error:
        raise _without_messages(error) from None
    if [leaf.id for leaf in masked] != [leaf.id for leaf in revealed]:
        raise bad_input(
            "a secret decides which objects there are or what they are called, and names are public"
        )
    return [
        real if real.body == shown.body else replace(real, masked=shown.masked or shown.body)
        for real, shown in zip(revealed, masked, strict=True)
    ]


def _without_messages(error: BadInput) -> BadInput:
    """The parser's message would quote the secret."""
    hint = (
        "this renders with a placeholder but not with the secret itself. Quote it: {{ secret(…) | tojson }}"
    )
    return BadInput(*(Problem(hint, problem.location) for problem in error.problems))


class _Renderer:
    def __init__(self, source: Source, scope: Scope, files: Files) -> None:
        self._source, self._scope, self._files = source, scope, files
        self._secret_patches = False

    def leaves(self) -> list[Leaf]:
        contents, problems = self._source.contents, Problems()
        leaves: list[Leaf] = []
        for index, manifest in enumerate(contents.manifests):
            with problems.collect(origin := self._where("manifests", index)):
                leaves += self._manifest(manifest, origin) if self._scope.wants(manifest) else ()
        skipped: set[str] = set()
        released: list[tuple[Release, list[Leaf]]] = []
        for index, release in enumerate(contents.releases):
            if not self._scope.wants(release):
                skipped |= {release.name, f"{release.namespace}/{release.name}"}
                continue
            with problems.collect(self._where("releases", index)):
                released.append((release, self._release(release, index)))
        problems.raise_any()
        leaves += _with_needs(released, skipped)
        return with_checksums(leaves) if self._source.addon and self._source.addon.reload else leaves

    def _where(self, *path: str | int) -> Location | None:
        return self._scope.document.where(*self._source.path, *path)

    def _target(self, asked: Target | None) -> LeafTarget:
        if self._source.fixed_target and asked == "cluster":
            raise bad_input("this is always on the management cluster, so `target: cluster` is not possible")
        return self._source.fixed_target or asked or "cluster"

    def _leaf(self, manifest: Json, target: LeafTarget, origin: Location | None) -> Leaf:
        ref = Ref.of(manifest)
        rules = self._source.addon.ignore if self._source.addon else ()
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
        with watched(self._scope, entry.secret) as watch:
            objects = objects_of(entry, origin, self._scope, self._files)
        secret = watch.secret
        if entry.last_wins:
            objects = _keep_last_of_each(objects)
        for manifest, location in objects:
            patched = self._patched(manifest) if self._patches else manifest
            if patched is None:
                continue
            leaf = self._leaf(
                manifest if patched is manifest else normalised(patched, None), target, location
            )
            _check_moment(leaf)
            if secret or (self._secret_patches and patched is not manifest):
                leaf = replace(leaf, masked=only_names(leaf.body))
            if entry.create_namespaces:
                yield from self._namespace(leaf.id.ref.namespace, target, origin)
            yield leaf

    def _patched(self, manifest: Json) -> Json | None:
        with watched(self._scope, self._secret_patches):
            return apply_patches(manifest, self._patches)

    def _release(self, entry: Release, index: int) -> list[Leaf]:
        """The release's own leaf comes last."""
        origin, target, scope = self._where("releases", index), self._target(entry.target), self._scope
        earlier, scope.used_secrets = scope.used_secrets, False
        release, shown = release_of(
            entry, origin, self._where("releases", index, "values"), scope, self._files
        )
        secret_values, scope.used_secrets = scope.used_secrets, earlier or scope.used_secrets
        if self._patches:
            release["patches"] = [_strict(each) for each in self._patches]
        if self._source.addon and self._source.addon.ignore:
            release["ignore"] = [rule.model_dump(exclude_defaults=True) for rule in self._source.addon.ignore]
        hidden = self._hidden_fields(entry, release, shown)
        if entry.via == "helm":
            leaves = [self._helm_leaf(release, hidden, target, origin)]
        else:
            leaves = self._flux_leaves(release, hidden, secret_values, target, origin)
        return [*self._namespace(release["namespace"], target, origin), *leaves]

    def _helm_leaf(self, release: Json, hidden: Json, target: LeafTarget, origin: Location | None) -> Leaf:
        leaf = LeafId(self._source.owner, target, Ref.release(release["namespace"], release["name"]))
        masked = release | hidden if hidden else None
        return Leaf(id=leaf, body=release, stage=Stage.RELEASES, origin=origin, masked=masked)

    def _flux_leaves(
        self, release: Json, hidden: Json, secret_values: bool, target: LeafTarget, origin: Location | None
    ) -> list[Leaf]:
        """The HelmRelease comes last, after the objects that it refers to."""
        home: LeafTarget = "management" if target == "cluster" else target
        if "patches" in hidden:
            raise bad_input(
                "a secret patch cannot go with via: flux, which would publish it in a HelmRelease"
            )
        key = key_for(release["values"]) if secret_values or "values" in hidden else ""
        owner = self._source.addon or self._source.contents
        assert isinstance(owner, AddonSpec | ClusterSpec)
        objects = flux_objects(release, target, self._scope.cluster, owner, key)
        # Even a digest would let a short secret be guessed.
        masked = flux_objects(release, target, self._scope.cluster, owner, MASK) if key else objects
        *support, own = (
            replace(
                self._leaf(each, home, origin), stage=Stage.BUILT_IN, masked=None if mask == each else mask
            )
            for each, mask in zip(objects, masked, strict=True)
        )
        return [*support, replace(own, stage=Stage.RELEASES)]

    def _hidden_fields(self, entry: Release, release: Json, shown_values: Json) -> Json:
        hidden: Json = {} if shown_values == release["values"] else {"values": shown_values}
        if self._secret_patches:
            hidden["patches"] = MASK
        if entry.format == "go" and entry.credentials:
            hidden["credentials"] = MASK
        return hidden

    @cached_property
    def _patches(self) -> list[Json]:
        chosen = []
        for index, patch in enumerate(self._source.addon.patches if self._source.addon else ()):
            if not self._scope.wants(patch):
                continue
            origin, problems = self._scope.document.where("spec", "patches", index, "patch"), Problems()
            with problems.collect(origin), watched(self._scope, patch.secret) as watch:
                body = self._patch_body(patch, origin)
            problems.raise_any()
            target = {"target": patch.target.model_dump(exclude_defaults=True)} if patch.target else {}
            if body is not None:
                chosen.append({"patch": body} | target | ({"lenient": True} if patch.lenient else {}))
                self._secret_patches |= watch.secret
        return chosen

    def _patch_body(self, patch: Patch, origin: Location | None) -> Json | list[Json] | None:
        body: Json | list[Json] | str | None = patch.patch
        if patch.format == "jinja":
            body = self._scope.render(body, origin)
        elif patch.format == "go":
            body = render_go(body if isinstance(body, str) else to_yaml(body), self._scope)
        return parse_patch(body, str(origin or "patch")) if isinstance(body, str) else body


def _keep_last_of_each(objects: list[Located]) -> list[Located]:
    by_key = {Ref.of(manifest).key: (manifest, location) for manifest, location in objects}
    return list(by_key.values())


def _strict(patch: Json) -> Json:
    """Sveltos, for which `lenient` exists, is strict with a chart's objects."""
    return {key: value for key, value in patch.items() if key != "lenient"}


def _check_moment(leaf: Leaf) -> None:
    problems = Problems()
    with problems.collect(leaf.origin):
        wave_of(leaf.body)
        phase_of(leaf.body)
    problems.raise_any()


def _with_needs(released: list[tuple[Release, list[Leaf]]], skipped: set[str]) -> list[Leaf]:
    """Each release after those that it needs. One that is needed is awaited in place."""
    named = _releases_by_name(released, skipped)
    own: dict[LeafId, list[Leaf]] = {}
    for entry, (*support, release) in released:
        needs: list[LeafId] = []
        for name in entry.needs:
            if name not in named:
                raise bad_input(
                    f"release {entry.name} needs {name}, which is not a release here", release.origin
                )
            needs += named[name]
        own.setdefault(release.id, []).extend([*support, replace(release, needs=tuple(needs))])
    order = ordered(
        {leaf: leaves[-1].needs for leaf, leaves in own.items()}, lambda leaf: leaf.ref.name, "needs"
    )
    return [leaf for each in order for leaf in own[each]]


def _releases_by_name(
    released: list[tuple[Release, list[Leaf]]], skipped: set[str]
) -> dict[str, list[LeafId]]:
    """Every name that `needs` may use. That of a skipped release stands for nothing."""
    named: dict[str, list[LeafId]] = {name: [] for name in skipped}
    for entry, leaves in released:
        release = leaves[-1].id
        for name in {entry.name, f"{entry.namespace}/{entry.name}", release.ref.name}:
            named.setdefault(name, []).append(release)
    return named
