"""tfward as users get it: built, and installed away from the checkout."""

import os
import re
import sys

import pytest

from support.repositories import GIT, Folder, module
from tfward import cli

pytestmark = [pytest.mark.usefixtures("offline_installs"), pytest.mark.xdist_group("installs")]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_every_command_works(repo, hook_repository, tmp_path, monkeypatch, origin):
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

    repo.commit({"main.tf": "", "child/main.tf": module(f"{GIT}?depth=1&ref={'a' * 40}")})
    assert repo.run(scripts / "tfward-pinned-modules", "child/main.tf", check=False).code == 1
    arguments = {
        "pin": [],
        "explain": ["moving-ref"],
        "init": [
            "--ci=github",
        ],
        "diff": ["child", "child"],
    }
    if origin == "wheel":
        arguments["init"] += ["--repo", address, "--rev", "v1"]
    for command in sorted(cli.COMMANDS, key=lambda name: name != "pin"):
        assert repo.run(scripts / "tfward", command, *arguments.get(command, [])).out
    revision = "v1" if origin == "wheel" else hook_repository.git("rev-parse", "HEAD")
    assert re.search(f'repo: {re.escape(address)}\n +rev: "?{revision}', repo.read(".pre-commit-config.yaml"))
