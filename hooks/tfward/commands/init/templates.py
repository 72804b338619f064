"""Fills in the files under `templates/`."""

import json
import re
import textwrap
from collections.abc import Mapping

from tfward.commands.init.origin import HookRepository
from tfward.commands.init.survey import Survey
from tfward.policy.settings import Settings
from tfward.system import storage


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
