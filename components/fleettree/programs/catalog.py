"""The programs that fleettree knows: where each comes from and how old it may be."""

from dataclasses import dataclass

from fleettree.errors import FleetError

Version = tuple[int, ...]

RUNTIME = ("pulumi", "helm", "kubectl", "sops")
SANDBOX = ("etcd", "kube-apiserver", "kube-controller-manager")
DEVELOPMENT = ("age-keygen", "actionlint", "helmfile", "flux")


@dataclass(frozen=True)
class Program:
    name: str
    packages: tuple[str, ...]
    minimum: Version = ()  # Empty: any version will do, and the program is not asked.
    version_arguments: tuple[str, ...] = ("--version",)
    companions: tuple[str, ...] = ()  # Files that the program looks for beside itself.


_PROGRAMS = (
    Program(
        "pulumi",
        ("pulumi-core", "pulumi-sdk-python"),
        (3, 125),
        ("version",),
        companions=("pulumi-language-python", "pulumi-language-python-exec", "pulumi-resource-pulumi-python"),
    ),
    Program("helm", ("kubernetes-helm",), (4, 0), ("version", "--short")),
    Program("kubectl", ("kubernetes-client",), (1, 30), ("version", "--client")),
    Program("sops", ("go-sops",), (3, 9), ("--disable-version-check", "--version")),
    Program("etcd", ("etcd",), (3, 4, 10)),  # The first with --unsafe-no-fsync.
    Program("kube-apiserver", ("kubernetes-server",), (1, 30)),
    Program("kube-controller-manager", ("kubernetes-server",), (1, 30)),
    Program("age-keygen", ("age",)),
    Program("actionlint", ("actionlint",)),
    Program("helmfile", ("helmfile",)),
    Program("flux", ("flux",)),
)


def program_named(name: str) -> Program:
    for program in _PROGRAMS:
        if program.name == name:
            return program
    known = ", ".join(program.name for program in _PROGRAMS)
    raise FleetError(f"fleettree knows no program named {name!r}. It knows {known}.")


def dotted(version: Version) -> str:
    return ".".join(map(str, version))
