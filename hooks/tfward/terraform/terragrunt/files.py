"""The Terragrunt files of a repository, each outlined once, and the copies that stacks will make of them."""

import posixpath
from collections.abc import Mapping

from tfward.hcl.deferred import note_file
from tfward.hcl.values import Dynamic, Invalid
from tfward.repository.filenames import UNIT_NAMES
from tfward.terraform.data_files import DataFiles
from tfward.terraform.reader import OutlinedFile, Reader
from tfward.text.redaction import quote

VALUES_NAME = "terragrunt.values.hcl"
AUTOINCLUDE_NAME = "terragrunt.autoinclude.hcl"


class Files:
    def __init__(self, reader: Reader, environment: Mapping[str, str] | None) -> None:
        self.reader = reader
        self.environment = environment
        self.data = DataFiles(reader, self.original)
        self.copies: dict[str, str] = {}  # a directory that a stack will generate -> its template
        self._outlines: dict[str, OutlinedFile | None] = {}

    def original(self, path: str) -> str:
        """Where a path's content is in the repository. It differs only inside a generated directory."""
        if path.endswith((VALUES_NAME, AUTOINCLUDE_NAME)) and self.reader.tree.exists(path):
            return path  # Terragrunt wrote it there, and did not copy it.
        directory = path
        while self.copies and directory:
            if directory in self.copies:
                return self.copies[directory] + path[len(directory) :]
            directory, _, _ = directory.rpartition("/")
        return path

    def outline(self, path: str) -> OutlinedFile | None:
        """None if the file is absent or broken. The reader keeps the reason for a broken one."""
        if path not in self._outlines:
            self._outlines[path] = self.reader.outline(*posixpath.split(path))
        return self._outlines[path]

    def load(self, path: str) -> OutlinedFile:
        """A file that an expression names."""
        real = self.data.real_path(path)
        name = quote(posixpath.basename(path))
        if not real.endswith((".hcl", ".json", ".tfvars")):
            raise Dynamic(f"it reads {name}, which is no .hcl, .json or .tfvars file")
        note_file(real)
        if not self.data.exists(real):
            raise Invalid(f"it reads {name}, which does not exist")
        file = self.outline(real)
        if file is None:
            raise Dynamic(f"it reads {name}, which cannot be read")
        return file

    def unit_file_in(self, directory: str) -> str | None:
        paths = (f"{directory}/{name}" for name in UNIT_NAMES)
        return next(filter(self.data.exists, paths), None)
