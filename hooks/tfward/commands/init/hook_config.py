"""Adds tfward's repository and revision to `.pre-commit-config.yaml`, and changes no other byte."""

import json
import os
import re
import textwrap
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

import yaml

from tfward.addresses.refs import is_tag
from tfward.model import Document, Failure
from tfward.system import git
from tfward.text import edits, yaml_nodes
from tfward.text.edits import Edit
from tfward.text.redaction import quote, secrets_in
from tfward.text.yaml_nodes import YamlNode

_SCP = re.compile(r"([\w.-]+@[\w.-]+):(.+)")
NAME = ".pre-commit-config.yaml"


class HookRepository(NamedTuple):
    repo: str
    rev: str

    @property
    def is_local(self) -> bool:
        return self.repo.startswith("file:") or not ("://" in self.repo or _SCP.fullmatch(self.repo))

    @property
    def requirement(self) -> str:
        """The same, as pip spells it."""
        url = self.repo
        if "://" not in url:
            url = _SCP.sub(r"ssh://\1/\2", url)
        if "://" not in url:
            url = Path(url).absolute().as_uri()
        return f"git+{url}@{self.rev}"


def find_origin(repo: str | None, rev: str | None) -> HookRepository:
    if not (repo and rev) and (installed := _installed()):
        repo, rev = repo or installed.repo, rev or installed.rev
    if not (repo and rev):
        raise Failure("this tfward was not installed from git, so name its repository with --repo and --rev")
    for text in (repo, rev):
        if secrets_in(text):
            raise Failure("the hook repository's address has a credential in it, which would be committed")
        # Both go into YAML and a shell command.
        if not re.fullmatch(r"(?!-)[\w@%+=:,./~\\ -]+", text):
            raise Failure(f"{quote(text)} is not a plain repository address or revision")
    return HookRepository(repo, rev)


def _installed() -> HookRepository | None:
    with suppress(metadata.PackageNotFoundError, KeyError, ValueError, Failure):
        facts = json.loads(metadata.distribution("tfward").read_text("direct_url.json") or "{}")
        if vcs := facts.get("vcs_info"):
            asked = vcs.get("requested_revision", "")
            url = re.sub(r"^(https?://)[^/]*@", r"\1", facts["url"])
            if is_tag(asked):
                return HookRepository(url, asked)
            return HookRepository(url, vcs["commit_id"])
        directory = url2pathname(urlsplit(facts["url"]).path)
        if "dir_info" in facts and os.path.exists(os.path.join(directory, ".git")):
            return HookRepository(
                directory, git.run_elsewhere(directory, "rev-parse", "HEAD").decode().strip()
            )
    return None


def require_revision(origin: HookRepository) -> None:
    """Only a repository on this machine is asked, since `init` works offline."""
    directory = url2pathname(urlsplit(origin.repo).path) if origin.repo.startswith("file:") else origin.repo
    if origin.is_local and os.path.isdir(directory):
        arguments = "rev-parse", "--verify", "-q", f"{origin.rev}^{{commit}}"
        if not git.run_elsewhere(directory, *arguments, accept=(0, 1, 128)):
            raise Failure(f"{origin.repo} has no tag or commit {quote(origin.rev)}, so pre-commit would stop")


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
