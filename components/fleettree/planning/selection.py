"""Which profiles a cluster gets, and in which waves a profile goes out."""

import math
from collections.abc import Iterable, Iterator, Sequence

from fleettree.documents.environment import Environment
from fleettree.documents.specs import Cluster, Profile, Rollout
from fleettree.errors import Problem, Problems
from fleettree.planning.ordering import ordered


def profiles_in_order(environment: Environment, problems: Problems) -> list[Profile]:
    profiles = environment.profiles
    for profile in profiles.values():
        for index, dependency in enumerate(profile.spec.dependencies):
            if dependency.name not in profiles and not dependency.optional:
                message = f"{profile.name} depends on {dependency.name}, which is not a Profile here"
                problems.add(message, profile.where("spec", "dependsOn", index))
    after = {name: [each.name for each in profile.spec.dependencies] for name, profile in profiles.items()}
    with problems.collect():
        order = ordered(after, str, "dependsOn", lambda name: profiles[name].where("spec", "dependsOn"))
        return [profiles[name] for name in order]
    return list(profiles.values())


def matching_profiles(cluster: Cluster, profiles: Sequence[Profile], problems: Problems) -> list[Profile]:
    matching = [profile for profile in profiles if profile.picks(cluster)]
    unmatched = {profile.name for profile in profiles} - {profile.name for profile in matching}
    for profile in matching:
        for index, dependency in enumerate(profile.spec.dependencies):
            if dependency.name in unmatched and not dependency.optional:
                problems.add(
                    f"{profile.name} depends on {dependency.name}, which does not match. Make it match, "
                    f"or write {{name: {dependency.name}, optional: true}}",
                    profile.where("spec", "dependsOn", index),
                    cluster.name,
                )
    return matching


def unknown_cluster_names(environment: Environment, problems: Problems) -> list[Problem]:
    """Warnings for names that may join later. A former name is an error: it would withdraw the profile."""
    renamed = {old: name for name, each in environment.clusters.items() for old in each.spec.previous_names}
    warnings = []
    for profile in environment.profiles.values():
        for index, name in enumerate(profile.spec.cluster_names):
            where = profile.where("spec", "clusterNames", index)
            if name in environment.clusters:
                continue
            if name in renamed and not profile.picks(environment.clusters[renamed[name]]):
                problems.add(f"{profile.name} names {name}, which is now called {renamed[name]}", where)
            else:
                warnings.append(Problem(f"{profile.name} names {name}, which is not in the fleet yet", where))
    return warnings


def find_empty_waves(environment: Environment) -> Iterator[Problem]:
    """A misspelt label would send a change to all clusters at once."""
    for profile in environment.profiles.values():
        picked = list(filter(profile.picks, environment.clusters.values()))
        if not (profile.spec.rollout and picked):
            continue
        for index, group in enumerate(group_by_wave(profile.spec.rollout, picked)[:-1]):
            if not group:
                yield Problem(
                    f"wave {index + 1} of {profile.name} has no cluster, "
                    "so it holds nothing back. Check its labels",
                    profile.where("spec", "rollout", "waves", index),
                )


def group_by_wave(rollout: Rollout, clusters: Iterable[Cluster]) -> list[list[str]]:
    """One group for each of `waves`, and a last one for the clusters that match none."""
    groups: list[list[str]] = [[] for _ in range(len(rollout.waves) + 1)]
    for cluster in clusters:
        matching = (
            index for index, wave in enumerate(rollout.waves) if wave.matches(cluster.metadata.labels)
        )
        groups[next(matching, -1)].append(cluster.name)
    return groups


def waves_of(rollout: Rollout, clusters: Sequence[Cluster]) -> tuple[tuple[str, ...], ...]:
    """The groups, each cut into batches of `maxUpdate`."""
    groups = group_by_wave(rollout, clusters)
    limit = str(rollout.max_update or "100%")
    size = math.ceil(len(clusters) * int(limit[:-1]) / 100) if limit.endswith("%") else int(limit)
    return tuple(
        tuple(group[start : start + size]) for group in groups for start in range(0, len(group), size or 1)
    )
