"""Which differences between two sets of inputs call for work."""

from fleettree.formats.json_text import Json
from fleettree.planning.texts import digest_of
from fleettree.stack import stored
from fleettree.stack.bundles import DIGEST
from fleettree.stack.stored import ResourceSettings

# The other terms are only remembered, which the engine does without an Update.
_ACTED_ON = ("keep_when", "implicit", "adopt", "wait")


def same_manifest(one: Json, other: Json) -> bool:
    """A member of a bundle has a digest, and any other leaf has the text."""
    if DIGEST not in one and DIGEST not in other:
        return one.get("manifest") == other.get("manifest")
    return _digest_in(one) == _digest_in(other)


def _digest_in(inputs: Json) -> str:
    return str(inputs[DIGEST]) if DIGEST in inputs else digest_of(inputs.get("manifest", ""))


def compare_leaf_inputs(old: Json, new: Json) -> list[str]:
    """Names the inputs whose change means a write."""
    changed = [key for key in ("release", "values") if old.get(key) != new.get(key)]
    if not same_manifest(old, new):
        changed.append("manifest")
    # The first release ran no hooks, and stored nothing for them.
    if old.get(stored.HOOK) not in (None, new.get(stored.HOOK)):
        changed.append(stored.HOOK)
    return changed + compare_terms(old, new)


def compare_terms(old: Json, new: Json) -> list[str]:
    before, after = ResourceSettings.parse(old["terms"]), ResourceSettings.parse(new["terms"])
    return ["terms"] if any(getattr(before, name) != getattr(after, name) for name in _ACTED_ON) else []


def compare_waits(old: Json, new: Json) -> list[str]:
    """Names the inputs whose change means a new wait, or a refusal."""
    return [key for key in ("awaits", "digest", "refuse") if _as_stored(old, key) != _as_stored(new, key)]


def _as_stored(inputs: Json, key: str) -> object:
    """Leaves out the flag on an awaited hook, which the first release did not store."""
    value = inputs.get(key)
    return value.replace(f'"{stored.HOOK}":true,', "") if value and key == "awaits" else value
