"""Notices stack secrets whose ciphertext has changed, and finds what they go into. It decrypts nothing."""

from collections.abc import Collection, Iterator

from fleettree.objects.differences import plain_differences, same
from fleettree.objects.field_masking import masked
from fleettree.planning.plan import Plan
from fleettree.planning.planner import make_plan
from fleettree.rendering.scope import Facts
from fleettree.reports.review.entries import Action, Entry, Statement, about
from fleettree.stack.settings import encrypted_settings


def secret_changes(before: Plan, after: Plan, stack: str, only: Collection[str] | None) -> Iterator[Entry]:
    """A new secret is no change: it changes nothing until the files use it."""
    then, now = (encrypted_settings(each.environment.root, stack) for each in (before, after))
    changed = sorted(key for key in then if then[key] != now.get(key))
    for key in changed:
        remark = "set anew" if key in now else "removed"
        yield Entry(Statement(Action.CHANGE, "settings", f"The stack's secret {key}", remark))
    if changed:
        yield from _users(after, changed, only)


def _users(plan: Plan, keys: list[str], only: Collection[str] | None) -> Iterator[Entry]:
    """Plans once more with other placeholders, so that it also finds a secret that was encoded or hashed."""
    other = make_plan(plan.environment, Facts(changed_secrets=frozenset(keys)), only)
    bodies = {leaf.id: leaf.body for _, leaf in other.leaves()}
    for part, leaf in plan.leaves():
        picked = only is None or part.owner.cluster in only
        if picked and not same(leaf.body, body := bodies.get(leaf.id, leaf.body)):
            fields = tuple(map(masked, plain_differences(leaf.body, body)))
            yield about(leaf.id, Action.CHANGE, f"a stack secret of {part.title} changes", "", fields)
