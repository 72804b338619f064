"""Random repositories of roots, nested children and shared files, and random changes to them."""

import json
import posixpath

from support.repositories import GIT, LOCK, SHA, Link, locked, module, requires

ROOTS = [f"live/{number}" for number in range(54)]
CHILDREN = ["lib/a", "lib/b", "lib/c", "lib/a/inner"]
UNITS = [f"units/{env}/{name}" for env in ("dev", "prod") for name in "ab"]
POLICY, BASELINE, RECORD = ".tfward.toml", ".tfward/baseline.json", ".tfward/platforms.json"
BACKEND = 'terraform {\n  backend "local" {}\n}\n'
POLICIES = [
    "",
    'pin = "sha"',
    'exclude = ["lib/b/", "live/1*"]',
    'platforms = ["linux_amd64"]',
    'platforms = ["linux_amd64", "darwin_arm64", "windows_amd64"]',
    'allow-providers = ["hashicorp/null"]',
    'allow-modules = ["github.com/acme/*"]',
    'rules.moving-ref = "warning"',
    'rules.lock-ignored = "error"',
    'rules.unused-baseline = "error"',
    '[[override]]\npaths = ["live/2*"]\nrules.lock-outdated = "off"',
]
TEST = 'run "r" {\n  module {\n    source = "../../<child>"\n  }\n}\n'
UNIT = """include "root" {
  path   = find_in_parent_folders("root.hcl")
  expose = true
}
locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl"))
}
terraform {
  source = "${include.root.locals.base}?ref=${local.env.locals.ref}"
}
"""


class Generator:
    def __init__(self, random, *, has_units):
        self.random = random
        self.has_units = has_units  # with units a hook checks everything, so half the repositories have none
        self.risk = 0  # how often a choice is one that can give an error

    def either(self, safe, *risky):
        return self.random.choice(risky) if self.random.random() < self.risk else safe

    def ref(self):
        return self.either(SHA, "v1.0.0", "v1.0.0", "main")

    def local_call(self, directory, target):
        source = f"./{posixpath.relpath(target, directory)}"
        argument = self.either("", f'  ref = "{SHA}"\n', '  ref = "main"\n')
        name = target.replace("/", "_")
        return self.random.choice(
            [
                module(source, name=name, extra=argument),
                f'module "{name}" {{\n  /* c */source = "{source}"\n}}\n',
                f'locals {{\n  {name} = "{source}"\n}}\n' + module(f"${{local.{name}}}", name=name),
            ]
        )

    def configuration(self, directory):
        targets = self.random.sample([*CHILDREN, "lib/alias", ROOTS[0]], self.random.randint(0, 2))
        parts = [self.local_call(directory, target) for target in targets if target != directory]
        if directory in ROOTS:
            parts.append(BACKEND)
        broken_block = 'resource "null_resource" "b" {\n  oops\n}\n'
        parts.append(
            self.either("", 'provider "random" {}\n', 'provider "null" {}\n', broken_block, "# note\n")
        )
        return "".join(parts)

    def content(self, path):
        directory, name = posixpath.split(path)
        by_variable = f'variable "ref" {{\n  default = "{self.ref()}"\n}}\n' + module(
            f"{GIT}?ref=${{var.ref}}", name="v"
        )
        entry = {"evidence": "computed", "h1": self.either("h1:a", "h1:c")}
        record = {"registry.terraform.io/hashicorp/null": {"1.0.0": {"linux_amd64": entry}}}
        return {
            "main.tf": self.configuration(directory),
            "versions.tf": requires(version=self.either(">= 0.1", None, ">= 2", "2.0.0-rc1", "1.0.0")),
            "remote.tf": self.either(by_variable, module(f"{GIT}?ref={self.ref()}", name="v"), "a {"),
            "override.tf": module(f"{GIT}?ref={self.ref()}", name="v"),
            "terraform.tfvars": f'ref = "{self.ref()}"\n',
            "a.tftest.hcl": TEST.replace("<child>", self.either("lib/a", "lib/new")),
            LOCK: self.either(
                locked("h1:a", "h1:b"), locked("h1:a"), locked("h1:a", "h1:b", version="2.0.0-rc1"), ""
            ),
            "linked.tf": Link(posixpath.relpath(self.either("shared/a.in", "shared/b.in"), directory or ".")),
            "a.in": module(f"{GIT}?ref={self.ref()}", name="linked"),
            "b.in": requires("acme/other"),
            "alias": Link(self.either("b", "c", "new", "a/inner")),
            "root.hcl": f'locals {{\n  base = "{self.either(GIT, "git::http://example.com/a.git")}"\n}}\n',
            "env.hcl": f'locals {{\n  ref = "{self.ref()}"\n}}\n',
            "terragrunt.hcl": self.either(UNIT, 'terraform {\n  source = "../../../lib/a"\n}\n', ""),
            ".gitignore": self.either("", LOCK),
            POLICY: self.either("", *POLICIES),
            "platforms.json": json.dumps({"format": 1, "providers": record}),
            "README.md": str(self.random.random()),
        }[name]

    def repository(self):
        """It starts with a few errors, which later commits must not be blamed for."""
        self.risk = 0.04
        paths = ["shared/a.in", "shared/b.in", "lib/alias", "lib/new/versions.tf", POLICY, RECORD]
        if self.has_units:
            paths += ["units/root.hcl", "units/env.hcl", "units/prod/env.hcl"]
            paths += [f"{unit}/terragrunt.hcl" for unit in UNITS]
        for directory in ROOTS + CHILDREN:
            paths.append(f"{directory}/main.tf")
            for names in (["versions.tf"], ["remote.tf", "terraform.tfvars"], ["linked.tf"]):
                if self.random.random() < 0.25:
                    paths += [f"{directory}/{name}" for name in names]
        paths += [f"{directory}/{LOCK}" for directory in ROOTS[4:] + UNITS[:2]]
        return {path: self.content(path) for path in paths} | {"lib/new/versions.tf": requires("acme/new")}

    def some_path(self):
        directory = self.random.choice(self.random.choice([ROOTS[:8], CHILDREN, CHILDREN]))
        names = ["main.tf", "versions.tf", "versions.tf", "remote.tf", "override.tf", "terraform.tfvars"]
        own = [
            f"{directory}/{name}" for name in (*names, LOCK, "linked.tf", "tests/a.tftest.hcl", ".gitignore")
        ]
        terragrunt = ["units/root.hcl", "units/env.hcl", "units/dev/env.hcl", "units/prod/env.hcl"]
        terragrunt += [f"{self.random.choice(UNITS)}/{name}" for name in ("terragrunt.hcl", LOCK)]
        shared = ["shared/a.in", "lib/alias", POLICY, POLICY, RECORD, "README.md"]
        return self.random.choice(
            self.random.choice([own, own, own, terragrunt if self.has_units else own, shared])
        )

    def change(self, files):
        """Edits, additions, deletions and renames. None deletes a file."""
        self.risk = 0.6
        change = {}
        for _ in range(self.random.choice([1, 1, 2, 3])):
            path, action = self.some_path(), self.random.random()
            if action < 0.2 and path in files:
                change[path] = None
            elif action < 0.3 and path in files and path.endswith(".tf"):
                # At another depth, a link could lead out of the repository, where no hook reads.
                others = CHILDREN + ROOTS[:8]
                if isinstance(files[path], Link):
                    others = [name for name in others if name.count("/") == path.count("/") - 1]
                other = self.random.choice(others)
                change |= {path: None, f"{other}/moved.tf": files[path]}
            elif action < 0.35:
                directory = self.random.choice(CHILDREN)
                for name in files:
                    if name.startswith(f"{directory}/"):
                        change |= {name: None, name.replace("lib/", "renamed/"): files[name]}
            else:
                change[path] = self.content(path)
        return change
