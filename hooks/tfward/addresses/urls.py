"""Hosts, URLs and query strings, as strict as Terraform's installer is with them."""

import re
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

from tfward.model import Address
from tfward.text.redaction import secrets_in

_URL = re.compile(
    r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*+):(?://(?P<authority>[^/?#]*+))?"
    r"(?P<path>[^?#]*+)(?:\?(?P<query>[^#]*+))?(?:#(?P<fragment>.*))?"
)
_AUTHORITY = re.compile(
    r"(?:[A-Za-z0-9._:~!$&'()*+,;=%@-]*@)?(\[[0-9A-Fa-f:.]++\]|[^\s@:%\\^`{|}\[\]]*+)(?::([0-9]*+))?"
)
_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")
_HOST_LABEL = r"[^\W_]++(?:-++[^\W_]++)*"
_CODECOMMIT = r"(?:git::)?codecommit:(?::([a-z0-9-]*+):)?//(?:[^/@]*+@)?([^/@?#]++)"
_DEFAULT_PORTS = {"https": "443", "http": "80", "ssh": "22", "git": "9418"}
_SSH_HOSTS = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "ssh.dev.azure.com": "dev.azure.com",
}

Query = tuple[tuple[str, str], ...]


class Url(NamedTuple):
    scheme: str
    authority: str | None
    host: str
    port: str
    path: str
    query: Query
    fragment: str

    def without(self, *parameters: str) -> str:
        query = encode_query(pair for pair in self.query if pair[0] not in parameters)
        text = f"{self.scheme}:"
        if self.authority is not None:
            text += f"//{self.authority}"
        text += self.path
        if query:
            text += f"?{query}"
        if self.fragment:
            text += f"#{self.fragment}"
        return text

    @property
    def address(self) -> Address:
        if self.scheme == "codecommit" and (address := codecommit_address(self.without().partition("?")[0])):
            return address
        host, path = self.host.lower().removesuffix("."), self.path
        if self.scheme == "file":
            host = "file://"
        elif self.authority is None:  # git reads "host:path" as SSH
            host = self.scheme
        elif host in _SSH_HOSTS:
            host = _SSH_HOSTS[host]
            if host == "dev.azure.com":
                path = path.removeprefix("/v3/")
        elif self.port and self.port != _DEFAULT_PORTS.get(self.scheme):
            host = f"{host}:{self.port}"
        return Address(host, path_segments(host, path))


def codecommit_address(text: str) -> Address | None:
    """Reads git-remote-codecommit's `codecommit::REGION://PROFILE@NAME` as the repository's HTTPS address."""
    match = re.fullmatch(_CODECOMMIT, text)
    if not match:
        return None
    region, name = match.groups()
    if not region:  # The region then comes from the AWS profile, which the files do not show.
        host = "git-codecommit.amazonaws.com"
    elif region.startswith("cn-"):
        host = f"git-codecommit.{region}.amazonaws.com.cn"
    else:
        host = f"git-codecommit.{region}.amazonaws.com"
    return Address(host, path_segments(host, f"v1/repos/{name}"))


def _decode(text: str) -> str:
    if "%" not in text:
        return text
    from urllib.parse import unquote

    return unquote(text)


def _encode(text: str, safe: str = "") -> str:
    if text.isascii() and text.replace(".", "").isalnum():
        return text
    from urllib.parse import quote_plus

    return quote_plus(text, safe, errors="replace")


def path_segments(host: str, path: str) -> tuple[str, ...]:
    segments = [segment for segment in re.split(r"[/\\]", _decode(path)) if segment]
    if host == "dev.azure.com":
        segments = [segment for segment in segments if segment != "_git"]
    if segments and segments[-1] != ".git":
        segments[-1] = segments[-1].removesuffix(".git")
    return tuple(segments)


def parse_url(text: str) -> Url | None:
    match = _URL.fullmatch(text)
    if not match or re.search(r"[\x00-\x1f\x7f]", text) or _BAD_ESCAPE.search(match["path"]):
        return None
    authority = _AUTHORITY.fullmatch(match["authority"] or "")
    if not authority:
        return None
    host, port = authority.groups("")
    # "user:1234/rest@host" is a password with a raw slash, and must not become an address that is shown.
    has_user_after_path = "@" in text and "@" not in authority[0]
    if port and "." not in host and has_user_after_path and secrets_in(text):
        return None
    query = parse_query(match["query"] or "")
    return Url(
        match["scheme"].lower(), match["authority"], host, port, match["path"], query, match["fragment"] or ""
    )


def without_file_scheme(source: str) -> str:
    """The path in a local source. In a URL, a slash stands before the drive letter."""
    return re.sub(r"\A(?:file::)?(?:file://(?:/(?=[A-Za-z]:/))?)?", "", source)


def parse_query(query: str) -> Query:
    """The installer silently drops a pair with a semicolon or a bad escape, so a ref there pins nothing."""
    pairs = (pair.partition("=") for pair in query.replace("+", " ").split("&") if pair and ";" not in pair)
    return tuple(
        (_decode(key), _decode(value)) for key, _, value in pairs if not _BAD_ESCAPE.search(f"{key}={value}")
    )


def encode_query(pairs: Iterable[tuple[str, str]]) -> str:
    ordered = sorted(pairs, key=itemgetter(0))
    return "&".join("=".join(map(_encode, pair)) for pair in ordered)


class Escaped(str):
    """A parameter's value as it stands in a query, which must not be escaped again."""


def escaped(value: str) -> Escaped:
    if isinstance(value, Escaped):
        return value
    return Escaped(_encode(value, safe="/@<>: "))


def written_parameters(source: str) -> dict[str, Escaped]:
    pairs = (pair.partition("=") for pair in source.partition("?")[2].split("&") if pair)
    return {name: Escaped(value) for name, _, value in pairs}


def with_parameters(source: str, **changes: str | None) -> str:
    """Sets query parameters, or removes those given as None. All other text stays as it was written."""
    base, _, query = source.partition("?")
    written = {name: f"{name}={escaped(value)}" for name, value in changes.items() if value is not None}
    pairs = []
    for pair in filter(None, query.split("&")):
        name = pair.partition("=")[0]
        if name in changes:
            pair = written.pop(name, "")
        pairs.append(pair)
    query = "&".join(filter(None, (*pairs, *written.values())))
    if not query:
        return base
    return f"{base}?{query}"


def registry_host(text: str) -> str | None:
    """A registry's host in its usual form, or None if no registry can have that name."""
    name, colon, port = text.partition(":")
    if not name.isascii():
        import unicodedata

        name = unicodedata.normalize("NFKC", name).replace("\u3002", ".")
    name = name.lower()
    labels = name.removesuffix(".").split(".")
    if not all(re.fullmatch(_HOST_LABEL, label) and not label.startswith("xn--") for label in labels):
        return None
    if not colon:
        return name
    if not re.fullmatch("[0-9]{1,5}", port) or int(port) > 65535:
        return None
    if int(port) == 443:
        return name
    return f"{name}:{int(port)}"
