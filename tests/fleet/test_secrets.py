"""A secret reaches its cluster, and nowhere else."""

import base64
import json
import subprocess

import pytest

from fleettree import programs
from support.documents import cluster, config_map, deployment, manifest, profile, release

SECRETS = {
    "token": "tok3n-of-the-stack",
    "sops": "s3aled-by-sops",
    "literal": "lit3ral-in-a-secret",
    "value": "h3lm-value",
}


@pytest.mark.parametrize("secrets_provider", ["passphrase"])
def test_secrets_appear_in_no_output_state_file_or_command_line(fleet, edge1):
    t = fleet.name
    fleet.pulumi("config", "set", "--secret", "token", SECRETS["token"])
    key = fleet.root.parent / "age.key"
    made = subprocess.run(
        [programs.find("age-keygen"), "-o", key], capture_output=True, text=True, check=True
    )
    sealed = manifest("v1", "Secret", f"{t}-sops", "default", stringData={"key": SECRETS["sops"]})
    path = fleet.root / fleet.file("sealed.yaml", json.dumps(sealed))
    subprocess.run([programs.find("sops"), "-e", "-i", "--age", made.stderr.split()[-1], path], check=True)
    # A stand-in for helm on PATH notes each command line, and then runs the real one.
    spy = fleet.file(
        "bin/helm",
        f'#!/bin/sh\necho "$@" >> "{fleet.root}/commands"\nenv >> "{fleet.root}/commands"\n'
        f'exec "{programs.find("helm")}" "$@"\n',
    )
    (fleet.root / spy).chmod(0o755)
    fleet.variables["PATH"] = f"{fleet.root / 'bin'}:{fleet.variables['PATH']}"
    chart = fleet.chart("app", config_map(f"{t}-released", a="{{ .Values.a }}", b="{{ .Values.b }}"))
    releases = [release(t, chart, values={"a": '{{ secret("token") }}', "b": SECRETS["value"]})]
    literal = manifest("v1", "Secret", t, "default", stringData={"key": SECRETS["literal"]})

    def write(*more):
        objects = config_map(t, key='{{ secret("token") | b64encode }}'), literal, *more
        fleet.write(
            cluster("edge-1"),
            profile("addons", *objects, manifests=[{"path": "sealed.yaml"}], releases=releases),
        )

    write()
    with edge1.writes() as writes:
        shown = [fleet.up(code="failure")]
    assert "sealed.yaml: sops cannot read this" in shown[0] and writes == []

    fleet.variables["SOPS_AGE_KEY_FILE"] = str(key)
    shown += [fleet.pulumi("preview", "--diff"), fleet.up("--diff")]
    assert edge1.get(config_map(f"{t}-released"))["data"] == {"a": SECRETS["token"], "b": SECRETS["value"]}
    assert base64.b64decode(edge1.get(sealed)["data"]["key"]).decode() == SECRETS["sops"]
    assert "No changes" in fleet.cli("up")

    edge1.patch(literal, {"stringData": {"key": SECRETS["sops"]}})
    shown += [fleet.cli("drift"), fleet.pulumi("refresh", "--yes", "--diff")]
    rejected = deployment(t)
    rejected["metadata"]["labels"] = {"password": '{{ secret("token") }}!'}
    write(rejected)
    shown.append(fleet.cli("up", "--yes", code=1))
    assert "metadata.labels: Invalid value" in shown[-1]

    files = [*(fleet.root / "state").rglob("*"), *(fleet.root / "tmp").rglob("*"), fleet.root / "commands"]
    everything = " ".join(
        [
            *(each.text for each in shown),
            *(each.read_text(errors="replace") for each in files if each.is_file()),
        ]
    )
    commands = (fleet.root / "commands").read_text()
    assert "--dry-run" in commands and "PULUMI_CONFIG" not in commands
    for secret in SECRETS.values():
        assert secret not in everything and base64.b64encode(secret.encode()).decode() not in everything


def test_a_failing_health_check_shows_and_stores_no_secret(fleet):
    t = fleet.name
    fleet.pulumi("config", "set", "--secret", "token", SECRETS["token"])
    check = {"apiVersion": "v1", "kind": "ConfigMap", "name": t, "jsonPath": "{.data.key}", "equals": "x"}
    fleet.write(
        cluster("edge-1"),
        profile("settings", config_map(t, key='Bearer {{ secret("token") }}')),
        profile("checks", healthChecks=[check], dependsOn=["settings"], timeout="1s"),
    )

    result = fleet.up(code="failure")

    assert "finds '(secret)', not 'x'" in result
    stored = [each for each in (fleet.root / "state").rglob("*") if each.is_file()]
    assert [each.name for each in stored if SECRETS["token"] in each.read_text(errors="replace")] == []
