"""Whether a package has changed. A vendored copy is also held to the download that it was made from."""

from tfward.model import REGISTRY_OF, Identity
from tfward.packages.accepted import Accepted
from tfward.packages.contents import describe_differences
from tfward.packages.package import Package
from tfward.vendoring.loader import download_identity


def changes(package: Package, accepted: Accepted, *, only_enforced: bool = False) -> str:
    """How a package differs from what was accepted. Empty if it does not, or nothing was."""
    copy = package.copy
    if copy is None:
        return accepted.changes(package, only_enforced=only_enforced)
    edits = describe_differences(package.contents.expected(copy.files), package.contents.digests)
    downloads = [download_identity(copy, tool) for tool in REGISTRY_OF]
    for entry in (entry for identity in downloads for entry in accepted.enforced(identity)):
        if copy.hash not in ("", entry.hash):
            return "it was copied from other content than a shared policy has"
        if edits:
            return edits
    is_as_downloaded = _download_of(package, accepted) is not None
    if only_enforced or accepted.entry(package.identity):
        return accepted.changes(package, only_enforced=only_enforced or (is_as_downloaded and not edits))
    if is_as_downloaded:
        return edits
    is_locked = any(map(accepted.entry, downloads))
    return "it was copied from other content than the download has" if is_locked and copy.hash else ""


def is_recorded(package: Package, accepted: Accepted) -> bool:
    return bool(accepted.entry(package.identity) or _download_of(package, accepted))


def reviewed_names(package: Package, accepted: Accepted) -> set[str]:
    download = _download_of(package, accepted)
    return accepted.reviews(package.identity) | (accepted.reviews(download) if download else set())


def _download_of(package: Package, accepted: Accepted) -> Identity | None:
    """The download that a copy was made from, if that has an entry."""
    for tool in REGISTRY_OF if package.copy else ():
        assert package.copy
        identity = download_identity(package.copy, tool)
        if (entry := accepted.entry(identity)) and entry.hash == package.copy.hash:
            return identity
    return None
