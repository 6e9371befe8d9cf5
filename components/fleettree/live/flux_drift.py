"""`via: flux`: how the release that Flux made differs from what is live."""

from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.errors import NoKubeconfigYet
from fleettree.live.flux_target import connect_as_flux
from fleettree.live.release_history import History
from fleettree.live.releases import object_drift
from fleettree.objects.flux_releases import release_made_by


def release_drift(management: Api, live: Json, cluster: str) -> list[str]:
    """Compares with Flux's newest revision, since only Flux has the chart."""
    try:
        api = connect_as_flux(management, live, cluster)
    except NoKubeconfigYet as error:
        return [str(error)]
    history = History(api, release_made_by(live))
    if not history.installed:
        return [f"{history.ref} is missing from {api.name}"]
    last = history.records[-1]
    found = [] if last.status == "deployed" else [f"{history.ref} is {last.status}"]
    found += object_drift(api, {}, last.revision.objects)
    return [f"on {api.name}, {each}" for each in found]
