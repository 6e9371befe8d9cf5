"""What the importers' Helm releases have in common."""

import base64
from itertools import pairwise
from pathlib import PurePosixPath

from fleettree.errors import BadInput
from fleettree.formats.json_text import Json, to_json
from fleettree.formats.yaml_reading import parse, parse_values
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.importing import data_of

_NO_EFFECT = "it changes only how Helm works, and not what is deployed"
_EXACT_VALUES = "A release has exactly the values in the files: put them all there"


def chart_at(repository: str, chart: str, version: str) -> Json:
    """`repository` is a URL, or a folder that holds the chart."""
    if "://" not in repository and "{{" not in repository:
        return {"chart": str(PurePosixPath(repository, chart.lstrip("/")))}
    versioned = {"version": version} if version else {}
    if repository.startswith("oci://"):
        return {"chart": f"{repository.rstrip('/')}/{chart}"} | versioned
    return {"chart": chart, "repository": repository} | versioned


def go_values(given: Field) -> Json:
    """Values written as a Go template. Those that use none of it become a plain mapping."""
    text = given.text("")
    if "{{" in text:
        return {"valuesTexts": [{"content": text, "format": "go"}]}
    try:
        return {"values": parse_values(text, "values")}
    except BadInput as error:
        raise given.error(str(error)) from None


def finished(release: Json) -> Json:
    """Marks the release as Go's wherever Jinja would read something into it."""
    text = to_json(release)
    if "credentials" in release or any(markup in text for markup in ("{{", "{%", "{#")):
        release["format"] = "go"
    return release


def in_order(releases: list[Json]) -> list[Json]:
    for earlier, later in pairwise(releases):
        later["needs"] = [f"{earlier['namespace']}/{earlier['name']}"]
    return releases


def helm_options(options: Field, install: Field, upgrade: Field, uninstall: Field) -> Json:
    """The fields that Sveltos, k0rdent and Cluster API's add-on share. Helm's defaults apply."""
    options.notices(
        "skipSchemaValidation disableOpenAPIValidation dependencyUpdate enableClientCache description "
        "passCredentialsAll replace labels",
        _NO_EFFECT,
    )
    options["runTests"].refuse("Run `helm test` after `up`, or use `healthChecks` in a fleettree Profile")
    options["postRenderStrategy"].refuse("Take it out, and check with `render` what the patches pick")
    for each in (options, install):
        if not each["createNamespace"].flag(True):
            each["createNamespace"].warn("a release's namespace is always created if it is missing")
    install.notices("replace recoverAfterConsecutiveFailures", _NO_EFFECT)
    upgrade.notices("resetValues maxHistory cleanupOnFail subNotes", _NO_EFFECT)
    upgrade.refusals("reuseValues resetThenReuseValues", _EXACT_VALUES)
    upgrade.refusals("force recreate", "Upgrades never replace objects: take it out")
    uninstall["keepHistory"].refuse("A removed release leaves no record: take it out")
    if uninstall["deletionPropagation"].value == "orphan":
        uninstall["deletionPropagation"].refuse("Use stopMatchingBehavior: LeavePolicies")
    uninstall.notices("deletionPropagation description", _NO_EFFECT)
    no_hooks = options["disableHooks"].flag()
    for action in (install, upgrade, uninstall):
        action["disableHooks"].refuse("Set options.disableHooks, for all actions", harmless=no_hooks)
        action["takeOwnership"].refuse("Label and annotate the objects as this release's, and take it out")
    upgrades_crds = upgrade["upgradeCRDs"].flag()
    atomic = options["atomic"].flag()
    return {
        "crds": "Skip" if options["skipCRDs"].flag() else "CreateReplace" if upgrades_crds else "Create",
        "wait": options["wait"].flag() or atomic,
        "waitForJobs": options["waitForJobs"].flag(),
        "timeout": options["timeout"].text("") or None,
        "atomic": atomic,
        "hooks": not no_hooks,
    }


def login(secret: Foreign, url: str) -> Json:
    """From a Secret with a username and password, or with a Docker configuration that has the URL's host."""
    data = data_of(secret)
    if "username" in data and "password" in data:
        return {"username": data["username"], "password": data["password"]}
    host = url.partition("://")[2].partition("/")[0]
    for text in data.values():
        if found := _docker_login(text, host):
            return found
    raise secret.error(f"this has neither a username and password nor a Docker configuration for {host}")


def _docker_login(text: str, host: str) -> Json | None:
    try:
        auths = parse(text, "config.json")[0].value["auths"]
        entry = next(each for name, each in auths.items() if name.split("://")[-1].split("/")[0] == host)
        if "auth" not in entry:
            return {"username": entry["username"], "password": entry["password"]}
        username, _, password = base64.b64decode(entry["auth"]).decode().partition(":")
    except (BadInput, LookupError, TypeError, AttributeError, ValueError, StopIteration):
        return None
    return {"username": username, "password": password}
