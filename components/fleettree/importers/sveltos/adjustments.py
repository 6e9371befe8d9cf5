"""What Sveltos does to all of a profile's objects: patches, extra metadata, drift exclusions and syncMode."""

from fleettree.errors import BadInput
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import parse
from fleettree.importers.fields import Field
from fleettree.importers.sveltos.charts import texts_from
from fleettree.importers.sveltos.references import References
from fleettree.objects.selectors import ObjectSelector
from fleettree.ownership.marks import ON_IMMUTABLE

_FORCE_RECREATE = "projectsveltos.io/forceRecreate"


def check_sync_mode(given: Field) -> None:
    mode = given.choice("Continuous", "ContinuousWithDriftDetection", "OneTime", "DryRun")
    if mode == "DryRun":
        # Leaving the profile out would delete what it deployed before.
        raise given.error(
            "DryRun is not supported. Set Continuous, and run `fleettree preview`, which writes nothing"
        )
    if mode == "OneTime":
        given.warn(
            "OneTime deploys as Continuous does: later edits are applied too. `preview` shows them first"
        )
    if mode == "ContinuousWithDriftDetection":
        given.warn("nothing watches for drift between runs: `fleettree drift` finds it")


def patches(references: References, spec: Field, manifests: list[Json]) -> list[Json]:
    found = [
        each.placed({"patch": each["patch"].text(), "format": "go", "lenient": True} | _target(each))
        for each in spec["patches"]
    ]
    for reference in spec["patchesFrom"]:
        found += [_held_patch(text, reference) for text in texts_from(references, reference)]
    extra = {name: spec[f"extra{name.title()}"].text_mapping() for name in ("labels", "annotations")}
    if metadata := {name: entries for name, entries in extra.items() if entries}:
        found.append({"patch": {"metadata": metadata}, "target": {}, "format": "literal"})
    if any(_FORCE_RECREATE in each.get("content", "") for each in manifests):
        recreate = {"metadata": {"annotations": {ON_IMMUTABLE: "recreate"}}}
        found.append({"patch": recreate, "target": {"annotationSelector": _FORCE_RECREATE}})
    return found


def _target(holder: Field) -> Json:
    if holder["target"].value is None:
        return {}
    return {"target": holder["target"].model(ObjectSelector).model_dump(exclude_defaults=True)}


def _held_patch(text: Json, reference: Field) -> Json:
    try:
        held = parse(text["content"], "patch")[0].value
    except (BadInput, IndexError):
        held = None
    if not (isinstance(held, dict) and set(held) - {"target"} == {"patch"}) or "{{" in str(
        held.get("target")
    ):
        raise reference.error(
            "each entry must be YAML with `patch` and `target`, and templates only inside `patch`"
        )
    options = {key: value for key, value in text.items() if key != "content"}
    return reference.placed(options | held | {"lenient": True})


def ignored(exclusions: Field) -> list[Json]:
    return [each.placed({"paths": each["paths"].texts()} | _target(each)) for each in exclusions]
