"""A HelmRelease becomes a unit with one release."""

import hashlib

from fleettree.errors import Problems
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import parse
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.flux.charts import chart_of
from fleettree.importers.flux.common import MARK, check_common, ignored, target_of
from fleettree.importers.flux.holdings import Home
from fleettree.importers.flux.kustomizations import LEFT_OUT
from fleettree.importers.flux.values import values_of
from fleettree.importers.gitops.repositories import blamed_on
from fleettree.importers.gitops.units import Unit
from fleettree.importers.importing import adoption
from fleettree.importers.releases import finished

_FLUX_CHARTS = ("flux2", "flux-operator", "flux-instance")
_NO_EFFECT = "it changes only how Helm works, and not what is deployed"
_LONGEST_NAME = 53


def read_release(home: Home, document: Foreign, unit: Unit, *, secret: bool) -> None:
    spec, problems = document["spec"], Problems()
    check_common(spec)
    release = _identity(document) | _options(spec)
    with problems.collect():
        release |= chart_of(home, spec)
    with problems.collect():
        release |= values_of(home, spec, secret)
    problems.raise_any()
    unit.patches += [each | {"format": "literal", "secret": secret} for each in _patches(spec)]
    unit.settings |= {
        "adopt": adoption(document, _adoption(spec)),
        "ignore": _ignored(spec["driftDetection"]),
    }
    unit.keep("createdNamespaces")
    if release["crds"] != "Skip":
        unit.keep("chartCrds")
    if release["chart"].rpartition("/")[2].partition("@")[0] in _FLUX_CHARTS and unit.cluster == home.cluster:
        home.job.findings.warn(LEFT_OUT, unit.origin)
    else:
        unit.releases.append(finished(release))


def _identity(document: Foreign) -> Json:
    spec = document["spec"]
    target = spec["targetNamespace"].text("")
    name = spec["releaseName"].text(f"{target}-{document.name}" if target else document.name)
    if len(name) > _LONGEST_NAME:
        name = f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    spec["storageNamespace"].notice("records are in the release's namespace, and adopting moves them there")
    return {"name": name, "namespace": target or document.namespace}


def _options(spec: Field) -> Json:
    install, upgrade, uninstall = spec["install"], spec["upgrade"], spec["uninstall"]
    _check_options(spec)
    install["createNamespace"].flag()  # a missing namespace is always created
    waits = not _agreed(spec, "disableWait")
    timeouts = [each["timeout"].text("") for each in (upgrade, install, spec)]
    hooks = not _agreed(spec, "disableHooks")
    if uninstall["disableHooks"].flag() and hooks:
        uninstall["disableHooks"].refuse("Set it for install and upgrade too, or for none")
    return {
        "crds": _crds(install, upgrade),
        "wait": waits,  # in place, so that post-install hooks find the workloads ready
        "waitForJobs": not _agreed(spec, "disableWaitForJobs") and waits,
        "timeout": next(filter(None, timeouts), None),
        "atomic": _rolls_back(upgrade) and waits,
        "hooks": hooks,
    }


def _check_options(spec: Field) -> None:
    install, upgrade, uninstall = spec["install"], spec["upgrade"], spec["uninstall"]
    spec.notices("maxHistory persistentClient waitStrategy rollback", _NO_EFFECT)
    for action in (install, upgrade):
        action.notices("disableOpenAPIValidation disableSchemaValidation serverSideApply", _NO_EFFECT)
        action["strategy"].notice("a failed release is tried again by the next `up`")
    install["remediation"].notice("a failed release is tried again by the next `up`")
    install["replace"].notice(_NO_EFFECT)
    upgrade["cleanupOnFail"].notice(_NO_EFFECT)
    upgrade["preserveValues"].refuse("A release has exactly the values in the files: put them all there")
    upgrade["force"].refuse("Take it out. To recreate an object, annotate it fleettree.dev/on-immutable")
    uninstall["keepHistory"].refuse("A removed release leaves no record: take it out")
    if uninstall["deletionPropagation"].value == "orphan":
        uninstall["deletionPropagation"].refuse(f"Annotate the HelmRelease {MARK}prune: disabled")
    uninstall.notices("deletionPropagation disableWait timeout", "removal waits until each object is gone")
    if spec["test"].data():
        spec["test"].warn("Helm's tests are not run. Run `helm test` after `up`")
    spec["postRenderStrategy"].refuse("Take it out: patches reach hooks too", harmless="combined")


def _agreed(spec: Field, name: str) -> bool:
    """A release has one setting for installs and upgrades."""
    at_install, at_upgrade = spec["install"][name], spec["upgrade"][name]
    if at_install.flag() == at_upgrade.flag():
        return at_install.flag()
    given = at_install or at_upgrade
    if name == "disableHooks":
        given.refuse("Set it for both install and upgrade, or for neither")
    else:
        given.warn("holds for both install and upgrade here")
    return True


def _crds(install: Field, upgrade: Field) -> str:
    old_default = "Skip" if install["skipCRDs"].flag() else "Create"
    first = install["crds"].choice(old_default, "Create", "CreateReplace", "Skip")
    later = upgrade["crds"].choice("Skip", "Create", "CreateReplace")
    if later == "CreateReplace":
        return later
    return "Skip" if first == later == "Skip" else "Create"


def _rolls_back(upgrade: Field) -> bool:
    remediation = upgrade["remediation"]
    remediation.notices("ignoreTestFailures strategy", "a failed upgrade is rolled back or left, once")
    last = remediation["remediateLastFailure"].flag(remediation["retries"].number(0) > 0)
    return last and upgrade["strategy"]["name"].value != "RetryOnFailure"


def _adoption(spec: Field) -> str:
    refusing = [spec[action]["disableTakeOwnership"].flag() for action in ("install", "upgrade")]
    return "never" if any(refusing) else "keep"


def _ignored(detection: Field) -> list[Json]:
    if detection["mode"].choice("disabled", "warn", "enabled") != "disabled":
        detection["mode"].warn("nothing watches between runs. `fleettree drift` finds drift")
    return ignored(detection["ignore"])


def _patches(spec: Field) -> list[Json]:
    patches = [each for renderer in spec["postRenderers"] for each in _post_rendering(renderer["kustomize"])]
    common = {field: spec["commonMetadata"][field].text_mapping() for field in ("labels", "annotations")}
    if metadata := {field: marks for field, marks in common.items() if marks}:
        patches.append({"patch": {"metadata": metadata}, "target": {}})
    return patches


def _post_rendering(kustomize: Field) -> list[Json]:
    kustomize["images"].refuse("Set the image in `values`, or with an entry of `patches`")
    patches: list[Json] = []
    for each in kustomize["patches"]:
        text = each["patch"].text()
        target = {} if each["target"].value is None else {"target": target_of(each["target"])}
        with blamed_on(each["patch"]):
            patches += [{"patch": document.value} | target for document in parse(text, "patch")]
    patches += [{"patch": each.mapping()} for each in kustomize["patchesStrategicMerge"]]
    for each in kustomize["patchesJson6902"]:
        patches.append({"patch": each["patch"].data(), "target": target_of(each["target"])})
    return patches
