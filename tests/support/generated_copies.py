"""Random repositories that also have vendored copies, and changes to those and to their record."""

import posixpath

from support.copies import RECORD, vendored
from support.generated_repository import CHILDREN, ROOTS, UNITS, Generator
from support.repositories import GIT, module, requires

COPIES = ["vendored/a", "vendored/b"]


class GeneratorWithCopies(Generator):
    def in_copy(self, copy):
        by_variable = 'variable "ref" {\n  default = "v1.0.0"\n}\n' + module(GIT + "?ref=${var.ref}")
        return {
            "main.tf": self.either(
                module("../b") if copy == COPIES[0] else "", module(GIT), by_variable, "a {"
            ),
            "versions.tf": self.either("", requires("acme/other"), requires(version=">= 2")),
            "run.sh": self.either("true", "false"),
            "examples/main.tf": module(GIT) + requires(backend=True),
        }

    def configuration(self, directory):
        text = super().configuration(directory)
        if directory in CHILDREN + ROOTS[:8] and self.random.random() < 0.4:
            text += self.local_call(directory, self.random.choice(COPIES))
        return text

    def copies(self):
        source = self.either(
            "github.com/acme/dns?ref=v1.0.0", f"{GIT}?ref=v1.0.0", "git::http://example.com/a"
        )
        return vendored({copy: self.in_copy(copy) for copy in COPIES}, source)

    def repository(self):
        files = super().repository() | self.copies()
        if self.has_units:
            source = f"{posixpath.relpath('vendored', UNITS[0])}//a"
            files[f"{UNITS[0]}/terragrunt.hcl"] = f'terraform {{\n  source = "{source}"\n}}\n'
        return files

    def change(self, files):
        change, action = super().change(files), self.random.random()
        copy = self.random.choice(COPIES)
        name, text = self.random.choice(list(self.in_copy(copy).items()))
        if action < 0.1:
            return change | self.copies()
        if action < 0.15:
            return {RECORD: self.copies()[RECORD]}
        if action < 0.35:
            return self.random.choice(
                [{f"{copy}/{name}": text}, {f"{copy}/{name}": None}, {f"{copy}/new": text}]
            )
        return change
