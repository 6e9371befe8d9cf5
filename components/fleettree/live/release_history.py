"""A release's revisions. They are true at every moment, so Helm can take over whenever a run dies."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime

from fleettree.errors import Refused
from fleettree.formats.fields import seconds
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, uid_of
from fleettree.kube.errors import ApiError
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.records import Record, new_secret, records_of, rewrite, with_status
from fleettree.objects.kinds import Ref, labels_of, with_metadata
from fleettree.ownership.marks import CLAIMS_MANAGER, Claim
from fleettree.ownership.membership import KnownRelease, is_listed
from fleettree.ownership.release_marks import DIGEST_LABEL, REVISION_LABEL, claims_on_record, record_remarking

_BOOKKEEPING = "1m"
_MOST_REVISIONS = 10
_REMOVING = "Deletion in progress"
_SVELTOS = "manager"  # the field manager of its controller, as of any program that is called so


class History:
    def __init__(self, api: Api, ref: Ref, records: list[Record] | None = None) -> None:
        self.api, self.ref = api, ref
        self.records = records or records_of(api, ref)
        self._known: KnownRelease | None = None

    @property
    def installed(self) -> bool:
        return bool(self.records) and self.records[-1].status != "uninstalled"

    @property
    def deployed(self) -> Record | None:
        return next((each for each in reversed(self.records) if each.status == "deployed"), None)

    @property
    def last_good(self) -> Record | None:
        """None if no install has succeeded yet."""
        for record in reversed(self.records):
            if record.status == "uninstalled":
                return None
            if record.status in ("deployed", "superseded", "uninstalling"):
                return record
        return None

    @property
    def being_removed(self) -> bool:
        if not self.records:
            return False
        last = self.records[-1]
        return last.status == "uninstalling" or last.revision.release["info"].get("description") == _REMOVING

    def has_deployed(self, digest: str) -> bool:
        """Whether the newest revision is fleettree's own, with this content, and succeeded."""
        last = self.records[-1]
        ours = last.status == "deployed" and last.made_by_fleettree
        return ours and labels_of(last.secret).get(DIGEST_LABEL) == digest

    def claims(self) -> dict[str, Claim]:
        """The newest revision decides."""
        return claims_on_record(self.records[-1].secret, self.api.uid) if self.records else {}

    def objects(self) -> list[Json]:
        """Of every revision: a failed upgrade leaves objects of both the old and the new."""
        return [each for record in self.records for each in record.revision.objects]

    def hook_objects(self) -> list[Json]:
        return [hook.manifest for record in self.records for hook in record.revision.hooks]

    def current_objects(self) -> list[Json]:
        """Those of the newest revision, and of the one that runs, if that is another."""
        records = filter(None, (self.last_good, self.records[-1])) if self.installed else ()
        return [each for record in records for each in record.revision.objects]

    def lists(self, live: Json) -> bool:
        return is_listed(live, {Ref.of(each).key for each in self.current_objects()})

    def known(self) -> KnownRelease:
        if self._known is None:
            oldest = self.records[0].revision.release["info"] if self.records else {}
            self._known = KnownRelease(
                ref=self.ref,
                objects={Ref.of(each).key for each in self.objects()},
                hooks={Ref.of(each).key for each in self.hook_objects()},
                first_deployed=oldest.get("first_deployed", ""),
                installers=self._installers(),
            )
        return self._known

    def _installers(self) -> set[str]:
        foreign = [each for each in self.records if not each.made_by_fleettree]
        entries = (entry for each in foreign for entry in each.secret["metadata"].get("managedFields", ()))
        writers = {each["manager"] for each in entries if "f:type" in each.get("fieldsV1", {})}
        adopted = foreign or any(claim.adopted for claim in self.claims().values())
        return (writers | {_SVELTOS}) - {CLAIMS_MANAGER} if adopted else set()

    def mark(self, claims: Collection[Claim]) -> None:
        """Marks every revision, since a rollback brings an old one's labels back. The newest comes last."""
        for record in list(self.records):
            self._change(record, lambda now: self._remarked(now, claims))

    def _remarked(self, record: Record, claims: Collection[Claim]) -> Record:
        patch = record_remarking(record.secret, claims)
        return Record(self.api.patch(record.secret, {"metadata": patch})) if patch else record

    def begin(self, release: Json, claims: Collection[Claim], digest: str) -> None:
        """Records a revision, before any of its objects is written."""
        secret = new_secret(release, {DIGEST_LABEL: digest, REVISION_LABEL: str(release["version"])})
        marks = record_remarking(secret, claims)
        secret = with_metadata(secret, **marks | {"labels": labels_of(secret) | marks["labels"]})

        def attempt() -> Json:
            try:
                return self.api.create(secret)
            except ApiError as error:
                found = self.api.get(Ref.of(secret), "v1") if error.code == 409 else None
                if found is None:
                    raise
            if found["data"] != secret["data"]:  # else it is ours, and the reply was lost
                raise self._busy(Record(found))
            return found

        self.records.append(Record(retry(Deadline(_BOOKKEEPING), attempt)))
        self._known = None

    def finish(self, release: Json) -> None:
        """Records how the newest revision has ended."""
        self._rewrite(self.records[-1], release)

    def supersede(self) -> None:
        for record in self.records[:-1]:
            if record.status in ("deployed", "uninstalling"):
                self._rewrite(record, with_status(record.revision.release, "superseded"))

    def begin_removal(self) -> None:
        """An install that never succeeded stays failed, so that a later `up` does not upgrade it."""
        status = "uninstalling" if self.last_good else "failed"
        self.finish(with_status(self.records[-1].revision.release, status, _REMOVING))

    def trim(self, *, pruned: bool) -> None:
        """Keeps ten revisions. Until a release is `pruned`, one stays that alone lists some object."""
        good = self.last_good
        for record in self.records[:-1]:
            if len(self.records) <= _MOST_REVISIONS:
                return
            others = [each for each in self.records if each is not record]
            if record is not good and (pruned or _listed_in([record]) <= _listed_in(others)):
                self.api.delete(record.secret)
                self.records = others

    def repair(self, timeout: str) -> None:
        """Ends what a killed run left, after which `helm upgrade` works on the release again."""
        for record in list(self.records):
            if record.revision.manifest != record.revision.release.get("manifest", ""):
                self._rewrite(record, record.revision.release | {"manifest": record.revision.manifest})
        last = self.records[-1]
        if not last.status.startswith("pending"):
            return
        age = datetime.now(UTC) - datetime.fromisoformat(last.secret["metadata"]["creationTimestamp"])
        if not last.made_by_fleettree and age.total_seconds() < seconds(timeout):
            raise self._busy(last)
        self.finish(with_status(last.revision.release, "failed", "Interrupted"))

    def _busy(self, record: Record) -> Refused:
        return Refused(
            f"someone else is changing {self.ref} on {self.api.name} ({record.status}). Run again later."
        )

    def _rewrite(self, record: Record, release: Json) -> None:
        self._change(record, lambda now: rewrite(self.api, now, release))

    def _change(self, record: Record, change: Callable[[Record], Record]) -> None:
        index, stale = self.records.index(record), False

        def attempt() -> None:
            nonlocal stale
            secret = self.api.get(Ref.of(record.secret), "v1") if stale else record.secret
            if secret is None or uid_of(secret) != uid_of(record.secret):
                raise self._busy(record)
            now, stale = Record(secret) if stale else record, True
            self.records[index] = change(now)

        retry(Deadline(_BOOKKEEPING), attempt)


def _listed_in(records: list[Record]) -> set[str]:
    revisions = [each.revision for each in records]
    hooks = {Ref.of(hook.manifest).key for each in revisions for hook in each.hooks}
    return hooks | {Ref.of(manifest).key for each in revisions for manifest in each.objects}
