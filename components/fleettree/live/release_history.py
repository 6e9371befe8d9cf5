"""A release's revisions: their marks, and keeping Helm from deleting anything itself."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from fleettree.errors import FleetError, Refused
from fleettree.formats.fields import seconds
from fleettree.formats.json_text import Json
from fleettree.helm.output import objects_in_chart_output
from fleettree.kube.api import Api
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.records import HIDDEN, Record, records_of, rewrite
from fleettree.objects.kinds import Ref, labels_of
from fleettree.ownership.marks import Claim
from fleettree.ownership.release_marks import DIGEST_LABEL, REVISION_LABEL, claims_on_record, record_remarking

_BOOKKEEPING = "1m"


class History:
    def __init__(self, api: Api, ref: Ref) -> None:
        self.api, self.ref = api, ref
        self.records = records_of(api, ref)

    def reload(self) -> None:
        self.records = records_of(self.api, self.ref)

    @property
    def installed(self) -> bool:
        return bool(self.records) and self.records[-1].status != "uninstalled"

    @property
    def deployed(self) -> Record | None:
        return next((each for each in reversed(self.records) if each.status == "deployed"), None)

    def has_deployed(self, digest: str) -> bool:
        """Whether the newest revision is fleettree's own, with this content, and succeeded."""
        last = self.records[-1]
        return (
            last.status == "deployed"
            and made_by_fleettree(last)
            and labels_of(last.secret).get(DIGEST_LABEL) == digest
        )

    def claims(self) -> dict[str, Claim]:
        """The newest revision decides."""
        return claims_on_record(self.records[-1].secret, self.api.uid) if self.records else {}

    def objects(self) -> dict[str, Json]:
        """Of every revision, by key: a failed upgrade leaves objects of both the old and the new."""
        return {Ref.of(each).key: each for record in self.records for each in record.objects}

    def hooks(self, *, newest_only: bool = False) -> dict[str, Json]:
        records = self.records[-1:] if newest_only else self.records
        texts = dict.fromkeys(hook["manifest"] for record in records for hook in record.hooks)
        return {
            Ref.of(each).key: each
            for text in texts
            for each in objects_in_chart_output(text, self.ref.namespace)
        }

    def mark(self, claims: Collection[Claim]) -> None:
        """Every revision, since a rollback brings an old one's labels back. The newest last: it decides."""

        def attempt() -> None:
            self.reload()
            for index, record in enumerate(self.records):
                if patch := record_remarking(record.secret, claims):
                    self.records[index] = Record(self.api.patch(record.secret, {"metadata": patch}))

        retry(Deadline(_BOOKKEEPING), attempt)

    def set_status(self, status: str, description: str) -> None:
        last = self.records[-1]
        info = last.release["info"] | {"status": status, "description": description}
        self.records[-1] = rewrite(self.api, last, info=info)

    def discard_repeated_failures(self) -> None:
        """`helm install` prunes no history, however often it is tried."""
        for record in self.records[:-1]:
            if record.status == "failed" and record.manifest == self.records[-1].manifest:
                self.api.delete(record.secret)

    def repair(self, timeout: str) -> None:
        """Undoes what a killed run left, after which Helm works on the release again."""
        self._unhide()
        if not self.records or not self.records[-1].status.startswith(("pending", "uninstalling")):
            return
        last = self.records[-1]
        ours = last.status == "uninstalling" or any(
            made_by_fleettree(each)
            for each in self.records[-2 if last.status == "pending-rollback" else -1 :]
        )
        age = datetime.now(UTC) - datetime.fromisoformat(last.secret["metadata"]["creationTimestamp"])
        if not ours and age.total_seconds() < seconds(timeout):
            raise Refused(
                f"someone else is changing {self.ref} on {self.api.name} ({last.status}). Run again later."
            )
        self.set_status("failed", "Interrupted")

    @contextmanager
    def hidden(self, record: Record | None) -> Iterator[None]:
        """Comments out a revision's manifest while Helm moves on from it.

        Helm then deletes nothing, checks the ownership of all that it would write, and does not trip over
        API versions that are no longer served.
        """
        if record and record.manifest:
            rewrite(
                self.api,
                record,
                manifest="".join(f"{HIDDEN}{line}\n" for line in record.manifest.split("\n")),
            )
        try:
            yield
        except FleetError:
            with suppress(FleetError):  # the first error is the one to show; the next run repairs this
                self._restore()
            raise
        self._restore()

    def _restore(self) -> None:
        def attempt() -> None:
            self.reload()
            self._unhide()

        retry(Deadline(_BOOKKEEPING), attempt)

    def _unhide(self) -> None:
        for index, record in enumerate(self.records):
            if record.release.get("manifest", "").startswith(HIDDEN):
                self.records[index] = rewrite(self.api, record, manifest=record.manifest.removesuffix("\n"))


def made_by_fleettree(record: Record) -> bool:
    return labels_of(record.secret).get(REVISION_LABEL) == str(record.revision)
