"""The user's Terraform or OpenTofu CLI configuration: hosts, tokens and mirrors."""

import base64
import glob
import json
import netrc
import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from tfward import limits
from tfward.addresses.urls import registry_host
from tfward.console.terminal import complain
from tfward.hcl import first_version
from tfward.hcl.first_version import Table
from tfward.model import REGISTRY_OF, Failure, Provider, Tool
from tfward.system import programs, storage

_METHODS = {
    "filesystem_mirror": "path",
    "network_mirror": "url",
    "oci_mirror": "repository_template",
    "direct": "",
}


class Method(NamedTuple):
    """One way to install providers."""

    kind: str
    location: str = ""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def serves(self, provider: Provider) -> bool:
        def matches(patterns: tuple[str, ...]) -> bool:
            return any(fnmatchcase(str(provider), pattern) for pattern in patterns)

        return (not self.include or matches(self.include)) and not matches(self.exclude)


class CliConfig:
    def __init__(self, tool: Tool) -> None:
        self._tool = tool
        self._tokens: dict[str, str] = {}
        self._helper: tuple[str, list[str]] | None = None
        self._lock = threading.Lock()
        self.services: dict[str, dict[str, str]] = {}
        self.methods: list[Method] = []
        for path in _files(tool):
            self._read(first_version.read(storage.read_document(path)))

    def methods_for(self, provider: Provider, root_plugins: str = "") -> list[Method]:
        """With none configured, `init` takes a provider that lies in one of the usual places from there."""
        if self.methods:
            return self.methods
        directories = [path for path in (root_plugins, *implied_mirrors()) if holds(path, provider)]
        return [Method("filesystem_mirror", path) for path in directories] or [Method("direct")]

    def token(self, host: str) -> str:
        wanted = _ascii(host)
        for name, value in os.environ.items():
            spelled = name.removeprefix("TF_TOKEN_").replace("__", "-").replace("_", ".").lower()
            if name.startswith("TF_TOKEN_") and _ascii(spelled) == wanted:
                return value
        if host not in self._tokens and self._helper:
            with self._lock:
                if host not in self._tokens:
                    self._tokens[host] = _from_helper(*self._helper, host)
        return self._tokens.get(host, "")

    def _read(self, file: Table) -> None:
        for host, settings in file.labelled("credentials"):
            self._tokens[registry_host(host) or ""] = settings.text("token")
        for name, settings in file.labelled("credentials_helper"):
            self._helper = name, settings.texts("args")
        for host, settings in file.labelled("host"):
            services = self.services[registry_host(host) or ""] = {}
            for _, urls in settings.tables("services"):
                services.update({name: urls.text(name) for name, _ in urls.members})
        for _, installation in file.tables("provider_installation"):
            for kind, settings in installation.tables(*_METHODS):
                include, exclude = (self._patterns(settings.texts(key)) for key in ("include", "exclude"))
                self.methods.append(Method(kind, settings.text(_METHODS[kind]), include, exclude))

    def _patterns(self, written: list[str]) -> tuple[str, ...]:
        default_host = f"{REGISTRY_OF[self._tool]}/"
        return tuple((default_host if text.count("/") < 2 else "") + text.lower() for text in written)


def holds(mirror: str, provider: Provider) -> bool:
    directory = glob.escape(os.path.join(mirror, *provider))
    return bool(mirror) and any(glob.glob(f"{directory}/{name}") for name in ("*.zip", "*/*_*"))


def _ascii(host: str) -> str:
    try:
        return host.encode("idna").decode()
    except UnicodeError:
        return host


def _files(tool: Tool) -> list[str]:
    if chosen := os.environ.get("TF_CLI_CONFIG_FILE") or os.environ.get("TERRAFORM_CONFIG"):
        return _first([chosen], os.path.isfile)
    home = os.path.expanduser("~")
    mains, directories = [f"{home}/.tofurc", f"{home}/.terraformrc"], [f"{home}/.terraform.d"]
    if os.name == "nt":
        home = os.environ.get("APPDATA", home)
        mains, directories = [f"{home}/tofu.rc", f"{home}/terraform.rc"], [f"{home}/terraform.d"]
    if tool == "terraform":
        del mains[0]
    elif xdg := os.environ.get("XDG_CONFIG_HOME"):
        mains.append(f"{xdg}/opentofu/tofurc")
        directories.append(f"{xdg}/opentofu")
    files = _first(mains, os.path.isfile)
    for directory in _first(directories, os.path.isdir):
        for pattern in ("*.tfrc", "*.tfrc.json"):
            files += sorted(glob.glob(f"{glob.escape(directory)}/{pattern}"))
    return files


def _first(paths: list[str], exists: Callable[[str], bool]) -> list[str]:
    """The first path that exists, or none."""
    return list(filter(exists, paths))[:1]


def implied_mirrors() -> list[str]:
    """Where `init` looks for providers if nothing is configured, apart from the root's own directory."""
    if os.name == "nt":
        data = os.environ.get("APPDATA", "")
        return [f"{data}/terraform.d/plugins", f"{data}/HashiCorp/Terraform/plugins"]
    home = os.path.expanduser("~")
    shared = [os.environ.get("XDG_DATA_HOME") or f"{home}/.local/share"]
    shared += (os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":")
    directories = [f"{path}/terraform/plugins" for path in shared]
    if sys.platform == "darwin":
        directories = [f"{top}/Library/Application Support/io.terraform/plugins" for top in (home, "")]
    return [f"{home}/.terraform.d/plugins", *directories]


def split_credentials(url: str) -> tuple[str, str]:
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


def _from_helper(name: str, arguments: list[str], host: str) -> str:
    """A registry's token, or "" as for Terraform if the helper has none, is absent or fails."""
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
    return ""


def _ask_helper(command: list[str], program: str) -> str:
    """What it prints is never shown."""
    with suppress(AttributeError, Failure, ValueError):
        finished = programs.run(command, os.curdir, os.environ, limits.GIT_SECONDS)
        if not finished.code:
            return str(json.loads(finished.output).get("token") or "")
    complain(f"warning: {program} failed, so {command[-1]} is asked with no token")
    return ""


def _default_netrc() -> str:
    if os.name == "nt":
        return "~/_netrc"
    return "~/.netrc"


def _basic(pair: bytes) -> str:
    return "Basic " + base64.b64encode(pair).decode()
