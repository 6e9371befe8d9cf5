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


def add_finalizer(api: Api, obj: Object, finalizer: str) -> Object:
    finalizers = obj["metadata"].get("finalizers", [])
    if finalizer in finalizers:
        return obj
    return update(api, obj, {"metadata": {"finalizers": [*finalizers, finalizer]}})


def remove_finalizer(api: Api, obj: Object, finalizer: str) -> None:
    others = [name for name in obj["metadata"]["finalizers"] if name != finalizer]
    update(api, obj, {"metadata": {"finalizers": others}})


def condition(obj: Object, name: str, holds: bool, reason: str, message: str = "") -> Object:
    """For the object's present generation."""
    before = find_condition(obj, name)
    since = before["lastTransitionTime"] if before.get("status") == str(holds) else now()
    fields = {"type": name, "status": str(holds), "reason": reason, "message": message}
    return fields | {"observedGeneration": obj["metadata"]["generation"], "lastTransitionTime": since}


def condition_status(obj: Object, name: str, holds: bool, reason: str, message: str = "") -> Object:
    """A status with this one condition."""
    return {
        "observedGeneration": obj["metadata"]["generation"],
        "conditions": [condition(obj, name, holds, reason, message)],
    }


def find_condition(obj: Object, name: str) -> Object:
    conditions = obj.get("status", {}).get("conditions", [])
    return next((condition for condition in conditions if condition["type"] == name), {})
