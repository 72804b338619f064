"""The repository and revision that a project should take the hooks from."""

import json
import os
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from tfward.addresses.refs import is_tag
from tfward.model import Failure
from tfward.system import git
from tfward.text.redaction import quote, secrets_in

_SCP = re.compile(r"([\w.-]+@[\w.-]+):(.+)")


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


def find(repo: str | None, rev: str | None) -> HookRepository:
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
