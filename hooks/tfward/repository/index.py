"""What git holds: the index, the differences from it, and the content of blobs."""

from collections.abc import Iterable
from functools import cached_property
from io import BytesIO
from typing import NamedTuple

from tfward.model import Failure
from tfward.system import git

LINK, SUBMODULE = "120000", "160000"
_ABSENT = "000000"
# Each option undoes a setting that would change which files are listed.
_DIFF = (
    *("-c", "diff.autoRefreshIndex=true", "diff", "--raw", "-z", "--no-abbrev"),
    *("--no-renames", "--no-relative", "--no-ext-diff", "--ignore-submodules=dirty"),
)


class GitFile(NamedTuple):
    mode: str
    blob: str
    is_on_disk: bool  # if not, only the blob has its content


# Stands for a regular file that is the same as in the working tree, and so needs no blob.
AS_ON_DISK = GitFile("100644", "", is_on_disk=True)


class Index:
    """Paths are absolute."""

    def __init__(self, root: str, *, is_own: bool) -> None:
        if root.endswith("/"):  # Its files would be listed under a doubled slash, and so be missed.
            raise Failure(f"cannot check a git repository whose top is {root}. Move it into a directory.")
        self.root = root
        self.is_own = is_own  # the repository that the GIT_* variables are about
        self._blobs: dict[str, bytes] = {}

    def git(self, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
        run = git.run if self.is_own else git.run_elsewhere
        return run(self.root, *arguments, stdin=stdin, accept=accept)

    @cached_property
    def files(self) -> dict[str, GitFile]:
        files = {}
        for row in git.names(self.git("ls-files", "-z", "--stage", "-v")):
            fields, _, name = row.partition("\t")
            files[f"{self.root}/{name}"] = _listed(fields)
        return files

    def differences(self, *commit: str) -> dict[str, GitFile | None]:
        """What a commit, or else the index, holds at each path where the working tree differs from it."""
        fields = git.names(self.git(*_DIFF, *commit, "--"))
        found: dict[str, GitFile | None] = {}
        for header, name in zip(fields[::2], fields[1::2], strict=True):
            mode, _, blob, *_ = header.removeprefix(":").split()
            found[f"{self.root}/{name}"] = None if mode == _ABSENT else GitFile(mode, blob, is_on_disk=False)
        return found

    def load(self, blobs: Iterable[str]) -> None:
        """Fetches many blobs with one command."""
        wanted = sorted(set(blobs) - self._blobs.keys())
        if not wanted:
            return
        stream = BytesIO(self.git("cat-file", "--batch", stdin="\n".join([*wanted, ""]).encode()))
        for blob in wanted:
            *_, size = stream.readline().split()
            if size != b"missing":
                self._blobs[blob] = stream.read(int(size))
                stream.readline()

    def content(self, blob: str) -> bytes | None:
        self.load([blob])
        return self._blobs.get(blob)


def _listed(fields: str) -> GitFile:
    if fields.startswith("H 100644"):  # nearly every file
        return AS_ON_DISK
    tag, mode, blob, _ = fields.split()
    # Git does not look at a file that is marked skip-worktree (S) or assume-unchanged (lower case).
    return GitFile(mode, blob, is_on_disk=tag != "S" and tag.isupper())
