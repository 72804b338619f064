"""Packages that run a script, and the ids that `tfward review` gives them."""

import json
import re

from support.locked_estates import IGNORED, PROVISIONER
from support.repositories import Repository, module

REVIEWS = ".tfward/reviews.json"
RUNNER = PROVISIONER.replace('"sh ${path.module}/run.sh"', "var.command") + 'variable "command" {}\n'
RUNNER += 'variable "label" { default = "" }\n'


class Tools:
    """Repositories by name, and calls of them."""

    def __init__(self, path):
        self._path = path

    def release(self, name, tag="v1.0.0", script=None, **files):
        if script is not None:
            files |= {"main.tf": PROVISIONER, "run.sh": script}
        Repository(self._path / name).commit(files, tag=tag)
        return self.call(name, tag)

    def source(self, name, tag="v1.0.0"):
        return Repository(self._path / name).source(tag)

    def call(self, name, tag="v1.0.0", extra=""):
        return module(self.source(name, tag), name=name, extra=extra)


def locked(repo, text, name="main.tf"):
    result = repo.write({name: text, **IGNORED}).tfward("lock", "--modules")
    assert result.code in (0, 1), result.text
    return result


def ids(repo, *sources):
    return re.findall(r"tfward review --accept ([0-9a-f]+)", repo.tfward("review", *sources).out)


def accept_all(repo, *options):
    result = repo.tfward("review", "--accept", *ids(repo), *options)
    assert result.code == 0, result.text
    return repo


def acceptances(repo):
    return list(json.loads(repo.read(REVIEWS))["reviews"].values())


def refused(repo):
    """The calls whose packages the hook wants reviewed."""
    findings = repo.stage().tfward("check", "--select", "tfward-modules-locked", "--format", "json").findings
    return sorted(finding["message"].split()[0] for finding in findings)
