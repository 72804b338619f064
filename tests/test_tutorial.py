"""The tutorial runs as written, with real git, pre-commit and Terraform."""

import re
import shutil

import pytest

from support.repositories import PROJECT
from support.tools import need, posix_only

TUTORIAL = (PROJECT / "docs/guides/tutorial.md").read_text("utf-8")


@posix_only
@pytest.mark.usefixtures("offline_installs")
def test_the_tutorial(folder, hook_repository, tmp_path, monkeypatch):
    need("terraform")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    shutil.copytree(PROJECT / "examples/tutorial", folder.path / "examples/tutorial")
    script = []
    for line in "".join(re.findall(r"(?s)```sh\n(.*?)```", TUTORIAL)).splitlines():
        if line.startswith(
            "tfward init"
        ):  # Otherwise the hooks are those of the last commit, and not the disk's.
            line += f" --repo {hook_repository.path} --rev v1"
        command, fails, _ = line.partition("# fails")
        script.append(f"code=0; {command} || code=$?; test $code = 1" if fails else f"{command} || exit")
    result = folder.run("sh", "-ec", "\n".join(script))
    for output in re.findall(r"(?s)```text\n(.*?)```", TUTORIAL):
        assert output in result.text
    assert result.out.count("1 to add") == 2
