"""Judges the story. Each claim is printed with whether the API servers bear it out."""

import re
from dataclasses import dataclass

from fleettree.cli.demo.moments import Key, Moment
from fleettree.cli.demo.stage import MANAGEMENT
from fleettree.cli.demo.story import FINALIZER, Story


@dataclass(frozen=True)
class Verdict:
    title: str
    reported: str
    claims: dict[str, bool]


def _on_hub(kind: str, name: str) -> Key:
    return Key(MANAGEMENT, kind, name)


def _quote(moment: Moment, pattern: str) -> str:
    found = re.search(pattern, moment.output)
    return f'"{found[0]}"' if found else ""


def _orchestrator(cluster: str) -> list[Key]:
    name = f"{cluster}-orchestrator"
    namespaced = [_on_hub(kind, f"default/{name}") for kind in ("Deployment", "ServiceAccount")]
    return [*namespaced, _on_hub("ClusterRoleBinding", name)]


def objects_on_the_management_cluster(story: Story) -> Verdict:
    before, after, end = story.joined, story.retired, story.end
    own = _orchestrator("edge-1")
    added = before.uids("edge-1").keys() - story.start.uids("edge-1").keys()
    others = [key for key in before.metadata if key not in {*own, *added}]
    renewed = all(end.uid(key) not in (None, before.uid(key)) for key in own)
    return Verdict(
        "A cluster's objects on the management cluster",
        "Sveltos left them behind, and a new cluster of the same name met the old objects.",
        {
            "Its Deployment, ServiceAccount and ClusterRoleBinding went with edge-1.": after.has_lost(
                before, *own
            ),
            f"So did the {len(added)} objects put on edge-1.": bool(added) and after.has_lost(before, *added),
            f"The other {len(others)} objects kept their UIDs.": after.still_has(before, *others),
            f"The name is reusable: Deployment {before.short(own[0])}, now {end.short(own[0])}.": renewed,
        },
    )


def late_member(story: Story) -> Verdict:
    late, *others = (Key(name, "ClusterRole", "app-reader") for name in ("edge-3", "edge-2", MANAGEMENT))
    warning = _quote(story.filled, "placement names edge-3, which is not in the fleet yet")
    refusal = _quote(story.refused, r"Clusters edge-2 and edge-3 reach the same cluster")
    withdrawn = story.end.has_lost(story.joined, late)
    return Verdict(
        "A cluster that joins late, and is taken off the list",
        "KubeFleet seemed to leave a ClusterRole on it. In truth its kubeconfig led to another member.",
        {
            f"Until it joined, a warning: {warning}": bool(warning) and not story.filled.uid(late),
            f"The wrong context was refused before any write: {refusal}": bool(refusal)
            and not story.refused.writes,
            f"It got the ClusterRole ({story.joined.short(late)}), and lost it when unlisted.": withdrawn,
            "edge-2's copy and the hub's own ClusterRole of that name stayed.": story.end.still_has(
                story.filled, *others
            ),
        },
    )


def stuck_finalizer(story: Story) -> Verdict:
    lab, controller = _on_hub("Cluster", "default/lab"), _on_hub("Deployment", "default/addon-controller")
    holder = _quote(story.stuck, rf"held by: the finalizer {re.escape(FINALIZER)} \(set by [^)]+\)")
    way_out = _quote(story.stuck, r"fleettree retire lab --release-finalizer [\w.-]+")
    finalizers = [name for each in story.joined.metadata.values() for name in each.get("finalizers", ())]
    return Verdict(
        "A finalizer whose controller has stopped watching",
        "with Rancher Turtles, deleting the Cluster hung for ever, unexplained.",
        {
            "No object carried a finalizer of fleettree's.": not any(
                "fleettree" in name for name in finalizers
            ),
            f"The delete gave up, and said why: {holder}": bool(holder) and story.stuck.is_deleting(lab),
            f"It named the way out: {way_out}": bool(way_out),
            "The controller stayed meanwhile.": story.stuck.still_has(story.filled, controller),
            "The next run went on from there: both are gone.": story.end.has_lost(
                story.stuck, lab, controller
            ),
        },
    )


def unused_provider(story: Story) -> Verdict:
    release = _on_hub("HelmRelease", "default/edge-2-machines")
    record = _on_hub("Secret", "default/sh.helm.release.v1.edge-2-machines.v1")
    first, last = (
        [moment.metadata.get(key, {}).get("resourceVersion") for key in (release, record)]
        for moment in (story.filled, story.end)
    )
    writes = [name for _, name in (*story.joined.writes, *story.end.writes) if "edge-2-machines" in name]
    refusal = _quote(story.refused, r"there is no Provider vsphere[^(]*\(cluster edge-2\)")
    return Verdict(
        "Adding and removing an unused provider",
        "k0rdent deleted and recreated the HelmRelease of a running vSphere cluster when AWS came or went.",
        {
            "The HelmRelease of aws came and went, in the same namespace as edge-2's.": story.end.has_lost(
                story.joined, _on_hub("HelmRelease", "default/aws-provider")
            ),
            f"edge-2's got {len(writes)} writes: UID {story.end.short(release)}, resourceVersion {first[0]} "
            f"before and {last[0]} after.": story.end.still_has(story.filled, release, record)
            and first == last
            and not writes,
            f"Removing the provider in use was refused: {refusal}": bool(refusal)
            and not story.refused.writes,
        },
    )


def shared_webhook(story: Story) -> Verdict:
    webhook = _on_hub("Deployment", "metal-webhooks/metal-webhook")
    first, second = (_on_hub("Deployment", f"default/metal-{each}-controller") for each in "ab")
    claims = {
        f"The first instance went, and the webhook ({story.joined.short(webhook)}) stayed.": (
            story.joined.has_lost(story.filled, first)
            and story.joined.still_has(story.filled, webhook, second)
        ),
        "It went with the last instance.": story.end.has_lost(story.joined, webhook, second),
    }
    for key in (
        _on_hub("CustomResourceDefinition", "hosts.metal.example.com"),
        _on_hub("Namespace", "metal-webhooks"),
    ):
        mark = story.end.metadata.get(key, {}).get("annotations", {}).get("fleettree.dev/kept", "")
        reported = bool(mark) and mark in story.end.output
        claims[f'{key.kind} {key.name} stayed, and the run said why: "{mark}"'] = (
            reported and story.end.still_has(story.filled, key)
        )
    return Verdict(
        "What a provider's instances share",
        "clusterctl left a deleted provider's webhook controller in a shared namespace, with no word why.",
        claims,
    )


SCENARIOS = (objects_on_the_management_cluster, late_member, stuck_finalizer, unused_provider, shared_webhook)
