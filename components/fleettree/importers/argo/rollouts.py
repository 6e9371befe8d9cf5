"""An ApplicationSet's RollingSync: `dependsOn` within a cluster, and `rollout` between clusters."""

from fleettree.documents.specs import Cluster
from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.gitops.units import Unit
from fleettree.objects.selectors import LabelSelector, Requirement

Labels = dict[str, str]


def apply_strategy(strategy: Field, members: list[tuple[Foreign, Unit]], clusters: list[Cluster]) -> None:
    strategy["deletionOrder"].notice("within a cluster, removal is the reverse of the order")
    if strategy["type"].choice("AllAtOnce", "RollingSync") == "AllAtOnce":
        strategy["rollingSync"].data()
        return
    steps = list(strategy["rollingSync"]["steps"])
    selectors = [_selector(each) for each in steps]
    step_of = {unit: _step_of(application, selectors, strategy) for application, unit in members}
    sizes = [_size(step, list(step_of.values()).count(index)) for index, step in enumerate(steps)]
    _order_within_clusters(step_of)
    labels = {each.name: each.metadata.labels for each in clusters}
    _order_clusters(step_of, sizes, labels, strategy)


def _order_within_clusters(step_of: dict[Unit, int]) -> None:
    on_cluster: dict[str, list[Unit]] = {}
    for unit in sorted(step_of, key=step_of.__getitem__):
        neighbours = on_cluster.setdefault(unit.cluster, [])
        unit.needs += [each for each in neighbours if step_of[each] < step_of[unit]]
        neighbours.append(unit)


def _order_clusters(
    step_of: dict[Unit, int], sizes: list[int | None], labels: dict[str, Labels], strategy: Field
) -> None:
    profiles: dict[str, dict[int, list[Labels]]] = {}
    for unit, step in step_of.items():
        profiles.setdefault(unit.name, {}).setdefault(step, []).append(labels[unit.cluster])
    rollouts = {name: _rollout(in_step, sizes, strategy) for name, in_step in profiles.items()}
    for unit in step_of:
        unit.settings["rollout"] = rollouts[unit.name]
    if len(profiles) > 1 and len({unit.cluster for unit in step_of}) > 1:
        strategy.warn("one Application does not hold back a different one on another cluster")


def _selector(step: Field) -> LabelSelector:
    return LabelSelector(match_expressions=[each.model(Requirement) for each in step["matchExpressions"]])


def _step_of(application: Foreign, selectors: list[LabelSelector], strategy: Field) -> int:
    for index, selector in enumerate(selectors):
        if selector.matches(application.labels):
            return index
    raise strategy.error(f"{application} is in no step, so it would wait for a person. Add a step for it")


def _size(step: Field, count: int) -> int | None:
    """How many go at once, if that is fewer than all."""
    given = str(step["maxUpdate"].data() if step["maxUpdate"].value is not None else "100%")
    number = given.removesuffix("%")
    if not number.isdecimal() or not int(number):
        raise step["maxUpdate"].error("must be a count or a percentage above 0. To hold clusters, pause them")
    size = max(1, count * int(number) // 100) if given.endswith("%") else int(number)
    return size if size < count else None


def _rollout(in_step: dict[int, list[Labels]], sizes: list[int | None], strategy: Field) -> Json | None:
    steps = sorted(in_step)
    size = min(filter(None, (sizes[step] for step in steps)), default=None)
    waves = []
    for position, step in enumerate(steps[:-1], 1):
        wave = _separating(in_step[step], [each for later in steps[position:] for each in in_step[later]])
        if wave is None:
            raise strategy.error(
                f"no label tells the Clusters of step {step + 1} from those of later steps. Give them one"
            )
        waves.append(wave)
    return {"waves": waves, "maxUpdate": size} if waves or size else None


def _separating(picked: list[Labels], others: list[Labels]) -> Json | None:
    """A selector over one label, with as few values as can be."""
    shared = sorted(key for key in picked[0] if all(key in each for each in picked))
    for key, values in sorted(
        ((key, {each[key] for each in picked}) for key in shared), key=lambda pair: len(pair[1])
    ):
        if not any(each.get(key) in values for each in others):
            return {"matchExpressions": [{"key": key, "operator": "In", "values": sorted(values)}]}
    return None
