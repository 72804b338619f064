"""How a copy differs from the release that it was made from, and the way back."""

import posixpath

from tfward.packages.contents import Files, tree_of
from tfward.repository.filenames import CONFIG_NAME, RECORDS_DIRECTORY, SKIPPED_DIRECTORIES
from tfward.repository.gitignore import IGNORE_NAME
from tfward.repository.revisions import PACKAGE
from tfward.repository.trees import MemoryTree
from tfward.repository.vendor_record import Copy
from tfward.terraform import rewriting
from tfward.terraform.directories import Workspace

ATTRIBUTES_NAME = ".gitattributes"
GIT_SETTINGS = (ATTRIBUTES_NAME, IGNORE_NAME)  # a copy has its own, at its top
# Tools would take these for the repository's own settings, and prek would run the hooks that they name.
_SETTINGS = {
    *(ATTRIBUTES_NAME, ".gitmodules", CONFIG_NAME, RECORDS_DIRECTORY),
    *(".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml"),
}


def is_content(name: str) -> bool:
    parts = name.lower().split("/")
    return SKIPPED_DIRECTORIES.isdisjoint(parts) and _SETTINGS.isdisjoint(parts)


def leaves_out(copy: Copy, name: str) -> bool:
    """Whether `vendor` would have passed over this file of the release."""
    if name in copy.files and name not in GIT_SETTINGS:
        return False
    is_unused = name.partition("/")[0] in copy.left_out
    return is_unused or posixpath.basename(name) == IGNORE_NAME or not is_content(name)


def as_package(copy: Copy, files: Files) -> MemoryTree:
    """A copy's files, with its nested calls remote again. Their layout may not be what upstream has."""
    tree = tree_of({name: file for name, file in files.items() if name not in GIT_SETTINGS})
    workspace, changes = Workspace(tree), {}
    for nested in copy.calls:
        directory = posixpath.dirname(nested.file)
        for call in workspace.directory(f"{PACKAGE}/{directory}".rstrip("/")).calls:
            if call.name != nested.name or not call.parsed or call.parsed.kind != "local":
                continue
            # A patch may have pointed it elsewhere.
            if posixpath.normpath(f"{copy.path}/{directory}/{call.parsed.normalized}") == nested.target:
                changes[call] = rewriting.CallEdit(source=nested.source, version=nested.constraint)
    rewritten = {
        tree.resolve(file.before.path): file.after.text.encode("utf-8", "surrogateescape")
        for file in rewriting.rewrite_package(tree, changes).files
    }
    return MemoryTree({**tree.files, **rewritten}, tree.links, tree.executables)
