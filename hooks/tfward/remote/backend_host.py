"""The host that `localterraform.com` stands for: that of the `cloud` or `remote` backend."""

import os
from collections.abc import Iterable, Iterator

from tfward import hcl
from tfward.addresses.urls import registry_host
from tfward.model import Failure
from tfward.terraform.directories import Workspace
from tfward.terraform.modules import Module
from tfward.terraform.project import Project

ALIAS = "localterraform.com"
_DEFAULT_HOST = "app.terraform.io"


def find(project: Project) -> str | None:
    """The host of the selected roots. A child module has no backend, so the rest of the project is next."""
    # This runs in a worker thread, which must not share the project's own workspace.
    workspace = Workspace(project.tree)
    hosts = _hosts_in(workspace, project.selection) or _hosts_in(workspace, project.directories())
    if len(hosts) > 1:
        listed = " and ".join(sorted(hosts))
        raise Failure(f"{ALIAS} could be {listed}, so name only the roots that use one of them")
    return next(iter(hosts), None)


def _hosts_in(workspace: Workspace, directories: Iterable[str]) -> set[str]:
    hosts = set()
    for path in directories:
        # An override file comes last, and its backend replaces the other.
        if written := list(_backend_hosts(workspace.directory(path).module)):
            hosts.add(registry_host(written[-1] or _DEFAULT_HOST))
    return {host for host in hosts if host}


def _backend_hosts(module: Module) -> Iterator[str]:
    for settings in module.settings_blocks:
        with module.reader:
            for cloud in settings.body.blocks("cloud"):
                yield hcl.text_of(cloud.body.get("hostname")) or os.environ.get("TF_CLOUD_HOSTNAME", "")
            for backend in settings.body.blocks("backend", 1):
                if backend.labels == ("remote",):
                    yield hcl.text_of(backend.body.get("hostname"))
