"""An archive is judged by what can move."""

import pytest

from support.repositories import SHA, module

GITHUB, FILES = "https://github.com/acme/net", "https://files.example.com"


@pytest.mark.parametrize(
    "source",
    [
        f"{GITHUB}/releases/download/v1.4.0/module.zip",
        f"{GITHUB}/archive/refs/tags/v1.4.0.zip",
        f"{GITHUB}/archive/refs/tags/stable.tar.gz",
        f"{GITHUB}/archive/v1.4.0.zip",
        f"{GITHUB}/archive/{SHA}.zip",
        "https://gitlab.com/acme/net/-/archive/v1.4.0/net-v1.4.0.zip",
        "s3::https://s3-eu-west-1.amazonaws.com/b/modules/net/1.4.0/net.zip",
        "gcs::https://www.googleapis.com/storage/v1/b/net/1.4.0/net.zip",
        f"{FILES}/latest/net-1.4.0.zip",
        f"{FILES}/net-1.4.0-rc.1.zip",
        f"{FILES}/net-1.4.0-dev.3.zip",
        f"{FILES}/1.4.0/maintenance.zip",
        f"{FILES}/a/b/archive/net_1.4.0.zip",
    ],
)
def test_a_release_is_fixed_wherever_its_version_stands(folder, source):
    assert folder.write({"main.tf": module(source)}).check().rules == []


@pytest.mark.parametrize(
    "source",
    [
        f"{GITHUB}/archive/refs/heads/release/1.4.0.zip",
        f"{GITHUB}/archive/refs/heads/v1.4.0.zip",
        f"{GITHUB}/archive/release/1.4.0.zip",
        "https://git.example.com/acme/net/archive/refs/heads/1.4.0.zip",
        "https://codeload.github.com/acme/net/zip/refs/heads/1.4.0?archive=zip",
        "https://gitlab.com/acme/net/-/archive/release/1.4.0/net-release-1.4.0.zip",
        "https://bitbucket.org/acme/net/get/hotfix/1.4.0.zip",
        "https://git.example.com/rest/api/1.0.0/repos/net/archive.zip?at=refs/heads/main",
        f"{FILES}/net-1.4.0-SNAPSHOT.zip",
        f"{FILES}/1.4.0-SNAPSHOT/net.zip",
        f"{FILES}/net-1.4.0-nightly.tar.gz",
        f"{FILES}/1.4.0/latest.zip",
        f"{FILES}/1.4.0/../net.zip",
        "https://10.1.2.3/net.zip",
        "oci://oci.example.com/acme/net?tag=1.4.0-SNAPSHOT",
        f"{FILES}/net.zip?checksum=sha256:{'ab' * 16}",
    ],
)
def test_a_branch_or_snapshot_floats(folder, source):
    assert folder.write({"main.tf": module(source)}).check().rules == ["unpinned-archive"]
