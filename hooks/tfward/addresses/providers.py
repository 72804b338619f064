"""Reads provider addresses."""

import re
from functools import lru_cache

from tfward.addresses.urls import registry_host
from tfward.model import Provider

BUILT_IN = Provider("terraform.io", "builtin", "terraform")
_PART = re.compile(r"[^\W_]++(?:-[^\W_]++)*")


@lru_cache(maxsize=4096)
def parse_provider(text: str) -> Provider | None:
    """Reads `[[host/]namespace/]name`; None if Terraform refuses it."""
    *qualifiers, name = text.lower().split("/")
    namespace = qualifiers.pop() if qualifiers else "hashicorp"
    host = registry_host(qualifiers.pop()) if qualifiers else ""
    if qualifiers or host is None or not (_PART.fullmatch(namespace) and _PART.fullmatch(name)):
        return None
    return Provider(host, namespace, name)


def implied_provider(local_name: str) -> Provider:
    """The provider that a module means by a name that it never declared."""
    if local_name == "terraform":
        return BUILT_IN
    return Provider("", "hashicorp", local_name.lower())
