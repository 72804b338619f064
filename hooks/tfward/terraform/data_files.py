"""The files that an expression may read: data files, inside the repository."""

import posixpath
from collections.abc import Callable
from functools import cache

from tfward.hcl.deferred import note_file
from tfward.hcl.values import Dynamic, Function, Invalid, Scope, String, as_map, as_text, written
from tfward.model import Document, Span
from tfward.repository.filenames import MODULE_KINDS, kind_of
from tfward.system import storage
from tfward.terraform.reader import Reader
from tfward.text.redaction import quote

FILE_FUNCTIONS = frozenset({"file", "fileexists", "templatefile"})

_DATA_SUFFIXES = frozenset(
    {
        "",
        ".json",
        ".yaml",
        ".yml",
        ".txt",
        ".hcl",
        ".tf",
        ".tfvars",
        ".tpl",
        ".tftpl",
        ".tmpl",
        ".toml",
        ".version",
    }
)


def is_data_file(name: str) -> bool:
    """Whether an expression may read a file of this name. A change to any other cannot alter a value."""
    _, suffix = posixpath.splitext(name)  # empty for a dot file such as .terraform-version
    return suffix in _DATA_SUFFIXES


def absolute(path: str, directory: str) -> str:
    if not storage.is_absolute(path):
        path = f"{directory}/{path}"
    return storage.normalized(path)


class DataFiles:
    def __init__(
        self, reader: Reader, locate: Callable[[str], str] = str, *, reads_code: bool = True
    ) -> None:
        """`locate` gives the place in the repository of a file that will be copied to a path."""
        self._reader = reader
        self._locate = locate
        self._reads_code = reads_code
        self._documents: dict[str, Document | None] = {}
        self._resolve = cache(reader.tree.resolve)
        self._exists = cache(reader.tree.exists)

    def is_inside(self, path: str) -> bool:
        root = self._reader.tree.root
        return not root or (storage.is_within(path, root) and "/.git/" not in path[len(root) :])

    def real_path(self, path: str) -> str:
        """The path without links. Raises Dynamic if it leads out of the repository."""
        if path.startswith("~") or "\0" in path:
            raise Dynamic("it reads a file outside the repository")
        real = self._resolve(self._locate(path))
        if not self.is_inside(real):
            raise Dynamic("it reads a file outside the repository")
        return real

    def _data_path(self, path: str) -> str:
        real = self.real_path(path)
        name = posixpath.basename(real)
        # If a `module` block could read Terraform code as data, any edit to such code could reach any block.
        if not is_data_file(name) or (kind_of(name) in MODULE_KINDS | {"lock"} and not self._reads_code):
            raise Dynamic(
                f"it reads {quote(name)}, and only data files such as .json, .yaml and .txt are read"
            )
        note_file(real)
        return real

    def exists(self, path: str) -> bool:
        """Whether there is a file or directory."""
        located = self._locate(path)
        return self._exists(located) and self.is_inside(self._resolve(located))

    def is_file(self, path: str) -> bool:
        real = self.real_path(path)
        directory, name = posixpath.split(real)
        return self._exists(real) and name in self._reader.tree.names(directory)

    def document(self, path: str) -> Document:
        real = self._data_path(path)
        if real not in self._documents:
            content = self._reader.tree.read(real) if self.is_file(real) else None
            self._documents[real] = None if content is None else self._reader.decode(real, content)
        document = self._documents[real]
        if document is None:
            raise Invalid(f"it reads {quote(posixpath.basename(path))}, which does not exist")
        return document

    @property
    def paths_read(self) -> set[str]:
        return set(self._documents)

    def functions(self, directory: str, scope: Callable[[], Scope]) -> dict[str, Function]:
        """The file functions, for code whose relative paths count from a directory."""

        def path_of(value: object) -> str:
            text = as_text(value)
            return text if text.startswith("~") else absolute(text, directory)

        def content(path: object) -> Span:
            document = self.document(path_of(path))
            return Span(document, 0, len(document.text))

        def file(path: object) -> String:
            return written(content(path))

        def fileexists(path: object) -> bool:
            return self.is_file(self._data_path(path_of(path)))

        def templatefile(path: object, variables: object) -> object:
            from tfward.hcl.evaluator import evaluate

            return evaluate(content(path), scope()._replace(names=as_map(variables)), is_template=True)

        return {"file": file, "fileexists": fileexists, "templatefile": templatefile}
