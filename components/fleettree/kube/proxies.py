"""Chooses the proxy for an API server, by the rules of Go's httpproxy package, which kubectl and Helm use."""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, unquote, urlsplit

import urllib3

from fleettree.formats.json_text import Json
from fleettree.kube.errors import Unreachable


def proxy_from_environment(server: str) -> str | None:
    url = urlsplit(server)
    proxy = _variable(f"{url.scheme}_proxy")
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    exceptions = ["127.0.0.0/8", "::1", *_variable("no_proxy").lower().split(",")]
    if not proxy or host == "localhost" or any(_covers(each.strip(), host, port) for each in exceptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether one entry of NO_PROXY names this server."""
    if entry == "*":
        return True
    name, wanted_port = _split_port(entry)
    if not name or wanted_port not in ("", str(port)):
        return False
    if _is_address(host):
        with suppress(ValueError):
            return ip_address(host) in ip_network(name, strict=False)
        return False
    if name.startswith((".", "*.")):
        return host.endswith(name.removeprefix("*"))
    return host == name or host.endswith(f".{name}")


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _split_port(entry: str) -> tuple[str, str]:
    if entry.startswith("[") and "]:" in entry:
        name, _, port = entry[1:].partition("]:")
        return name, port
    if entry.count(":") == 1:
        name, _, port = entry.partition(":")
        return name, port
    return entry, ""


def pool_through(proxy: str, options: Json) -> urllib3.PoolManager:
    try:
        url = urlsplit(proxy)
        _ = url.port
    except ValueError:  # Its text can quote the password.
        raise Unreachable(
            "its proxy's address is no URL. Write a login's special characters as %XX"
        ) from None
    # The login stays out of the address, which error messages quote.
    address = url.netloc.rpartition("@")[2]
    user, password = _login(url)
    if url.scheme in ("socks5", "socks5h"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # Under either name, Go leaves it to the proxy to resolve the host.
        return SOCKSProxyManager(f"socks5h://{address}", user, password, **options)
    if url.scheme not in ("http", "https"):
        raise Unreachable(f"its proxy speaks {url.scheme or 'no protocol'}, not http, https or socks5")
    login = None if user is None else f"{user}:{password}"
    headers = urllib3.make_headers(proxy_basic_auth=login, proxy_basic_auth_encoding="utf-8")
    tls = options.get("ssl_context") if url.scheme == "https" else None
    return urllib3.ProxyManager(
        f"{url.scheme}://{address}", proxy_headers=headers, proxy_ssl_context=tls, **options
    )


def _login(url: SplitResult) -> tuple[str | None, str | None]:
    if url.username is None:
        return None, None
    return unquote(url.username), unquote(url.password or "")
