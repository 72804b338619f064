"""Works out the files with which a repository starts to extend a shared policy."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from tfward.addresses.policies import git_source
from tfward.commands import shared_policy
from tfward.commands.init import templates
from tfward.model import Document, Failure
from tfward.policy import configuration
from tfward.remote.modules import ModuleLookup
from tfward.repository import policy_copy
from tfward.repository.filenames import CONFIG_NAME
from tfward.repository.policy_copy import PolicyCopy
from tfward.system import storage
from tfward.text.redaction import quote


class Adoption(NamedTuple):
    before: Document  # empty for a new file
    text: str
    copy: PolicyCopy | None  # None for a path

    def files(self, top: str) -> dict[str, bytes | None]:
        files: dict[str, bytes | None] = {self.before.path: storage.encode(self.text)}
        if self.copy:
            files |= policy_copy.contents(top, self.copy)
        return files


def prepare(extends: str, top: str, flags: Mapping[str, object]) -> Adoption:
    """A relative path counts from the working directory here, and from `top` in the file."""
    is_remote = git_source(extends) is not None
    if not is_remote and not os.path.exists(extends):
        raise Failure(f"--extends {quote(extends)}: no such file or directory, and no pinned git source")
    if not is_remote and not os.path.isabs(extends):
        extends = storage.relative(storage.absolute(extends), top)
    path = f"{top}/{CONFIG_NAME}"
    if os.path.lexists(path):
        before = storage.read_document(path)
        text = _with_extends(before, extends)
    else:
        before, text = Document(path), templates.extending_policy(extends, flags)
    copy = None
    if is_remote:
        copy = shared_policy.fetch_again(top, extends, ModuleLookup())
    return Adoption(before, text, copy)


def _with_extends(document: Document, extends: str) -> str:
    """The key goes first, since a key after a table would belong to that table."""
    current = configuration.parse(document).extends
    if current == extends:
        return document.text
    if current:
        raise Failure(
            f"{CONFIG_NAME} extends {quote(current)} already. Edit that line and run `tfward vendor`."
        )
    line = templates.assignment("extends", extends) + document.newline
    return document.text[: document.start] + line + document.text[document.start :]
