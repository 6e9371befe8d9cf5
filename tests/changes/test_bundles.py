"""What a bundle stores comes back as it went in."""

import json

from fleettree.changes.cluster_names import ClusterNames
from fleettree.objects.kinds import Ref
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.ownership.marks import claim_key
from fleettree.stack import bundles, stored
from fleettree.stack.additions import Addition, additions_in, with_additions
from fleettree.stack.nodes import Node, leaf_key, owner_key
from fleettree.stack.state import State
from fleettree.stack.stored import ResourceSettings, revealed
from fleettree.tree.hand_over import find_inherited

OWNER = Owner("cluster", "edge")
LEAVES = [
    LeafId(OWNER, "cluster", Ref("", "ConfigMap", "default", "plain")),
    LeafId(OWNER, "management", Ref("", "ConfigMap", "default", "plain")),
    LeafId(OWNER, "cluster", Ref("rbac.authorization.k8s.io", "ClusterRole", "", "system:a b%2F/é")),
    LeafId(OWNER, "cluster", Ref("rbac.authorization.k8s.io", "ClusterRole", "", "~1")),
]


def packed(secret=False):
    entries = [
        bundles.Entry(each, f"{each.ref.group}/v1".lstrip("/"), "d1gest", secret, {}, {}) for each in LEAVES
    ]
    return bundles.pack_inputs([entries[:2], entries[2:]]) | {"terms": ResourceSettings(owner="edge").text()}


def test_members_keep_their_names_and_steps():
    members = bundles.members_of(packed())
    assert sorted((each.leaf, each.step) for each in members) == sorted(
        zip(LEAVES, (0, 0, 1, 1), strict=True)
    )
    assert all(Ref.of(json.loads(each.inputs["manifest"])) == each.leaf.ref for each in members)


def test_a_secret_members_digest_is_only_in_the_secret_input():
    inputs = packed(secret=True)
    assert "d1gest" not in inputs[bundles.OBJECTS]
    assert {each.inputs[bundles.DIGEST] for each in bundles.members_of(revealed(inputs))} == {"d1gest"}


def test_outputs_come_back_whole_and_a_member_without_any_has_none():
    outputs = {
        LEAVES[0]: {"cluster": "one", "claim": claim_key("f", LEAVES[0]), "uid": "u", "seen": "s"},
        LEAVES[1]: {"cluster": "hub", "claim": "under an old name", "drift": ["a b"], "borrowed": True},
    }
    assert bundles.outputs_of(bundles.pack_outputs("f", OWNER, outputs | {LEAVES[2]: {}}), LEAVES) == outputs


def test_additions_come_back_whole():
    additions = [
        Addition(each, "Profile core", ("Profile base",), each.target == "cluster") for each in LEAVES
    ]
    assert sorted(additions_in(with_additions({}, additions))) == sorted(additions)


def test_an_objects_name_is_not_taken_for_a_generation():
    key = leaf_key(LEAVES[3])
    assert (key.generation, key.leaf) == (0, LEAVES[3])
    assert (key.in_generation(2).generation, key.in_generation(2).leaf) == (2, LEAVES[3])


def test_a_bundle_does_not_inherit_the_secret_that_a_refresh_has_shown():
    secret = {stored.SIGNATURE_KEY: stored.SECRET_SIGNATURE, "plaintext": '"hunter2"'}
    outputs = {"cluster": "one", "claim": "c", "drift": ["data.key"]}
    drifted = {"urn": leaf_key(LEAVES[0]).urn("p", "dev"), "type": stored.MANIFEST}
    state = State({"deployment": {"resources": [drifted | {"outputs": outputs | {"manifest": secret}}]}})
    key = owner_key(OWNER).child(stored.MANIFESTS, "edge/manifests")
    bundle = Node(key=key, parent=None, owner=OWNER, members=(LEAVES[0],))
    assert find_inherited([bundle], state, ClusterNames())[str(LEAVES[0])]["outputs"] == outputs
