"""The status in Prometheus's text format, for the node exporter's textfile collector or a Pushgateway."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime

from fleettree.reports.status.addons import Addon
from fleettree.reports.writing import printable

_LONGEST_REASON = 200
_GAUGES: dict[str, tuple[str, Callable[[Addon], bool | None]]] = {
    "healthy": ("1 if the add-on is seen to be healthy, else 0.", lambda each: each.healthy),
    "synced": ("1 if the add-on is seen to be as the files want it, else 0.", lambda each: each.synced),
    "known": (
        "0 if its health or its sync could not be seen, as when its cluster is unreachable.",
        lambda each: None not in (each.healthy, each.synced),
    ),
}


def status_prometheus(addons: Sequence[Addon], taken: datetime) -> str:
    return "".join(f"{line}\n" for line in _lines(addons, taken))


def _lines(addons: Sequence[Addon], taken: datetime) -> Iterator[str]:
    for name, (meaning, value_of) in _GAUGES.items():
        yield from _head(f"addon_{name}", meaning)
        yield from (
            f"fleettree_addon_{name}{_labels(each, {})} {int(bool(value_of(each)))}" for each in addons
        )
    yield from _head("addon_info", "Always 1. Its labels have the chart versions and the reason.")
    for each in addons:
        details = {"wanted": each.wanted, "live": each.live, "reason": each.reason[:_LONGEST_REASON]}
        yield f"fleettree_addon_info{_labels(each, details)} 1"
    yield from _head("status_timestamp_seconds", "When the clusters were read.")
    yield f"fleettree_status_timestamp_seconds {int(taken.timestamp())}"


def _head(name: str, meaning: str) -> Iterator[str]:
    yield f"# HELP fleettree_{name} {meaning}"
    yield f"# TYPE fleettree_{name} gauge"


def _labels(addon: Addon, details: Mapping[str, str | None]) -> str:
    labels = {"environment": addon.environment, **addon.id._asdict(), **details}
    return "{" + ",".join(f'{name}="{_escaped(value or "")}"' for name, value in labels.items()) + "}"


def _escaped(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"')
