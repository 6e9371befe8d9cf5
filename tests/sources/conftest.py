import os

import pytest

from fleettree import programs
from fleettree.sources import chart_repositories
from support.chart_servers import ChartRepository, FileServer
from support.encryption import encrypter
from support.repositories import Repository


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{programs.bin_directory()}")
    monkeypatch.setenv("FLEETTREE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HELM_CONFIG_HOME", str(tmp_path / "helm"))
    monkeypatch.setenv("HELM_CACHE_HOME", str(tmp_path / "helm"))
    monkeypatch.setattr(chart_repositories, "_pulled", {})


@pytest.fixture
def root(tmp_path):
    """The project's folder. Its parent is outside the project."""
    return tmp_path / "project"


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "upstream")


@pytest.fixture
def encrypt(tmp_path, monkeypatch):
    return encrypter(tmp_path / "key", monkeypatch)


@pytest.fixture
def web():
    with FileServer() as server:
        yield server


@pytest.fixture
def charts():
    with ChartRepository() as server:
        yield server
