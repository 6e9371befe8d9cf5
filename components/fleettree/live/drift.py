"""How a live object differs from a manifest, in the fields that the manifest sets."""

from collections.abc import Iterator, Sequence
from typing import Any

from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.errors import ApiError
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.writing import send
from fleettree.objects.apply_gaps import as_applied
from fleettree.objects.held_fields import with_held_fields
from fleettree.objects.kinds import Ref
from fleettree.ownership.marks import CONTENT_MANAGER


def drift_of(api: Api, manifest: Json, live: Json, ignore: Sequence[str] = ()) -> tuple[Json, list[str]]:
    """The live values of the manifest's fields, and the paths of those that an apply would change."""
    wanted = as_applied(api.scoped(manifest | {"apiVersion": live["apiVersion"]}))
    wanted = with_held_fields(wanted, live, ignore)
    seen = _projected(wanted, live)
    if seen == wanted:
        return seen, []
    try:
        # Only the server knows that 1000m is 1, and what its webhooks will change.
        wanted = _projected(wanted, send(api, wanted, live, CONTENT_MANAGER, dry_run=True))
    except ApiError as error:
        if error.code == 409 or error.code >= 500:
            raise
    return seen, list(_differences(wanted, seen, ""))


def changed_paths(api: Api, manifest: Json, ignore: Sequence[str] = ()) -> list[str] | None:
    """None if the object is missing."""

    def attempt() -> list[str] | None:
        live = api.get(Ref.of(manifest), manifest["apiVersion"])
        return drift_of(api, manifest, live, ignore)[1] if live else None

    return retry(Deadline("30s"), attempt)


def _projected(shape: Any, live: Any) -> Any:
    if isinstance(shape, dict) and isinstance(live, dict):
        return {key: _projected(value, live[key]) for key, value in shape.items() if key in live}
    if isinstance(shape, list) and isinstance(live, list):
        return [
            _projected(shape[index], item) if index < len(shape) else item for index, item in enumerate(live)
        ]
    return live


def _differences(wanted: Any, seen: Any, path: str) -> Iterator[str]:
    if isinstance(wanted, dict) and isinstance(seen, dict):
        for key in wanted | seen:
            yield from _differences(wanted.get(key), seen.get(key), f"{path}.{key}" if path else key)
    elif isinstance(wanted, list) and isinstance(seen, list) and len(wanted) == len(seen):
        for index, pair in enumerate(zip(wanted, seen, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
    elif wanted != seen:
        yield path
