"""One table for each rule of the removal verdict, and the order between the rules."""

from pathlib import Path

import pytest

from fleettree.objects.kinds import Ref
from fleettree.ownership import rules
from fleettree.ownership.facts import Condition, Delete, RemovalFacts
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.ownership.marks import Claim, KeepWhen
from fleettree.ownership.rules.occupied import find_occupants
from fleettree.ownership.verdicts import RULES, decide, deciding_metadata
from support.documents import config_map, crd, manifest, namespace, volume_claim

MAP, NAMESPACE, CRD, VOLUME = config_map("a"), namespace("apps"), crd("example.com"), volume_claim("data")
APP, OTHER = Ref.release("default", "app"), Ref.release("default", "other")
RELEASE = APP.bare_manifest()
B = Owner("cluster", "b")
DELETE_ANYWAY = {"fleettree.dev/on-removal": "delete"}


def verdict(subject, *, leaf=None, adopted="", keep_when=(), **facts):
    """The verdict's name and its words. `leaf` is the release that holds the subject, if one does."""
    name = LeafId(Owner("cluster", "a"), "cluster", leaf or Ref.of(subject))
    claim = Claim("fleet", name, "uid", adopted, frozenset(keep_when))
    found = decide(RemovalFacts(manifest=subject, claim=claim, **facts))
    if isinstance(found, Delete):
        return " if ".join(["Delete", *found.conditions])
    return f"{type(found).__name__}: {found.reason}"


def annotated(subject, annotations):
    return subject | {"metadata": subject["metadata"] | {"annotations": annotations}}


def table(*rows):
    """Each row is an object, what is known of it, and the verdict. The result is a test."""

    @pytest.mark.parametrize(("subject", "facts", "expected"), rows)
    def test(subject, facts, expected):
        assert verdict(subject, **facts) == expected

    return test


def test_every_rule_that_has_a_file_is_asked():
    files = {each.stem for each in Path(rules.__file__).parent.glob("[!_]*.py")}
    assert {each.__name__.rpartition(".")[2] for each in RULES} == files


test_no_rule_applies = table((MAP, {}, "Delete"), (RELEASE, {}, "Delete"), (MAP, {"leaf": APP}, "Delete"))

test_gone = table((MAP, {"cluster_gone": True}, "Unclaim: its cluster is declared gone"))

HELM_RELEASE = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "app", "default", spec={})
SUSPENDED = HELM_RELEASE | {"spec": {"suspend": True}}
UNINSTALLING = {"flux_must_uninstall": True}


@pytest.mark.parametrize(
    ("subject", "facts", "start"),
    [
        (HELM_RELEASE, UNINSTALLING, "Delete"),
        (SUSPENDED, {}, "Delete"),
        (SUSPENDED, UNINSTALLING, "Refuse: it is suspended"),
        (annotated(SUSPENDED, DELETE_ANYWAY), UNINSTALLING, "Refuse: it is suspended"),
        (annotated(SUSPENDED, {"fleettree.dev/on-removal": "keep"}), UNINSTALLING, "Keep"),
        (HELM_RELEASE, UNINSTALLING | {"kubeconfig_lost": "why"}, "Refuse: it has lost its kubeconfig (why)"),
    ],
)
def test_stranded(subject, facts, start):
    assert verdict(subject, **facts).startswith(start)


test_borrowed = table(
    (NAMESPACE, {"borrowed": True}, "NotOurs: it was there before, and was only borrowed"),
    (NAMESPACE, {"borrowed": None, "occupants": []}, "Delete if fleettree created it"),
)

test_other_shard = table(
    (MAP, {"held_by_stack": "dev.shard-1"}, "Unclaim: the stack dev.shard-1 has it now"),
    (MAP, {"held_by_stack": "dev", "detaching": True}, "Unclaim: the stack dev has it now"),
)

test_shared = table(
    (MAP, {"claimed_by": B}, "Unclaim: b still wants it"),
    (VOLUME, {"claimed_by": B, "detaching": True}, "Unclaim: b still wants it"),
)

test_unclaimed = table(
    (MAP, {"claimed": False}, "NotOurs: it no longer carries this fleet's claim"),
    (MAP, {"claimed": False, "replaced": True}, "NotOurs: someone else's object now has this name"),
    (RELEASE, {"claimed": False, "replaced": True}, "NotOurs: someone else's release now has this name"),
    (MAP, {"claimed": False, "kept_before": "it was {asked}"}, "NotOurs: it was {asked}"),
    (annotated(MAP, DELETE_ANYWAY), {"claimed": False}, "NotOurs: it no longer carries this fleet's claim"),
)

test_detached = table((annotated(MAP, DELETE_ANYWAY), {"detaching": True}, "Unclaim: it is detached"))

test_already_going = table(
    (VOLUME | {"metadata": VOLUME["metadata"] | {"deletionTimestamp": "2026-01-01T00:00:00Z"}}, {}, "Delete")
)

WAITS = "Refuse: b wants it in this run, but has not claimed it yet. Run `up` again once that works."
test_still_wanted = table(
    (MAP, {"wanted_by": B}, WAITS),
    (annotated(MAP, DELETE_ANYWAY), {"wanted_by": B}, WAITS),
    (RELEASE, {"wanted_by": B}, WAITS),
    (MAP, {"wanted_by": B, "leaf": APP}, "Keep: b still wants it"),
    (NAMESPACE, {"wanted_by": B}, "Keep: b still wants it"),
    (NAMESPACE, {"wanted_by": B, "run_failed": True}, WAITS),
)

test_release_kept = table((CRD, {"kept_release": APP}, "Keep: Release default/app is kept"))

ON_MISMATCH, ON_RETIREMENT = {"keep_when": [KeepWhen.ON_MISMATCH]}, {"keep_when": [KeepWhen.ON_RETIREMENT]}
DROPPED = {"keep_when": [KeepWhen.DROPPED]}
test_left_behind = table(
    (
        MAP,
        ON_MISMATCH | {"still_matches": False},
        "Keep: its profile has stopMatchingBehavior: LeavePolicies",
    ),
    (MAP, ON_MISMATCH, "Delete"),
    (MAP, ON_RETIREMENT | {"retired": True}, "Keep: its profile has onRetirement: leave"),
    (MAP, ON_RETIREMENT | {"still_matches": False}, "Delete"),
    (MAP, {"retired": True, "still_matches": False}, "Delete"),
    (RELEASE, DROPPED, "Keep: its profile has keep: dropped"),
    (MAP, DROPPED | {"leaf": APP}, "Keep: its profile has keep: dropped"),
    (MAP, DROPPED | {"leaf": APP, "still_matches": False}, "Delete"),
    (MAP, DROPPED | {"retired": True}, "Delete"),
    (annotated(MAP, {"helm.sh/hook": "pre-install"}), DROPPED | {"leaf": APP}, "Delete"),
    (annotated(MAP, {"helm.sh/hook": "pre-install"}), DROPPED, "Keep: its profile has keep: dropped"),
    (MAP, DROPPED | {"still_matches": False}, "Delete"),
)

test_adopted = table(
    (annotated(MAP, DELETE_ANYWAY), {"adopted": "keep"}, "Keep: it was adopted with `adopt: keep`"),
    (MAP, {"adopted": "own"}, "Delete"),
    (MAP, {"may_be_adopted": True}, "Delete if it was not adopted"),
)

test_system_namespaces = table(
    *(
        (namespace(name, DELETE_ANYWAY), {"occupants": []}, "Keep: it is a system namespace")
        for name in ("default", "kube-system", "kube-public", "kube-node-lease")
    ),
    (config_map("default"), {}, "Delete"),
)

test_other_release = table(
    (
        annotated(MAP, DELETE_ANYWAY),
        {"other_release": OTHER},
        "Keep: it is now part of Release default/other",
    ),
    (
        MAP,
        {"other_release": OTHER, "other_release_is_ours": True},
        "Unclaim: it is now part of Release default/other",
    ),
)

test_on_removal = table(
    *(
        (
            annotated(MAP, {"fleettree.dev/on-removal": value}),
            {},
            f"Keep: it is annotated fleettree.dev/on-removal: {value}",
        )
        for value in ("keep", "Delete", "delte", "")
    ),
    (annotated(VOLUME, DELETE_ANYWAY), {}, "Delete"),
    (annotated(NAMESPACE, DELETE_ANYWAY), {"occupants": [APP]}, "Delete"),
    (
        annotated(CRD, DELETE_ANYWAY),
        {"keep_when": [KeepWhen.CRDS], "borrowed": None},
        "Delete if fleettree created it",
    ),
)

ARGO, FLUX = "argocd.argoproj.io/sync-options", "kustomize.toolkit.fluxcd.io/prune"
test_other_tools_marks = table(
    *(
        (annotated(MAP, {key: value}), {}, f"Keep: it is annotated {key}: {value}")
        for key, value in (
            ("helm.sh/resource-policy", "Keep"),
            (FLUX, "disabled"),
            ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
            ("kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
            (ARGO, "Prune=false"),
            (ARGO, "Delete=false"),
            (ARGO, "Prune=confirm"),
            (ARGO, "Delete=confirm"),
            ("kapp.k14s.io/delete-strategy", "orphan"),
            ("cli-utils.sigs.k8s.io/on-remove", "keep"),
            ("client.lifecycle.config.k8s.io/deletion", "detach"),
        )
    ),
    (annotated(MAP, {ARGO: "Validate=false, Prune=false"}), {}, f"Keep: it is annotated {ARGO}: Prune=false"),
    (
        manifest("v1", "ConfigMap", "a", labels={FLUX: "disabled"}),
        {},
        f"Keep: it is labelled {FLUX}: disabled",
    ),
    (annotated(MAP, {ARGO: "Validate=false", FLUX: "enabled"}), {}, "Delete"),
    (annotated(MAP, {FLUX: "disabled"} | DELETE_ANYWAY), {}, "Delete"),
)

test_volumes = table(
    (VOLUME, {}, "Keep: it is a volume, and may hold data"),
    (manifest("v1", "PersistentVolume", "disk"), {"leaf": APP}, "Keep: it is a volume, and may hold data"),
)

OWNS = {"owned_volumes": [Ref.of(VOLUME)]}
test_dependents = table(
    (MAP, OWNS, "Keep: PersistentVolumeClaim default/data would go with it, and may hold data"),
    (annotated(MAP, DELETE_ANYWAY), OWNS, "Delete"),
)

CRDS, NAMESPACES = ({"keep_when": [each], "occupants": []} for each in (KeepWhen.CRDS, KeepWhen.NAMESPACES))
test_provider_parts = table(
    (CRD, CRDS, "Keep: a provider's CRDs stay unless includeCRDs is set"),
    (NAMESPACE, NAMESPACES, "Keep: a provider's namespaces stay unless includeNamespace is set"),
    (CRD, NAMESPACES, "Delete"),
    (NAMESPACE, CRDS, "Delete"),
)

ALL_CRDS, FOLDER_CRDS, IMPLIED = (
    {"keep_when": [each], "occupants": []}
    for each in (KeepWhen.ALL_CRDS, KeepWhen.FOLDER_CRDS, KeepWhen.IMPLIED_NAMESPACE)
)
test_listed_in_keep = table(
    (CRD, ALL_CRDS, "Keep: its profile has keep: crds"),
    (MAP, ALL_CRDS, "Delete"),
    (CRD, FOLDER_CRDS, "Keep: its profile has keep: chartCrds"),
    (annotated(CRD, {"meta.helm.sh/release-name": "app"}), FOLDER_CRDS, "Delete"),
    (NAMESPACE, IMPLIED, "Keep: its profile has keep: createdNamespaces"),
    (CRD, IMPLIED, "Delete"),
)

test_occupied = table(
    (NAMESPACE, {}, f"Delete if {Condition.EMPTY}"),
    (CRD, {"occupants": []}, "Delete"),
    (CRD, {"occupants": [Ref.of(MAP)]}, "Keep: it still holds ConfigMap default/a"),
)


def inside(kind, name="x", api_version="v1", **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "uid": name} | metadata}


def owned_by(uid):
    return {"ownerReferences": [{"uid": uid}]}


@pytest.mark.parametrize(
    ("live", "counts"),
    [
        (inside("ConfigMap"), True),
        (inside("ConfigMap", deletionTimestamp="2026-01-01T00:00:00Z"), False),
        (inside("ConfigMap", "kube-root-ca.crt"), False),
        (inside("ConfigMap", "kube-root-ca.crt", "example.com/v1"), True),
        (inside("ServiceAccount", "default"), False),
        (inside("Lease", api_version="coordination.k8s.io/v1"), False),
        (inside("Endpoints"), True),
        (inside("Endpoints", labels={"endpoints.kubernetes.io/managed-by": "endpoint-controller"}), False),
        (inside("Endpoints", managedFields=[{"manager": "kube-controller-manager"}]), False),
        (inside("Pod", **owned_by("neighbour")), False),
        (inside("Pod", **owned_by("outside")), True),
        (inside("Pod", **owned_by("gone")), False),
        (inside("PersistentVolumeClaim", **owned_by("gone")), True),
    ],
)
def test_what_counts_as_an_occupant(live, counts):
    found = find_occupants([inside("Service", "neighbour"), live], lambda _, owner: owner["uid"] != "gone")
    assert (live in found) == counts


@pytest.mark.parametrize(
    ("subject", "annotations", "deciding"),
    [
        (MAP, {"team": "a"}, {}),
        (MAP, {"team": "a", "helm.sh/resource-policy": "keep"}, {"helm.sh/resource-policy": "keep"}),
        (VOLUME, {"team": "a"} | DELETE_ANYWAY, DELETE_ANYWAY),
    ],
)
def test_a_bundle_remembers_only_the_annotations_that_decide(subject, annotations, deciding):
    leaf = LeafId(B, "cluster", Ref.of(subject))
    found = deciding_metadata(leaf, annotated(subject, annotations))
    assert found == ({"labels": {}, "annotations": deciding} if deciding else {})
