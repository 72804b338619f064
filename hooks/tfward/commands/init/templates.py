"""Fills in the files under `templates/`."""

import json
import re

from tfward import storage
from tfward.commands.init.origin import Origin
from tfward.model import Tool
from tfward.policy.settings import Settings

_ACTIONS = {
    "terraform": "hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1",
    "tofu": "opentofu/setup-opentofu@a1320f892987e89d278cc92dc5adc984fb93aca4 # v2.0.2",
}
_FORMATS = {"github": "github", "gitlab": "text"}
_IMAGES = {"terraform": "hashicorp/terraform:1.15", "tofu": "ghcr.io/opentofu/opentofu:1.11"}


def _fill(name: str, **values: str) -> str:
    def value(mark: re.Match[str]) -> str:
        indent, key = mark.groups()
        return indent + values[key].rstrip("\n").replace("\n", f"\n{indent}")

    return re.sub(r"( *)<<(\w+)>>", value, storage.read_packaged(f"templates/{name}"))


def policy(settings: Settings, modules: set[str], providers: set[str]) -> str:
    def allowlist(key: str, patterns: set[str], example: str) -> str:
        listed = "".join(f"  {json.dumps(pattern, ensure_ascii=False)},\n" for pattern in sorted(patterns))
        return f"{key} = [\n{listed}]" if patterns else f'# {key} = ["{example}"]'

    return _fill(
        "tfward.toml",
        platforms=json.dumps(settings.platforms),
        pin=settings.pin,
        modules=allowlist("allow-modules", modules, "terraform-aws-modules/*"),
        providers=allowlist("allow-providers", providers, "hashicorp/*"),
    )


def hook_entry(origin: Origin) -> str:
    def scalar(text: str) -> str:
        if re.fullmatch(r"(?:v[0-9]|[a-z]+://|/|git@)[\w@:./-]*\w", text):
            return text
        return json.dumps(text, ensure_ascii=False)

    return _fill("pre-commit.yaml", repo=scalar(origin.repo), rev=scalar(origin.rev))


def pipeline(system: str, origin: Origin, tool: Tool) -> str:
    roots = _fill("roots.sh", tool=tool, format=_FORMATS[system])
    requirement = origin.requirement.replace(" ", "%20")
    return _fill(
        f"{system}.yml",
        tool=tool,
        action=_ACTIONS[tool],
        image=_IMAGES[tool],
        requirement=requirement,
        roots=roots,
    )
