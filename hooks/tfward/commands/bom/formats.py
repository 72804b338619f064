"""A bill of materials as a tree, as JSON and as CycloneDX."""

import uuid
from collections import defaultdict
from typing import Any, NamedTuple

from tfward import __version__
from tfward.commands.bom import purls
from tfward.console.terminal import printable
from tfward.findings.formats.json_report import dump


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
    purl = purls.of_provider(provider.address, provider.version)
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
