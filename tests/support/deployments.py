"""Seeded estates that the real tools apply, to compare a run with tfward and one without."""

import io
import json
import os
import re
import tarfile

from support.locked_estates import POLICY, for_tool
from support.repositories import PROJECT, Link, Repository, module, remove_tree
from support.units import source as unit_block
from support.units import stack_unit

HOOK = (PROJECT / "hooks/tfward/templates/terragrunt.hcl").read_text()
OLD_HOOK = """terraform {
  before_hook "tfward" {
    commands = ["init", "plan", "apply", "destroy", "import", "refresh", "validate", "console", "test"]
    execute  = ["tfward", "install", get_original_terragrunt_dir()]
  }
  extra_arguments "tfward" {
    commands  = ["init"]
    arguments = ["-get=false"]
  }
}
"""
INCLUDE = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n'
# All that a module can tell of where it is and what it holds goes into the state.
_SHOWS = """resource "terraform_data" "shown" {{
  triggers_replace = [
    "{name}",
    path.module,
    {{ for f in fileset(path.module, "files/[a-z0-9]*") : f => filemd5("${{path.module}}/${{f}}") }},
  ]
}}
"""
_BUILDS = """data "external" "build" {
  program     = ["sh", "build.sh"]
  working_dir = path.module
}
resource "terraform_data" "upload" {
  triggers_replace = data.external.build.result
  provisioner "local-exec" {
    command = "cat ${path.module}/built.zip"
  }
}
"""
_BUILD_SCRIPT = """echo built >built.zip
printf '{"modes": "%s"}' "$(echo $(ls -l files | tail -n +2 | cut -c1-10))"
"""
_INPUTS = """variable "given" { default = "none" }
variable "written" { default = "none" }
resource "terraform_data" "inputs" { triggers_replace = [var.given, var.written] }
output "id" { value = "real" }
"""
_STATE = """remote_state {{
  backend  = "local"
  generate = {{ path = "backend.tf", if_exists = "overwrite_terragrunt" }}
  config   = {{ path = "{directory}/${{basename(get_terragrunt_dir())}}.tfstate" }}
}}
"""
_WRITING_HOOK = """  before_hook "values" {
    commands = ["init", "plan", "apply"]
    execute  = ["sh", "-c", "echo 'written = \\"by a hook\\"' >hook.auto.tfvars"]
  }
"""
_DEPENDENCY = """dependency "first" {
  config_path  = "../u0"
  mock_outputs = { id = "mock" }
}
inputs = { given = dependency.first.outputs.id }
"""
_RUN_CMD = """include "state" {
  path = "${run_cmd("--terragrunt-quiet", "git", "rev-parse", "--show-toplevel")}/state.hcl"
}
"""


def tarball(files, empty_directories=()):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name in empty_directories:
            member = tarfile.TarInfo(name)
            member.type, member.mode = tarfile.DIRTYPE, 0o775
            archive.addfile(member)
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o600 if name.endswith(".key") else 0o664
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


class Upstream:
    """A package with the releases 1.0.0 and 2.0.0, and modules at its top, in `deep/real` and in `side`."""

    def __init__(self, estate, name, calls=""):
        self.name, self._calls, self._server = name, calls, estate.server
        random = estate.random
        self.kind = random.choice(["git", "git", "archive", "registry archive", "registry git"])
        self.builds = random.random() < 0.3
        self._prefix = random.choice(["", "inner/"]) if "registry" in self.kind else ""
        self._repository = Repository(estate.path / name) if "git" in self.kind else None
        self.subdir = random.choice(["", "deep/real", "alias" if self.kind == "git" else "side"])
        for version in ("1.0.0", "2.0.0"):
            self.publish(version)

    def publish(self, version, move=None):
        files = {}
        for directory in ("", "deep/real/", "side/", "deep/side/"):
            text = _SHOWS.format(name=f"{self.name} {version} {directory}") + _INPUTS
            files[f"{directory}main.tf"] = text + (_BUILDS if self.builds else "")
            files[f"{directory}build.sh"] = _BUILD_SCRIPT
            files |= {f"{directory}files/{name}": version for name in ("a.txt", "b.key", f"{version}.txt")}
        files[f"{self.subdir.replace('alias', 'deep/real')}/calls.tf".lstrip("/")] = self._calls
        files["deep/real/beside.tf"] = module("../side", name="beside")
        for directory in ("", "deep/real/", "side/") if move else ():
            name = {"edit": "files/a.txt", "add": "files/new.txt", "code": "new.tf"}[move]
            files[directory + name] = 'resource "terraform_data" "moved" {}\n'
        files = {self._prefix + name: text for name, text in files.items()}
        if self._repository:
            self._repository.git("rm", "-rq", "--ignore-unmatch", ".")
            self._repository.commit(files | {"alias": Link("deep/real")}, tag=f"v{version}")
            location = self._repository.source(f"v{version}", self._prefix.rstrip("/"))
        else:
            path = f"/{self.name}-{version}.tar.gz"
            self._server.routes[path] = tarball(files, [f"{self._prefix}files/empty"])
            location = self._server.url + path + ("//inner" if self._prefix else "")
        self._server.add_module(f"acme/{self.name}/aws", version, location)

    def source(self, version, *, for_unit=False):
        inner = self.subdir.replace("alias", "deep/real") if for_unit else self.subdir  # It refuses a link.
        subdir = f"//{inner}" if inner else ""
        if self.kind == "git":
            return self._repository.source(f"v{version}", inner)
        if self.kind == "archive":
            return f"{self._server.url}/{self.name}-{version}.tar.gz{subdir}"
        address = f"{self._server.host}/acme/{self.name}/aws{subdir}"
        return f"tfr://{address}?version={version}" if for_unit else address

    def call(self, name, version="1.0.0"):
        return module(self.source(version), version if "registry" in self.kind else None, name=name)


class Estate:
    """One plain root, some units or a stack, with the flags for its runs. The state lies outside it."""

    def __init__(self, path, server, random, tool):
        self.path, self.server, self.random, self.tool = path, server, random, tool
        self.kind = random.choice(["root", "root", "units", "units", "stack"])
        self.leaf = Upstream(self, "leaf")
        self.app = Upstream(self, "app", self.leaf.call("leaf") if self.maybe(0.7) else "")
        self.upstreams = [self.leaf, self.app]
        self.catalog = None
        self.flags, self.units = [], []
        self.hook = HOOK
        self.origin = Repository(path / "origin").write(POLICY | for_tool(tool))
        self.origin.write({"own/main.tf": self._own_module(), "own/files/own.txt": "own"})
        getattr(self, f"_write_{self.kind}")()
        self.origin.commit()

    def maybe(self, chance=0.5):
        return self.random.random() < chance

    def _own_module(self):
        return _SHOWS.format(name="own") + _INPUTS + self.app.call("app")

    def _write_root(self):
        main = f'terraform {{\n  backend "local" {{ path = "{self.path}/state/root.tfstate" }}\n}}\n'
        main += module(self.random.choice(["../own", "./linked", "./linked/../linked"]), name="own")
        files = {"live/linked": Link(self.random.choice(["../own", str(self.path / "work/own")]))}
        if self.maybe():
            main += self.leaf.call("direct", "2.0.0")
        if self.maybe(0.4):
            outside = {"main.tf": _SHOWS.format(name="outside") + module("./child", name="child")}
            Repository(self.path / "outside").write(outside | {"child/main.tf": _SHOWS.format(name="child")})
            # Which of two calls Terraform links varies from run to run.
            for name in ["first", "second"] if self.tool == "tofu" else ["first"]:
                main += module(self.path / "outside", name=name)
        if self.maybe(0.4):
            files["live/tests/a.tftest.hcl"] = 'run "a" {\n  module {\n    source = "./example"\n  }\n}\n'
            files["live/example/main.tf"] = module("../", name="root")
        self.origin.write(files | {"live/main.tf": main})

    def _unit(self, number, *, in_stack=False):
        state = _RUN_CMD if self.maybe(0.3) else INCLUDE.replace("root", "state")
        more = _WRITING_HOOK if self.maybe(0.4) else ""
        if self.maybe(0.3):
            source = "${get_repo_root()}//own"
        else:
            source = self.random.choice(self.upstreams).source("1.0.0", for_unit=True)
        feature = ""
        if not in_stack and self.maybe(0.3):
            feature = 'feature "release" {\n  default = "1.0.0"\n}\n'
            source = re.sub(r"(?<=ref=v)1\.0\.0|(?<=version=)1\.0\.0", "${feature.release.value}", source)
        return INCLUDE + state + feature + unit_block(source, more) + (_DEPENDENCY if number else "")

    def _write_shared(self):
        self.origin.write({"root.hcl": "", "state.hcl": _STATE.format(directory=self.path / "state")})
        if self.maybe(0.25):
            self.flags += ["--download-dir", self.path / "downloads"]
        if self.maybe(0.15):
            self.flags += ["--experiment", "cas"]
        if self.maybe(0.15):
            self.hook = OLD_HOOK

    def _write_units(self):
        self._write_shared()
        self.units = [f"live/u{number}" for number in range(self.random.choice([1, 2]))]
        self.origin.write({f"{unit}/terragrunt.hcl": self._unit(n) for n, unit in enumerate(self.units)})
        if "feature" in self.origin.read("live/u0/terragrunt.hcl"):
            self.flags += ["--feature", "release=2.0.0"]
            for upstream in self.upstreams:  # Other units have the release that the flag chooses.
                text = INCLUDE + unit_block(upstream.source("2.0.0", for_unit=True))
                self.origin.write({f"other/{upstream.name}/terragrunt.hcl": text})
        elif len(self.units) == 1 and self.maybe(0.3):
            self.flags += ["--source", f"{self.path}/work//own"]

    def _write_stack(self):
        self._write_shared()
        template, source = {"unit/terragrunt.hcl": self._unit(0, in_stack=True)}, "../unit"
        if self.maybe():
            self.catalog = Repository(self.path / "catalog")
            self.catalog.commit(template, tag="v1.0.0")
            template, source = {}, self.catalog.source("v1.0.0", "unit")
        self.origin.write(template | {"live/terragrunt.stack.hcl": stack_unit("u0", source)})

    def changed_pins(self):
        """The user's own calls move to the second release."""
        files = {name: text.decode() for name, text in self.origin.snapshot().items()}
        own = [name for name in files if re.fullmatch(r"own/main.tf|(live/u.|unit)/terragrunt.hcl", name)]
        return {name: files[name].replace("1.0.0", "2.0.0") for name in own}

    def move_upstreams(self):
        for upstream in self.upstreams:
            for version in ("1.0.0", "2.0.0"):
                upstream.publish(version, self.random.choice(["edit", "add", "code"]))
        if self.catalog and self.maybe():
            self.catalog.commit({"unit/new.tf": 'resource "terraform_data" "moved" {}\n'}, tag="v1.0.0")

    def clone(self, *, with_tfward):
        """Always at one path, since a plan can hold that."""
        for name in ("work", "downloads"):
            if (self.path / name).exists():
                remove_tree(self.path / name)
        self.origin.git("clone", "-q", ".", self.path / "work")
        work = Repository(self.path / "work")
        return work.write({"root.hcl": self.hook}) if with_tfward else work

    def run(self, work, *arguments):
        """`plan` or `apply`, in everything that the estate deploys."""
        if self.kind == "root":
            return work.run(self.tool, *arguments, cwd="live", check=False)
        command, directory = ["run", "--all"], "live"
        if self.kind == "stack":
            # Generating a remote template again deletes the unit's cache, with a plan that was saved there.
            command = ["stack", "run", *(["--no-stack-generate"] if "saved" in arguments else [])]
        elif len(self.units) == 1:
            command, directory = ["run"], self.units[0]
        flags = "--no-color", *self.flags
        return work.run("terragrunt", *command, *flags, "--", *arguments, cwd=directory, check=False)

    def manifests(self):
        """The key and directory of each module, by the place where Terraform ran."""
        found = {}
        for top in ("work/live", "downloads"):
            for parent, _, names in os.walk(self.path / top):
                if parent.endswith(".terraform/modules") and "modules.json" in names:
                    with open(f"{parent}/modules.json") as file:
                        found[parent] = {entry["Key"]: entry["Dir"] for entry in json.load(file)["Modules"]}
        return found
