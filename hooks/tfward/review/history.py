"""What differs between a commit and the working tree. Paths are absolute."""

from tfward.model import Failure
from tfward.system import git
from tfward.text.redaction import quote


def find_commit(root: str, revision: str) -> str:
    """The commit that a revision names, or nothing."""
    command = "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}"
    return git.run(root, *command, accept=(0, 1)).decode().strip()


def commit_of(root: str, revision: str) -> str:
    commit = find_commit(root, revision)
    if not commit:
        raise Failure(f"this repository has no commit {quote(revision)}. In CI, fetch it first.")
    return commit


def changed_since(root: str, commit: str) -> dict[str, bool]:
    """Each file that differs from a commit's, and whether git still tracks it."""
    command = "diff", "-z", "--name-status", "--no-renames", "--no-relative", commit, "--"
    fields = git.names(git.run(root, *command))
    return {f"{root}/{path}": status != "D" for status, path in zip(fields[::2], fields[1::2], strict=True)}


def untracked(root: str) -> list[str]:
    listing = git.run(root, "ls-files", "-z", "--others", "--exclude-standard")
    return [f"{root}/{path}" for path in git.names(listing)]
