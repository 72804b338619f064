"""Reads files, and keeps the ones that are broken aside so that the rest can still be checked."""

from types import TracebackType
from typing import NamedTuple

from tfward import hcl
from tfward.model import Document, Unreadable
from tfward.repository.trees import FileTree
from tfward.system import storage


class OutlinedFile(NamedTuple):
    name: str
    document: Document
    body: hcl.Body


class Reader:
    """As a context manager, it records an Unreadable and carries on after the block."""

    def __init__(self, tree: FileTree) -> None:
        self.tree = tree
        self.problems: dict[str, Unreadable] = {}
        self.seen: set[str] = set()
        self.annotated: dict[str, Document] = {}  # those that may hold an ignore comment

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if isinstance(error, Unreadable):
            self.problems.setdefault(error.span.path, error.with_traceback(None))
        return isinstance(error, Unreadable)

    def decode(self, path: str, content: bytes) -> Document:
        self.seen.add(path)
        return self.annotate(storage.decode(path, content))

    def annotate(self, document: Document) -> Document:
        if "tfward:" in document.text:
            self.annotated[document.path] = document
        return document

    def outline(self, directory: str, name: str) -> OutlinedFile | None:
        path = f"{directory}/{name}"
        with self:
            content = self.tree.read(path)
            if content is not None:
                document = self.decode(path, content)
                return OutlinedFile(name, document, hcl.outline(document))
        return None
