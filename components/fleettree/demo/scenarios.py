"""Judges the story. Each claim is printed with whether the API servers bear it out."""

import re
from dataclasses import dataclass, field

from fleettree.demo.moments import Key, Moment
from fleettree.demo.stage import MANAGEMENT
from fleettree.demo.story import FINALIZER, Story
from fleettree.ownership.marks import KEPT


@dataclass(frozen=True)
class Verdict:
    title: str
    reported: str
    claims: dict[str, bool] = field(default_factory=dict)

    def claim(self, text: str, *conditions: object) -> None:
        self.claims[text] = all(conditions)


def _on_hub(kind: str, name: str) -> Key:
    return Key(MANAGEMENT, kind, name)


def _quote(moment: Moment, pattern: str) -> str:
    """Empty unless the run said it."""
    found = re.search(pattern, moment.output)
    return f'"{found[0]}"' if found and found[0] else ""


def _orchestrator(cluster: str) -> list[Key]:
    name = f"{cluster}-orchestrator"
    namespaced = [_on_hub(kind, f"default/{name}") for kind in ("Deployment", "ServiceAccount")]
    return [*namespaced, _on_hub("ClusterRoleBinding", name)]


def objects_on_the_management_cluster(story: Story) -> Verdict:
    verdict = Verdict(
        "A cluster's objects on the management cluster",
        "Sveltos left them behind, and a new cluster of the same name met the old objects.",
    )
    before, after, end = story.joined, story.retired, story.end
    own = _orchestrator("edge-1")
    added = before.keys_on("edge-1") - story.start.keys_on("edge-1")
    others = before.metadata.keys() - {*own, *added}
    verdict.claim("Its Deployment, ServiceAccount and ClusterRoleBinding went.", after.has_lost(before, *own))
    verdict.claim(f"So did the {len(added)} objects put on edge-1.", added, after.has_lost(before, *added))
    verdict.claim(f"The other {len(others)} objects kept their UIDs.", after.still_has(before, *others))
    verdict.claim(
        f"The name was free at once: its Deployment was {before.short(own[0])}, and is {end.short(own[0])}.",
        *(end.uid(key) not in (None, before.uid(key)) for key in own),
    )
    return verdict


def late_member(story: Story) -> Verdict:
    verdict = Verdict(
        "A cluster that joins late, and is taken off the list",
        "KubeFleet seemed to leave a ClusterRole on it. In truth its kubeconfig led to another member.",
    )
    late, *others = (Key(name, "ClusterRole", "app-reader") for name in ("edge-3", "edge-2", MANAGEMENT))
    warning = _quote(story.filled, "placement names edge-3, which is not in the fleet yet")
    refusal = _quote(story.refused, "Clusters edge-2 and edge-3 reach the same cluster")
    verdict.claim(f"Until it joined, a warning: {warning}", warning, not story.filled.uid(late))
    verdict.claim(f"A wrong context was refused, with no write: {refusal}", refusal, not story.refused.writes)
    verdict.claim(
        f"It got the ClusterRole ({story.joined.short(late)}), and lost it when unlisted.",
        story.end.has_lost(story.joined, late),
    )
    verdict.claim("edge-2's copy and the hub's own stayed.", story.end.still_has(story.filled, *others))
    return verdict


def stuck_finalizer(story: Story) -> Verdict:
    verdict = Verdict(
        "A finalizer whose controller has stopped watching",
        "with Rancher Turtles, deleting the Cluster hung for ever, unexplained.",
    )
    stuck = story.stuck
    lab, controller = _on_hub("Cluster", "default/lab"), _on_hub("Deployment", "default/addon-controller")
    holder = _quote(stuck, rf"held by: the finalizer {re.escape(FINALIZER)} \(set by [^)]+\)")
    way_out = _quote(stuck, r"fleettree retire lab --release-finalizer [\w.-]+")
    finalizers = [name for each in story.joined.metadata.values() for name in each.get("finalizers", ())]
    verdict.claim("fleettree added no finalizer.", *("fleettree" not in name for name in finalizers))
    verdict.claim(f"The delete gave up, and said why: {holder}", holder, stuck.is_deleting(lab))
    verdict.claim(f"It named the way out: {way_out}", way_out)
    verdict.claim("The controller's Deployment stayed meanwhile.", stuck.still_has(story.filled, controller))
    verdict.claim("The next run went on, and both are gone.", story.end.has_lost(stuck, lab, controller))
    return verdict


def unused_provider(story: Story) -> Verdict:
    verdict = Verdict(
        "Adding and removing an unused provider",
        "k0rdent deleted and recreated the HelmRelease of a running vSphere cluster when AWS came or went.",
    )
    first, last = story.filled, story.end
    release = _on_hub("HelmRelease", "default/edge-2-machines")
    record = _on_hub("Secret", "default/sh.helm.release.v1.edge-2-machines.v1")
    writes = [name for name in (*story.joined.writes, *last.writes) if "edge-2-machines" in name]
    refusal = _quote(story.refused, r"there is no Provider vsphere[^(]*\(cluster edge-2\)")
    verdict.claim(
        "The HelmRelease of aws came and went, in the same namespace as edge-2's.",
        last.has_lost(story.joined, _on_hub("HelmRelease", "default/aws-provider")),
    )
    verdict.claim(
        f"edge-2's got {len(writes)} writes: UID {last.short(release)}, "
        f"resourceVersion {first.version(release)} before and {last.version(release)} after.",
        not writes,
        last.still_has(first, release, record),
        *(first.version(key) == last.version(key) for key in (release, record)),
    )
    verdict.claim(f"Removing the one in use was refused: {refusal}", refusal, not story.refused.writes)
    return verdict


def shared_webhook(story: Story) -> Verdict:
    verdict = Verdict(
        "What a provider's instances share",
        "clusterctl left a deleted provider's webhook controller in a shared namespace, with no word why.",
    )
    both, one, none = story.filled, story.joined, story.end
    webhook = _on_hub("Deployment", "metal-webhooks/metal-webhook")
    first, second = (_on_hub("Deployment", f"default/metal-{each}-controller") for each in "ab")
    verdict.claim(
        f"The first instance went, and the webhook's Deployment ({one.short(webhook)}) stayed.",
        one.has_lost(both, first),
        one.still_has(both, webhook, second),
    )
    verdict.claim("It went with the last instance.", none.has_lost(one, webhook, second))
    for kind, name in (
        ("CustomResourceDefinition", "hosts.metal.example.com"),
        ("Namespace", "metal-webhooks"),
    ):
        key = _on_hub(kind, name)
        reason = _quote(none, re.escape(none.metadata.get(key, {}).get("annotations", {}).get(KEPT, "")))
        verdict.claim(
            f"{kind} {name} stayed, and the run said why: {reason}", reason, none.still_has(both, key)
        )
    return verdict


SCENARIOS = (objects_on_the_management_cluster, late_member, stuck_finalizer, unused_provider, shared_webhook)
