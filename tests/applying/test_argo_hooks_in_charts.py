"""A release with `hooks: argocd`."""

from support.documents import config_map, job

ARGO = "argocd.argoproj.io/hook"


def test_argo_cds_hooks_run_at_their_moments_and_go_with_the_release(bench, edge1):
    t = bench.name
    tasks = [job(f"{t}-{each.lower()}", annotations={ARGO: each}) for each in ("PostSync", "Sync", "PreSync")]
    farewell = job(f"{t}-farewell", annotations={ARGO: "PreDelete", "helm.sh/hook": "pre-install"})
    bench.release(config_map(f"{t}-plain"), farewell, *tasks, hooks="argocd")

    def created(writes):
        names = (name for verb, _, name in writes if verb != "delete" and name.startswith(f"{t}-"))
        return [name.removeprefix(f"{t}-") for name in dict.fromkeys(names)]

    with edge1.writes() as writes:
        bench.up()
    assert created(writes) == ["presync", "plain", "sync", "postsync"]
    assert f"{t}-presync" in edge1.helm("get", "hooks", t)

    with edge1.writes() as writes:
        bench.destroy()
    assert created(writes) == ["farewell"]
    assert edge1.lacks(config_map(f"{t}-plain"), farewell, *tasks)


def test_an_object_that_is_newly_skipped_stays_until_its_release_goes(bench, edge1):
    t = bench.name
    bench.release(config_map(t, key="one"), hooks="argocd")
    bench.up()
    before = edge1.uids(config_map(t))
    bench.release(config_map(t, key="two", annotations={ARGO: "Skip"}), hooks="argocd")
    bench.up()
    assert edge1.uids(config_map(t)) == before
    assert edge1.get(config_map(t))["data"] == {"key": "one"}
    assert "key: two" not in edge1.helm("get", "manifest", t)
    bench.destroy()
    assert edge1.lacks(config_map(t))


def test_a_skipped_object_may_be_a_strangers(bench, edge1):
    theirs = edge1.create(config_map(bench.name))
    bench.release(config_map(bench.name, annotations={ARGO: "Skip"}), hooks="argocd")
    bench.up()
    bench.destroy()
    assert edge1.uid(config_map(bench.name)) == theirs
