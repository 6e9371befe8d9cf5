"""Whether a claim may be put on what exists already, and on what terms."""

import pytest

from fleettree.errors import Refused
from fleettree.ownership.admission import Existing, admit
from fleettree.ownership.leaves import LeafId
from fleettree.ownership.marks import Claim


def claim(adopted="", fleet="ours"):
    return Claim(fleet, LeafId.parse("a/cluster//ConfigMap/default/x"), "uid", adopted)


def admitted(adopt, claims=(), **known):
    return admit(Existing(description="x", claims=claims, **known), "ours", adopt, "Profile p")


@pytest.mark.parametrize(
    ("adopt", "known", "words"),
    [
        ("never", {}, "already exists"),
        ("never", {"last_claim": claim(fleet="theirs")}, "already exists"),
        ("own", {"claims": [claim(), claim(fleet="theirs")]}, "belongs to the fleet theirs"),
        ("own", {"controller": "Deployment d", "last_claim": claim()}, "is controlled by Deployment d"),
    ],
)
def test_what_is_refused(adopt, known, words):
    with pytest.raises(Refused, match=words):
        admitted(adopt, **known)


@pytest.mark.parametrize(
    ("adopt", "known", "terms"),
    [
        ("keep", {}, "keep"),
        ("own", {}, "own"),
        ("keep", {"claims": [claim()], "controller": "Deployment d"}, ""),
        ("never", {"last_claim": claim()}, ""),
        ("never", {"claims": [claim("own")]}, "own"),
        ("never", {"claims": [claim("own"), claim("keep")]}, "keep"),
        ("own", {"claims": [claim("keep")]}, "own"),
    ],
)
def test_on_what_terms_the_rest_is_admitted(adopt, known, terms):
    assert admitted(adopt, **known) == terms
