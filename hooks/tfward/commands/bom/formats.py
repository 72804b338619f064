"""A bill of materials as a tree, as JSON and as CycloneDX."""

import re
import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfward import __version__
from tfward.console.terminal import printable
from tfward.findings.formats.json_report import dump
from tfward.model import Address, ModuleSource
from tfward.text.redaction import redact

_TYPE_OF_HOST = {"github.com": "github", "bitbucket.org": "bitbucket"}


class BilledModule(NamedTuple):
    key: str
    parent: str  # the root's key is empty
    source: str
    version: str
    commit: str
    fingerprint: str
    purl: str
    vendored: str = ""  # the directory of its copy
    is_patched: bool = False


class BilledProvider(NamedTuple):
    address: str
    version: str
    needed_by: list[str]


class Bill(NamedTuple):
    path: str
    modules: list[BilledModule]
    providers: list[BilledProvider]


def tree(bills: list[Bill]) -> str:
    lines = []
    for bill in bills:
        lines.append(bill.path)
        depths = {"": 0}
        for module in bill.modules:
            depths[module.key] = depths[module.parent] + 1
            _, _, name = module.key.rpartition(".")
            version = module.version
            if module.source.endswith(f"={version}"):  # the source shows it already
                version = ""
            facts = (name, module.source, version, module.commit[:12], module.fingerprint[:19])
            lines.append("  " * depths[module.key] + "  ".join(filter(None, (*facts, _vendoring(module)))))
        for address, version, needed_by in bill.providers:
            users = ", ".join(key or "(root)" for key in needed_by)
            lines.append(f"  provider {address} {version or '(not locked)'}  needed by {users}")
    return "\n".join(map(printable, lines))


def _vendoring(module: BilledModule) -> str:
    if module.is_patched:
        return f"vendored in {module.vendored}, patched"
    if module.vendored:
        return f"vendored in {module.vendored}"
    return ""


def as_json(bills: list[Bill]) -> str:
    roots = [
        {
            "path": bill.path,
            "modules": [module._asdict() for module in bill.modules],
            "providers": [provider._asdict() for provider in bill.providers],
        }
        for bill in bills
    ]
    return dump({"format": 1, "roots": roots})


def _component(reference: str, category: str, fields: dict[str, Any], **properties: str) -> dict[str, Any]:
    listed = [{"name": f"tfward:{key}", "value": value} for key, value in properties.items() if value]
    given = {key: value for key, value in fields.items() if value}
    return {"bom-ref": reference, "type": category, **given, "properties": listed}


def _module_component(reference: str, module: BilledModule) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": module.source, "version": module.version, "purl": module.purl}
    if module.fingerprint:
        fields["hashes"] = [{"alg": "SHA-256", "content": module.fingerprint.removeprefix("sha256:")}]
    properties = {"kind": "module", "key": module.key, "commit": module.commit, "vendored": module.vendored}
    if module.is_patched:
        properties["patched"] = "true"
    return _component(reference, "library", fields, **properties)


def _provider_component(reference: str, provider: BilledProvider) -> dict[str, Any]:
    purl = _provider_purl(provider.address, provider.version)
    fields = {"name": provider.address, "version": provider.version, "purl": purl}
    return _component(reference, "application", fields, kind="provider")


def cyclonedx(bills: list[Bill]) -> str:
    components: dict[str, dict[str, Any]] = {}
    needs: defaultdict[str, set[str]] = defaultdict(set)
    for bill in bills:
        root = f"{bill.path}#"
        components[root] = _component(root, "application", {"name": bill.path}, kind="root")
        for module in bill.modules:
            components[root + module.key] = _module_component(root + module.key, module)
            needs[root + module.parent].add(root + module.key)
        for provider in bill.providers:
            reference = f"{provider.address}@{provider.version}"
            components[reference] = _provider_component(reference, provider)
            for key in provider.needed_by:
                needs[root + key].add(reference)
    tool = {"type": "application", "name": "tfward", "version": __version__}
    return dump(
        {
            "bomFormat": "CycloneDX",
            "specVersion": "1.6",
            "serialNumber": uuid.uuid4().urn,
            "version": 1,
            "metadata": {"tools": {"components": [tool]}},
            "components": list(components.values()),
            "dependencies": [{"ref": ref, "dependsOn": sorted(needs[ref])} for ref in components],
        }
    )


FORMATS = {"tree": tree, "json": as_json, "cyclonedx": cyclonedx}


def module_purl(source: ModuleSource, version: str, commit: str) -> str:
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


def _provider_purl(address: str, version: str) -> str:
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
