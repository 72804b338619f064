"""Packages whose download differs from the plain list of their files."""

import io
import os
import tarfile
import zipfile

from support.audited import PLAIN
from support.repositories import Link, Repository

SCRIPT = "#!/bin/sh\n# $Id$ $Format:%H$\necho é\n"
CHECKOUTS = {
    "plain": {},
    "dot files": {".env": "A=1\n", ".config/a": "1", "sub/.hidden": ""},
    "link": {"link.sh": Link("run.sh"), "linked": Link("sub")},
    "eol": {".gitattributes": "*.sh eol=crlf\n"},
    "nested attributes": {"sub/.gitattributes": "*.tf text eol=crlf\n"},
    "ident": {".gitattributes": "*.sh ident\n"},
    "encoding": {
        ".gitattributes": "*.txt working-tree-encoding=UTF-16LE\n",
        "a.txt": "é\n".encode("utf-16le"),
    },
    "export": {".gitattributes": "run.sh export-subst\nsub export-ignore\n"},
    "names": {"é ü.txt": "1", "-dash": "2", "a\tb": "3"},
    "submodule": {},
}


def allow_local_submodules():
    os.environ.update(
        GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0="protocol.file.allow", GIT_CONFIG_VALUE_0="always"
    )


def add_submodule(repository, inner, path):
    repository.git(
        "-c", "protocol.file.allow=always", "submodule", "add", "-q", f"../{inner.path.name}", path
    )


def repository_with(path, shape):
    """At the tag v1.0.0."""
    repository = Repository(path / "upstream")
    repository.write({"main.tf": PLAIN, "sub/main.tf": PLAIN, "run.sh": SCRIPT, **CHECKOUTS[shape]})
    (repository.path / "run.sh").chmod(0o755)
    if shape == "submodule":
        inner, innermost = Repository(path / "inner"), Repository(path / "innermost")
        innermost.commit({"deep.txt": "deep\n"})
        add_submodule(inner, innermost, "deep")
        inner.commit({"main.tf": PLAIN, ".gitattributes": "*.tf eol=crlf\n"})
        add_submodule(repository, inner, "third_party/inner")
        inner.commit({"main.tf": "# later\n"})
    repository.commit(tag="v1.0.0")
    return repository


def archive(kind, top=""):
    """It has a dot file, an executable and a link."""
    files = {"main.tf": (PLAIN, 0o644), ".env": ("A=1\n", 0o600), "bin/run.sh": (SCRIPT, 0o755)}
    content = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(content, "w") as zipped:
            for name, (text, mode) in {**files, "link": ("main.tf", 0o20777)}.items():
                member = zipfile.ZipInfo(top + name)
                member.external_attr = (0o100000 | mode) << 16
                zipped.writestr(member, text)
        return content.getvalue()
    with tarfile.open(fileobj=content, mode=f"w:{kind.removeprefix('tar.')}") as tarred:
        for name, (text, mode) in files.items():
            member = tarfile.TarInfo(top + name)
            member.size, member.mode = len(text.encode()), mode
            tarred.addfile(member, io.BytesIO(text.encode()))
        for name, link_type in (("link", tarfile.SYMTYPE), ("hard", tarfile.LNKTYPE)):
            link = tarfile.TarInfo(top + name)
            link.type, link.linkname, link.mode = link_type, f"{top}main.tf", 0o644
            tarred.addfile(link)
    return content.getvalue()


def files_under(directory):
    """What is on the disk, read without tfward: each file's bytes or target, and its kind."""
    found = {}
    for parent, directories, names in os.walk(directory):
        directories[:] = [name for name in directories if name != ".git"]
        for name in {*names, *directories} - {".git"}:
            path = os.path.join(parent, name)
            if os.path.islink(path):
                found[os.path.relpath(path, directory)] = (os.readlink(path).encode(), "120000")
            elif name in names:
                with open(path, "rb") as stream:
                    mode = "100755" if os.stat(path).st_mode & 0o100 else "100644"
                    found[os.path.relpath(path, directory)] = (stream.read(), mode)
    return found
