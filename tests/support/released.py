"""An estate, and the records that earlier releases really wrote for it, in `repository/released/`."""

import os
from unittest import mock

from support.locked_estates import IGNORED, PROVISIONER, says
from support.repositories import PROJECT, Folder, Repository, module, requires
from support.units import source as unit

RELEASED = PROJECT / "tests/repository/released"
HOST = "https://git.example.com/"
_DATES = {f"GIT_{role}_DATE": "2026-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")}


def source(name, subdir=""):
    return f"git::{HOST}{name}{subdir}?ref=v1.0.0"


def publish(path):
    """The same commits on every machine. It gives the settings with which git finds them."""
    runs = {"main.tf": PROVISIONER + says("one"), "run.sh": "true\n"}
    packages = {
        "leaf": runs,
        "app": runs | {"nested.tf": module(source("leaf"), name="leaf") + requires("acme/odd")},
        "service": {f"net/{name}": text for name, text in (runs | {"own.tf": "# theirs\n"}).items()},
        "copied": runs | {"nested.tf": module(source("leaf"), name="leaf")},
    }
    with mock.patch.dict(os.environ, _DATES):
        for name, files in packages.items():
            Repository(path / name).commit(files, tag="v1.0.0")
    return {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{path.as_uri()}/.insteadOf",
        "GIT_CONFIG_VALUE_0": HOST,
    }


ROOT = {"live/main.tf": module(source("app"), name="app"), **IGNORED}
UNIT = {"unit/terragrunt.hcl": unit(source("service", "//net")), "unit/own.tf": "# ours\n"}
TO_VENDOR = {"vendoring/main.tf": module(source("copied"))}


def written_by(release):
    return Folder(RELEASED / release).snapshot()
