import copy

import pytest
from reading.oracles import exactly, run

from fleettree.errors import BadInput, FleetError
from fleettree.formats.json_text import to_json
from fleettree.formats.yaml_reading import parse
from fleettree.objects.patches import apply_patches, parse_patch, without_fields

POD = """{
  containers: [
    {name: a, image: a, args: [x, z], env: [{name: A, value: a}, {name: B, value: b}],
     ports: [{containerPort: 80, name: http}], volumeMounts: [{name: v, mountPath: /v}]},
    {name: b, image: b}],
  volumes: [{name: v, emptyDir: {}}], tolerations: [{key: a}], nodeSelector: {a: b, c: d}}"""
OBJECTS = {
    "Deployment": ("apps/v1", f"{{replicas: 1, template: {{spec: {POD}}}}}"),
    "CronJob": ("batch/v1", f"{{jobTemplate: {{spec: {{template: {{spec: {POD}}}}}}}}}"),
    "Pod": ("v1", POD),
    "Service": ("v1", "{ports: [{port: 53, protocol: TCP}, {port: 53, protocol: UDP}, {port: 80}]}"),
    "Widget": ("example.com/v1", POD),
}
PATCHES = [
    ("Deployment", "spec: {replicas: 3, template: {spec: {containers: [{name: b, image: new}]}}}"),
    ("Deployment", "{kind: Other, metadata: {name: other, namespace: other, labels: {c: d}}}"),
    ("Deployment", "metadata: {finalizers: [c, b]}"),
    ("Deployment", "$patch: delete"),
    ("CronJob", "spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: c}]}}}}}"),
    ("Pod", "spec: {containers: [{name: a, args: [w], env: [{name: C, value: c}, {name: B, value: d}]}]}"),
    ("Pod", "spec: {containers: [{name: a, ports: [{containerPort: 80, name: web}]}]}"),
    ("Pod", "spec: {containers: [{name: a, ports: [{containerPort: 81}]}]}"),
    ("Pod", "spec: {containers: [{name: a, volumeMounts: [{name: v, mountPath: /w}]}]}"),
    ("Pod", "spec: {containers: [{name: a, $patch: delete}, {name: absent, $patch: delete}]}"),
    ("Pod", "spec: {containers: [{name: c, image: c}, {$patch: replace}]}"),
    ("Pod", "spec: {containers: [], tolerations: []}"),
    ("Pod", "spec: {volumes: [{name: v, emptyDir: null, secret: {secretName: s}}], tolerations: [{key: b}]}"),
    ("Pod", "spec: {nodeSelector: {$patch: replace, e: f}, volumes: null}"),
    ("Pod", "spec: {nodeSelector: {$patch: delete}, affinity: {a: null, b: {}}, absent: null}"),
    ("Pod", "spec: {initContainers: [{name: i, image: i, args: null}]}"),
    ("Service", "spec: {ports: [{port: 53, protocol: UDP, name: dns}]}"),
    ("Service", "spec: {ports: [{port: 53, protocol: UDP, $patch: delete}]}"),
    ("Service", "spec: {ports: [{port: 443, protocol: TCP}]}"),
    ("Widget", "{metadata: {finalizers: [c]}, spec: {containers: [{name: b}], nodeSelector: {a: null}}}"),
    ("Pod", "[{op: add, path: /spec/containers/0/args/-, value: w}, {op: remove, path: /spec/volumes/0}]"),
    ("Pod", "[{op: add, path: /metadata/labels/a~1b, value: c}, {op: test, path: /kind, value: Pod}]"),
    ("Pod", "[{op: add, path: /metadata/annotations/a~1b, value: c}]"),
    ("Pod", "[{op: replace, path: /metadata/annotations/a, value: c}]"),
    ("Pod", "[{op: move, from: /spec/volumes, path: /spec/a}, {op: copy, from: /spec/a, path: /spec/b}]"),
    ("Pod", "[{op: replace, path: /spec/containers/1/image, value: c}]"),
    ("Pod", "[{op: replace, path: /spec/hostname, value: c}]"),
]


def manifest(kind, name="web"):
    api_version, spec = OBJECTS[kind]
    metadata = {"name": name, "namespace": "apps", "labels": {"a": "b"}, "finalizers": ["a", "b"]}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": parse(spec, "f")[0].value}


def case(index):
    kind, text = PATCHES[index]
    patch = parse_patch(text, "patch")
    if isinstance(patch, dict):
        named = {"name": "any"} | patch.get("metadata", {})
        patch = {"apiVersion": OBJECTS[kind][0], "kind": kind} | patch | {"metadata": named}
    return manifest(kind, f"c{index}"), {"patch": patch, "target": {"name": f"c{index}"}}


@pytest.fixture(scope="module")
def kustomized(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kustomization")
    objects, entries = zip(*map(case, range(len(PATCHES))), strict=True)
    patches = [entry | {"patch": to_json(entry["patch"])} for entry in entries]
    (folder / "objects.yaml").write_text("\n---\n".join(map(to_json, objects)))
    (folder / "kustomization.yaml").write_text(to_json({"resources": ["objects.yaml"], "patches": patches}))
    documents = parse(run("kubectl", "kustomize", folder), "output")
    return {document.value["metadata"]["name"]: document.value for document in documents}


@pytest.mark.parametrize("index", range(len(PATCHES)), ids=[text for _, text in PATCHES])
def test_a_patch_gives_what_kustomize_gives(kustomized, index):
    original, entry = case(index)
    assert exactly(apply_patches(original, [entry])) == exactly(kustomized.get(f"c{index}"))
    assert (original, entry) == case(index)


@pytest.mark.parametrize(
    ("identity", "picked"),
    [
        ("{kind: Deployment, metadata: {name: web}}", True),
        ("{apiVersion: apps/v2, kind: Deployment, metadata: {name: web, namespace: apps}}", True),
        ("{apiVersion: example.com/v1, kind: Deployment, metadata: {name: web}}", False),
        ("{kind: Deployment, metadata: {name: web, namespace: other}}", False),
        ("{kind: Deployment, metadata: {name: w.b}}", False),
        ("{kind: Service, metadata: {name: web}}", False),
    ],
)
def test_a_patch_without_a_target_picks_the_object_that_it_names(identity, picked):
    patch = parse_patch(identity, "patch") | {"$patch": "delete"}
    assert (apply_patches(manifest("Deployment"), [{"patch": patch, "target": None}]) is None) == picked


def test_null_deletes_a_label():
    patch = {"patch": {"metadata": {"labels": {"a": None, "c": "d"}}}, "target": {}}
    assert apply_patches(manifest("Pod"), [patch])["metadata"]["labels"] == {"c": "d"}


def test_a_port_without_a_protocol_is_a_tcp_port():
    ports = [{"port": 80, "protocol": "UDP"}, {"port": 80, "protocol": "TCP", "name": "web"}]
    patched = apply_patches(manifest("Service"), [{"patch": {"spec": {"ports": ports}}, "target": {}}])
    assert [port for port in patched["spec"]["ports"] if port["port"] == 80] == ports


def test_a_later_patch_sees_the_earlier_ones():
    patches = [
        {"patch": {"metadata": {"labels": {"tier": "web"}}}, "target": {}},
        {"patch": {"spec": {"replicas": 2}}, "target": {"labelSelector": "tier=web", "kind": None}},
        {"patch": {"spec": {"replicas": 3}}, "target": {"labelSelector": "tier=db"}},
    ]
    assert apply_patches(manifest("Deployment"), patches)["spec"]["replicas"] == 2


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[{op: remove, path: /spec/absent}]", "operation 1 (remove /spec/absent)"),
        ("[{op: test, path: /kind, value: Pod}, {op: add, path: /a/b, value: 1}]", "operation 2 (add /a/b)"),
        ("[{op: replace, path: /spec/containers/2, value: 1}]", "operation 1 (replace /spec/containers/2)"),
        ("[{op: test, path: /kind, value: Job}]", "operation 1 (test /kind)"),
        ("[{op: paint, path: /kind}]", "operation 1 (paint /kind)"),
        ("[{op: add}]", "operation 1"),
        ("[{op: remove, path: /metadata/name}]", "metadata.name"),
        ("spec: {containers: [{image: a}]}", "spec.containers needs its merge key, name"),
        ("spec: {containers: {name: a}}", "spec.containers is a list, but the patch has a mapping"),
        ("spec: {tolerations: [{key: a, $patch: delete}]}", "spec.tolerations has no merge key"),
        ("spec: {$patch: drop}", "$patch must be"),
        ("metadata: {labels: {a: 1}}", "quote it"),
    ],
)
def test_a_failed_patch_names_the_object_and_the_cause(text, reason):
    with pytest.raises(FleetError, match="fails on Pod apps/web: ") as raised:
        apply_patches(manifest("Pod"), [{"patch": parse_patch(text, "patch"), "target": {}}])
    assert reason in str(raised.value)


@pytest.mark.parametrize("patch", [[], {"spec": {}}])
def test_a_patch_that_picks_no_object_is_refused(patch):
    with pytest.raises(FleetError, match="target"):
        apply_patches(manifest("Pod"), [{"patch": patch, "target": None}])


@pytest.mark.parametrize("text", ["", "text", "[1]", "a: 1\n---\nb: 2"])
def test_text_that_is_not_one_patch_is_refused(text):
    with pytest.raises(BadInput, match=r"^p\.yaml"):
        parse_patch(text, "p.yaml")


def test_ignored_fields_are_dropped():
    original = {"a/b": 1, "list": [{"x": 1, "y": 2}, {"y": 3}], "map": {"k": {"x": 1}}, "row": [0, 1, 2]}
    before = copy.deepcopy(original)
    pointers = ["/a~1b", "/list/*/x", "/map/*/x", "/row/0", "/row/1", "/absent/x", "/row/2/x"]
    assert without_fields(original, pointers) == {"list": [{"y": 2}, {"y": 3}], "map": {"k": {}}, "row": [2]}
    assert original == before


def test_a_dotted_path_is_not_taken_for_a_pointer():
    with pytest.raises(FleetError, match="is not a JSON Pointer"):
        without_fields({}, ["spec.replicas"])
