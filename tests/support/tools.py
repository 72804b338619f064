"""The real programs that tests compare tfward with."""

import os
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


def isolated_environment(home):
    """No setting, credential or proxy of the person who runs the tests, and no call to an outside host."""
    foreign = ("GIT_", "TF_", "TG_", "TFWARD_", "PRE_COMMIT", "XDG_", "NO_COLOR", "SSL_CERT_")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(foreign) and not name.lower().endswith("_proxy")
    }
    identity = {
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
    }
    return (
        kept
        | identity
        | {
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
            "HOME": str(home),
            "USERPROFILE": str(home),
            "APPDATA": str(home),
            "CHECKPOINT_DISABLE": "1",
            "GIT_CONFIG_NOSYSTEM": "1",
            "TFWARD_CACHE_DIR": str(home / "cache"),
        }
    )
