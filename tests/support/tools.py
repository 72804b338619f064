"""The real programs that tests compare tfward with."""

import platform
import shutil
import sys
from pathlib import Path

import pytest

MACHINE = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}[
    platform.machine().lower()
]
OWN_PLATFORM = f"{platform.system().lower()}_{MACHINE}"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files or signals")


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    return program


def real_provider(name):
    """The executable of a provider that is installed beside Terraform, as conda-forge lays it out."""
    prefix = Path(shutil.which(need("terraform"))).parents[1]
    found = sorted(prefix.glob(f"plugins/*/hashicorp/{name}/*/{OWN_PLATFORM}/terraform-provider-*"))
    if not found:
        pytest.skip(f"terraform-provider-{name} is not installed beside terraform")
    return found[-1]
