"""Repositories in which `tfward vendor` has run."""

from support.releases import files_of
from support.repositories import Repository

NET = "vendored/net-v1.0.0"


def published(path, releases):
    """A repository with releases, each given as its files or as the text of its main.tf."""
    remote = Repository(path)
    for tag, content in releases.items():
        remote.write(files_of(content)).git("add", "-Af")
        remote.commit(tag=tag)
    return remote


def vendor(repo, *arguments):
    result = repo.tfward("vendor", *arguments)
    assert result.code == 0, result.text
    return repo


def patch(repo, files):
    return vendor(repo.write(files), "--accept")
