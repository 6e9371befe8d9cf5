"""Asks the real kubectl and helm how they read a text. Neither needs a server for it."""

import json
import os
import subprocess

from fleettree.programs import child_environment, find


def run(program, *arguments, check=True):
    environment = child_environment() | {"KUBECONFIG": os.devnull}
    command = [find(program), *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment, check=False)
    assert not (check and done.returncode), done.stderr
    return done.stdout


def go_number(digits):
    """Go prints a large float without a point or an exponent."""
    return int(digits) if -(2**63) <= int(digits) < 2**63 else float(digits)


def kubectl_reads(folder):
    """The objects in the folder's files, by name. A file that kubectl refuses gives none."""
    output = run("kubectl", "label", "--local", "-f", folder, "seen=yes", "-o", "json", check=False)
    objects = {}
    while output := output.lstrip():
        found, end = json.JSONDecoder(parse_int=go_number).raw_decode(output)
        del found["metadata"]["labels"]
        objects[found["metadata"]["name"]] = found
        output = output[end:]
    return objects


def helm_reads(folder, *texts):
    """The values that a chart sees, given one -f file for each text."""
    (folder / "chart/templates").mkdir(parents=True)
    (folder / "chart/Chart.yaml").write_text("apiVersion: v2\nname: echo\nversion: 1.0.0\n")
    (folder / "chart/values.yaml").write_text("defaults: {kept: 1, dropped: 2}\n")
    (folder / "chart/templates/echo.yaml").write_text("hex: x{{ toJson .Values | printf `%x` }}\n")
    options = []
    for index, text in enumerate(texts):
        (folder / f"{index}.yaml").write_text(text, encoding="utf-8")
        options += ["-f", folder / f"{index}.yaml"]
    return json.loads(bytes.fromhex(run("helm", "template", folder / "chart", *options).split("hex: x")[1]))


def exactly(value):
    """Text to compare, since in Python 1, 1.0 and True are equal."""
    return json.dumps(value, sort_keys=True)
