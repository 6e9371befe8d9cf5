"""How a live object differs from a manifest, in the fields that the manifest sets."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any

from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.errors import ApiError
from fleettree.kube.waiting import Deadline, retry
from fleettree.objects.held_fields import with_held_fields
from fleettree.objects.kinds import SECRET, Ref


def as_sent(api: Api, manifest: Json, live: Json | None, ignore: Sequence[str] = ()) -> Json:
    sent = api.scoped(manifest)
    texts = sent.get("stringData")
    # Apply does not track stringData, so a key taken out of it would stay for ever.
    if (
        Ref.of(sent).group_kind == SECRET
        and isinstance(texts, dict)
        and all(isinstance(t, str) for t in texts.values())
    ):
        encoded = {
            key: base64.b64encode(text.encode()).decode() for key, text in sent.pop("stringData").items()
        }
        sent["data"] = (sent.get("data") or {}) | encoded
    return with_held_fields(sent, live, ignore) if live else sent


def drift_of(api: Api, manifest: Json, live: Json, ignore: Sequence[str] = ()) -> tuple[Json, list[str]]:
    """The live values of the manifest's fields, and the paths of those that an apply would change."""
    wanted = as_sent(api, manifest | {"apiVersion": live["apiVersion"]}, live, ignore)
    seen = _projected(wanted, live)
    if seen == wanted:
        return seen, []
    try:
        # Only the server knows that 1000m is 1, and what its webhooks will change.
        wanted = _projected(wanted, api.apply(wanted, live, dry_run=True))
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
