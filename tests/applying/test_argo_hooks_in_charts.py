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
