"""Short ways to write documents and objects."""


def document(kind, name, labels=None, **spec):
    metadata = {"name": name} | ({"labels": labels} if labels else {})
    return {"apiVersion": "fleettree.dev/v1", "kind": kind, "metadata": metadata, "spec": spec}


def connection(context):
    return {"kubeconfig": "kubeconfig", "context": context}


def cluster(name, context=None, labels=None, **spec):
    return document("Cluster", name, labels, **{"connection": connection(context or name)} | spec)


def profile(name, *objects, target="cluster", **spec):
    """On every cluster, unless the spec picks some. Strings in the objects are templates."""
    picks = {"clusterNames", "clusterSelector"} & spec.keys()
    manifests = [{"objects": list(objects), "format": "jinja", "target": target}] if objects else []
    spec["manifests"] = manifests + spec.get("manifests", [])
    return document("Profile", name, **({} if picks else {"allClusters": True}) | spec)


def provider(name, *objects, shared=(), **spec):
    given = {"manifests": [{"objects": list(objects)}]} if objects else {}
    common = {"shared": {"manifests": [{"objects": list(shared)}]}} if shared else {}
    return document("Provider", name, **given | common | spec)


def manifest(api_version, kind, name, namespace=None, annotations=None, labels=None, **fields):
    metadata = {"name": name, "namespace": namespace, "annotations": annotations, "labels": labels}
    present = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": present} | fields


def config_map(name, namespace="default", annotations=None, **data):
    return manifest("v1", "ConfigMap", name, namespace, annotations, data=data or {"key": "value"})


def namespace(name, annotations=None):
    return manifest("v1", "Namespace", name, annotations=annotations)


def cluster_role(name, labels=None):
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    return manifest("rbac.authorization.k8s.io/v1", "ClusterRole", name, labels=labels, rules=rules)


def _pod(image):
    return {"containers": [{"name": "main", "image": f"registry.example.com/{image}"}]}


def deployment(name, namespace="default", image="app:1", app=None, annotations=None, **spec):
    labels = {"app": app or name}
    template = {"metadata": {"labels": labels}, "spec": _pod(image)}
    spec |= {"selector": {"matchLabels": labels}, "template": template}
    return manifest("apps/v1", "Deployment", name, namespace, annotations, spec=spec)


def job(name, namespace="default", image="task:1", annotations=None, **spec):
    spec |= {"backoffLimit": 0, "template": {"spec": _pod(image) | {"restartPolicy": "Never"}}}
    return manifest("batch/v1", "Job", name, namespace, annotations, spec=spec)


def service(name, namespace="default", **spec):
    return manifest("v1", "Service", name, namespace, spec={"ports": [{"port": 80}]} | spec)


def volume_claim(name, namespace="default", annotations=None):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return manifest("v1", "PersistentVolumeClaim", name, namespace, annotations, spec=spec)


def crd(group, versions=("v1",), unserved=()):
    """Of the kind Widget. The first version is the stored one."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets", "singular": "widget"},
        "versions": [
            {"name": name, "served": name not in unserved, "storage": name == versions[0], "schema": schema}
            for name in versions
        ],
    }
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"widgets.{group}", spec=spec)


def widget(group, name, namespace="default", version="v1", **spec):
    return manifest(f"{group}/{version}", "Widget", name, namespace, spec=spec)


def webhook(name, backend, namespace="default"):
    """A registration that matches nothing, since no backend can run in the sandbox."""
    hook = {
        "name": "check.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"name": backend, "namespace": namespace}},
    }
    return manifest(
        "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, webhooks=[hook]
    )


def release(name, chart, namespace="default", **fields):
    return {"name": name, "namespace": namespace, "chart": chart} | fields
