"""Random edits through the planner and the plugin's logic, on real API servers, with a stand-in engine."""

import shutil
import uuid
from contextlib import contextmanager
from itertools import count
from unittest import mock

from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from properties import edits
from properties.oracle import Oracle
from properties.stand_in_engine import STACK, StandInEngine
from properties.world import CHART, CHART_TEMPLATE, World

from fleettree.formats.json_text import to_yaml
from fleettree.kube.errors import Unreachable
from fleettree.kube.transport import Transport
from support.documents import connection, document

SETTINGS = settings(
    max_examples=9,
    stateful_step_count=12,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],  # shrinking against real servers would take minutes
    suppress_health_check=list(HealthCheck),
)


@contextmanager
def failing_write(number, *, arrives):
    """That write fails: on its way to the server, or after the server has carried it out."""
    real, writes = Transport.request, count()

    def request(transport, method, *arguments, **options):
        if method == "GET" or next(writes) != number:
            return real(transport, method, *arguments, **options)
        if arrives:
            real(transport, method, *arguments, **options)
        raise Unreachable(f"{transport.name} did not answer")

    with mock.patch.object(Transport, "request", request):
        yield


class EditedFleet(RuleBasedStateMachine):
    """Each step is a few edits and one run."""

    def __init__(self, sandbox, folder):
        super().__init__()
        name = f"t{uuid.uuid4().hex[:7]}"
        self.file = folder / name / "stacks" / STACK / "fleet.yaml"
        self.file.parent.mkdir(parents=True)
        shutil.copy(sandbox.kubeconfig, folder / name / "kubeconfig")
        (folder / name / CHART / "templates").mkdir(parents=True)
        (folder / name / CHART / "Chart.yaml").write_text("{apiVersion: v2, name: maps, version: 0.1.0}")
        (folder / name / CHART / "templates" / "all.yaml").write_text(CHART_TEMPLATE)
        self.world, self.oracle = World(name), Oracle(sandbox, name)
        self.engine = StandInEngine(folder / name, name)
        self.reply_lost = False  # the state may then be wrong about an object until a refresh

    @initialize(chance=st.randoms(use_true_random=True))
    def first_up(self, chance):
        self.pick = chance.choice
        self.granularity = self.pick(["profile", "profile", "object"])
        for _ in range(4):
            note(edits.add_item(self.world, self.pick))
        self.world.save()
        self.up()

    @rule()
    def edit(self):
        self.change_documents()
        self.up()

    @rule(number=st.integers(0, 3), arrives=st.booleans())
    def edit_and_a_call_fails(self, number, arrives):
        self.change_documents()
        with failing_write(number, arrives=arrives):
            self.up(may_fail=True)
        self.reply_lost |= arrives

    @rule(replaces=st.booleans())
    def edit_and_a_stranger_writes(self, replaces):
        self.change_documents()
        stranger = self.oracle.stranger_replaces if replaces else self.oracle.stranger_creates
        note(stranger(self.world, self.pick))
        self.up()

    @precondition(lambda self: self.oracle.blocked(self.world.desired()))
    @rule()
    def leave_the_names_to_the_stranger(self):
        blocked = self.oracle.blocked(self.world.desired())
        self.world.items = [item for item in self.world.items if item not in blocked]
        self.up()

    def change_documents(self):
        if self.pick([True, False, False, False, False]):
            self.granularity = "object" if self.granularity == "profile" else "profile"
            note(f"granularity: {self.granularity}")
        if self.world.failing():
            note(edits.mend_or_revert(self.world, self.pick))
            return
        self.world.save()
        for _ in range(self.pick([1, 2, 3])):
            note(self.pick([*edits.EDITS, *edits.RELEASE_EDITS])(self.world, self.pick))

    def up(self, may_fail=False):
        fleet = document("Fleet", STACK, management=connection("management"), granularity=self.granularity)
        self.file.write_text("---\n".join(map(to_yaml, [fleet, *self.world.documents()])))
        errors, desired = self.engine.up(refresh=self.reply_lost), self.world.desired()
        self.reply_lost = False
        self.judge(errors, desired)
        assert not errors or may_fail or self.world.failing() or self.oracle.blocked(desired), errors

    def judge(self, errors, desired):
        note(f"errors: {errors}")
        assert not (faults := self.oracle.after_any_run(desired)), faults
        assert not self.engine.dangling(), "the state is corrupt"
        if not errors:
            assert not (faults := self.oracle.after_success(desired)), faults

    def teardown(self):
        try:
            errors = self.engine.destroy()
            self.judge(errors, {})
            assert errors == []
        finally:
            self.oracle.clear()


def test_live_is_desired_plus_kept_plus_strangers_and_survivors_keep_their_uids(shared_sandbox, tmp_path):
    run_state_machine_as_test(lambda: EditedFleet(shared_sandbox, tmp_path), settings=SETTINGS)
