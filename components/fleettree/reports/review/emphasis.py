"""What a reviewer looks for first, and what is summed up so that it does not crowd that out of a comment."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from fleettree.objects.differences import Field
from fleettree.objects.kinds import CRD
from fleettree.reports.review.entries import Statement
from fleettree.reports.writing import counted

_KEY_FIELD = re.compile(
    r"(^|\.)(image|image\.\w+|imageTag|tag|chart|version|(min|max)?[rR]eplicas|replicaCount)$"
)
_LABEL = re.compile(r"(spec\.template\.)?metadata\.labels\b")
_SCHEMA = re.compile(r"spec\.versions\[(?:name=)?([^]]*)\](\.schema\b|$)")


def _is_crd(statement: Statement) -> bool:
    return statement.subject.startswith(f"{CRD[1]} ")


def split_key_fields(statement: Statement) -> tuple[Statement | None, Statement | None]:
    """Its images, versions and replicas; and the rest, with the labels last."""
    rest = tuple(sorted(statement.fields, key=lambda each: bool(_LABEL.match(each.path))))
    key = tuple(each for each in rest if _KEY_FIELD.search(each.path) and not _LABEL.match(each.path))
    if not key or _is_crd(statement):
        return None, statement._replace(fields=rest)
    rest = tuple(each for each in rest if each not in key)
    return statement._replace(fields=key), statement._replace(fields=rest, lost="") if rest else None


def changes_only_labels(statement: Statement) -> bool:
    """A Pod template's labels do not count, since they restart its Pods."""
    paths = [each.path for each in statement.fields]
    return bool(paths) and not statement.remark and all(each.startswith("metadata.labels") for each in paths)


def without_schemas(statement: Statement) -> tuple[list[Field], list[str]]:
    """The fields that are to be shown, and a sentence for each CRD version whose schema is left out."""
    if not _is_crd(statement):
        return list(statement.fields), []
    schemas = [each for each in statement.fields if _SCHEMA.match(each.path) or each.path == "spec.versions"]
    left_out = {each.path for each in schemas}
    return [each for each in statement.fields if each.path not in left_out], list(_summed_up(schemas))


def _summed_up(schemas: Sequence[Field]) -> Iterator[str]:
    counts: Counter[str] = Counter()
    for field in schemas:
        found = _SCHEMA.match(field.path)
        if found is None:
            yield "its list of versions changes"
        elif found[2]:
            counts[found[1]] += 1
        else:
            yield f"version {found[1]} is {'removed' if field.after is None else 'added'}"
    yield from (
        f"the schema of {name} changes in {counted(count, 'field')}" for name, count in counts.items()
    )
