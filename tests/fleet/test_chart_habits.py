"""What real charts do: hooks that hold data, `lookup`, cluster-scoped custom resources, slow webhooks."""

import time
from concurrent.futures import ThreadPoolExecutor

from fleettree.formats.json_text import to_yaml
from support.documents import (
    cluster,
    config_map,
    crd,
    manifest,
    profile,
    provider,
    release,
    volume_claim,
    webhook,
)
from support.planes import eventually


def hook(events):
    return {"helm.sh/hook": events}


def test_what_only_the_install_made_stays_until_the_release_goes(fleet, edge1):
    t = fleet.name
    key = config_map(f"{t}-key", annotations=hook("pre-install"))
    guarded = (
        f'{{{{ if and .Release.IsUpgrade (not (lookup "v1" "ConfigMap" "default" "{t}-key")) }}}}'
        '{{ fail "give the current password" }}{{ end }}'
    )
    chart = fleet.chart(
        "app", config_map(t), f"{{{{ if .Release.IsInstall }}}}\n{to_yaml(key)}{{{{ end }}}}", guarded
    )

    def up(size):
        fleet.write(cluster("edge-1"), profile("addons", releases=[release(t, chart, values={"size": size})]))
        fleet.up()

    up(1)
    before = edge1.uids(key)
    up(2)
    edge1.delete(edge1.records(t)[0])  # as Helm does with the eleventh revision
    up(3)
    assert edge1.uids(key) == before
    fleet.destroy()
    assert edge1.lacks(key, config_map(t))


def test_a_hook_does_not_replace_a_volume(fleet, edge1):
    t = fleet.name
    chart = fleet.chart("app", config_map(t), volume_claim(t, annotations=hook("pre-install,pre-upgrade")))
    fleet.write(cluster("edge-1"), profile("addons", releases=[release(t, chart)]))
    fleet.up()
    before = edge1.uids(volume_claim(t))
    fleet.write(cluster("edge-1"), profile("addons", releases=[release(t, chart, values={"size": 2})]))
    assert f"would replace PersistentVolumeClaim default/{t}" in fleet.up(code="failure")
    fleet.destroy()
    assert edge1.uids(volume_claim(t)) == before and edge1.lacks(config_map(t))


def test_an_install_that_waits_for_a_webhook_still_runs_its_hooks(fleet, edge1):
    t = fleet.name
    checked = manifest("v1", "ConfigMap", t, "default", labels={"checked": t})
    setup = config_map(f"{t}-setup", annotations=hook("post-install"))
    unanswered = webhook(t, "nobody")
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
    unanswered["webhooks"][0] |= {"rules": [rule], "objectSelector": {"matchLabels": {"checked": t}}}
    edge1.create(unanswered)
    fleet.write(
        cluster("edge-1"), profile("addons", releases=[release(t, fleet.chart("app", checked, setup))])
    )

    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(fleet.up)
        eventually(lambda: edge1.records(t), 90)
        time.sleep(0.5)  # for a write that the webhook fails
        assert edge1.lacks(checked)
        edge1.delete(unanswered)
        run.result()
    assert edge1.uids(checked, setup) and len(edge1.records(t)) == 1
    fleet.destroy()
    assert edge1.lacks(checked, setup) and edge1.records(t) == []


def test_a_cluster_scoped_custom_resource_moves_into_a_chart(fleet, edge1):
    t, group = fleet.name, f"{fleet.name}.example.com"
    definition = crd(group)
    definition["spec"]["scope"] = "Cluster"
    issuer = manifest(f"{group}/v1", "Widget", t)
    setup = manifest(f"{group}/v1", "Widget", f"{t}-setup", annotations=hook("pre-install"))
    fleet.write(cluster("edge-1"), profile("addons", definition, issuer))
    fleet.up()
    before = edge1.uids(issuer)

    charted = release(t, fleet.chart("app", issuer, setup), "kube-public")
    fleet.write(cluster("edge-1"), profile("addons", definition, releases=[charted]))
    fleet.up()
    assert edge1.uids(issuer) == before and edge1.uids(setup)
    fleet.destroy()
    assert edge1.lacks(definition)


def test_a_charts_crds_go_once_its_provider_includes_them(fleet, management):
    definition = crd(f"{fleet.name}.example.com")
    releases = [release(fleet.name, fleet.chart("app", config_map(fleet.name), crds=[definition]))]
    for included in (False, True):
        fleet.write(provider("metal", releases=releases, includeCRDs=included))
        fleet.up()
    assert management.uids(definition)
    fleet.destroy()
    assert management.lacks(definition)
