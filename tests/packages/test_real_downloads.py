"""What tfward fetches is what the real `init` installs."""

import json

import pytest

from support.audited import MANIFEST, PLAIN
from support.awkward_packages import CHECKOUTS, allow_local_submodules, archive, files_under, repository_with
from support.repositories import Repository, module
from support.tools import need_variables_in_sources, posix_only
from tfward.packages import graph
from tfward.remote.modules import ModuleLookup, RemoteLoader
from tfward.repository.trees import DISK
from tfward.terraform.directories import Workspace
from tfward.terraform.roots import Root

pytestmark = [posix_only, pytest.mark.usefixtures("registry")]


class Whole(RemoteLoader):
    def load_remote(self, node):
        package = self.lookup.fetch(node.call.parsed, node.call.constraint, node.tool)
        return graph.in_package(package, node.call.parsed.subdir)


def assert_fetches_as_installed(folder, tool, main):
    folder.write({"main.tf": main}).run(tool, "get")
    installed = {entry["Key"]: entry["Dir"] for entry in json.loads(folder.read(MANIFEST))["Modules"]}
    workspace = Workspace(DISK)
    (top,) = graph.tops(Root(workspace, folder.path.as_posix()), Whole(workspace, ModuleLookup()), tool)
    _, *nodes = graph.walk(top)
    assert [node.failure for node in nodes] == [None] * len(nodes)
    assert {node.key for node in nodes} == installed.keys() - {""}
    for node in nodes:
        if node.starts_package:
            place = folder.path / ".terraform/modules" / node.key
            assert node.package.contents.files() == files_under(place)
            assert place / node.subdir == folder.path / installed[node.key]


@pytest.mark.parametrize("shape", CHECKOUTS)
@pytest.mark.parametrize("through", ["git", "registry"])
def test_a_checkout(folder, tool, registry, tmp_path, shape, through):
    allow_local_submodules()
    source = repository_with(tmp_path, shape).source("v1.0.0")
    registry.add_module("acme/net/aws", "1.0.0", source)
    main = module(source) if through == "git" else module("acme/net/aws//sub", "1.0.0")
    assert_fetches_as_installed(folder, tool, main)


@pytest.mark.parametrize("kind", ["zip", "tar.gz", "tar.bz2", "tar.xz"])
@pytest.mark.parametrize(("top", "subdir"), [("", ""), ("net-1.0.0/", "//*")])
@pytest.mark.parametrize("through", ["url", "registry"])
def test_an_archive(folder, tool, registry, kind, top, subdir, through):
    registry.routes[f"/net.{kind}"] = archive(kind, top)
    source = f"{registry.url}/net.{kind}{subdir}"
    registry.add_module("acme/net/aws", "1.0.0", source.replace("*", top))  # There, neither tool expands it.
    main = module(source) if through == "url" else module("acme/net/aws", "1.0.0")
    assert_fetches_as_installed(folder, tool, main)


def test_a_callers_argument_chooses_a_nested_source(folder, tool, tmp_path):
    need_variables_in_sources(tool)
    inner, outer = Repository(tmp_path / "inner"), Repository(tmp_path / "outer")
    for tag in ("v1.0.0", "v2.0.0"):
        inner.commit({"main.tf": f"# {tag}\n{PLAIN}"}, tag=tag)
    constant = "  const = true\n" if tool == "terraform" else ""
    variable = f'variable "r" {{\n  default = "v1.0.0"\n{constant}}}\n'
    outer.commit({"main.tf": variable + module(inner.source("${var.r}"), name="inner")}, tag="v1.0.0")
    assert_fetches_as_installed(folder, tool, module(outer.source("v1.0.0"), extra='  r = "v2.0.0"\n'))
    assert "v2.0.0" in folder.read(".terraform/modules/m.inner/main.tf")


def test_with_a_depth_a_branch_wins_over_a_tag_of_its_name(folder, tool, tmp_path):
    upstream = Repository(tmp_path / "upstream")
    upstream.commit({"main.tf": "# tag\n"}, tag="v1.0.0")
    upstream.commit({"main.tf": "# branch\n"})
    upstream.git("branch", "v1.0.0")
    main = module(upstream.source("v1.0.0")) + module(upstream.source("v1.0.0&depth=1"), name="shallow")
    assert_fetches_as_installed(folder, tool, main)
