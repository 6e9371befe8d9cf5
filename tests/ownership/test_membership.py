"""Which live objects belong to a release. Each row differs from a member in one fact."""

from dataclasses import replace

import pytest

from fleettree.objects.kinds import Ref
from fleettree.ownership.membership import KnownRelease, belongs_to

SHOP = {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "web"}
STORE = SHOP | {"meta.helm.sh/release-name": "store"}
HOOK = {"helm.sh/hook": "pre-install"}
RELEASE = KnownRelease(
    ref=Ref.release("web", "shop"),
    objects={"/ConfigMap/web/listed", "/Widget/web/listed"},
    hooks={"/ConfigMap/web/hook"},
    uids={"seen"},
    first_deployed="2030-01-01T12:00:00Z",
    installers={"manager"},
)


def live(name, annotations=None, writer="helm", kind="ConfigMap", **metadata):
    fields = {"f:metadata": {"f:annotations": {f"f:{key}": {} for key in annotations or ()}}}
    defaults = {"namespace": "web", "uid": "unseen", "creationTimestamp": "2030-01-01T12:00:01Z"}
    written = {"managedFields": [{"manager": writer, "fieldsV1": fields}] if writer else []}
    metadata = defaults | written | metadata | {"name": name, "annotations": annotations}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata}


MEMBERS = {
    "listed and marked": live("listed", SHOP),
    "marked by Flux": live("listed", SHOP, "helm-controller"),
    "marked by a program that made a revision": live("listed", SHOP, "manager"),
    "marked, and the server forgot by whom": live("listed", SHOP, None),
    "of a kind that has no namespace": live("listed", SHOP, kind="Widget", namespace=""),
    "unmarked and unlisted, with a UID that the state knows": live("other", uid="seen"),
    "a hook with our mark": live("hook", {"fleettree.dev/hook-of": "web/shop"}),
    "a hook that Helm made": live("hook", HOOK),
    "a hook that Sveltos made": live("hook", HOOK, "manager"),
    "a hook on a server whose clock is slow": live("hook", HOOK, creationTimestamp="2030-01-01T11:56:00Z"),
}
STRANGERS = {
    "listed but unmarked": live("listed"),
    "marked but unlisted": live("other", SHOP),
    "listed in another namespace": live("listed", SHOP, namespace="other"),
    "unlisted, of a kind that has no namespace": live("other", SHOP, kind="Widget", namespace=""),
    "a copy with the marks": live("listed", SHOP, "kubectl-create"),
    "marked for another release": live("listed", STORE),
    "marked for a namesake elsewhere": live("listed", SHOP | {"meta.helm.sh/release-namespace": "other"}),
    "seen before, but since taken by another release": live("listed", STORE, uid="seen"),
    "another release's hook": live("hook", HOOK | {"fleettree.dev/hook-of": "web/store"}),
    "a copy of our hook": live("hook", HOOK | {"fleettree.dev/hook-of": "web/shop"}, "kubectl-create"),
    "a hook that no revision lists": live("other", HOOK),
    "a hook's name on an ordinary object": live("hook"),
    "a hook from before the release": live("hook", HOOK, creationTimestamp="2030-01-01T11:54:00Z"),
}


@pytest.mark.parametrize("case", MEMBERS)
def test_it_belongs(case):
    assert belongs_to(MEMBERS[case], RELEASE)


@pytest.mark.parametrize("case", STRANGERS)
def test_it_does_not_belong(case):
    assert not belongs_to(STRANGERS[case], RELEASE)


def test_a_record_with_no_date_has_no_hook_that_is_too_old():
    assert belongs_to(STRANGERS["a hook from before the release"], replace(RELEASE, first_deployed=""))
