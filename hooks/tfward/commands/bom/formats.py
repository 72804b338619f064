"""A bill of materials as a tree, as JSON and as CycloneDX."""

from typing import Any, NamedTuple

from tfward import __version__
from tfward.console.terminal import printable
from tfward.findings.formats.json_report import dump


class BilledModule(NamedTuple):
    key: str
    parent: str  # the root's key is empty
    source: str
    version: str
    commit: str
    fingerprint: str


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
        for module in bill.modules:
            *above, name = module.key.split(".")
            version = module.version
            if module.source.endswith(f"={version}"):  # the source shows it already
                version = ""
            facts = (name, module.source, version, module.commit[:12], module.fingerprint[:19])
            lines.append("  " * (len(above) + 1) + "  ".join(filter(None, facts)))
        for address, version, needed_by in bill.providers:
            users = ", ".join(key or "(root)" for key in needed_by)
            lines.append(f"  provider {address} {version or '(not locked)'}  needed by {users}")
    return "\n".join(map(printable, lines))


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


def cyclonedx(bills: list[Bill]) -> str:
    components: dict[str, dict[str, Any]] = {}
    needs: dict[str, list[str]] = {}

    def add(reference: str, category: str, name: str, version: str = "", **properties: str) -> None:
        listed = [{"name": f"tfward:{key}", "value": value} for key, value in properties.items() if value]
        fields = {
            "bom-ref": reference,
            "type": category,
            "name": name,
            "version": version,
            "properties": listed,
        }
        components[reference] = {key: value for key, value in fields.items() if value}
        needs.setdefault(reference, [])

    for path, modules, providers in bills:
        add(f"{path}#", "application", path, kind="root")
        for key, parent, source, version, commit, fingerprint in modules:
            add(f"{path}#{key}", "library", source, version, kind="module", key=key, commit=commit)
            if fingerprint:
                hashed = {"alg": "SHA-256", "content": fingerprint.removeprefix("sha256:")}
                components[f"{path}#{key}"]["hashes"] = [hashed]
            needs[f"{path}#{parent}"].append(f"{path}#{key}")
        for address, version, needed_by in providers:
            add(f"{address}@{version}", "application", address, version, kind="provider")
            for key in needed_by:
                needs[f"{path}#{key}"].append(f"{address}@{version}")
    tool = {"type": "application", "name": "tfward", "version": __version__}
    return dump(
        {
            "bomFormat": "CycloneDX",
            "specVersion": "1.6",
            "version": 1,
            "metadata": {"tools": {"components": [tool]}},
            "components": list(components.values()),
            "dependencies": [{"ref": ref, "dependsOn": sorted(set(needed))} for ref, needed in needs.items()],
        }
    )


FORMATS = {"tree": tree, "json": as_json, "cyclonedx": cyclonedx}
