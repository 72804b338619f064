"""Credentials for a request: from its URL, from `.netrc`, or from a credentials helper."""

import base64
import glob
import json
import netrc
import os
import re
from urllib.parse import unquote_to_bytes, urlsplit

from tfward import limits
from tfward.model import Failure
from tfward.system import programs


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


def from_helper(name: str, arguments: list[str], host: str) -> str:
    """A registry's token, or "" if the helper has none. What it prints is never shown."""
    home = (
        os.environ.get("APPDATA", "") + "/terraform.d"
        if os.name == "nt"
        else os.path.expanduser("~/.terraform.d")
    )
    directories = [f"{home}/plugins"]
    if data := os.environ.get("XDG_DATA_HOME"):
        directories.append(f"{data}/opentofu/plugins")
    program = f"terraform-credentials-{name}"
    for directory in directories:
        for path in sorted(glob.glob(f"{glob.escape(directory)}/**/{glob.escape(program)}*", recursive=True)):
            if re.fullmatch(r"(?:_v[^/]*)?(?:\.exe)?", os.path.basename(path).removeprefix(program)):
                return _ask_helper([path, *arguments, "get", host], program)
    raise Failure(f"the CLI configuration names a credentials helper, but {program} is not in {home}/plugins")


def _ask_helper(command: list[str], program: str) -> str:
    finished = programs.run(command, os.curdir, os.environ, limits.GIT_SECONDS, name=program)
    if finished.code:
        raise Failure(f"{program} failed with exit code {finished.code} for {command[-1]}")
    try:
        return str(json.loads(finished.output).get("token") or "")
    except (AttributeError, ValueError):
        raise Failure(f"{program} gave no JSON object for {command[-1]}") from None


def _default_netrc() -> str:
    if os.name == "nt":
        return "~/_netrc"
    return "~/.netrc"


def _basic(pair: bytes) -> str:
    return "Basic " + base64.b64encode(pair).decode()
