"""Takes objects to one cluster. Manifests, a chart's objects, its crds/ and hooks all go this way."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

from fleettree.changes.actions import Action
from fleettree.errors import Refused, some
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, terminating
from fleettree.kube.errors import ApiError
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.awaiting import await_ready
from fleettree.live.deleting import await_gone, delete_and_wait
from fleettree.live.removal import why_irreplaceable
from fleettree.live.side_by_side import side_by_side
from fleettree.live.step import Step
from fleettree.live.wanted import Wanted
from fleettree.live.writing import write
from fleettree.objects.kinds import CRD, Kind, Ref, annotations_of, served_kind
from fleettree.objects.stages import stage_of, tier_of
from fleettree.ownership.marks import ON_IMMUTABLE, ON_REMOVAL

_IMMUTABLE = re.compile(
    r"immutable|may not change|cannot change|may not be (changed|updated)"
    r"|updates to \w+ spec for fields|pod updates may not"
)
_WORTH_A_LISTING = 4


@dataclass(frozen=True)
class Applier:
    step: Step
    api: Api
    deadline: Deadline

    def apply(self, objects: Sequence[Wanted]) -> None:
        self.admit(objects)
        self.write(objects)

    def admit(self, objects: Sequence[Wanted]) -> None:
        """Refuses unless every object may be written. It writes nothing."""
        coming = {served_kind(each.manifest) for each in objects if each.ref.group_kind == CRD}
        self._find_vacancies(objects)

        def admit_one(wanted: Wanted) -> None:
            if wanted.ref.group_kind not in coming:
                retry(self.deadline, lambda: self.api.scoped(wanted.manifest))  # its CRD may be on its way
            retry(self.deadline, lambda: self._look(wanted))

        side_by_side(admit_one, objects)

    def write(self, objects: Sequence[Wanted]) -> None:
        """Goes stage by stage, and writes the objects of one stage side by side."""
        for _, members in groupby(sorted(objects, key=_place), _place):
            stage = list(members)
            side_by_side(self._write, stage)
            definitions = [each.manifest for each in stage if each.ref.group_kind == CRD and each.written]
            await_ready(self.api, definitions, self.deadline)

    def _find_vacancies(self, objects: Sequence[Wanted]) -> None:
        """One listing shows which names are free. It may be stale: a create fails if the name is taken."""
        shelves: defaultdict[tuple[Kind, str], list[Wanted]] = defaultdict(list)
        for each in objects:
            shelves[each.ref.group_kind, each.ref.namespace].append(each)

        def look_at(shelf: tuple[Kind, str]) -> None:
            with suppress(ApiError):  # a user may be allowed to get, but not to list
                taken = self.api.few_names(*shelf)
                for each in shelves[shelf]:
                    each.vacant = taken is not None and each.ref.name not in taken

        side_by_side(look_at, [shelf for shelf, held in shelves.items() if len(held) >= _WORTH_A_LISTING])

    def _look(self, wanted: Wanted) -> None:
        vacant, wanted.vacant = wanted.vacant, False
        live = None if vacant else self.api.get(wanted.ref, wanted.manifest["apiVersion"])
        if live and terminating(live):
            await_gone(self.step, self.api, live, self.deadline)  # a leftover is never bound to
            live = None
        wanted.borrowed = not wanted.admit(live)
        wanted.live, wanted.admitted = live, True

    def _write(self, wanted: Wanted) -> None:
        ref = Ref.of(retry(self.deadline, lambda: self.api.scoped(wanted.manifest)))
        with self.step.run.lock(self.api, ref):
            retry(self.deadline, lambda: self._attempt(wanted))

    def _attempt(self, wanted: Wanted) -> None:
        if not wanted.admitted:
            self._look(wanted)
        live, wanted.admitted = wanted.live, False
        if wanted.borrowed:
            return
        if live is None or wanted.overwrite:
            live = self._write_or_recreate(wanted, live)
        wanted.maybe_written = True
        wanted.live = wanted.settle(live)
        wanted.written = True

    def _write_or_recreate(self, wanted: Wanted, live: Json | None) -> Json:
        try:
            return self._send(wanted, live)
        except ApiError as error:
            if live is None:
                raise
            self._refuse_unless_recreatable(wanted, live, error)
        delete_and_wait(self.step, self.api, live, self.deadline)
        made = self._send(wanted, None)
        self.step.report(Action.CREATE, Ref.of(made))
        return made

    def _send(self, wanted: Wanted, live: Json | None) -> Json:
        earlier, wanted.maybe_written = wanted.maybe_written, True
        try:
            return write(self.api, wanted, live)
        except ApiError as error:
            rejected = error.code < 500 or error.retryable
            wanted.maybe_written = earlier or not rejected
            raise

    def _refuse_unless_recreatable(self, wanted: Wanted, live: Json, error: ApiError) -> None:
        """Returns if all that is wrong is an immutable field, and the object has asked to be made anew."""
        causes = error.causes
        fields = [each.get("field", "") for each in causes if _IMMUTABLE.search(each.get("message", ""))]
        if error.code != 422 or not fields:
            raise error
        changed = (
            f"{Ref.of(live)} on {self.api.name}: {some(dict.fromkeys(fields))} cannot be changed in place"
        )
        if annotations_of(wanted.manifest).get(ON_IMMUTABLE) != "recreate":
            raise Refused(
                f"{changed}. To delete the object and create it again, annotate it "
                f"{ON_IMMUTABLE}: recreate. The server said: {error.message}"
            )
        # A Job's changed selector or template also upsets the fields that the server generated from them.
        if len(fields) < len(causes) and live["kind"] != "Job":
            raise error
        if reason := why_irreplaceable(self.api, live, wanted.manifest, replace(wanted.claim, adopted="")):
            raise Refused(
                f"{changed}, and it is not recreated because {reason}. "
                f"To allow that, annotate it {ON_REMOVAL}: delete."
            )


def _place(wanted: Wanted) -> tuple[int, int]:
    return stage_of(wanted.ref), tier_of(wanted.ref)
