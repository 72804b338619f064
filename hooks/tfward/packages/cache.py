"""The user's cache of fetched packages: a tar file for each content hash, verified on every read."""

import io
import os
import tarfile
from contextlib import suppress

from tfward.model import Failure
from tfward.packages.contents import EXECUTABLE, PLAIN, Contents, File, Files, tree_of
from tfward.repository.index import LINK
from tfward.system import storage


def packed(files: Files) -> bytes:
    """The same files give the same bytes."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive:
        for name, file in sorted(files.items()):
            member = tarfile.TarInfo(name)
            if file.mode == LINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.content)
                archive.addfile(member)
            else:
                member.size, member.mode = len(file.content), 0o755 if file.mode == EXECUTABLE else 0o644
                archive.addfile(member, io.BytesIO(file.content))
    return content.getvalue()


def unpacked(path: str, content_hash: str) -> Contents | None:
    """None unless the file is there, and holds exactly that content."""
    files = {}
    try:
        with tarfile.open(path, encoding="utf-8") as archive:
            for member in archive:
                if member.issym():
                    files[member.name] = File(os.fsencode(member.linkname), LINK)
                elif member.isfile() and (stream := archive.extractfile(member)):
                    files[member.name] = File(stream.read(), EXECUTABLE if member.mode & 0o100 else PLAIN)
    except (OSError, EOFError, ValueError, tarfile.TarError):
        return None
    contents = Contents(tree_of(files))
    return contents if contents.hash == content_hash else None


def _path(name: str) -> str:
    return storage.cache_path("packages", name.removeprefix("sha256:"))


def with_hash(content_hash: str) -> Contents | None:
    return unpacked(_path(f"{content_hash}.tar"), content_hash)


def at_commit(commit: str) -> Contents | None:
    with suppress(Failure):
        return with_hash("sha256:" + storage.read_bytes(_path(f"commit-{commit}")).hex())
    return None


def keep(contents: Contents, commit: str = "") -> None:
    """A cache that cannot be written only makes the next run slower."""
    with suppress(Failure, OSError):
        os.makedirs(_path(""), mode=0o700, exist_ok=True)
        storage.write(_path(f"{contents.hash}.tar"), packed(contents.files()))
        if commit:
            storage.write(_path(f"commit-{commit}"), bytes.fromhex(contents.hash.removeprefix("sha256:")))
