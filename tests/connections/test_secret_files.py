"""How kubeconfigs and logins reach Helm."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from fleettree.sources.chart_repositories import registry_logins
from fleettree.sources.secret_files import secret_file


@pytest.mark.parametrize("text", ["token", "é" * 200_000], ids=["short", "longer than a pipe's buffer"])
def test_each_opening_reads_the_whole_text_once(text):
    with secret_file(text) as path:
        assert {Path(path).read_text() for _ in range(200)} == {text}


def test_a_reader_that_stops_early_does_not_spoil_the_next():
    with secret_file("x" * 200_000) as path:
        with Path(path).open() as file:
            file.read(1)
        assert len(Path(path).read_text()) == 200_000


def test_the_secret_is_in_no_file_and_its_folder_goes():
    with secret_file("token") as path:
        assert [each.is_fifo() for each in Path(path).parent.iterdir()] == [True]
    assert not list(Path(path).parent.parent.glob(f"{Path(path).parent.name}*"))


def test_a_reader_is_not_left_waiting_after_a_kill(tmp_path):
    program = """
import os, subprocess, threading
from fleettree.sources.secret_files import secret_file
threading.Thread.start = lambda _: None  # as if the kill came before the reader was served
with secret_file("token") as path:
    subprocess.Popen(["cat", path])
    threading.Event().wait(0.2)
    os.kill(os.getpid(), 9)
"""
    # The output ends only when `cat` has.
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        timeout=60,
    )
    assert (done.returncode, done.stdout) == (-9, b"")


@pytest.mark.parametrize(
    ("host", "key"),
    [
        ("docker.io", "https://index.docker.io/v1/"),
        ("registry-1.docker.io", "https://index.docker.io/v1/"),
        ("registry.example:5000", "registry.example:5000"),
    ],
)
def test_a_login_stands_under_the_key_that_helm_looks_up(host, key):
    assert registry_logins(host, {"username": "a", "password": "b"}) == {"auths": {key: {"auth": "YTpi"}}}
