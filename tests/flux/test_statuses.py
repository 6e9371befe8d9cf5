"""What a HelmRelease's status means, in the shapes that helm-controller writes."""

import pytest

from fleettree.objects.flux_releases import found_its_release
from fleettree.objects.readiness import Failed, why_not_ready
from support.documents import manifest


def helm_release(*conditions, annotations=None, **status):
    """Flux has finished with generation 1, and is at generation 2."""
    listed = [
        {"type": name, "status": holds, "reason": reason, "message": f"{reason}!", "observedGeneration": 2}
        for name, holds, reason in conditions
    ]
    live = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "app", "default", annotations, spec={})
    live["metadata"] |= {"generation": 2, "creationTimestamp": "2026-01-01T12:00:00Z"}
    return live | {"status": {"observedGeneration": 1, "conditions": listed} | status}


TRYING = "Reconciling", "True", "Progressing"


def test_the_reason_is_given_while_flux_retries():
    assert why_not_ready(helm_release(TRYING, ("Ready", "False", "ValuesError"))).endswith("ValuesError!")


def test_a_failure_that_flux_may_still_undo_is_awaited():
    live = helm_release(TRYING, ("Ready", "False", "UpgradeFailed"), upgradeFailures=1)
    assert why_not_ready(live).endswith("UpgradeFailed!")


def test_after_a_rollback_the_cause_is_given():
    live = helm_release(
        ("Stalled", "True", "RetriesExceeded"),
        ("Ready", "False", "RollbackSucceeded"),
        ("Released", "False", "UpgradeFailed"),
    )
    with pytest.raises(Failed, match="UpgradeFailed!"):
        why_not_ready(live)


def test_a_failure_from_before_a_request_to_retry_does_not_count():
    asked = {"reconcile.fluxcd.io/requestedAt": "now"}
    live = helm_release(("Ready", "False", "InstallFailed"), annotations=asked, lastHandledReconcileAt="then")
    assert why_not_ready(live).endswith("Flux has not tried again yet")


@pytest.mark.parametrize(
    ("first", "found"), [("2025-12-01T00:00:00Z", True), ("2026-01-01T11:59:58Z", False)]
)
def test_a_release_that_is_older_than_its_helm_release_was_found(first, found):
    assert found_its_release(helm_release(history=[{"firstDeployed": first}])) is found
