"""Six Pulumi runs that go through all five scenarios between them."""

from dataclasses import dataclass

from fleettree.demo.moments import Moment
from fleettree.demo.stage import MANAGEMENT, Stage
from fleettree.sandbox import Client
from fleettree.sandbox.stand_ins import objects

FINALIZER = "fleet.addons.cluster.x-k8s.io"
_SHORT_TIMEOUT = "spec:\n  deleteTimeout: 3s\n"
_LAB = ("cluster.x-k8s.io/v1beta2", "Cluster", "lab", "default")


@dataclass(frozen=True)
class Story:
    """The API servers before the first run, and after each."""

    start: Moment
    filled: Moment
    refused: Moment
    joined: Moment
    retired: Moment
    stuck: Moment
    end: Moment


def play(stage: Stage) -> Story:
    _create_strangers(stage)
    start = stage.observer.look()
    filled, refused, joined = _fill(stage), _make_mistakes(stage), _join(stage)
    print(f"\n{stage.fleettree('tree').rstrip()}")
    _announce("Retire edge-1.")
    retired = stage.retire("edge-1")
    _show_retirement(start, joined, retired)
    return Story(start, filled, refused, joined, retired, _get_stuck(stage), _finish(stage))


def _announce(step: str) -> None:
    print(f"\n{step}", flush=True)


def _create_strangers(stage: Stage) -> None:
    """Objects that are not the fleet's, where a careless removal would hit them."""
    edge, hub = Client(stage.sandbox, "edge-1"), Client(stage.sandbox, MANAGEMENT)
    edge.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "monitoring"}})
    by_hand = {"name": "made-by-hand", "namespace": "monitoring"}
    edge.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": by_hand})
    hub.create(
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": "app-reader"},
        }
    )


def _fill(stage: Stage) -> Moment:
    _announce("Fill stacks/dev, with some providers added. A profile names edge-3, which has not joined yet.")
    stage.add("placement", "edge-2", "vsphere", "metal-a", "metal-b", "lab")
    with stage.restoring("edge-3"):
        stage.remove("edge-3")
        return stage.up()


def _make_mistakes(stage: Stage) -> Moment:
    _announce("Two mistakes: edge-3 joins with edge-2's context, and the vsphere provider is removed in use.")
    with stage.restoring("edge-3", "vsphere"):
        stage.edit("edge-3", "context: edge-3", "context: edge-2")
        stage.remove("vsphere")
        return stage.up(fails=True)


def _join(stage: Stage) -> Moment:
    _announce("edge-3 joins properly. Add the aws provider, and remove one of the two metal providers.")
    stage.add("aws")
    stage.remove("metal-a")
    return stage.up()


def _show_retirement(start: Moment, before: Moment, after: Moment) -> None:
    went = [key for key in before.metadata if not after.still_has(before, key)]
    stayed = [key for key in before.metadata if key not in went]
    near = [key for key in stayed if "orchestrator" in key.name or key.name.endswith("/made-by-hand")]
    print("  From the API servers, by UID:")
    for word, keys in (("went  ", went), ("stayed", near)):
        for key in keys:
            print(f"    {word} {before.short(key)} {key}{' (a stranger)' * (key in start.metadata)}")
    print(f"    and {len(stayed) - len(near)} more objects stayed, most of them Kubernetes' own.")


def _get_stuck(stage: Stage) -> Moment:
    _announce("A controller puts its finalizer on the Cluster lab, and stops watching. Retire lab.")
    hub = Client(stage.sandbox, MANAGEMENT)
    objects.add_finalizer(hub, hub.get(*_LAB) or {}, FINALIZER)
    with stage.restoring("fleet"):
        stage.edit("fleet", "spec:\n", _SHORT_TIMEOUT)
        return stage.retire("lab", fails=True)


def _finish(stage: Stage) -> Moment:
    _announce(
        "The controller lets go. Remove lab with its provider, aws and the last metal provider.\n"
        "Take edge-3 off the profile's list. edge-1 still has its document, so it comes back."
    )
    hub = Client(stage.sandbox, MANAGEMENT)
    if lab := hub.get(*_LAB):
        objects.remove_finalizer(hub, lab, FINALIZER)
    stage.remove("lab", "aws", "metal-b")
    stage.edit("placement", ", edge-3", "")
    return stage.up()
