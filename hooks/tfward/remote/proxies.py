"""Which proxy a request goes through. The variables are read as Go reads them, and so Terraform."""

import os
import re
from contextlib import suppress
from ipaddress import ip_address, ip_network

_PORTS = {"http": 80, "https": 443}


def proxy_for(scheme: str, host: str, port: int | None) -> str:
    """Its URL, or nothing. `host` is in lower case, and has no brackets."""
    proxy = _variable(f"{scheme}_proxy")
    if not proxy or host == "localhost" or _is_in(host, "127.0.0.0/8") or _is_in(host, "::1"):
        return ""
    for entry in _variable("no_proxy").lower().split(","):
        if _covers(entry.strip(), host, port or _PORTS[scheme]):
            return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _covers(entry: str, host: str, port: int) -> bool:
    if entry == "*" or _is_in(host, entry):
        return True
    name = entry
    if with_port := re.fullmatch(r"\[?(.*?)\]?:([0-9]{1,5})", entry):
        name = with_port[1]
        if int(with_port[2]) != port:
            return False
    if name.startswith((".", "*.")):  # only the subdomains
        return host.endswith(name.removeprefix("*"))
    return bool(name) and (host == name or host.endswith(f".{name}"))


def _is_in(host: str, network: str) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(network, strict=False)
    return False
