"""An upgrade of three roots in three commands, then a real plan."""

import re

from support.locked_estates import POLICY
from support.releases import output, variable
from support.repositories import Repository, module, requires
from support.tools import OWN_PLATFORM, posix_only, real_provider

ROOTS = ("dev", "stage", "prod")


@posix_only
def test_a_release_that_renames_an_input_and_adds_a_provider(repo, registry, tmp_path, tool):
    registry.add_provider(
        platforms={OWN_PLATFORM, "linux_amd64", "darwin_arm64"}, executable=real_provider("null")
    )
    net = Repository(tmp_path / "net")
    net.commit({"main.tf": variable("network_name") + output(value="var.network_name")}, tag="v1.0.0")
    added = requires() + 'resource "null_resource" "a" {}\n'
    net.commit({"main.tf": variable("name") + output(value="var.name") + added}, tag="v2.0.0")
    code = (
        module(net.source("v1.0.0"), extra='  network_name = "a"\n')
        + 'terraform {\n  backend "local" {}\n}\n'
    )
    repo.stage(POLICY | {f"{root}/main.tf": code for root in ROOTS})
    if tool == "tofu":
        repo.stage({".opentofu-version": "1.11.5"})
    assert repo.tfward("lock", "--add").code == 0
    repo.commit()

    assert "tfward diff" in repo.tfward("pin", "--upgrade", "major").out
    review = repo.tfward("diff")
    assert review.code == 1
    assert re.findall(r"(\w+)/main.tf:3", review.out) == sorted(ROOTS)
    assert "perhaps it is now name" in review.out
    repo.write(
        {f"{root}/main.tf": repo.read(f"{root}/main.tf").replace("network_name", "name") for root in ROOTS}
    )
    assert repo.stage().check("--hook", *repo.git("diff", "--cached", "--name-only").split()).findings == []
    assert repo.tfward("install").code == 0
    for root in ROOTS:
        repo.run(tool, "init", "-get=false", "-lockfile=readonly", cwd=root)
        assert "null_resource.a will be created" in repo.run(tool, "plan", "-no-color", cwd=root).out
