"""The user name and password for a download: from its URL, or from `.netrc`."""

import base64
import netrc
import os
from urllib.parse import unquote_to_bytes, urlsplit

from tfward.model import Failure


def split(url: str) -> tuple[str, str]:
    """The URL without its `user:password@`, and the `Authorization` header that stands for that part."""
    userinfo, at, _ = urlsplit(url).netloc.rpartition("@")
    if not at:
        return url, ""
    user, _, password = userinfo.partition(":")
    return url.replace(f"{userinfo}@", "", 1), _basic(unquote_to_bytes(f"{user}:{password}"))


def from_netrc(url: str) -> str:
    """The `Authorization` header for the URL's host, or "" if there is none."""
    path = os.path.expanduser(os.environ.get("NETRC") or _default_netrc())
    if not os.path.isfile(path):
        return ""
    try:
        machines = netrc.netrc(path).hosts
    except (netrc.NetrcParseError, UnicodeError):
        # The parser's message quotes the file, which holds passwords.
        raise Failure(f"{path} is not a valid .netrc file in UTF-8 without a byte order mark") from None
    parts = urlsplit(url)
    for name in (parts.netloc, parts.hostname, "default"):
        if name in machines:
            user, _, password = machines[name]
            return _basic(f"{user}:{password}".encode())
    return ""


def _default_netrc() -> str:
    if os.name == "nt":
        return "~/_netrc"
    return "~/.netrc"


def _basic(pair: bytes) -> str:
    return "Basic " + base64.b64encode(pair).decode()
