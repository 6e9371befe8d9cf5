import pytest
from planning.fleets import chart, cluster, config, leaves, manifest, planned, profile, refusal, release

from fleettree.formats.json_text import to_yaml
from fleettree.planning.digest import plan_digest
from support.encryption import encrypter

A, SECRETS = cluster("a"), {"key": "hunter2"}
ENCRYPTED = profile("p", manifests=[{"path": "secret.yaml"}])


@pytest.fixture
def encrypt(tmp_path, monkeypatch):
    encrypt_file = encrypter(tmp_path / "key", monkeypatch)
    return lambda value, *flags: encrypt_file(tmp_path / "secret.yaml", to_yaml(value), *flags)


def test_a_secret_reaches_the_body_but_not_what_is_shown_or_hashed(tmp_path):
    using = profile("p", config("x", v="{{ secret('key') | b64encode }}"), config("plain"))
    plan = planned(tmp_path, A, using, secrets=SECRETS)
    secret, plain = leaves(plan)
    assert (secret.body["data"], secret.secret, plain.secret) == ({"v": "aHVudGVyMg=="}, True, False)
    assert "aHVudGVyMg" not in str(secret.shown)
    assert plan_digest(plan) == plan_digest(planned(tmp_path, A, using, secrets={"key": "other"}))
    assert plan_digest(plan) == plan_digest(planned(tmp_path, A, using))


def test_an_exported_secret_is_masked_in_kubectls_annotation_too(tmp_path):
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": str(SECRETS)}
    exported = manifest("Secret", "s", metadata={"annotations": annotations}, stringData=SECRETS)
    [leaf] = leaves(planned(tmp_path, A, profile("p", exported)))
    assert "hunter2" not in str(leaf.shown)


def test_a_secret_cannot_name_an_object(tmp_path):
    message = refusal(tmp_path, A, profile("p", config("{{ secret('key') }}")), secrets=SECRETS)
    assert "names are public" in message
    assert "hunter2" not in message


def test_a_missing_secret_says_how_to_set_it(tmp_path):
    using = profile("p", config("x", v="{{ secret('key') }}"))
    assert "pulumi config set --secret key" in refusal(tmp_path, A, using, secrets={})


def test_a_secret_that_breaks_the_yaml_is_not_quoted(tmp_path):
    files = {
        "x.yaml.j2": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}\ndata:\n  v: {{ secret('key') }}\n"
    }
    using = profile("p", manifests=[{"path": "x.yaml.j2"}])
    assert "hunter2" not in refusal(tmp_path, A, using, files=files, secrets={"key": "*hunter2"})


def test_a_sops_manifest_is_opened_for_a_run_and_plans_offline_without_the_key(tmp_path, encrypt):
    encrypt(manifest("Secret", "s", stringData=SECRETS), "--encrypted-regex=^stringData$")
    [opened] = leaves(planned(tmp_path, A, ENCRYPTED, secrets={}))
    assert opened.body["stringData"] == SECRETS
    assert "sops" not in opened.body
    (tmp_path / "key").unlink()
    [offline] = leaves(planned(tmp_path, A, ENCRYPTED))
    assert offline.shown == opened.shown
    assert "hunter2" not in str(offline)
    assert "sops cannot read this" in refusal(tmp_path, A, ENCRYPTED, secrets={})


def test_a_changed_sops_value_changes_the_digest(tmp_path, encrypt):
    digests = set()
    for value in ("hunter2", "hunter3"):
        encrypt(config("x", v=value))
        plan = planned(tmp_path, A, ENCRYPTED)
        assert [str(leaf.id.ref) for leaf in leaves(plan)] == ["ConfigMap default/x"]
        digests.add(plan_digest(plan))
    assert len(digests) == 2


def test_a_wholly_encrypted_object_with_a_policy_annotation_plans(tmp_path, encrypt):
    annotations = {"fleettree.dev/on-removal": "keep"}
    encrypt(manifest("Secret", "s", metadata={"annotations": annotations}, stringData=SECRETS))
    [leaf] = leaves(planned(tmp_path, A, ENCRYPTED))
    assert leaf.body["metadata"]["annotations"] == annotations


def test_sops_values_are_masked_in_a_release(tmp_path, encrypt):
    encrypt({"password": "hunter2", "port": 5432})
    using = profile("p", releases=[release(valuesFiles=["secret.yaml"], values={"user": "app"})])
    [leaf] = leaves(planned(tmp_path, A, using, files=chart(), secrets={}))
    assert leaf.body["values"] == {"password": "hunter2", "port": 5432, "user": "app"}
    assert leaf.shown["values"]["user"] == "app"
    assert "hunter2" not in str(leaf.shown)


@pytest.mark.parametrize(
    "entry",
    [
        {
            "releases": [
                {"name": "app", "chart": "app", "repository": 'https://u:{{ secret("a") }}@example.com'}
            ]
        },
        {"releases": [{"name": "app", "chart": 'oci://example.com/{{ secret("a") }}'}]},
        {"releases": [{"name": "app", "chart": "oci://example.com/app", "version": '{{ secret("a") }}'}]},
        {"manifests": [{"path": '{{ secret("a") }}.yaml', "allowEmpty": True}]},
    ],
)
def test_a_secret_cannot_go_into_a_public_field(tmp_path, entry):
    assert "cannot use secret(): it is public" in refusal(tmp_path, cluster("a"), profile("p", **entry))
