"""Module trees as `init` leaves them, written by hand so that a test can shape every file."""

import json

from support.repositories import GIT, Folder, module
from support.upstream_stand_in import published_from
from tfward.packages import cache

MODULES = ".terraform/modules"
MANIFEST = f"{MODULES}/modules.json"
RECORD = ".tfward/modules.lock"
TAGGED = f"{GIT}?ref=v1.0.0"
ARCHIVE = "https://files.example.com/dns-1.0.0.zip"
REGISTRY = "registry.terraform.io/acme/dns/aws"
EXTERNAL = 'data "external" "probe" {}\n'


class Root(Folder):
    """A root module, with packages under `.terraform`."""

    def __init__(self, path):
        super().__init__(path)
        self._calls, self._entries = {}, {}

    def call(self, name="m", source=ARCHIVE, version=None, files=None):
        """Adds a module block to main.tf, and installs its package."""
        self._calls[name] = module(source, version, name=name)
        self.write({"main.tf": "".join(self._calls.values())})
        return self.install(name, source, version, files)

    def install(self, key="m", source=ARCHIVE, version=None, files=None):
        package = {"main.tf": "", **(files or {})}
        self.write({f"{MODULES}/{key}/{name}": content for name, content in package.items()})
        return self.list_in_manifest(key, source, f"{MODULES}/{key}", version)

    def list_in_manifest(self, key, source, directory, version=None):
        self._entries[key] = {"Key": key, "Source": source, "Dir": directory}
        if version:
            self._entries[key]["Version"] = version
        return self.write({MANIFEST: json.dumps({"Modules": list(self._entries.values())})})

    def link(self, name, target):
        """Makes a symbolic link under `.terraform/modules`, in place of any file of that name."""
        path = self.path / MODULES / name
        path.unlink(missing_ok=True)
        path.symlink_to(target)
        return self

    def audit(self, *arguments):
        return self.tfward("audit", "--format", "json", *arguments)

    def accept(self, *arguments):
        with published_from(self.path):
            return self.audit_accepted(*arguments)

    def records(self):
        """What was accepted, by package address and pin."""
        if not (self.path / RECORD).exists():
            return {}
        packages = json.loads(self.read(RECORD))["packages"]
        return {tuple(key.split(" ", 1)): entry for key, entry in packages.items()}

    def only_record(self):
        (record,) = self.records().values()
        return record

    def recorded_files(self, *identity):
        """The names of the files that an entry's hash stands for."""
        entry = self.records()[identity] if identity else self.only_record()
        return cache.with_hash(entry["hash"]).names()

    def add_to_baseline(self, findings):
        """Writes the entries as a person could, whether or not `--update-baseline` would."""
        fields = ("path", "rule", "subject", "fingerprint")
        entries = [{field: finding[field] for field in fields} for finding in findings]
        return self.write({".tfward/baseline.json": json.dumps({"format": 1, "findings": entries})})
