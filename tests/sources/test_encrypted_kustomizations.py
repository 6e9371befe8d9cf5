import base64

import pytest
from planning.fleets import cluster, leaves, manifest, planned, profile, write
from sources.entries import note, objects, refused

from fleettree.formats.json_text import to_yaml
from fleettree.planning.digest import plan_digest
from fleettree.sources import staged_files

APP = {"path": "app"}
ONLY_DATA = "--encrypted-regex=^(data|stringData)$"


def plan_of(root, **options):
    return planned(root, cluster("a"), profile("p", manifests=[APP]), **options)


def kustomization(root, **fields):
    write(root, files={"app/kustomization.yaml": to_yaml(fields)})


@pytest.fixture
def login(root, encrypt):
    kustomization(root, namePrefix="my-", resources=["../login.yaml", "a.yaml"])
    (root / "app/a.yaml").write_text(note("a"))
    encrypt(
        root / "login.yaml", to_yaml(manifest("Secret", "login", stringData={"key": "hunter2"})), ONLY_DATA
    )


def test_an_encrypted_resource_is_transformed_and_opened_for_a_run(root, login):
    plain, secret = leaves(plan_of(root, secrets={}))
    assert secret.body == manifest(
        "Secret", "my-login", metadata={"namespace": "default"}, stringData={"key": "hunter2"}
    )
    assert "hunter2" not in str(secret.shown)
    assert not plain.secret


def test_the_offline_plan_needs_no_key_and_has_the_same_digest(root, login, monkeypatch):
    online = plan_digest(plan_of(root, secrets={}))
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    assert plan_digest(plan_of(root)) == online
    assert "sops cannot read this" in refused(root, APP, secrets={})


def test_no_secret_is_written_to_the_scratch_folder(root, login, monkeypatch):
    written, write_file = [], staged_files.write
    monkeypatch.setattr(
        staged_files, "write", lambda file, data: (written.append(data), write_file(file, data))
    )
    plan_of(root, secrets={})
    assert b"(secret:" in b"".join(written)
    assert b"hunter2" not in b"".join(written)


def test_an_encrypted_patch_keeps_types_and_skips_comments(root, encrypt):
    kustomization(root, resources=["a.yaml"], patches=[{"path": "patch.yaml"}])
    (root / "app/a.yaml").write_text(to_yaml(manifest("Widget", "a", "example.com/v1", spec={"kept": 1})))
    spec = "spec:\n  pin: 1234\n  hosts:\n    - one\n    # the second\n    - two\n"
    encrypt(root / "app/patch.yaml", to_yaml(manifest("Widget", "a", "example.com/v1")) + spec)
    assert objects(root, APP, secrets={})["a"]["spec"] == {"kept": 1, "pin": 1234, "hosts": ["one", "two"]}


def test_a_generators_encrypted_inputs_are_opened_and_its_name_is_the_same_offline(root, encrypt):
    generator = {"name": "made", "envs": ["login.enc"], "files": ["values.yaml", "key=blob.bin"]}
    kustomization(root, secretGenerator=[generator])
    encrypt(root / "app/login.enc", "# who\nUSER=me=you\n", "--input-type=dotenv", "--output-type=dotenv")
    encrypt(root / "app/values.yaml", "password: hunter2\n")
    encrypt(root / "app/blob.bin", "any\ntext")
    ((name, secret),) = objects(root, APP, secrets={}).items()
    opened = {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
    assert opened == {"USER": "me=you", "values.yaml": "password: hunter2\n", "key": "any\ntext"}
    assert list(objects(root, APP)) == [name]


def test_a_new_secret_gives_a_generated_object_a_new_name(root, encrypt):
    kustomization(root, secretGenerator=[{"name": "made", "envs": ["login.env"]}])
    encrypt(root / "app/login.env", "KEY=one\n")
    before = list(objects(root, APP))
    encrypt(root / "app/login.env", "KEY=two\n")
    assert list(objects(root, APP)) != before


def test_ciphertext_that_sops_cannot_open_is_never_applied(root):
    files = {
        "app/kustomization.yaml": "resources: [a.yaml]",
        "app/a.yaml": note("a", "ENC[AES256_GCM,data:x]"),
    }
    assert "would be applied as they are" in refused(root, APP, files=files)


KSOPS = {"apiVersion": "viaduct.ai/v1", "kind": "ksops", "metadata": {"name": "all"}, "files": ["login.yaml"]}


@pytest.mark.parametrize("generator", ["ksops.yaml", to_yaml(KSOPS)], ids=["file", "inline"])
def test_the_files_of_ksops_are_opened_without_the_plugin(root, encrypt, generator):
    kustomization(root, namePrefix="my-", generators=[generator])
    (root / "app/ksops.yaml").write_text(to_yaml(KSOPS))
    encrypt(
        root / "app/login.yaml", to_yaml(manifest("Secret", "a", stringData={"key": "hunter2"})), ONLY_DATA
    )
    assert objects(root, APP, secrets={})["my-a"]["stringData"] == {"key": "hunter2"}


def test_an_annotation_that_only_the_ksops_plugin_would_obey_is_refused(root, encrypt):
    kustomization(root, generators=[to_yaml(KSOPS)])
    metadata = {"annotations": {"kustomize.config.k8s.io/needs-hash": "true"}}
    encrypt(root / "app/login.yaml", to_yaml(manifest("Secret", "a", metadata=metadata)), ONLY_DATA)
    assert "needs-hash" in refused(root, APP)
