"""Flux's sources, and the repositories that they stand for."""

import posixpath
import re
from dataclasses import replace

from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.flux.holdings import Home
from fleettree.importers.gitops.repositories import Repository
from fleettree.sources.addresses import repository_key

OWN_SOURCE = "flux-system"

POLLING = "files are fetched by `fleettree lock`, and when the cache lacks them"
VERIFY = "Check the signature yourself, let `fleettree lock` pin that, and take this out"
_OWN_LOGINS = "Git and Helm use the logins, certificates and proxy of the machine that runs fleettree"
_WHOLE_FOLDER = re.compile(r"@([^/]+)/(?:([^*?\[{]*)/)?\*\*")


def named(reference: Field) -> tuple[str, str, str]:
    reference["apiVersion"].data()
    namespace = reference["namespace"].text(reference.document.namespace)
    return reference["kind"].text(), namespace, reference["name"].text()


def source_of(home: Home, reference: Field) -> Foreign:
    found = home.find(*named(reference))
    if not found:
        raise home.missing(reference, *named(reference))
    return found.document


def spec_of(source: Foreign) -> Field:
    spec = source["spec"]
    spec.notices("interval timeout accessFrom", POLLING)
    spec.notices("provider serviceAccountName certSecretRef proxySecretRef passCredentials", _OWN_LOGINS)
    spec["verify"].refuse(VERIFY)
    spec["suspend"].refuse("The files may not be what runs. Pin the revision that runs, and take this out")
    return spec


def repository_of(home: Home, reference: Field, path: str) -> Repository:
    """`path` is what the caller will read in it."""
    kind, namespace, name = named(reference)
    found = home.find(kind, namespace, name)
    ignore = found.document["spec"]["ignore"].text("") if found else ""
    if folder := home.job.source(namespace, name):
        return replace(home.repositories.in_project(folder), ignore=ignore)
    if name == OWN_SOURCE and kind != "ExternalArtifact" and (not found or namespace == OWN_SOURCE):
        if found:
            found.document["spec"]["include"].refuse("Copy the included files into the repository")
        return replace(home.own, ignore=ignore)
    source = source_of(home, reference)
    if source.kind == "ArtifactGenerator":
        return _artifact(home, source, name, path)
    if source.kind != "GitRepository":
        raise reference.error(
            f"files are not fetched for {source}. Put them in a folder, and map {namespace}/{name} to it "
            "in the Fleet's `sources`"
        )
    return replace(_git(home, source), ignore=ignore)


def _git(home: Home, source: Foreign) -> Repository:
    spec = spec_of(source)
    spec.notices("secretRef gitImplementation", _OWN_LOGINS)
    spec["ignore"].text("")  # repository_of applies it
    spec["sparseCheckout"].notice("the whole repository is fetched")
    spec.refusals("include recurseSubmodules", "Map this source to a folder in the Fleet's `sources`")
    ref = _revision(spec["ref"])
    address = _address(spec)
    source.refuse_unknown_fields()
    own = home.find("GitRepository", OWN_SOURCE, OWN_SOURCE)
    if own and _address(own.document["spec"]) == address:
        return home.own
    return home.repositories.at(spec["url"], ref)


def _address(spec: Field) -> tuple[str, Json]:
    return repository_key(spec["url"].text()), spec["ref"].mapping()


def _revision(ref: Field) -> str:
    commit, name, semver, tag, branch = (
        ref[key].text("") for key in ("commit", "name", "semver", "tag", "branch")
    )
    if semver and not (commit or name):
        raise ref["semver"].error("not supported. Name a `tag`, or map this source in the Fleet's `sources`")
    return commit or name or tag or branch or "master"


def _artifact(home: Home, generator: Foreign, name: str, path: str) -> Repository:
    """An artifact that only picks folders out of one repository is read in that repository."""
    spec = generator["spec"]
    artifact = next(each for each in spec["artifacts"] if str(each["name"].value) == name)
    alias, top = _origin_of(artifact, path)
    for each in spec["sources"]:
        if each["alias"].text() == alias and each["kind"].text() != "ExternalArtifact":
            return repository_of(home, each, path).below(top)
    raise _cannot_assemble(artifact)


def _origin_of(artifact: Field, path: str) -> tuple[str, str]:
    copies = [_copied(each) for each in artifact["copy"]]
    tops = {(alias, top) for alias, top, _ in copies}
    wanted = f"{posixpath.normpath(path.lstrip('/'))}/"
    if len(tops) != 1 or not any(folder == "." or wanted.startswith(f"{folder}/") for *_, folder in copies):
        raise _cannot_assemble(artifact)
    return tops.pop()


def _copied(copy: Field) -> tuple[str, str, str]:
    """The source's alias, the folder there that is the artifact's top, and the folder below that."""
    found, target = _WHOLE_FOLDER.fullmatch(copy["from"].text()), copy["to"].text()
    plain = set(copy.mapping()) <= {"from", "to", "strategy"} and copy["strategy"].value in (
        None,
        "Overwrite",
    )
    if not (found and plain and target.startswith("@artifact/")):
        raise _cannot_assemble(copy)
    origin, folder = found[2] or ".", posixpath.normpath(target.removeprefix("@artifact/"))
    if folder == ".":
        return found[1], origin, folder
    if not f"/{origin}".endswith(f"/{folder}"):
        raise _cannot_assemble(copy)
    return found[1], posixpath.normpath(origin.removesuffix(folder)), folder


def _cannot_assemble(given: Field) -> Exception:
    return given.error(
        "only whole folders of one source, which keep their places to each other, can be copied. Assemble "
        "this artifact in a folder, and map its name to that in the Fleet's `sources`"
    )
