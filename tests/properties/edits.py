"""What people do to a fleet's documents. Each edit says what it did, or None if it did not apply.

`pick` chooses one of a list: the caller owns the randomness.
"""

from properties.world import LABELS, PLANES, Cluster

MANIFEST_SHAPES = ("map", "map", "map", "webhook", "keeper", "hook")
FAULTS = ("object", "post", "pre", "object")
_MOST_ITEMS = 8
_MOST_PROFILES = 3


def add_item(world, pick, shapes=MANIFEST_SHAPES):
    if not world.profiles or len(world.items) >= _MOST_ITEMS:
        return None
    scope = pick(["cluster", "cluster", "own", "shared"])
    item = world.add(pick(shapes), scope, pick(list(world.profiles)))
    return f"add {item.name} ({scope}) to {item.holders[0]}"


def add_release(world, pick):
    if not (done := add_item(world, pick, ["release"])):
        return None
    item = world.items[-1]
    item.hooks, item.atomic = pick([True, True, False]), pick([True, False, False])
    item.fault = pick(["", "", "", *FAULTS[:2]])
    return f"{done}, with hooks={item.hooks}, atomic={item.atomic}, fault={item.fault!r}"


def _a_release(world, pick):
    releases = [item for item in world.items if item.shape == "release"]
    return pick(releases) if releases else None


def break_release(world, pick):
    if not (item := _a_release(world, pick)):
        return None
    item.fault, item.version = pick(FAULTS), (item.version + 1) % 3
    return f"break {item.name} ({item.fault}) at version {item.version}"


def upgrade_release(world, pick):
    if not (item := _a_release(world, pick)):
        return None
    item.version = (item.version + 1) % 3
    return f"upgrade {item.name} to version {item.version}"


def rename_release(world, pick):
    if not (item := _a_release(world, pick)):
        return None
    item.suffix, item.fault = world.fresh("-r"), pick(["", "", *FAULTS])
    return f"rename release {item.name} to …{item.suffix}, with fault={item.fault!r}"


def mend_or_revert(world, pick):
    """What follows a run with a broken release."""
    if pick([True, False]):
        world.revert()
        done = "revert"
    else:
        done = "mend"
    for item in world.items:
        item.fault = ""
    return done


def remove_item(world, pick):
    if not world.items:
        return None
    world.items.remove(item := pick(world.items))
    return f"remove {item.name}"


def change_item(world, pick):
    if not world.items:
        return None
    item = pick(world.items)
    item.version = (item.version + pick([1, 2])) % 3
    return f"change {item.name} to version {item.version}"


def _other_holder(world, pick):
    choices = [
        (item, holder)
        for item in world.items
        for holder in [*world.profiles, *[world.PROVIDER] * (item.scope == "shared")]
        if holder not in item.holders
    ]
    return pick(choices) if choices else (None, None)


def move_item(world, pick):
    item, holder = _other_holder(world, pick)
    if not item:
        return None
    item.holders = [holder]
    return f"move {item.name} to {holder}"


def share_item(world, pick):
    item, holder = _other_holder(world, pick)
    if not item:
        return None
    item.holders.append(holder)
    return f"share {item.name} with {holder}"


def add_profile(world, pick):
    if len(world.profiles) >= _MOST_PROFILES:
        return None
    world.profiles[name := world.fresh("p")] = pick(LABELS)
    return f"add profile {name} for label {world.profiles[name]}"


def _replace_profile(world, old, successors):
    label = world.profiles.pop(old)
    world.profiles |= dict.fromkeys(successors, label)
    for item in (each for each in world.items if old in each.holders):
        item.holders = [*(each for each in item.holders if each != old), *successors]
    world.items = [item for item in world.items if item.holders]


def remove_profile(world, pick):
    if len(world.profiles) < 2:
        return None
    _replace_profile(world, name := pick(list(world.profiles)), [])
    return f"remove profile {name}"


def rename_profile(world, pick):
    _replace_profile(world, old := pick(list(world.profiles)), [new := world.fresh("p")])
    return f"rename profile {old} to {new}"


def add_cluster(world, pick):
    if not (free := [plane for plane in PLANES if plane not in world.clusters]):
        return None
    plane = pick(free)
    world.clusters[plane] = Cluster(pick([plane, world.fresh(f"{plane}-n")]), set(LABELS))
    return f"add cluster {world.clusters[plane].name}"


def remove_cluster(world, pick):
    if len(world.clusters) < 2:
        return None
    return f"remove cluster {world.clusters.pop(pick(list(world.clusters))).name}"


def _rename_cluster(world, pick, declared):
    plane = pick(list(world.clusters))
    cluster = world.clusters[plane]
    old, cluster.name = cluster.name, world.fresh(f"{plane}-n")
    cluster.previous_names = [*cluster.previous_names, old] if declared else []
    return f"rename cluster {old} to {cluster.name}, previousNames {cluster.previous_names}"


def rename_cluster(world, pick):
    return _rename_cluster(world, pick, declared=True)


def rename_cluster_unannounced(world, pick):
    return _rename_cluster(world, pick, declared=False)


def relabel(world, pick):
    cluster = pick(list(world.clusters.values()))
    cluster.labels ^= {pick([*LABELS, *sorted({*LABELS} - cluster.labels)])}  # more often on than off
    return f"relabel {cluster.name} as {sorted(cluster.labels)}"


EDITS = (
    add_item,
    add_item,
    add_item,
    remove_item,
    change_item,
    move_item,
    share_item,
    add_profile,
    remove_profile,
    rename_profile,
    add_cluster,
    remove_cluster,
    rename_cluster,
    rename_cluster_unannounced,
    relabel,
    relabel,
)
RELEASE_EDITS = (add_release, add_release, upgrade_release, upgrade_release, break_release, rename_release)
