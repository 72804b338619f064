"""What a server answered, and how to name it in a message."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from tfward.model import Failure


class NotFound(Failure):
    """The server answered 404, which in the registry protocols can be an answer and not a fault."""


class Reply(NamedTuple):
    url: str  # after redirects; relative links count from here
    headers: Mapping[str, str]
    body: bytes = b""

    @property
    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError) as error:
            raise fault(self.url, "its answer is not JSON") from error


def host_of(url: str) -> str:
    authority = re.split("[/?#]", url.partition("://")[2])[0]
    host = authority.rpartition("@")[2]
    # With a raw "/" in the password, what looks like a host and port is the user and part of the password.
    if "@" in url and "@" not in authority and re.search(r":[^\]]*[^\d\]][^\]]*$", host):
        return "an invalid URL"
    return host or "a URL with no host"


def fault(url: str, cause: str) -> Failure:
    """Only the host is named, since a download URL can hold a signature."""
    return Failure(f"{host_of(url)}: {cause}")
