"""Reads a helmfile's releases: which are installed, where, and with what options."""

from typing import Any

from fleettree.errors import Problems
from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field
from fleettree.importers.helmfile.charts import Repositories, chart_of
from fleettree.importers.helmfile.files import FLATTEN, Helmfile
from fleettree.importers.helmfile.values import values_of
from fleettree.importers.releases import finished

NO_EFFECT = "it changes only how helmfile works, and not what is deployed"
RUN_HOOKS = "Run those commands around `fleettree up`"

_QUIET = """
createNamespace historyMax cleanupOnFail skipDeps skipRefresh disableValidation disableValidationOnInstall
disableOpenAPIValidation skipSchemaValidation missingFileHandlerConfig deleteWait deleteTimeout waitRetries
diffArgs templateArgs suppressDiff suppressOutputLineRegex disableAutoDetectedKubeVersionForDiff apiVersions
kubeVersion description syncReleaseLabels takeOwnership forceConflicts serverSide unitTests forceGoGetter
trackMode trackTimeout trackLogs trackFailedLogs trackKinds skipKinds trackResources trackFailOnError
helmStuckGrace kubedogQPS kubedogBurst
"""
_REFUSED = {
    "hooks": RUN_HOOKS,
    "jsonPatches strategicMergePatches transformers postRenderer postRendererArgs": "Use `patches`",
    "force recreatePods reuseValues verify keyring devel args syncArgs enableDNS": "Take it out",
    "dependencies forceNamespace adopt updateStrategy insecureSkipTLSVerify": "Take it out",
    "env": "Use `set`",
}
_RESOLVED_BY_BUILD = """
inherit valuesTemplate setTemplate installedTemplate conditionTemplate verifyTemplate waitTemplate
"""


def releases_by_context(helmfile: Helmfile, repositories: Repositories) -> dict[str, list[Json]]:
    """The context is empty for those that use whichever is current."""
    wanted = [each for each in helmfile.document["releases"] if _is_installed(helmfile, each)]
    if not wanted:
        helmfile.document["helmDefaults"].data()
    by_context: dict[str, list[Json]] = {}
    problems, contexts = Problems(), [_context(helmfile, each) for each in wanted]
    for given, context in zip(wanted, contexts, strict=True):
        beside = [each for each, other in zip(wanted, contexts, strict=True) if other == context]
        with problems.collect(given.location):
            by_context.setdefault(context, []).append(_release(helmfile, given, repositories, beside))
    problems.raise_any()
    return by_context


def _release(helmfile: Helmfile, given: Field, repositories: Repositories, beside: list[Field]) -> Json:
    release: Json = {"name": given["name"].text(), "namespace": _namespace(given)}
    release |= {"needs": _needs(given, beside)} | _options(helmfile, given)
    release |= chart_of(helmfile, given, repositories) | values_of(helmfile, given)
    return given.placed(finished(release))


def _is_installed(helmfile: Helmfile, given: Field) -> bool:
    if given["installed"].flag(True) and _condition_holds(helmfile, given["condition"]):
        return True
    given.data()
    given["installed"].warn("a release that is not to be installed is left out")
    return False


def _condition_holds(helmfile: Helmfile, condition: Field) -> bool:
    path = condition.text("true")
    if path.lower() in ("true", "false"):
        return path.lower() == "true"
    if not helmfile.is_built:
        raise condition.error(f"this needs the environment's values. {FLATTEN}")
    holder: Any = helmfile.document["renderedvalues"].mapping()
    *keys, last = path.split(".")
    for key in keys:
        holder = holder.get(key) if isinstance(holder, dict) else None
    if last != "enabled" or not isinstance(holder, dict):
        raise condition.error(f"the environment's values have no {path}, or it does not end in .enabled")
    return holder.get(last) is True


def _context(helmfile: Helmfile, given: Field) -> str:
    document = helmfile.document
    default = document["helmDefaults"]["kubeContext"].text("")
    own = given["kubeContext"].text("")
    if chosen := document["kubeContext"].text(own):
        return chosen
    environments = document["environments"]
    possible = {environments[name]["kubeContext"].text(default) for name in environments.mapping()}
    if len(possible) > 1:
        environments.warn(
            "a build does not say which environment it is for, so their kubeContext is not used. "
            "To name it: helmfile --environment NAME --kube-context CONTEXT build"
        )
        return ""
    return possible.pop() if possible else default


def _namespace(given: Field) -> str:
    return given.document["namespace"].text(given["namespace"].text("default"))


def _needs(given: Field, beside: list[Field]) -> list[str]:
    needs = []
    for need in given["needs"]:
        name = _resolve_need(need, given, beside)
        if name is None:
            need.warn("an order after a release that is left out, or is on another cluster, is dropped")
        else:
            needs.append(name)
    return needs


def _resolve_need(need: Field, given: Field, beside: list[Field]) -> str | None:
    """A need is written [[context/]namespace/]name. None if that release is not installed beside this one."""
    *place, name = need.text().split("/")
    if place:
        namespace = place[-1] or "default"
        name_in_profile = f"{namespace}/{name}"
    else:
        namespace, name_in_profile = _namespace(given), name
    namesakes = [other for other in given.document["releases"] if other["name"].value == name]
    for other in namesakes:
        if other in beside and _namespace(other) == namespace:
            return name_in_profile
    if all(other in beside for other in namesakes):
        return need.text()  # the plan names it if there is no such release
    return None


def _setting(release: Field, name: str) -> Field:
    default = release.document["helmDefaults"][name]
    return default if release[name].value is None else release[name]


def _options(helmfile: Helmfile, given: Field) -> Json:
    _check_others(helmfile, given)
    timeout = _setting(given, "timeout").number(0)
    atomic = any([_setting(given, "atomic").flag(), _setting(given, "rollbackOnFailure").flag()])
    return {
        "crds": "Skip" if _setting(given, "skipCRDs").flag() else "Create",
        "wait": _setting(given, "wait").flag() or atomic,
        "waitForJobs": _setting(given, "waitForJobs").flag(),
        "timeout": f"{timeout}s" if timeout else None,
        "atomic": atomic,
    }


def _check_others(helmfile: Helmfile, given: Field) -> None:
    given["labels"].data()  # they only pick releases on helmfile's command line
    for name in _RESOLVED_BY_BUILD.split():
        given[name].data()
        if not helmfile.is_built:
            given[name].refuse(FLATTEN)
    if _setting(given, "cascade").text("") == "orphan":
        _setting(given, "cascade").refuse("Use stopMatchingBehavior: LeavePolicies")
    for holder in (given, given.document["helmDefaults"]):
        for name in _QUIET.split():
            if holder[name].data() or not helmfile.is_built:  # a build writes out every default
                holder[name].notice(NO_EFFECT)
        for fields, instead in _REFUSED.items():
            holder.refusals(fields, instead)
