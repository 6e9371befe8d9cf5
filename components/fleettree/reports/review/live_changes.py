"""`fleettree diff`: a Review of what `up` would change, against the clusters themselves."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from fleettree.changes.change_set import Removal, remark_on
from fleettree.changes.comparing import decide_inside
from fleettree.changes.deployed import DeployedLeaf
from fleettree.errors import Problem, describe
from fleettree.live.statuses import FleetStatus, LeafStatus, ObjectStatus, Sync
from fleettree.objects.differences import plain_differences
from fleettree.ownership.facts import Delete
from fleettree.reports.review.entries import Action, Entry, Review, about, nameless
from fleettree.reports.review.irreversible import lost_by_deleting


def live_review(status: FleetStatus, guards: Sequence[Problem] = ()) -> Review:
    """`guards` is what the guards refuse of the run as a whole."""
    entries = [_removal(each) for each in status.removals]
    entries += [entry for leaf in status.leaves for entry in _entries(leaf, status)]
    refused = [(leaf, text) for leaf in status.leaves for text in leaf.refusals()]
    return Review(
        environment=status.environment,
        live=True,
        only=status.narrowed_to,
        entries=entries,
        refusals=[*describe(guards), *_folded(refused)],
        notes=_notes(status),
    )


def _notes(status: FleetStatus) -> list[str]:
    paused = sorted(status.paused)
    if status.narrowed_to:
        paused = [name for name in paused if name in status.narrowed_to]
    held = [Problem("It is paused, so no change reaches it", None, name) for name in paused]
    return [*(f"NOT compared: {each}" for each in unseen(status)), *describe(held)]


def admission_review(status: FleetStatus) -> Review:
    """Only what `up` would refuse to take, and what it would do to that which it adopts."""
    leaves = [
        each
        for each in status.leaves
        if each.adoption or any(each.refusals()) or any(found.adoption for found in each.objects)
    ]
    return replace(live_review(replace(status, leaves=leaves, removals=[])), notes=[])


def unseen(status: FleetStatus) -> list[str]:
    """Why some leaves could not be compared."""
    failed = [(each, each.unknown) for each in status.leaves if each.unknown and not each.cluster_to_come]
    failed += [(each, each.incomparable) for each in status.leaves if each.incomparable]
    return _folded(failed)


def _folded(said: Iterable[tuple[LeafStatus, str]]) -> list[str]:
    """Messages that differ only by their cluster's name become one."""
    alike: dict[str, dict[str | None, str]] = {}
    for leaf, text in said:
        cluster = leaf.part.owner.cluster
        alike.setdefault(nameless(text, cluster) if cluster else text, {})[cluster] = text
    return describe(
        Problem(general if len(texts) > 1 else text, None, cluster)
        for general, texts in alike.items()
        for cluster, text in texts.items()
    )


def _removal(removal: Removal) -> Entry:
    leaf, verdict = removal
    cause, remark = f"no longer wanted by {leaf.part}", remark_on(verdict)
    if isinstance(verdict, Delete):
        return about(leaf.id, Action.DELETE, cause, remark).losing(lost_by_deleting(leaf.manifest))
    return about(leaf.id, Action.KEEP, cause, remark)


def _entries(leaf: LeafStatus, status: FleetStatus) -> Iterator[Entry]:
    if leaf.cluster_to_come:
        yield about(leaf.leaf.id, Action.CREATE, leaf.part.title, "once its cluster is there")
    if leaf.unknown:
        return
    if leaf.leaf.id.is_release:
        yield from _of_release(leaf)
    for each in leaf.objects:
        if each.sync is Sync.UNWANTED:
            yield _dropped(leaf, each, status)
        elif entry := _of_object(leaf, each):
            yield entry


def _of_release(leaf: LeafStatus) -> Iterator[Entry]:
    title = leaf.part.title
    if not leaf.exists:
        yield about(leaf.leaf.id, Action.CREATE, title)
    elif not (leaf.current and leaf.claimed):
        versions = plain_differences({"version": leaf.live_version}, {"version": leaf.wanted_version})
        remark = _terms(leaf.refusal, leaf.adoption)
        if not remark and (leaf.state != "deployed" or not (versions or leaf.values)):
            remark = f"a new revision; the last is {leaf.state}"
        yield about(leaf.leaf.id, Action.CHANGE, title, remark, (*versions, *leaf.values))


def _of_object(leaf: LeafStatus, found: ObjectStatus) -> Entry | None:
    title, inside = leaf.part.title, found.ref if leaf.leaf.id.is_release else None
    if found.sync is Sync.MISSING:
        return about(leaf.leaf.id, Action.CREATE, title, inside=inside)
    if found.recreated:
        return about(leaf.leaf.id, Action.RECREATE, title, "a field is immutable", found.fields, inside)
    remark = _terms(found.refusal, found.adoption)
    if not (remark or inside or leaf.claimed):
        remark = "claimed again"
    return (
        about(leaf.leaf.id, Action.CHANGE, title, remark, found.fields, inside)
        if found.fields or remark
        else None
    )


def _terms(refusal: str, adoption: str) -> str:
    if refusal:
        return "refused"
    return adoption and f"adopted, with adopt: {adoption}"


def _dropped(leaf: LeafStatus, found: ObjectStatus, status: FleetStatus) -> Entry:
    leaf_id, manifest = leaf.leaf.id, found.unwanted or {}
    cause = f"the {'upgrade' if leaf.claimed else 'adoption'} in {leaf.part.title} drops these"
    if heir := status.release_wanting.get((leaf_id.cluster, found.ref)):
        return about(leaf_id, Action.KEEP, cause, f"{heir} wants it", inside=found.ref)
    verdict = decide_inside(status.changes, _as_deployed(leaf, status), manifest)
    if not isinstance(verdict, Delete):
        return about(leaf_id, Action.KEEP, cause, remark_on(verdict), inside=found.ref)
    remark = remark_on(verdict) if leaf.claimed or leaf.adoption else "only with adopt: own"
    deleted = about(leaf_id, Action.DELETE, cause, remark, inside=found.ref)
    return deleted.losing(lost_by_deleting(manifest))


def _as_deployed(leaf: LeafStatus, status: FleetStatus) -> DeployedLeaf:
    """The leaf as the state would have it after `up`."""
    stored = status.changes.deployed.leaves.get(leaf.leaf.id)
    adopted = leaf.adoption or (stored and stored.adopted) or ""
    return replace(DeployedLeaf.of(leaf.part, leaf.leaf), adopted=adopted)
