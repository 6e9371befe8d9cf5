"""Opens the environments that a command is asked about."""

from collections.abc import Sequence

from fleettree.errors import FleetError, Problems, some
from fleettree.live.statuses import FleetStatus
from fleettree.runner.live_view import LiveView
from fleettree.runner.project import Project, selected_clusters
from fleettree.runner.stacks import variables_restored


def open_view(
    project: Project,
    clusters: list[str] | None,
    selector: str | None,
    profiles: list[str] | None,
    *,
    with_paused: bool = False,
) -> LiveView:
    if selector is not None:
        clusters = selected_clusters(project.load(), clusters, selector)
    view = LiveView(project, clusters, profiles, with_paused=with_paused)
    _refuse_unknown_names([view])
    return view


def look_at_all(
    projects: Sequence[Project],
    clusters: list[str] | None,
    selector: str | None,
    profiles: list[str] | None,
    failures: Problems,
    *,
    thorough: bool,
) -> list[FleetStatus]:
    """An environment that cannot be read goes to `failures`, and hides no other."""
    views, seen, unmatched = [], [], list[FleetError]()
    for project in projects:
        try:
            chosen = _chosen(project, clusters, selector, unmatched)
            if chosen != []:
                with variables_restored():
                    views.append(LiveView(project, chosen, profiles, with_paused=True))
                    seen.append(views[-1].look(thorough=thorough))
        except FleetError as error:
            failures.add(f"{project.stack} is left out: {error}")
    if not failures.found:
        if unmatched and len(unmatched) == len(projects):
            raise unmatched[0]
        _refuse_unknown_names(views)
    return seen


def _chosen(
    project: Project, clusters: list[str] | None, selector: str | None, unmatched: list[FleetError]
) -> list[str] | None:
    if selector is None:
        return clusters or None
    environment = project.load()
    try:
        return selected_clusters(environment, clusters, selector)
    except FleetError as error:
        unmatched.append(error)  # it may pick clusters of another environment
        return clusters or []


def _refuse_unknown_names(views: Sequence[LiveView]) -> None:
    """A name is a mistake only if no environment has it."""
    clusters, profiles = [each.unknown_clusters for each in views], [each.unknown_profiles for each in views]
    for noun, unknown in (("cluster", clusters), ("profile", profiles)):
        if unknown and (nowhere := set.intersection(*unknown)):
            raise FleetError(f"there is no {noun} {some(sorted(nowhere))} in this fleet")
