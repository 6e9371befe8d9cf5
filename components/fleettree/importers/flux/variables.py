"""A Kustomization's postBuild."""

from dataclasses import dataclass, replace

from fleettree.errors import Problems
from fleettree.formats.json_text import Json, to_json
from fleettree.importers.fields import Field
from fleettree.importers.flux.holdings import Home
from fleettree.importers.gitops.building import Made
from fleettree.importers.gitops.repositories import blamed_on, literal
from fleettree.importers.importing import data_of
from fleettree.templating.flux_variables import is_affected, substituted, variables_of


@dataclass(frozen=True)
class Variables:
    values: dict[str, str]
    secret: set[str]

    def filled(self, made: Made) -> Made:
        decrypt = made.decrypt
        return replace(
            made,
            value=substituted(made.value, self.values),
            decrypt=decrypt and (lambda: substituted(decrypt(), self.values)),
            secret=made.secret or not self.secret.isdisjoint(variables_of(made.value)),
        )

    def entry_for(self, objects: list[Made]) -> Json:
        """The fields of the manifests entry that holds these objects."""
        if any(each.decrypt for each in objects):  # what is encrypted may use any of them
            used = set(self.values)
        elif any(is_affected(each.value) for each in objects):
            used = {name for each in objects for name in variables_of(each.value)} & set(self.values)
        else:
            return {}
        values = {name: literal(self.values[name]) for name in sorted(used)}
        return {"substitute": values, "secret": bool(used & self.secret)}


def declared_variables(home: Home, given: Field, *, secret: bool) -> Variables | None:
    """None where Flux substitutes nothing. With `secret`, a Secret's text went into the document itself."""
    problems, values, secrets = Problems(), dict[str, str](), set[str]()
    for reference in given["substituteFrom"]:
        with problems.collect():
            if found := home.referred_to(reference):
                data = data_of(found.document)
                values |= data
                secrets = secrets | set(data) if found.secret else secrets - set(data)
    problems.raise_any()
    own = given["substitute"].text_mapping()
    secrets = secrets | set(own) if secret else secrets - set(own)
    always = given["substituteStrategy"].choice("WithVariables", "Always") == "Always"
    return Variables(values | own, secrets) if values or own or always else None


def completed(home: Home, given: Field, variables: Variables, objects: list[Made]) -> Variables:
    """With the cluster's `vars` for those that are needed and unset, which Flux before 1.9 left empty."""
    with blamed_on(given):
        needed = {name for each in objects for name, must in variables_of(each.value).items() if must}
    supplied = _vars_of(home)
    unset = sorted(needed - set(variables.values))
    if missing := [name for name in unset if name not in supplied]:
        raise given.error(
            f"nothing sets {', '.join(missing)} on {home.cluster}. Set each here, or in the `vars` of the "
            'Cluster or Fleet: to "" if it is meant to be empty'
        )
    return replace(variables, values=variables.values | {name: supplied[name] for name in unset})


def _vars_of(home: Home) -> dict[str, str]:
    cluster = next(each for each in home.job.clusters if each.name == home.cluster)
    merged = home.job.fleet.spec.vars | cluster.spec.vars
    return {name: value if isinstance(value, str) else to_json(value) for name, value in merged.items()}
