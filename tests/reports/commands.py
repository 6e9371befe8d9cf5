"""The offline commands alone, in the test's process or, run as a script, in one of their own."""

import json
import subprocess
import sys
from contextlib import chdir

import typer
from typer.testing import CliRunner

from fleettree.cli.reporting import plan, render, tree, why
from fleettree.cli.scaffolding import init, lock, schema, shards
from fleettree.errors import FleetError

app = typer.Typer()
for command in (plan, render, tree, why, init, lock, schema, shards):
    app.command()(command)


def invoke(root, *arguments):
    with chdir(root):
        return CliRunner().invoke(app, arguments, catch_exceptions=False, env={"PULUMI_STACK": None})


def output(root, *arguments):
    result = invoke(root, *arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def data(root, *arguments):
    return json.loads(output(root, *arguments, "--format", "json"))


def in_new_process(root, *arguments):
    return subprocess.run(
        [sys.executable, "-P", __file__, *arguments], cwd=root, capture_output=True, text=True
    )


def git(root, *arguments):
    settings = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false")
    subprocess.run(["git", *settings, *arguments], cwd=root, check=True, capture_output=True)


def commit(root):
    git(root, "init")
    git(root, "add", "--all")
    git(root, "commit", "--allow-empty", "--message=change")


if __name__ == "__main__":
    try:
        app()
    except FleetError as error:
        sys.exit(str(error))
