"""ksops, the kustomize plugin for SOPS. Its files become encrypted resources, and it is never run."""

from typing import Any

from fleettree.errors import bad_input

_GENERATOR_ANNOTATIONS = (b"kustomize.config.k8s.io/behavior", b"kustomize.config.k8s.io/needs-hash")


def is_ksops(plugin: Any) -> bool:
    return isinstance(plugin, dict) and (plugin.get("apiVersion"), plugin.get("kind")) == (
        "viaduct.ai/v1",
        "ksops",
    )


def files_of(plugin: dict[str, Any]) -> list[str]:
    files = plugin.get("files")
    if "secretFrom" in plugin or not isinstance(files, list):
        raise bad_input(
            "of ksops, only a list of `files` is supported. A secretGenerator can read SOPS files"
        )
    return [str(each) for each in files]


def check_plain(data: bytes, name: str) -> None:
    """kustomize obeys these annotations only on what a generator makes."""
    for annotation in _GENERATOR_ANNOTATIONS:
        if annotation in data:
            raise bad_input(
                f"{name} has the annotation {annotation.decode()}, which is not supported with ksops. "
                "Use a secretGenerator or a patch, which can be SOPS files"
            )
