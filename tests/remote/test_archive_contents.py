import hashlib

import pytest

from support.registry import sha256, zipped
from tfward.addresses.modules import parse_source
from tfward.model import Failure
from tfward.remote.modules import ModuleLookup

ARCHIVE = zipped({"main.tf": "# a"})
OTHER = sha256(b"other")


def fetch(registry, checksum):
    registry.routes["/a.zip"] = ARCHIVE
    registry.routes["/gnu"] = f"{OTHER}  b.zip\n{sha256(ARCHIVE)} *a.zip\n".encode()
    registry.routes["/bsd"] = f"SHA256 (a.zip) = {sha256(ARCHIVE)}\n".encode()
    registry.routes["/wrong"] = f"{OTHER}  a.zip\n{sha256(ARCHIVE)}  b.zip\n".encode()
    source = f"{registry.url}/a.zip?checksum={checksum.replace('file:', f'file:{registry.url}')}"
    return ModuleLookup().fetch(parse_source(source), None, "terraform")


@pytest.mark.parametrize(
    "checksum",
    [f"sha256:{sha256(ARCHIVE)}", hashlib.sha1(ARCHIVE).hexdigest().upper(), "file:/gnu", "file:/bsd"],
)
def test_an_archive_that_matches_its_checksum_is_fetched(registry, checksum):
    assert fetch(registry, checksum).contents.tree.files == {"/package/main.tf": b"# a"}


@pytest.mark.parametrize("checksum", [f"sha256:{OTHER}", f"md5:{sha256(ARCHIVE)}", "abc", "file:/wrong"])
def test_any_other_is_refused(registry, checksum):
    with pytest.raises(Failure, match="checksum"):
        fetch(registry, checksum)
