"""Repositories in which the real Terragrunt runs."""

import shutil

from support.repositories import Repository
from support.tools import need

IGNORED = ".terragrunt-cache/\n.terragrunt-stack/\n"


def source(text, more=""):
    return f'terraform {{\n  source = "{text}"\n{more}}}\n'


def generate(contents, name="generated.tf", if_exists="overwrite"):
    settings = f'  path = "{name}"\n  if_exists = "{if_exists}"\n'
    return f'generate "{name}" {{\n{settings}  contents = <<EOF\n{contents}EOF\n}}\n'


def stack_unit(name, template, values="{}", keyword="unit"):
    return f'{keyword} "{name}" {{\n  source = "{template}"\n  path = "{name}"\n  values = {values}\n}}\n'


class Live(Repository):
    """It has a repository of modules beside it."""

    def __init__(self, path, monkeypatch):
        super().__init__(path / "live")
        need("terragrunt")
        monkeypatch.setenv("TG_TF_PATH", need("tofu"))
        monkeypatch.setenv("TG_NON_INTERACTIVE", "true")
        self.upstream = Repository(path / "upstream")
        self.write({".gitignore": IGNORED})

    def publish(self, files, tag="v1.0.0"):
        """Gives the source of the directory `net` in that release."""
        self.upstream.commit(files, tag=tag)
        return self.upstream.source(tag, "net")

    def init(self, *flags, unit="unit"):
        self.run("terragrunt", "init", *flags, cwd=unit)
        return self

    def fresh_init(self, *flags, unit="unit"):
        shutil.rmtree(self.path / unit / ".terragrunt-cache")
        return self.init(*flags, unit=unit)

    def audit(self, *arguments):
        return self.tfward("audit", "--format", "json", *(arguments or ["unit"]))

    def accept(self, *arguments):
        return self.audit_accepted(*(arguments or ["unit"]))

    def messages(self, *arguments):
        return {finding["rule"]: finding["message"] for finding in self.audit(*arguments).findings}
