"""One package of modules behind every kind of address, and what a real tool installs from a source.

Each `main.tf` of the package holds `# REVISION DIRECTORY`, which shows what was installed.
"""

import json
import re
import shutil

from support.registry import zipped
from support.repositories import Folder, Repository, module
from support.units import source as unit_block
from support.units import stack_unit

TAGS = ("v1.0.0", "queue/v1.0.0", "v1.1.0", "queue/v1.1.0", "v3.4", "v3.5")
DIRECTORIES = (".", "queue", "queue/fifo")
_PATHS = ("acme/mods", "acme/mods.git", "acme/team/mods.git")
_HOSTS = (
    *(f"https://{host}/" for host in ("github.com", "gitlab.com", "git.example.com", "user@github.com")),
    *(f"ssh://git@{host}/" for host in ("github.com", "git.example.com")),
    "git://git.example.com/",
)
_STUB = """#!/bin/sh
case "$1" in
*version) echo "OpenTofu v1.11.5" ;;
init) cp main.tf "$INSTALLED" ;;
esac
"""


def _files(revision):
    files = {}
    for directory in DIRECTORIES:
        prefix = f"{directory}/".removeprefix("./")
        files |= {f"{prefix}main.tf": f"# {revision} {directory}\n", f"{prefix}terragrunt.hcl": ""}
    return files


class HostedModules:
    """Git's hosts are redirected to the disk. The project `live` stands beside `acme/mods`."""

    def __init__(self, path):
        self.path = path
        repository = Repository(path / _PATHS[0])
        self.commits = {tag: repository.commit(_files(tag), tag=tag) for tag in TAGS}
        repository.git("checkout", "-q", "-b", "feature/x")
        repository.commit(_files("feature/x"))
        repository.git("checkout", "-q", "main")
        repository.commit(_files("main"))
        for other in _PATHS[1:]:
            shutil.copytree(repository.path, path / other)
        repository.write(_files("disk"))
        redirects = "".join(f"  insteadOf = {host}\n" for host in _HOSTS)
        Folder(path).write({"gitconfig": f'[url "{path.as_uri()}/"]\n{redirects}', "stub": _STUB})
        (path / "stub").chmod(0o755)
        self.environment = {
            "GIT_CONFIG_GLOBAL": str(path / "gitconfig"),
            "GIT_ALLOW_PROTOCOL": "file",
            "TG_TF_PATH": str(path / "stub"),
            "TG_NON_INTERACTIVE": "true",
            "INSTALLED": str(path / "installed"),
        }
        self._server = "127.0.0.1:1"

    def serve(self, server):
        self._server = server.host
        server.routes["/mods-1.0.0.zip"] = server.routes["/download"] = zipped(_files("archive"))
        server.routes["/wrapped-1.0.0.zip"] = zipped({f"top/{n}": t for n, t in _files("archive").items()})
        server.add_module("acme/mods/aws", "1.0.0", _files("1.0.0"))

    def expand(self, text):
        """`<dir>` holds the repositories, `<server>` is on loopback, and `<sha>` is the commit of v1.0.0."""
        text = text.replace("<dir>", self.path.as_posix()).replace("<server>", self._server)
        return text.replace("<sha>", self.commits["v1.0.0"]).replace("<short>", self.commits["v1.0.0"][:8])

    def project(self, block, source):
        """A new project with one `module`, `terraform` or `unit` block."""
        shutil.rmtree(self.path / "live", ignore_errors=True)
        files = {
            "module": {"main.tf": module(source)},
            "terraform": {"terragrunt.hcl": unit_block(source)},
            "unit": {"terragrunt.stack.hcl": stack_unit("u", source)},
        }
        return Folder(self.path / "live").write(files[block])

    def install(self, project):
        """The revision and directory that the real tool installs, or None. It leaves no download behind."""
        if (project.path / "main.tf").exists():
            main = _by_terraform(project)
        elif (project.path / "terragrunt.hcl").exists():
            main = self.path / "installed"
            main.unlink(missing_ok=True)
            if project.run("terragrunt", "init", check=False).code:
                main = None
        else:
            main = project.path / ".terragrunt-stack/u/main.tf"
            if project.run("terragrunt", "stack", "generate", check=False).code:
                main = None
        installed = tuple(main.read_text().split()[1:]) if main and main.exists() else None
        for downloads in project.path.glob(".terra*/"):
            shutil.rmtree(downloads)
        return installed

    def observe(self, block, source, monkeypatch):
        """As `install`, with the URL that git was given, in the form of a conformance table."""
        trace = self.path / "trace"
        trace.write_text("")
        monkeypatch.setenv("GIT_TRACE", str(trace))
        installed = self.install(self.project(block, self.expand(source)))
        if installed is None:
            return "fails"
        observed = dict(zip(("revision", "directory"), installed, strict=True))
        url = re.search(r"git (?:clone(?: --depth \d+)?|remote add origin --) '?([^\s']+)", trace.read_text())
        if url:
            observed["url"] = url[1].replace(self.path.as_posix(), "<dir>")
        return observed


def _by_terraform(project):
    if project.run("terraform", "get", check=False).code:
        return None
    manifest = json.loads(project.read(".terraform/modules/modules.json"))
    (directory,) = (entry["Dir"] for entry in manifest["Modules"] if entry["Key"])
    return project.path / directory / "main.tf"
