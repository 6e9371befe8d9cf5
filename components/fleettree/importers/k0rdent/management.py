"""Management: one Provider for each of its components."""

import re

from fleettree.documents.specs import Provider
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import merge_values
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.importing import Import, adoption
from fleettree.importers.k0rdent.templates import SYSTEM_NAMESPACE, chart_of, documents_of, find, need
from fleettree.importers.releases import finished

_PROVIDER_PREFIX = "cluster-api-provider-"
_ROLE = re.compile(r"^(infrastructure|bootstrap|control-plane|ipam|addon)-")
_BUILT_IN = ("cluster-api", "infrastructure-internal", "bootstrap-kubeadm", "control-plane-kubeadm")
# With a Management of its own, k0rdent's controller would install the same providers a second time.
_KCM_VALUES = {"controller": {"createManagement": False}}


def add_providers(job: Import) -> dict[str, str]:
    """Returns the name of the Provider for each thing that the templates say they offer."""
    offers: dict[str, str] = {}
    for document in documents_of(job, "Management"):
        with job.reading(document):
            spec = document["spec"]
            release = need(job, "Release", "default", spec["release"])["spec"]
            defaults = {each["name"].text(): each["template"] for each in release["providers"]}
            core = "hmc" if document.group.startswith("hmc.") else "kcm"
            components = [
                (core, spec["core"][core], release[core]["template"], []),
                ("capi", spec["core"]["capi"], release["capi"]["template"], [core]),
                *((e["name"].text(), e, defaults.get(e["name"].text()), ["capi"]) for e in spec["providers"]),
            ]
            spec["cleanup"].notice(
                "a provider's CRDs stay when it goes. A fleettree Provider has includeCRDs"
            )
            for name, component, default, after in components:
                component["config"].data()
                with job.problems.collect():
                    offers |= dict.fromkeys(_add(job, name, component, default, after), name)
    return offers


def _add(job: Import, name: str, component: Field, default: Field | None, after: list[str]) -> list[str]:
    named = component["template"] or default
    if not named:
        raise component.error(f"the Release has no template for {name}. Give its `template` here")
    template = need(job, "ProviderTemplate", "default", named)
    values = merge_values({} if after else _KCM_VALUES, component["config"].mapping())
    namespace = "hmc-system" if component.document.group.startswith("hmc.") else SYSTEM_NAMESPACE
    release = {"name": name, "namespace": namespace, "values": values} | chart_of(job, template)
    spec = {
        "dependsOn": after,
        "adopt": adoption(component.document),
        "releases": [component.placed(finished(release | delivery(component.document)))],
    }
    job.emit(Provider, component.document, name, spec)
    return _providers_in(template)


def delivery(document: Foreign) -> Json:
    return {"via": document["metadata"]["annotations"]["fleettree.dev/via"].choice("helm", "flux")}


def _providers_in(template: Foreign) -> list[str]:
    return template["spec"]["providers"].texts() or template["status"]["providers"].texts()


def providers_for(job: Import, template: Foreign, chart: str, offers: dict[str, str], at: Field) -> list[str]:
    """The Providers that a cluster needs. A template that does not say goes by its chart's name."""
    present = [each.name for each in job.documents if isinstance(each, Provider)]
    managements = documents_of(job, "Management")
    if named := _providers_in(template):
        wanted = _find_providers(named, offers, present)
    else:
        wanted = _guess_providers(job, chart, managements, present)
    if managements:
        _refuse_unlisted(wanted, managements, present, at)
    return [name for name in dict.fromkeys(["capi", *wanted]) if name in present]


def _find_providers(named: list[str], offers: dict[str, str], present: list[str]) -> list[str]:
    return [
        offers.get(each) or _by_name(_ROLE.sub("", each), present)
        for each in named
        if each in offers or each not in _BUILT_IN
    ]


def _guess_providers(job: Import, chart: str, managements: list[Foreign], present: list[str]) -> list[str]:
    wanted = [name for name in present if name.endswith("k0smotron")]
    guess = _PROVIDER_PREFIX + chart.split("-")[0]
    if guess in present or any(guess in _offered(job, each) for each in managements):
        wanted.append(guess)
    return wanted


def _refuse_unlisted(wanted: list[str], managements: list[Foreign], present: list[str], at: Field) -> None:
    listed = {each["name"].text("") for management in managements for each in management["spec"]["providers"]}
    for name in wanted:
        if name not in present and name not in listed:
            raise at.error(
                f"this needs the provider {name}, which the Management does not list. "
                "A provider cannot be removed while a cluster uses it"
            )


def _by_name(offer: str, present: list[str]) -> str:
    spellings = (_PROVIDER_PREFIX + offer, offer, offer.rpartition("-")[2])
    return next((name for name in spellings if name in present), spellings[0])


def _offered(job: Import, management: Foreign) -> list[str]:
    release = find(job, "Release", "default", management["spec"]["release"].text(""))
    return [each["name"].text("") for each in release["spec"]["providers"]] if release else []
