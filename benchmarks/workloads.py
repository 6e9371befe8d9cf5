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


def write_helmfile(folder: Path, clusters: list[str]) -> None:
    _write_chart(folder)
    releases = [
        {
            "name": f"work-{number}",
            "namespace": "default",
            "kubeContext": cluster,
            "chart": "./chart",
            "values": [{"cluster": cluster, "revision": "1"}],
        }
        for cluster in clusters
        for number in range(RELEASES)
    ]
    defaults = {"createNamespace": False, "skipDeps": True}
    _write(folder / "helmfile.yaml", to_yaml({"helmDefaults": defaults, "releases": releases}))


def write_plain(folder: Path, clusters: list[str]) -> None:
    for cluster in clusters:
        _write(folder / f"{cluster}.yaml", _config_maps("work", OBJECTS, cluster, "1"))


def write_fleet(
    folder: Path,
    clusters: list[str],
    *,
    releases: bool,
    changed: str = "",
    revision: str = "1",
    shards: int = 1,
) -> None:
    """Every object of the `changed` cluster gets another revision."""
    if not folder.exists():
        write_project(folder)
        _write_chart(folder)
        _write(
            folder / "maps.yaml.j2",
            _config_maps("work", OBJECTS, "{{ cluster.name }}", "{{ vars.revision }}"),
        )
    values = {"cluster": "{{ cluster.name }}", "revision": "{{ vars.revision }}"}
    charts = [{"name": f"work-{number}", "chart": "chart", "values": values} for number in range(RELEASES)]
    contents = {"releases": charts} if releases else {"manifests": [{"path": "maps.yaml.j2"}]}
    specs = [
        ("Fleet", "work", {"vars": {"revision": revision}, "shards": shards}),
        ("Profile", "work", {"allClusters": True} | contents),
        *(
            (
                "Cluster",
                name,
                {"connection": {"context": name}, "vars": {"revision": "2"} if name == changed else {}},
            )
            for name in clusters
        ),
    ]
    documents = (
        {"apiVersion": "fleettree.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        for kind, name, spec in specs
    )
    _write(folder / "stacks/work/fleet.yaml", "---\n".join(map(to_yaml, documents)))
