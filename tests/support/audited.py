"""Roots with installed modules, for the tests of `audit` and `bom`."""

import json
import shutil

from support.repositories import Folder, Repository, module
from support.upstream_stand_in import published_from

RECORD, MANIFEST = ".tfward/modules.lock", ".terraform/modules/modules.json"
EXTERNAL = 'data "external" "probe" {\n  program = ["sh", "${path.module}/probe.sh"]\n}\n'
PLAIN = 'output "a" {\n  value = 1\n}\n'


class Site(Folder):
    """A root that calls the registry module `eks`, which calls the git module `kms`."""

    def __init__(self, path, registry, tool):
        super().__init__(path / "root")
        self.tool, self.registry, self.kms = tool, registry, Repository(path / "kms")
        self.kms.commit({"main.tf": PLAIN, ".env": "A=1", "examples/main.tf": EXTERNAL}, tag="v1.0.0")
        self.publish("1.0.0")

    def publish(self, version, extra="", kms="v1.0.0", **files):
        main = module(self.kms.source(kms), name="kms") + extra
        self.registry.add_module("acme/eks/aws", version, {"main.tf": main, ".rc": "1", **files})
        return self.write({"main.tf": module("acme/eks/aws", version, name="eks")})

    def install(self):
        shutil.rmtree(self.path / ".terraform", ignore_errors=True)
        self.run(self.tool, "get")
        return self

    def accept(self, *flags):
        return self.audit_accepted(*flags)

    def audit(self):
        return self.tfward("audit", "--format", "json")

    def messages(self):
        return {finding["rule"]: finding["message"] for finding in self.audit().findings}

    def edit_manifest(self, key, **changes):
        entries = json.loads(self.read(MANIFEST))["Modules"]
        for entry in entries:
            if entry["Key"] == key:
                entry.update(changes)
        self.write({MANIFEST: json.dumps({"Modules": entries})})


def accepted_site(path, registry, tool):
    site = Site(path, registry, tool)
    assert site.install().audit().rules == ["not-recorded"] * 2
    assert site.accept().code == 0
    assert site.audit().code == 0
    return site


def installed_by_hand(folder, files, source="git::https://git.example.com/a.git?ref=v1.0.0"):
    entry = {"Key": "m", "Source": source, "Dir": ".terraform/modules/m"}
    package = {f".terraform/modules/m/{name}": content for name, content in files.items()}
    return folder.write({"main.tf": module(source), MANIFEST: json.dumps({"Modules": [entry]}), **package})


def accept_by_hand(folder, *arguments):
    """For what `installed_by_hand` wrote."""
    with published_from(folder.path):
        return folder.audit_accepted(*arguments)
