"""A plan for programs, and for `up --plan`. Its schema is in docs/review.md."""

import json
from dataclasses import asdict

from fleettree.formats.json_text import Json
from fleettree.objects.differences import Field
from fleettree.reports.review.entries import Action, Entry, Folded, Review, Statement, fold

_ONE_BY_ONE = (Action.DELETE, Action.RECREATE, Action.KEEP)


def review_json(review: Review) -> Json:
    listed: Json = {action.value: [] for action in Action}
    for entry in review.entries:
        if entry.statement.action in _ONE_BY_ONE:
            listed[entry.statement.action].append(_entry(entry))
    for folded in fold(each for each in review.entries if each.statement.action not in _ONE_BY_ONE):
        listed[folded.statement.action].append(_folded(folded))
    return listed | {
        "version": 1,
        "environment": review.environment,
        **({} if review.live else {"base": review.base, "digest": review.digest}),
        "only": review.only,
        "refusals": review.refusals,
        "notes": review.notes,
    }


def _entry(entry: Entry) -> Json:
    inside = {"inRelease": asdict(entry.inside)} if entry.inside else {}
    return _statement(entry.statement) | {"leaf": str(entry.leaf), "cluster": entry.cluster} | inside


def _folded(folded: Folded) -> Json:
    return _statement(folded.statement) | {"clusters": folded.clusters}


def _statement(statement: Statement) -> Json:
    _, cause, subject, remark, fields, lost = statement
    words = {"cause": cause, "subject": subject, "remark": remark} | ({"irreversible": lost} if lost else {})
    return words | {"fields": [_field(each) for each in fields]}


def _field(field: Field) -> Json:
    values = {"before": field.before, "after": field.after}
    return {"path": field.path} | {key: json.loads(text) for key, text in values.items() if text is not None}
