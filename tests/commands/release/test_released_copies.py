"""A vendored copy is none of the repository's modules."""

from support.releases import variable
from support.repositories import module
from support.vendoring import NET, published, vendor


def test_an_update_of_a_copy_removes_no_submodule(repo, tmp_path):
    first = {"main.tf": "", "README.md": "", "CHANGELOG.md": "## 1.0.0\n", "modules/a/main.tf": variable()}
    net = published(tmp_path / "net", {"v1.0.0": first, "v1.0.1": "# later\n"})
    vendor(repo.write({"main.tf": module(net.source("v1.0.0"))}), ".").commit(tag="v3.0.0")
    assert "no module to check" in repo.tfward("release", NET).err
    result = vendor(repo, "--update").tfward("release", "--version", "3.0.1")
    assert result.code == 0, result.text
