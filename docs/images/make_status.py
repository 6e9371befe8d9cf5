"""Draws status.png from the real page, for a made-up fleet.

Run: PYTHONPATH=tests python docs/images/make_status.py
"""

import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from browser.chromium import Chromium

from fleettree.live.drift import HandEdit
from fleettree.live.statuses import ObjectStatus, Sync
from fleettree.objects.differences import Field
from fleettree.objects.kinds import Ref
from fleettree.reports.status.addons import Addon, AddonId
from fleettree.reports.status.as_html import status_html

CHARTS = {
    "cilium": ("network", "1.18.2"),
    "ingress": ("network", "4.13.3"),
    "cert-manager": ("security", "1.19.1"),
    "kyverno": ("security", "3.5.2"),
    "metrics": ("monitoring", "3.13.0"),
}
REGIONS = ("eu-north", "eu-west", "us-east", "ap-south")
KINDS = ("Service", "ServiceAccount", "ConfigMap", "Role", "RoleBinding")


def fine_fleet() -> Iterator[Addon]:
    for number in range(60):
        region, environment = REGIONS[number % 4], "staging" if number < 8 else "prod"
        for name, (profile, version) in CHARTS.items():
            yield Addon(
                environment=environment,
                id=AddonId(f"{region}-{number // 4 + 1}", profile, name, "release", name, "cluster"),
                labels={"region": region, "tier": "edge"},
                wanted=version,
                live=version,
                objects=[ObjectStatus(ref=Ref("", kind, name, name), sync=Sync.SAME) for kind in KINDS],
            )


def crash(addon: Addon) -> None:
    ref, image = (
        Ref("apps", "Deployment", addon.id.name, "controller"),
        "spec.template.spec.containers[name=main]",
    )
    trouble = f"{ref} is not ready: readyReplicas is 0 of 2: container main is in CrashLoopBackOff"
    fields = (Field(f"{image}.resources.limits.memory", '"32Mi"', '"512Mi"'),)
    edits = (HandEdit("metadata.labels.debug", "kubectl-edit"),)
    addon.objects.append(
        ObjectStatus(ref=ref, sync=Sync.DIFFERS, fields=fields, hand_edits=edits, trouble=trouble)
    )
    addon.healthy, addon.synced, addon.reasons = False, False, [trouble]


def troubled_fleet() -> list[Addon]:
    addons = list(fine_fleet())
    for each in addons:
        cluster, name = each.id.cluster, each.id.name
        if (cluster, name) in (("eu-west-7", "ingress"), ("us-east-11", "kyverno")):
            crash(each)
        elif cluster == "ap-south-9":
            each.healthy, each.synced, each.live, each.reasons = None, None, None, ["it is unreachable"]
        elif name == "cilium" and cluster.startswith("us-east-1") and each.environment == "prod":
            each.synced, each.live, each.reasons = False, "1.17.8", ["it runs 1.17.8"]
    return addons


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        page, browser = Path(scratch, "status.html"), Chromium(Path(scratch, "profile"))
        page.write_text(status_html(troubled_fleet(), "edge-fleet", datetime.now(UTC)), "utf-8")
        browser.open(page.as_uri(), 1400, 690, 1.5)
        browser.click("td .unhealthy")
        browser.click("h1")  # moves the pointer off the matrix
        Path(__file__).with_name("status.png").write_bytes(browser.picture())
        browser.close()
