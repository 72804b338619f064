"""tfward as users get it: built, and installed away from the checkout."""

import os
import re
import sys

import pytest

from support.repositories import GIT, PROJECT, Folder, Repository, module
from support.tools import need, posix_only

pytestmark = pytest.mark.xdist_group("installs")


@pytest.fixture(params=["wheel", "git"])
def origin(request):
    return request.param


@pytest.fixture
def scripts(hook_repository, tmp_path, monkeypatch, offline_installs, origin):
    """The directory of the installed programs, which is first on PATH."""
    work, address = Folder(tmp_path), hook_repository.path.as_uri()
    requirement = f"git+{address}@v1"
    if origin == "wheel":
        work.run(sys.executable, "-m", "pip", "wheel", "-q", requirement)
        (requirement,) = tmp_path.glob("*.whl")
    work.run(sys.executable, "-m", "venv", "--without-pip", "venv")
    scripts = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    work.run(scripts / "python", "-m", "pip", "install", "-q", requirement)
    # From here on the lent libraries come last, so that the checkout's own metadata is not found first.
    (next(tmp_path.glob("venv/**/site-packages")) / "lent.pth").write_text(os.environ["PYTHONPATH"])
    monkeypatch.delenv("PYTHONPATH")
    assert str(tmp_path) in work.run(scripts / "python", "-c", "import tfward; print(tfward.__file__)").out

    monkeypatch.setenv("PATH", f"{scripts}{os.pathsep}{os.environ['PATH']}")
    return scripts


@posix_only
def test_every_command_in_the_readme_works_as_written(repo, tmp_path, scripts, origin):
    need("terraform")
    package = Repository(tmp_path / "package")
    for tag in ("v1.0.0", "v1.1.0"):
        package.commit({"main.tf": f'resource "terraform_data" "a" {{\n  input = "{tag}"\n}}\n'}, tag=tag)
    repo.commit({"main.tf": module(package.source("v1.0.0")), ".gitignore": ".terraform/\n"})
    _, set_up, tour = re.findall(r"(?s)```sh\n(.*?)```", (PROJECT / "README.md").read_text("utf-8"))
    for line in (set_up + tour).splitlines():
        if line.startswith("tfward init") and origin == "wheel":  # A wheel does not know its repository.
            line = "tfward init --repo https://git.example.com/platform/tfward --rev v1"
        repo.run("sh", "-c", line)
    assert repo.read("main.tf") == module("./vendored/package-v1.1.0")


def test_a_hook_and_init_work(repo, hook_repository, scripts, origin):
    repo.commit({"main.tf": module(f"{GIT}?depth=1&ref={'a' * 40}")})
    assert repo.run(scripts / "tfward-pinned-modules", "main.tf", check=False).code == 1
    result = repo.run(scripts / "tfward", "init", check=False)
    if origin == "wheel":
        assert "--repo" in result.err
    else:
        address, commit = hook_repository.path.as_uri(), hook_repository.git("rev-parse", "HEAD")
        entry = f'repo: {re.escape(address)}\n +rev: "?{commit}'
        assert re.search(entry, repo.read(".pre-commit-config.yaml"))
