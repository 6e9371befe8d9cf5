"""Has Helm render the next revision of a release for a live cluster, as the JSON that its record holds.

Helm gets the history from us, in its memory store. With that store it reads the cluster for `lookup` and
`.Capabilities` only, and has no client that writes. It also does not mind a pending revision, or a kind that
the cluster no longer serves or does not serve yet.
"""

import json
import tempfile
from pathlib import Path

from fleettree.formats.json_text import Json, to_json
from fleettree.helm.output import patched, reloading, take_argo_hooks
from fleettree.sources.helm_program import run_helm


def render_revision(chart: Path, release: Json, kubeconfig: Json, previous: Json | None) -> Json:
    """`previous` is the newest revision, for an upgrade."""
    name, namespace = release["name"], release["namespace"]
    verb = ["upgrade", "--reset-values"] if previous else ["install", "--skip-crds"]
    flags = ["--dry-run=server", "--output=json", "--values=-", f"--namespace={namespace}"]
    with tempfile.NamedTemporaryFile("w", prefix="fleettree-") as history:
        history.write(to_json([_outline(previous)] if previous else []))
        history.flush()
        text = run_helm(
            [*verb, *flags, "--server-side=true", "--", name, str(chart)],
            kubeconfig=kubeconfig,
            stdin=to_json(release["values"]),
            variables={"HELM_DRIVER": "memory", "HELM_MEMORY_DRIVER_DATA": history.name},
        )
    revision = _with_patches(json.loads(text), release.get("patches", []))
    if release.get("hooks") == "argocd":
        revision = _with_argo_hooks(revision)
    if "manifest" in revision:
        revision["manifest"] = reloading(revision["manifest"], release)
    return revision


def _with_argo_hooks(revision: Json) -> Json:
    """They are recorded as Helm's own, so all that reads a record treats them alike."""
    manifest, hooks = take_argo_hooks(revision.get("manifest", ""), revision["namespace"])
    for hook in revision.get("hooks") or ():
        rest, overridden = take_argo_hooks(hook["manifest"], revision["namespace"])
        hooks += [hook] if rest else overridden
    return revision | {"manifest": manifest, "hooks": hooks}


def _outline(previous: Json) -> Json:
    """Keeps all that an upgrade reads of the revision before it. None of this is secret."""
    info = {"status": "deployed", "first_deployed": previous["info"].get("first_deployed", "")}
    return {key: previous[key] for key in ("name", "namespace", "version")} | {"info": info}


def _with_patches(revision: Json, patches: list[Json]) -> Json:
    if not patches:
        return revision
    namespace = revision["namespace"]
    hooks = [
        hook | {"manifest": text}
        for hook in revision.get("hooks") or ()
        if (text := patched(hook["manifest"], namespace, patches))
    ]
    return revision | {"manifest": patched(revision.get("manifest", ""), namespace, patches), "hooks": hooks}
