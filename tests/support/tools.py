"""The real programs that tests compare tfward with."""

import functools
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

MACHINE = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}[
    platform.machine().lower()
]
OWN_PLATFORM = f"{platform.system().lower()}_{MACHINE}"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files or signals")
is_test_marked = True  # conftest sets it for each test


def need(program):
    assert is_test_marked, f"a test that runs {program} needs @pytest.mark.slow"
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    return program


@functools.cache
def _version_of(program):
    output = subprocess.run([program, "version"], capture_output=True, text=True, check=True).stdout
    return tuple(map(int, re.search(r"v(\d+)\.(\d+)", output).groups()))


def need_version(program, *oldest):
    if _version_of(need(program)) < oldest:
        pytest.skip(f"needs {program} {'.'.join(map(str, oldest))} or newer")
    return program


def need_variables_in_sources(program):
    """Older releases take only a plain string as a module's `source` or `version`."""
    return need_version(program, *{"terraform": (1, 15), "tofu": (1, 8)}[program])


def real_provider(name):
    """The executable of a provider that is installed beside Terraform, as conda-forge lays it out."""
    prefix = Path(shutil.which(need("terraform"))).parents[1]
    found = sorted(prefix.glob(f"plugins/*/hashicorp/{name}/*/{OWN_PLATFORM}/terraform-provider-*"))
    if not found:
        pytest.skip(f"terraform-provider-{name} is not installed beside terraform")
    return found[-1]


def provider_mirror(directory, *names):
    """A CLI configuration with which both tools find real providers on the disk, and ask no registry."""
    for name in names:
        executable = real_provider(name)
        for host in ("registry.terraform.io", "registry.opentofu.org"):
            link = directory / "providers" / host / "hashicorp" / name
            link.parent.mkdir(parents=True, exist_ok=True)
            shutil.copytree(executable.parents[2], link, copy_function=os.symlink)
    mirror = f'provider_installation {{\n  filesystem_mirror {{ path = "{directory}/providers" }}\n}}\n'
    (directory / "mirror.tfrc").write_text(mirror)
    return directory / "mirror.tfrc"


def start_in_foreground(command, **options):
    """Starts a process that Ctrl-C can reach. A shell's background job would pass on that it ignores it."""
    return subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options
    )
