"""Upstreams three deep, and what the real tools install from them."""

import json
import os
import shutil

from support.audited import PLAIN
from support.awkward_packages import files_under
from support.registry import zipped
from support.repositories import Repository, module, remove_tree
from tfward.checking.locked_tree import LockedTrees, chosen_roots
from tfward.packages.contents import File, content_hash
from tfward.packages.graph import is_local
from tfward.terraform.project import Project

MODULE_LOCK = ".tfward/modules.lock"
IGNORED = {".gitignore": ".terraform/\n.terragrunt-cache/\n.terragrunt-stack/\n*.tfstate\n"}
# Loopback has no TLS.
POLICY = {".tfward.toml": '[rules]\ninsecure-transport = "off"\n', **IGNORED}
PROVISIONER = """resource "terraform_data" "x" {
  provisioner "local-exec" {
    command = "sh ${path.module}/run.sh"
  }
}
"""


def says(text, child=None):
    """A module whose output shows which code was planned."""
    below = f" ${{module.{child}.text}}" if child else ""
    return f'output "text" {{\n  value = "{text}{below}"\n}}\n'


class Upstreams:
    """The tag `app` calls a range of `acme/net/aws`, which calls the branch of `leaf` and an archive."""

    def __init__(self, path, registry):
        self.registry = registry
        self.leaf, self.app = Repository(path / "leaf"), Repository(path / "app")
        self.leaf.commit({"main.tf": says("leaf-1"), ".rc": "1"})
        registry.routes["/tags-1.0.0.zip"] = zipped({"main.tf": PLAIN})
        self.publish_net("1.0.0")
        self.publish_app("v1.0.0")

    def publish_net(self, version, extra=""):
        calls = module(self.leaf.source("main"), name="leaf")
        calls += module(f"{self.registry.url}/tags-1.0.0.zip", name="tags")
        self.registry.add_module(
            "acme/net/aws", version, {"main.tf": calls + says(f"net-{version}", "leaf") + extra}
        )

    def publish_app(self, tag, text="app-1", **files):
        inner = module("acme/net/aws", "~> 1.0", name="net") + says("inner", "net")
        main = module("./inner", name="inner") + says(text, "inner")
        return self.app.commit({"main.tf": main, "inner/main.tf": inner, **files}, tag=tag)

    def call(self, tag="v1.0.0", name="app"):
        return module(self.app.source(tag), name=name)

    def move_everything(self):
        self.publish_app("v1.0.0", "app-moved")
        self.publish_net("1.1.0")
        self.leaf.commit({"main.tf": says("leaf-2")})

    def delete(self):
        remove_tree(self.leaf.path)
        remove_tree(self.app.path)
        self.registry.routes.clear()


def commit_locked(repo, files):
    result = repo.write(POLICY | files).lock_and_accept()
    assert result.code == 0, result.text
    repo.commit()
    return repo


def installed(repo, *arguments):
    result = repo.tfward("install", *arguments)
    assert result.code == 0, result.text
    return result.out


def entries(repo):
    return json.loads(repo.read(MODULE_LOCK))["packages"]


def entry(repo, part):
    (found,) = (fields for name, fields in entries(repo).items() if part in name)
    return found


def for_tool(tool):
    """A root with no provider lock shows its tool by this file."""
    return {f".{tool.replace('tofu', 'opentofu')}-version": "1\n"}


def fresh_clone(repo):
    clone = repo.path.with_name("clone")
    if clone.exists():
        remove_tree(clone)
    repo.git("clone", "-q", ".", clone)
    return Repository(clone)


def clear_cache():
    shutil.rmtree(os.environ["TFWARD_CACHE_DIR"], ignore_errors=True)


def locked_graphs(repo):
    """By root and key: the hash of each package, as the hooks see it. A local call has none."""
    project = Project([str(repo.path)])
    trees = LockedTrees(project)
    graphs = {}
    for root in chosen_roots(project)[0]:
        called = [node for node in trees.of_root(root) if node.parent]
        graphs[os.path.relpath(root.runs_in, repo.path)] = {
            node.key: None if is_local(node) else node.package.contents.hash for node in called
        }
    return graphs


def installed_graph(directory):
    """The same for what a real tool installed. A second call of a package lacks its dot files."""
    modules = directory / ".terraform/modules"
    graph = {}
    for record in json.loads((modules / "modules.json").read_text())["Modules"]:
        if (modules / record["Key"]).is_dir() and record["Key"]:
            files = files_under(modules / record["Key"])
            graph[record["Key"]] = content_hash({name: File(*file).digest for name, file in files.items()})
        elif record["Key"]:
            graph[record["Key"]] = None
    return graph


def working_directory(unit):
    (found,) = unit.glob(".terragrunt-cache/**/.terraform/modules/modules.json")
    return found.parents[2]
