"""The same work for each tool: 90 ConfigMaps of 1 kB on each cluster, each naming its cluster."""

from pathlib import Path

from fleettree.formats.json_text import to_yaml
from fleettree.starter import write_project

RELEASES, OBJECTS_IN_RELEASE = 9, 10
OBJECTS = RELEASES * OBJECTS_IN_RELEASE


def _config_maps(prefix: str, count: int, cluster: str, revision: str) -> str:
    return "".join(
        f"---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {prefix}-{number}\n  namespace: default\n"
        f'data:\n  cluster: "{cluster}"\n  revision: "{revision}"\n  filler: {"x" * 900}\n'
        for number in range(count)
    )


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _write_chart(folder: Path) -> None:
    _write(folder / "chart/Chart.yaml", "apiVersion: v2\nname: work\nversion: 0.1.0\n")
    template = _config_maps(
        "{{ .Release.Name }}", OBJECTS_IN_RELEASE, "{{ .Values.cluster }}", "{{ .Values.revision }}"
    )
    _write(folder / "chart/templates/maps.yaml", template)


def write_helmfile(folder: Path, clusters: list[str], *, changed: bool = False) -> None:
    _write_chart(folder)
    releases = [
        {
            "name": f"work-{number}",
            "namespace": "default",
            "kubeContext": cluster,
            "chart": "./chart",
            "values": [{"cluster": cluster, "revision": "2" if changed and not number else "1"}],
        }
        for cluster in clusters
        for number in range(RELEASES)
    ]
    defaults = {"createNamespace": False, "skipDeps": True}
    _write(folder / "helmfile.yaml", to_yaml({"helmDefaults": defaults, "releases": releases}))


def _write_documents(folder: Path, fleet: dict, clusters: dict[str, dict], profiles: dict[str, dict]) -> None:
    if not folder.exists():
        write_project(folder)
    specs = [
        ("Fleet", "work", {"granularity": "profile"} | fleet),
        *(("Profile", name, {"allClusters": True} | spec) for name, spec in profiles.items()),
        *(("Cluster", name, spec) for name, spec in clusters.items()),
    ]
    documents = (
        {"apiVersion": "fleettree.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        for kind, name, spec in specs
    )
    _write(folder / "stacks/work/fleet.yaml", "---\n".join(map(to_yaml, documents)))


def _reached(clusters: list[str]) -> dict[str, dict]:
    return {name: {"connection": {"context": name}} for name in clusters}


def write_fleet(
    folder: Path, clusters: list[str], *, releases: bool, changed: bool = False, revision: str = "1"
) -> None:
    """One profile for each add-on. With `changed`, the first has another revision."""
    profiles = {}
    values = {"cluster": "{{ cluster.name }}", "revision": "{{ vars.revision }}"}
    for name in (f"work-{number}" for number in range(RELEASES)):
        chart = {"releases": [{"name": name, "chart": "chart", "values": values}]}
        contents = chart if releases else {"manifests": [{"path": f"{name}.yaml.j2"}]}
        profiles[name] = contents | {"vars": {"revision": "2" if changed and name == "work-0" else revision}}
    _write_documents(folder, {}, _reached(clusters), profiles)
    _write_chart(folder)
    for name in profiles:
        _write(folder / f"{name}.yaml.j2", _config_maps(name, OBJECTS_IN_RELEASE, *values.values()))


def write_wide_fleet(folder: Path, count: int, shards: int, *, changed: bool = False) -> None:
    """Ten profiles, each with one ConfigMap for each cluster, all on the management cluster."""
    clusters = {f"edge-{number}": {"vars": {"revision": "1"}} for number in range(count)}
    clusters["edge-0"]["vars"]["revision"] = "2" if changed else "1"
    names = [f"work-{number}" for number in range(10)]
    profiles = {name: {"manifests": [{"path": f"{name}.yaml.j2", "target": "management"}]} for name in names}
    _write_documents(folder, {"management": {"context": "management"}, "shards": shards}, clusters, profiles)
    for name in names:
        text = _config_maps(name + "-{{ cluster.name }}", 1, "{{ cluster.name }}", "{{ vars.revision }}")
        _write(folder / f"{name}.yaml.j2", text)


def write_crd_fleet(folder: Path, clusters: list[str], count: int) -> None:
    """Each CRD has 250 kB, mostly in descriptions, as generated ones do."""
    profiles = {"crds": {"manifests": [{"path": "crds"}]}} if count else {}
    _write_documents(folder, {}, _reached(clusters), profiles)
    for number in range(count):
        fields = {f"field{each}": {"type": "string", "description": "word " * 190} for each in range(250)}
        schema = {"openAPIV3Schema": {"type": "object", "properties": fields}}
        spec = {
            "group": "operators.benchmark.example.com",
            "scope": "Namespaced",
            "names": {"kind": f"Thing{number}", "plural": f"thing{number}s"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        crd = head | {"metadata": {"name": f"thing{number}s.{spec['group']}"}, "spec": spec}
        _write(folder / f"crds/{number}.yaml", to_yaml(crd))
