"""Says which edit makes a leaf go, come or move."""

from fleettree.changes.cluster_names import ClusterNames
from fleettree.ownership.leaves import Owner
from fleettree.planning.plan import Part, Plan

PartKey = tuple[Owner, str, str]


class Causes:
    def __init__(self, before: Plan, after: Plan, names: ClusterNames) -> None:
        self._before, self._after = before.environment, after.environment
        self.owner_today = names.owner_today
        self.parts_before = {self.key(part): part for part in before.parts()}
        self._parts_after = {self.key(part) for part in after.parts()}
        self._known = {names.today(name) for name in self._before.clusters}

    def key(self, part: Part) -> PartKey:
        owner = self.owner_today(part.owner)
        return owner, part.role, part.name if part.role == "profile" else ""

    def stays(self, part: Part) -> bool:
        return self.key(part) in self._parts_after

    def of_removal(self, part: Part) -> str:
        cluster = self.owner_today(part.owner).cluster
        if cluster and cluster not in self._after.clusters:
            return f"{cluster} is retired"
        if self.stays(part) or part.role == "definition":
            renamed = f" now that {part.owner} is {cluster}" if part.owner.cluster != cluster else ""
            return f"no longer in {part.title}{renamed}"
        if part.role == "shared":
            alive = any(each.family == part.name for each in self._after.providers.values())
            return f"no longer in {part.title}" if alive else f"the last Provider of {part.title} is removed"
        if part.role == "profile" and part.name in self._after.profiles:
            return f"{cluster} no longer matches {part.name}"
        return f"{part.title} is removed"

    def of_creation(self, part: Part) -> str:
        cluster = part.owner.cluster
        if cluster and cluster not in self._known:
            return f"{cluster} joins the fleet" + (f", with {part.title}" if part.role == "profile" else "")
        if self.key(part) in self.parts_before or part.role == "definition":
            return f"added to {part.title}"
        if part.role == "profile" and part.name in self._before.profiles:
            return f"{cluster} now matches {part.name}"
        return f"{part.title} is new"

    def is_rename(self, old: Part, new: Part) -> bool:
        """Whether a document that is gone has handed a leaf to one that is new."""
        if old.role != new.role or old.role not in ("profile", "provider"):
            return False
        both = self._before, self._after
        then, now = (each.profiles if old.role == "profile" else each.providers for each in both)
        return old.name not in now and new.name not in then
