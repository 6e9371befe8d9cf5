"""Short ways to write Flux's and Argo CD's documents."""

from importers.workspace import cluster, document, fleet

from fleettree.formats.json_text import to_yaml

URL = "https://git.example.com/team/fleet.git"
HERE = {"server": "https://kubernetes.default.svc", "namespace": "apps"}
FINALIZER = "resources-finalizer.argocd.argoproj.io"


def put(work, path, *documents):
    work.write(path, "---\n".join(map(to_yaml, documents)))


def put_chart(work, folder, template="", **about):
    work.write(f"{folder}/Chart.yaml", to_yaml({"apiVersion": "v2", "name": "c", "version": "1.0.0"} | about))
    work.write(f"{folder}/templates/all.yaml", template)


def kustomization(name, path, annotations=None, **spec):
    own = {"path": path, "prune": True, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
    api = "kustomize.toolkit.fluxcd.io/v1"
    return document(api, "Kustomization", name, "flux-system", annotations=annotations, spec=own | spec)


def source(kind, name, namespace="flux-system", **spec):
    return document("source.toolkit.fluxcd.io/v1", kind, name, namespace, spec=spec)


CHARTS = source("HelmRepository", "charts", url="https://charts.example.com")


def helm_release(name, namespace="flux-system", annotations=None, **spec):
    reference = {"kind": "HelmRepository", "name": "charts", "namespace": "flux-system"}
    chart = {} if "chartRef" in spec else {"chart": {"spec": {"chart": "web", "sourceRef": reference}}}
    api = "helm.toolkit.fluxcd.io/v2"
    return document(api, "HelmRelease", name, namespace, annotations=annotations, spec=chart | spec)


def with_root(name="a", folder="root", **spec):
    return cluster(name, spec={"roots": [folder]} | spec)


def application_spec(path="app", **spec):
    own = {"destination": HERE, "syncPolicy": {"automated": {"prune": True}}}
    given = {"repoURL": URL, "path": path} | spec.pop("source", {})
    return own | ({} if "sources" in spec else {"source": given}) | spec


def application(name="web", path="app", *, finalizers=(FINALIZER,), annotations=None, **spec):
    made = document("argoproj.io/v1alpha1", "Application", name, "argocd", annotations=annotations)
    made["metadata"]["finalizers"] = list(finalizers)
    return made | {"spec": application_spec(path, **spec)}


def application_set(generators, name, app=None, labels=None, **spec):
    template = {"metadata": {"name": name, "labels": labels or {}}, "spec": app or application_spec()}
    spec |= {"generators": generators, "template": template}
    return document("argoproj.io/v1alpha1", "ApplicationSet", "set", "argocd", spec=spec)


def argo_fleet(**spec):
    """The Cluster `hub` is the management cluster, and so the one that Argo CD runs in."""
    return fleet(sources={"git@git.example.com:Team/fleet": "."} | spec.pop("sources", {}), **spec), cluster(
        "hub"
    )


def kept(leaf):
    return {str(each) for each in leaf.keep_when}


def after(plan, name="a"):
    """What each profile comes after, by the last part of their names."""
    return {
        part.name.rpartition("/")[2]: {each.rpartition("/")[2] for each in part.after}
        for part in plan.clusters[name].profiles
    }
