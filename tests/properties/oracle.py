"""Watches the API servers through the sandbox's own client, plays the stranger, and judges each run."""

import re
from typing import NamedTuple

from properties.world import PLANES, WEBHOOK, Place

from fleettree.sandbox import Client
from support.documents import config_map

WRONG_DELETE, ORPHAN, NOT_DELIVERED = "wrong delete", "orphan", "not delivered"


class Live(NamedTuple):
    uid: str
    claims: int
    content: str | None


class Fault(NamedTuple):
    kind: str
    detail: str


class Oracle:
    def __init__(self, sandbox, prefix):
        self._clients, self._prefix = {plane: Client(sandbox, plane) for plane in PLANES}, prefix
        self.live, self.strangers, self.keepers = {}, set(), set()
        self._written_off = set()
        self._delivered = set()  # the places and UIDs that a successful run has left

    def after_any_run(self, desired):
        """However it ended, what is wanted, kept or a stranger's still has its UID."""
        before, self.live = self.live, dict(self._look())
        self.keepers |= {place for place, each in desired.items() if each.item.shape == "keeper"}
        self._delivered = {each for each in self._delivered if each[0] in desired}
        faults = []
        for place in sorted(before.keys() & {*desired, *self.keepers, *self.strangers}):
            now = self.live.get(place)
            if place in desired and self._is_provisional(place, before[place], desired[place].item):
                continue
            if now is None or now.uid != before[place].uid:
                faults.append(Fault(WRONG_DELETE, f"{place} was {before[place]}, and is {now}"))
            elif place in self.strangers and now != before[place]:
                faults.append(Fault(WRONG_DELETE, f"the stranger's {place} was overwritten: {now}"))
        self.strangers &= self.live.keys()
        return faults

    def _is_provisional(self, place, live, item):
        """Until a release has succeeded, `atomic` may undo it, and its install hooks run again."""
        if item.shape == "hook":
            return True  # it is made anew whenever its profile changes
        if place in self.strangers or (place, live.uid) in self._delivered:
            return False
        return item.atomic or place.name.endswith("-seed")

    def after_rollback_by_hand(self, plane, stable):
        """Helm deletes what only the killed revision had. What both revisions have must survive."""
        place, before = Place(plane, "ConfigMap", stable), self.live
        self.live = dict(self._look())
        lost = place in before and self.live.get(place, Live(None, 0, None)).uid != before[place].uid
        return [Fault(WRONG_DELETE, f"{place} did not survive `helm rollback`")] if lost else []

    def upgrades_to(self, desired):
        """Whether a release that is there is wanted at another version."""
        return any(
            each.item.shape == "release" and self.live[place].content not in (None, str(each.item.version))
            for place, each in desired.items()
            if place in self.live
        )

    def pending_upgrades(self):
        """Yields the plane, name and deployed revision of each release that a kill has left pending."""
        for plane in PLANES:
            releases = {}
            for labels in self._record_labels(plane):
                releases.setdefault(labels["name"], []).append(labels)
            for name, revisions in releases.items():
                deployed = [each["version"] for each in revisions if each["status"] == "deployed"]
                if deployed and revisions[-1]["status"].startswith("pending"):
                    yield plane, name, deployed[-1]

    def after_success(self, desired):
        """live = desired + kept + strangers', and each object has one claim for each owner that wants it."""
        self._delivered = {(place, each.uid) for place, each in self.live.items()}
        faults = []
        for place in sorted({*self.live, *desired} - self.strangers - self._written_off):
            if _release_of_delete_hook(place) in desired:
                continue  # a removal was killed and then called off. The hook's object goes with its release
            if fault := self._judge(place, self.live.get(place), desired.get(place)):
                faults.append(fault)
                self._written_off.add(place)  # so that one fault counts once
        return faults

    def _judge(self, place, live, wanted):
        if wanted and wanted.item.shape == "hook":
            return None  # whether it has run depends on the runs before
        if live is None:
            return Fault(NOT_DELIVERED, f"{place} is missing")
        if wanted is None and place not in self.keepers:
            return Fault(ORPHAN, f"{place} is still there")
        claims = wanted.claims if wanted else 0
        if live.claims != claims:
            kind = ORPHAN if live.claims > claims else NOT_DELIVERED
            return Fault(kind, f"{place} has {live.claims} claims for {claims} owners")
        if wanted and live.content not in (None, str(wanted.item.version)):
            return Fault(NOT_DELIVERED, f"{place} is at version {live.content}, not {wanted.item.version}")
        return None

    def blocked(self, desired):
        """The items that want a name which a stranger has."""
        return [desired[place].item for place in sorted(self.strangers & desired.keys())]

    def stranger_creates(self, world, pick):
        """Perhaps under a name that the fleet is about to want."""
        coming = list(filter(_is_plain_map, sorted(world.desired().keys() - self.live.keys())))
        place = pick([*coming[:2], Place(pick(PLANES), "ConfigMap", world.fresh(f"{self._prefix}-stranger"))])
        self._create(place, {})
        return f"a stranger creates {place.name} on {place.plane}"

    def stranger_replaces(self, _world, pick):
        """Perhaps with a copy that has all of the original's marks."""
        ours = list(filter(_is_plain_map, sorted(self.live.keys() - self.strangers)))
        if not ours:
            return None
        place = pick(ours)
        client = self._clients[place.plane]
        metadata = client.get("v1", "ConfigMap", place.name)["metadata"]
        copied = pick([{}, {key: metadata.get(key, {}) for key in ("labels", "annotations")}])
        client.delete("v1", "ConfigMap", place.name)
        self._create(place, copied)
        return f"a stranger replaces {place.name} on {place.plane}{' with a copy' * bool(copied)}"

    def _create(self, place, metadata):
        manifest = config_map(place.name, key="a stranger's")
        manifest["metadata"] |= metadata
        self.live[place] = _seen(self._clients[place.plane].create(manifest))
        self.strangers.add(place)

    def clear(self):
        for place in dict(self._look()):
            if place.kind != "Release":
                self._clients[place.plane].delete(_API_VERSIONS[place.kind], place.kind, place.name)

    def _look(self):
        for plane, client in self._clients.items():
            for kind, api_version in _API_VERSIONS.items():
                for each in client.list(api_version, kind, "default"):
                    if each["metadata"]["name"].startswith(self._prefix):
                        yield Place(plane, kind, each["metadata"]["name"]), _seen(each)
            # The newest revision comes last, and stands for the release. Its objects show a reinstall.
            for labels in self._record_labels(plane):
                claims = sum(key.startswith(_CLAIM) and key.endswith(".owner") for key in labels)
                yield Place(plane, "Release", labels["name"]), Live("any revision", claims, None)

    def _record_labels(self, plane):
        records = self._clients[plane].list("v1", "Secret", "default", "owner=helm")
        labels = (each["metadata"]["labels"] for each in records)
        ours = (each for each in labels if each["name"].startswith(self._prefix))
        return sorted(ours, key=lambda each: int(each["version"]))


_API_VERSIONS = {"ConfigMap": "v1", "Job": "batch/v1", WEBHOOK: "admissionregistration.k8s.io/v1"}
_CLAIM = "claim.fleettree.dev/"


def _is_plain_map(place):
    """A stranger with a hook's name holds up the removal too, which the tests of hooks show."""
    return place.kind == "ConfigMap" and not re.search("-(seed|brief|farewell|hook)", place.name)


def _release_of_delete_hook(place):
    name = place.name.removesuffix("-farewell")
    return Place(place.plane, "Release", name) if name != place.name else None


def _seen(live):
    metadata = live["metadata"]
    claims = sum(key.startswith(_CLAIM) for key in metadata.get("annotations", {}))
    return Live(metadata["uid"], claims, live.get("data", {}).get("key"))
