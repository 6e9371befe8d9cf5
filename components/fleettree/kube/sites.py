"""One connection for each cluster, made only after checking that it is the cluster that it was."""

import base64
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from fleettree.errors import FleetError
from fleettree.kube import kubeconfig
from fleettree.kube.address import Address
from fleettree.kube.api import Api, live_owner, terminating
from fleettree.kube.errors import BadAddress, NoKubeconfigYet, WrongCluster
from fleettree.model.base import Json
from fleettree.model.kinds import SECRET, Ref
from fleettree.ownership.leaves import MANAGEMENT, describe_site

T = TypeVar("T")

_AT_ONCE = 32


class Sites:
    def __init__(self, root: Path, addresses: Mapping[str, Address] | None = None) -> None:
        self.root = root
        self.addresses = dict(addresses or {})
        self.pins: dict[str, str] = {}
        self._outcomes: dict[str, Api | FleetError] = {}
        self._connecting: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def connect(self, site: str, known_uid: str = "", *, again: bool = False) -> Api:
        """A failure is remembered for the run, unless the caller asks `again`."""
        with self._connecting[site]:
            if again or site not in self._outcomes:
                try:
                    self._outcomes[site] = Api(describe_site(site), self.kubeconfig_of(site))
                except FleetError as error:
                    self._outcomes[site] = error
            api = self._outcomes[site]
        if isinstance(api, FleetError):
            raise api.with_traceback(None)
        for expected in (known_uid, self.pins.setdefault(site, known_uid or api.uid)):
            if expected and expected != api.uid:
                raise WrongCluster(self._mismatch(site, expected, api.uid))
        return api

    def learn(self, site: str, address: Address) -> None:
        """Today's address replaces one that came from state."""
        if self.addresses.get(site) != address:
            self.addresses[site] = address
            self._outcomes.pop(site, None)

    def each(self, sites: Iterable[str], visit: Callable[[str], T]) -> dict[str, T | FleetError]:
        """Visits the sites side by side. One's failure is its result."""

        def outcome(site: str) -> T | FleetError:
            try:
                return visit(site)
            except FleetError as error:
                return error

        listed = list(sites)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return dict(zip(listed, pool.map(outcome, listed), strict=True))

    def kubeconfig_of(self, site: str) -> Json:
        address = self.addresses.get(site)
        if address is None:
            raise BadAddress(f"nothing says how to reach {describe_site(site)}")
        if address.text is not None:
            return kubeconfig.from_text(
                address.text, address.context, f"the kubeconfig of {site}", trusted=True
            )
        if address.secret:
            return secret_kubeconfig(self.connect(MANAGEMENT), address.secret, address.context)
        return kubeconfig.from_file(self.root, address.kubeconfig, address.context)

    def _mismatch(self, site: str, expected: str, found: str) -> str:
        other = next((name for name, uid in list(self.pins.items()) if uid == found and name != site), None)
        reached = describe_site(other) if other else "another cluster"
        rebuilt = "" if site == MANAGEMENT else f" If it was rebuilt, run: fleettree retire {site} --gone"
        return (
            f"the connection of {describe_site(site)} now reaches {reached} (kube-system UID {found}, "
            f"not {expected}). Correct its kubeconfig.{rebuilt}"
        )


def secret_kubeconfig(management: Api, secret: str, context: str | None = None) -> Json:
    """`secret` is namespace/name/key. With no key, the ones that Flux looks for."""
    namespace, name, key = secret.split("/")
    ref = Ref(*SECRET, namespace, name)
    live = management.get(ref, "v1")
    if live is None:
        raise NoKubeconfigYet(f"there is no {ref} on {management.name}")
    owners = [live_owner(management, live, each) for each in live["metadata"].get("ownerReferences", ())]
    if terminating(live) or (owners and not any(owners)):
        raise NoKubeconfigYet(f"{ref} is left over from a cluster that is gone")
    data = live.get("data") or {}
    encoded = data.get(key) if key else data.get("value") or data.get("value.yaml")
    if not encoded:
        raise BadAddress(f"{ref} has no key {key or 'value'!r}")
    return kubeconfig.from_text(
        base64.b64decode(encoded).decode(errors="replace"), context, str(ref), trusted=False
    )
