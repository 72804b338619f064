"""Package URLs. The specification has no type for Terraform's registries, so those are `generic`."""

import re
from collections.abc import Sequence

from tfward.model import Address, ModuleSource
from tfward.text.redaction import redact

_TYPE_OF_HOST = {"github.com": "github", "bitbucket.org": "bitbucket"}


def of_module(source: ModuleSource, version: str, commit: str) -> str:
    """Nothing for code on the local disk. It is built from the address, which holds no credential."""
    address = source.address
    if source.is_local or not address or not address.segments or address.host == "file://":
        return ""
    if source.kind == "registry":
        return _purl("generic", address.segments, version, source.subdir, repository_url=address.host)
    if source.kind in ("git", "hg"):
        return _of_repository(source, address, version or commit, commit)
    name = address.segments[-1].lower()
    if source.kind == "oci":
        digest, tag = source.parameter("digest"), source.parameter("tag")
        return _purl("oci", [name], digest, source.subdir, repository_url=str(address), tag=tag)
    return _purl("generic", [name], "", source.subdir, download_url=_public_url(source))


def of_provider(address: str, version: str) -> str:
    host, *name = address.split("/")
    return _purl("generic", name, version, "", repository_url=host)


def _of_repository(source: ModuleSource, address: Address, version: str, commit: str) -> str:
    name = [segment.lower() for segment in address.segments]
    if address.host in _TYPE_OF_HOST and len(name) == 2:
        return _purl(_TYPE_OF_HOST[address.host], name, version, source.subdir)
    location = f"{source.kind}+{_public_url(source)}"
    if revision := commit or version:
        location += f"@{revision}"
    return _purl("generic", name[-1:], version, source.subdir, vcs_url=location)


def _public_url(source: ModuleSource) -> str:
    """Without the user, password and query, any of which can be a secret."""
    without_query = re.split("[?#]", source.url)[0]
    return re.sub(r"://[^/]*@", "://", without_query, count=1)


def _purl(kind: str, name: Sequence[str], version: str, subdir: str, **qualifiers: str) -> str:
    purl = f"pkg:{kind}/" + "/".join(map(_encode, name))
    if version:
        purl += f"@{_encode(version)}"
    pairs = [f"{key}={_encode(value)}" for key, value in sorted(qualifiers.items()) if value]
    if pairs:
        purl += "?" + "&".join(pairs)
    segments = [_encode(segment) for segment in subdir.split("/") if segment not in ("", ".", "..")]
    if segments:
        purl += "#" + "/".join(segments)
    return purl


def _encode(text: str) -> str:
    """Percent-encodes all that the specification does not exempt. A colon is exempt."""
    data = redact(text).encode("utf-8", "replace")
    return re.sub(rb"[^\w.~:-]", lambda byte: b"%%%02X" % ord(byte[0]), data).decode()
