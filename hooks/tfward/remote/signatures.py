"""Who signed a release: its tag, or else its commit. Only the given keys count."""

import os
import re
from collections.abc import Sequence

from tfward.model import Refusal
from tfward.packages.signers import Key
from tfward.remote.git_remotes import Remote
from tfward.system import git, gpg
from tfward.text.redaction import quote


class NotSigned(Refusal):
    pass


def signer_of(remote: Remote, commit: str, tag: str, keys: Sequence[Key]) -> str:
    """Who it is, and the digest of the key. Raises NotSigned with the reason."""
    with remote.clone_of(commit, tag) as clone:
        tag_object = git.run_unconfigured(clone, "cat-file", "-p", f"refs/tags/{tag}") if tag else b""
        named = re.match(rb"object (\w+)\ntype commit\ntag (.*)\n", tag_object)
        if named and named[1].decode() == commit and b"\n-----BEGIN " in tag_object:
            if os.fsdecode(named[2]) != tag:
                raise NotSigned(
                    f"its tag was signed as {quote(os.fsdecode(named[2]))}, and is served as {quote(tag)}"
                )
            if signer := _verified(clone, "verify-tag", f"refs/tags/{tag}", keys):
                return signer
        if signer := _verified(clone, "verify-commit", commit, keys):
            return signer
    raise NotSigned("neither its tag nor its commit is signed by a listed key")


def _verified(clone: str, command: str, name: str, keys: Sequence[Key]) -> str:
    """One key at a time, so that a success tells which."""
    for key in keys:
        with gpg.home_with([key.text] if key.is_openpgp else []) as home:
            allowed = os.path.join(home, "allowed_signers")
            with open(allowed, "w", encoding="utf-8") as stream:
                stream.write("" if key.is_openpgp else f"{key.text}\n")
            setting = f"gpg.ssh.allowedSignersFile={allowed}"
            finished = git.attempt_unconfigured(clone, "-c", setting, command, "--raw", name, GNUPGHOME=home)
        if finished.code == 0 and not key.is_openpgp:
            return f"{key.text.split()[0]} {key.digest}"
        valid = re.search(r"(?m)^\[GNUPG:\] VALIDSIG .* (\w+)$", finished.complaint)
        if finished.code == 0 and valid:
            return f"{valid[1]} {key.digest}"
    return ""
