"""Throttling, errors, denials and credentials."""

import json
import sys
from collections import Counter

from support.documents import cluster, config_map, manifest, namespace, profile
from support.proxy import Proxy, status


def test_throttling_errors_conflicts_lost_replies_and_pages_are_ridden_out(fleet, shared_sandbox, edge1):
    t = fleet.name
    objects = namespace(t), config_map("a", t), config_map("b", t)
    tries = Counter()

    def interfere(request, forward):
        if request.command == "GET":
            return forward(request.path.replace("limit=500", "limit=1"))
        tries[request.command, request.path] += 1
        match tries[request.command, request.path]:
            case 1:
                return status(429, "slow down", {"Retry-After": "0"})
            case 2:
                return status(503, "restarting")
            case 3:
                return status(409, "the object has been modified")
            case 4:
                forward()
                return "drop"
        return None

    with Proxy(shared_sandbox, "edge-1") as proxy:
        proxy.interfere = interfere
        fleet.write(cluster("edge-1", connection=proxy.connection(fleet)), profile("addons", *objects))
        fleet.up()
        edge1.create(config_map("on-the-last-page", t))
        edge1.create(config_map("z-on-the-last-page", t))
        edge1.delete(config_map("on-the-last-page", t))
        before = edge1.uids(namespace(t), config_map("z-on-the-last-page", t))
        tries.clear()
        assert f"still holds ConfigMap {t}/z-on-the-last-page" in fleet.destroy()
    assert (
        edge1.lacks(*objects[1:]) and edge1.uids(namespace(t), config_map("z-on-the-last-page", t)) == before
    )


def test_a_write_whose_fate_is_unknown_enters_the_state(fleet, shared_sandbox, edge1):
    plain = config_map(fleet.name)
    with Proxy(shared_sandbox, "edge-1") as proxy:
        proxy.interfere = lambda request, forward: (
            (forward(), "drop")[1] if request.command == "PATCH" else None
        )
        fleet.write(cluster("edge-1", connection=proxy.connection(fleet)), profile("addons", plain))
        assert "edge-1 is unreachable" in fleet.up(code="failure")
        assert edge1.uids(plain)
        fleet.destroy()
    assert edge1.lacks(plain)


def test_a_denied_delete_or_a_group_that_cannot_be_listed_fails_and_keeps_the_state(
    fleet, shared_sandbox, edge1
):
    t = fleet.name
    objects = namespace(t), config_map("a", t)
    with Proxy(shared_sandbox, "edge-1") as proxy:
        fleet.write(cluster("edge-1", connection=proxy.connection(fleet)), profile("addons", *objects))
        proxy.interfere = lambda request, _: (
            status(503, "its backend is down") if request.path == "/apis/policy/v1" else None
        )
        fleet.up()  # a broken group holds up only those who need it
        before = edge1.uids(*objects)
        broken = proxy.interfere

        proxy.interfere = lambda request, _: (
            status(403, "denied by policy no-deletes") if request.command == "DELETE" else None
        )
        assert "denied by policy no-deletes" in fleet.destroy(code="failure")
        assert edge1.uids(*objects) == before and len(fleet.leaves()) == 2

        proxy.interfere = broken
        assert "cannot list the kinds of the API policy/v1 on edge-1: its backend is down" in fleet.destroy(
            code="failure"
        )
        assert edge1.uids(objects[0]) == before[:1] and edge1.lacks(objects[1])
        assert f"edge-1/cluster//Namespace//{t}" in fleet.leaves()


PLUGIN = """
import json, os, pathlib, sys
assert not [name for name in os.environ if name.startswith("PULUMI_")]
log = pathlib.Path(sys.argv[1])
if not log.exists():
    sys.exit("the session has expired")
log.write_text(log.read_text() + ".")
print(json.dumps({"status": {"token": str(len(log.read_text()))}}))
"""


def test_expiring_credentials_are_renewed_and_a_failing_plugin_never_means_anonymous(
    fleet, shared_sandbox, edge1, edge2
):
    plain, log = config_map(fleet.name), fleet.root / "issued"
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": ["-c", PLUGIN, str(log)],
    }
    seen, spent = [], set()

    def interfere(request, _):
        token = request.headers.get("Authorization")
        seen.append(token)
        if request.command == "PATCH" and not spent:
            spent.add(token)
        return status(401, "Unauthorized") if token in spent else None

    with Proxy(shared_sandbox, "edge-1") as proxy:
        proxy.interfere = interfere
        behind_plugin = cluster("edge-1", connection=proxy.connection(fleet, {"exec": plugin}))
        fleet.write(behind_plugin, cluster("edge-2"), profile("addons", plain))
        assert "failed: the session has expired" in fleet.up("--continue-on-error", code="failure")
        assert seen == [] and edge1.lacks(plain) and edge2.uids(plain)

        log.touch()
        fleet.up()
    assert edge1.uids(plain) and spent and None not in seen


def test_a_user_with_one_namespace_is_told_the_missing_permission(fleet, shared_sandbox, edge1):
    t, rbac = fleet.name, "rbac.authorization.k8s.io"

    def grant(kind, rule, scope=None):
        edge1.create(manifest(f"{rbac}/v1", kind, t, scope, rules=[{"apiGroups": [""], **rule}]))
        role = {"apiGroup": rbac, "kind": kind, "name": t}
        edge1.create(
            manifest(
                f"{rbac}/v1", f"{kind}Binding", t, scope, roleRef=role, subjects=[{"kind": "User", "name": t}]
            )
        )

    grant("Role", {"resources": ["configmaps"], "verbs": ["*"]}, "default")
    config = shared_sandbox.kubeconfig_for("edge-1", user=t, groups=())
    limited = {
        "kubeconfig": fleet.file("limited", json.dumps(config)),
        "context": config["contexts"][0]["name"],
    }
    fleet.write(cluster("edge-1", connection=limited), profile("addons", config_map(t)))
    assert "grant `get` on namespaces with resourceNames: [kube-system]" in fleet.cli("up", "--yes", code=1)

    grant("ClusterRole", {"resources": ["namespaces"], "resourceNames": ["kube-system"], "verbs": ["get"]})
    fleet.cli("up", "--yes")
    assert edge1.uids(config_map(t))
    fleet.lose_state()
    fleet.cli("destroy", "--yes")
    assert edge1.lacks(config_map(t))


def test_a_name_that_a_stranger_takes_after_the_listing_is_not_taken_over(fleet, shared_sandbox, edge1):
    objects = [config_map(f"{fleet.name}-{number}") for number in range(12)]
    theirs, created = config_map(f"{fleet.name}-5", key="theirs"), []

    def interfere(request, forward):
        answer = forward()
        if "/configmaps?limit=" in request.path and not created:
            created.append(edge1.create(theirs))
        return answer

    with Proxy(shared_sandbox, "edge-1") as proxy:
        proxy.interfere = interfere
        fleet.write(cluster("edge-1", connection=proxy.connection(fleet)), profile("addons", *objects))
        assert f"{fleet.name}-5 on edge-1 already exists" in fleet.up("--continue-on-error", code="failure")
        fleet.destroy()
    assert edge1.uids(theirs) == created and edge1.get(theirs)["data"] == {"key": "theirs"}
    assert edge1.marks(theirs) == {} and edge1.lacks(*objects[:5], *objects[6:])
