"""Adds an entry to `.pre-commit-config.yaml`, and leaves every other byte alone."""

import json
import re
import textwrap
from typing import Any, NamedTuple

import yaml

from tfward.commands.init.origin import HookRepository
from tfward.model import Document, Failure
from tfward.text import edits, yaml_nodes
from tfward.text.edits import Edit
from tfward.text.yaml_nodes import YamlNode

NAME = ".pre-commit-config.yaml"


def _root(document: Document) -> YamlNode:
    return next(yaml_nodes.documents(document), yaml_nodes.absent(document))


class HookEntry(NamedTuple):
    """Where a file takes tfward's hooks from, and which."""

    origin: HookRepository
    ids: set[str]
    has_arguments: bool


def existing_entry(document: Document) -> HookEntry | None:
    for entry in _root(document).get("repos").items:
        ours = [
            hook for hook in entry.get("hooks").items if hook.get("id").text.partition("-")[0] == "tfward"
        ]
        if ours:
            origin = HookRepository(entry.get("repo").text, entry.get("rev").text)
            return HookEntry(
                origin, {hook.get("id").text for hook in ours}, any(hook.get("args").items for hook in ours)
            )
    return None


def filters(document: Document) -> list[str]:
    """The top-level keys that keep files from every hook."""
    return [key for key in ("files", "exclude") if _root(document).get(key).text not in ("", "^$")]


def with_entry(document: Document, entry: str) -> str:
    edit = _insertion(document, _root(document).get("repos"), entry)
    merged = edits.apply(document, [edit._replace(text=edit.text.replace("\n", document.newline))]).text
    try:
        before = _load(document.text) or {}
        if _load(merged) == {**before, "repos": [*(before.get("repos") or ()), *_load(entry)]}:
            return merged
    except (yaml.YAMLError, AttributeError, TypeError, ValueError):
        pass
    raise Failure(
        f"{document.path} has a layout that cannot be extended safely. Add the hooks to it by hand."
    )


def _load(text: str) -> Any:
    return yaml.safe_load(text.encode("utf-8", "replace"))


def _insertion(document: Document, repos: YamlNode, entry: str) -> Edit:
    text, (_, start, end) = document.text, repos.span
    if repos.is_absent:
        addition = f"repos:\n{textwrap.indent(entry, '  ')}"
        if len(text) > document.start and not text.endswith("\n"):
            addition = f"\n{addition}"
        return Edit(len(text), len(text), addition)
    if not repos.items:
        line_end = document.line_around(end).end
        comment = text[end:line_end].rstrip()
        return Edit(
            text.index(":", repos.key.end) + 1, line_end, f"{comment}\n{textwrap.indent(entry, '  ')[:-1]}"
        )
    if text[start] == "[":
        last = repos.items[-1].span.end
        return Edit(last, last, f", {json.dumps(_load(entry)[0])}")
    # The list reaches as far as the next key, but the comments above that key are not part of it.
    last = start + max(line.end() for line in re.finditer(r"(?m)^(?!#)[^\r\n]*\S[^\r\n]*", text[start:end]))
    indent = text[document.line_around(start).start : start]
    return Edit(last, last, f"\n{textwrap.indent(entry, indent)[:-1]}")
