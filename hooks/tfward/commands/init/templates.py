"""Fills in the files under `templates/`, from what a repository uses today."""

import json
import re
import textwrap
from collections.abc import Mapping
from typing import NamedTuple

from tfward.addresses.patterns import PatternKind, matches_any, namespace_pattern, problem_with
from tfward.commands.init.hook_config import HookRepository
from tfward.commands.list.usage import Usage
from tfward.model import Address
from tfward.policy.settings import Settings
from tfward.repository.filenames import kind_of
from tfward.rules.allowed_sources import imitated_namespace
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.text.redaction import secrets_in


class Survey(NamedTuple):
    modules: set[str]  # patterns for the owners in use
    providers: set[str]
    has_configuration: bool


def take_survey(project: Project) -> Survey:
    modules, providers = set(), set()
    rows = Usage(project).rows
    for row in rows:
        if row.address and row.kind == "module":
            modules.add(row.address)
        elif row.address:
            providers.add(row.address)
    names = (name for names in project.selection.values() for name in names)
    has_configuration = bool(rows) or "config" in map(kind_of, names)
    return Survey(_patterns(modules, "module"), _patterns(providers, "provider"), has_configuration)


def _patterns(addresses: set[Address], kind: PatternKind) -> set[str]:
    patterns = {namespace_pattern(address) for address in addresses if _can_be_allowed(address)}
    return {pattern for pattern in patterns if not problem_with(pattern, kind)}


def _can_be_allowed(address: Address) -> bool:
    """A look-alike is never allowed in passing, and neither is a name that would act as a wildcard."""
    pattern = namespace_pattern(address)
    has_wildcard = any(char in "*?[" for char in pattern.removesuffix("/*"))
    if has_wildcard or not pattern.isprintable() or secrets_in(pattern):
        return False
    return not imitated_namespace(address, None) and matches_any((pattern,), address)


def fill(name: str, **values: str) -> str:
    """A value takes the indent of its mark. A line with only the mark of an empty value is dropped."""

    def filled(line: str) -> str:
        whole = re.fullmatch(r"( *)<<(\w+)>>\n", line)
        if not whole:
            return re.sub(r"<<(\w+)>>", lambda mark: values[mark[1]], line)
        indent, key = whole.groups()
        if not values[key]:
            return ""
        return textwrap.indent(values[key].removesuffix("\n"), indent) + "\n"

    return "".join(map(filled, storage.read_packaged(f"templates/{name}").splitlines(keepends=True)))


def policy(settings: Settings, survey: Survey) -> str:
    modules = _allowlist("allow-modules", survey.modules, "terraform-aws-modules/*")
    if survey.has_configuration and not survey.modules:
        modules = "allow-modules = []"
    return fill(
        "tfward.toml",
        platforms=json.dumps(settings.platforms),
        pin=settings.pin,
        modules=modules,
        providers=_allowlist("allow-providers", survey.providers, "hashicorp/*"),
    )


def extending_policy(extends: str, flags: Mapping[str, object]) -> str:
    """It has no allowlists, since they would add today's owners to the shared ones."""
    settings = "\n".join(assignment(key, value) for key, value in flags.items())
    return fill("tfward-extends.toml", extends=assignment("extends", extends), settings=settings)


def assignment(key: str, value: object) -> str:
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"


def _allowlist(key: str, patterns: set[str], example: str) -> str:
    if not patterns:
        return f'# {key} = ["{example}"]'
    listed = "".join(f"  {json.dumps(pattern, ensure_ascii=False)},\n" for pattern in sorted(patterns))
    return f"{key} = [\n{listed}]"


def hook_entry(origin: HookRepository) -> str:
    def scalar(text: str) -> str:
        if re.fullmatch(r"(?:v[0-9]|[a-z]+://|/|git@)[\w@:./-]*\w", text):
            return text
        return json.dumps(text, ensure_ascii=False)

    return fill("pre-commit.yaml", repo=scalar(origin.repo), rev=scalar(origin.rev))
