"""The writes that all stand-ins make. None is sent if it would change nothing."""

from datetime import UTC, datetime

from fleettree.sandbox.api import Api, Object


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_deleting(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def update(api: Api, obj: Object, changes: Object, subresource: str | None = None) -> Object:
    """Fails with a conflict if the object has changed since it was read."""
    metadata = obj["metadata"]
    patch = changes | {
        "metadata": changes.get("metadata", {}) | {"resourceVersion": metadata["resourceVersion"]}
    }
    return api.patch(
        obj["apiVersion"], obj["kind"], metadata["name"], metadata.get("namespace"), patch, subresource
    )


def set_status(api: Api, obj: Object, status: Object) -> Object:
    if all(obj.get("status", {}).get(field) == value for field, value in status.items()):
        return obj
    return update(api, obj, {"status": status}, "status")
