"""Works out which of a live hub's objects an environment's placements need as files."""

from collections.abc import Callable
from pathlib import Path

from fleettree.errors import Problems, bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.paths import DOCUMENT_SUFFIXES, files_at
from fleettree.importers.fields import Foreign
from fleettree.importers.foreign import collected
from fleettree.importers.kubefleet.hub_objects import selected, selectors_of, stripped
from fleettree.importers.kubefleet.placements import placements_in
from fleettree.loading.converting import FileReader
from fleettree.objects.kinds import NAMESPACE, Kind, Ref

ListKind = Callable[[Kind], list[Json]]
ListNamespace = Callable[[str], list[Json]]


class HubCopy:
    """The environment as it is without `output`, the file that the copy replaces."""

    def __init__(self, root: Path, directory: Path, output: Path) -> None:
        def others(pattern: str | Path) -> list[Path]:
            return [
                each
                for each in files_at(root, pattern, DOCUMENT_SUFFIXES)
                if each.resolve() != output.resolve()
            ]

        self._problems = Problems()
        reader = FileReader(root, others(directory), self._problems)
        self.fleet = reader.fleet
        for pattern in self.fleet.spec.include:
            reader.read(others(pattern))
        job = collected(root, self.fleet, (), reader.foreign, self._problems)
        self._problems.raise_any()
        self._placements = placements_in(job)
        self._declared = {Ref.of(each.value) for each in job.foreign}
        if not self._placements:
            raise bad_input("this environment has no placement, so there is nothing to copy")

    def objects(self, list_kind: ListKind, list_namespace: ListNamespace) -> list[Json]:
        """What other files declare already is left out."""
        copies: dict[Ref, Json] = {}
        for placement in self._placements:
            with self._problems.collect():
                for value in self._selection(placement, list_kind, list_namespace):
                    copies[Ref.of(value)] = stripped(value)
        self._problems.raise_any()
        return [copies[ref] for ref in sorted(copies.keys() - self._declared)]

    def _selection(
        self, placement: Foreign, list_kind: ListKind, list_namespace: ListNamespace
    ) -> list[Json]:
        found = selected(placement, _list_candidates(placement, list_kind, list_namespace))
        declared = {(ref.group_kind, ref.name) for ref in self._declared}
        for selector, values in found:
            if selector.name and not values and (selector.group_kind, selector.name) not in declared:
                raise selector.field.error(
                    f"the hub has no {selector.group_kind[1]} {selector.name} to place"
                )
        return [value for _, values in found for value in values]


def _list_candidates(placement: Foreign, list_kind: ListKind, list_namespace: ListNamespace) -> list[Json]:
    """Every object of a kind that is selected, and all that is in a namespace that is taken whole."""
    selectors = selectors_of(placement)
    candidates: list[Json] = []
    for kind in {each.group_kind for each in selectors}:
        candidates += list_kind(kind)
    taking_contents = [each for each in selectors if each.takes_contents]
    if taking_contents:
        for namespace in list_kind(NAMESPACE):
            if any(each.picks(namespace) for each in taking_contents):
                candidates += list_namespace(namespace["metadata"]["name"])
    return candidates
