"""The user's Terraform or OpenTofu CLI configuration: hosts, tokens and mirrors."""

import base64
import glob
import json
import netrc
import os
import re
import threading
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from tfward import hcl, limits
from tfward.addresses.urls import registry_host
from tfward.model import REGISTRY_OF, Document, Failure, Provider, Tool
from tfward.system import programs, storage

_METHODS = {
    "filesystem_mirror": "path",
    "network_mirror": "url",
    "oci_mirror": "repository_template",
    "direct": "",
}
_STRING = r'"(?:[^"\\\n]|\\.)*"'
# Each pattern matches a string first, so that nothing inside one is changed.
_COMMENT = rf"(?P<string>{_STRING})|#.*|//.*|/\*(?s:.*?)\*/"
_OPENING_BRACE = rf'(?P<services>(?:\bservices|"services")\s*\{{)|(?P<string>{_STRING})|\s+\{{'
_ARGUMENT = (
    rf'"(?P<quoted>\w+)"(?=\s*=)|\b(?P<bare>\w+)(?=\s*=)|,(?=\s*(?:\}}|"?\w+"?\s*=))|(?P<string>{_STRING})'
)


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
            self._read(hcl.outline(_modernised(storage.read_document(path))))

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

    def _read(self, body: hcl.Body) -> None:
        for block in body.blocks("credentials", 1):
            self._tokens[registry_host(block.labels[0]) or ""] = hcl.text_of(block.body.get("token"))
        for block in body.blocks("credentials_helper", 1):
            listed = block.body.get("args")
            arguments = hcl.read_strings(listed) if listed else None
            self._helper = block.labels[0], [value.text for value in arguments or ()]
        for block in body.blocks("host", 1):
            services = {}
            if listed := block.body.get("services"):
                services = {name: hcl.text_of(url) for name, url in (hcl.entries(listed) or {}).items()}
            self.services[registry_host(block.labels[0]) or ""] = services
        for installation in body.blocks("provider_installation"):
            for kind, argument in _METHODS.items():
                for block in installation.body.blocks(kind):
                    location = hcl.text_of(block.body.get(argument))
                    include, exclude = self._patterns(block, "include"), self._patterns(block, "exclude")
                    self.methods.append(Method(kind, location, include, exclude))

    def _patterns(self, block: hcl.Block, name: str) -> tuple[str, ...]:
        listed = block.body.get(name)
        if not listed:
            return ()
        patterns = []
        for value in hcl.read_strings(listed) or ():
            pattern = value.text.lower()
            if pattern.count("/") < 2:
                pattern = f"{REGISTRY_OF[self._tool]}/{pattern}"
            patterns.append(pattern)
        return tuple(patterns)


def _modernised(document: Document) -> Document:
    """These files are HCL 1, which allows quoted names, commas, and line breaks almost anywhere."""
    if document.is_json:
        return document
    text = re.sub(_COMMENT, _without_comment, document.text)
    text = re.sub(_OPENING_BRACE, _brace_on_same_line, text)
    return Document(document.path, re.sub(_ARGUMENT, _argument_on_own_line, text))


def _without_comment(found: re.Match[str]) -> str:
    return found["string"] or " " + "\n" * found[0].count("\n")


def _brace_on_same_line(found: re.Match[str]) -> str:
    if found["services"]:  # HCL 1 reads a block and a map alike.
        return "services = {"
    return found["string"] or " {"


def _argument_on_own_line(found: re.Match[str]) -> str:
    name = found["quoted"] or found["bare"]
    if not name:
        return found["string"] or ""
    line_start = found.string.rfind("\n", 0, found.start()) + 1
    if found.string[line_start : found.start()].strip():
        return f"\n{name}"
    return name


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
