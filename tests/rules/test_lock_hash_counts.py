"""A hash that the platform record identifies cannot also count for an unproven platform."""

import json

import pytest

from support.locks import RECORD
from support.repositories import LOCK, locked

KNOWN = {"linux_amd64": {"evidence": "computed", "h1": "h1:linux"}}
FILES = {
    ".tfward.toml": 'platforms = ["linux_amd64", "darwin_arm64", "windows_amd64"]',
    RECORD: json.dumps(
        {"format": 1, "providers": {"registry.terraform.io/hashicorp/null": {"1.0.0": KNOWN}}}
    ),
}


@pytest.mark.parametrize(
    ("others", "rule", "message"),
    [
        (["h1:a"], "lock-platform-missing", "has 1 unidentified h1: hash for 2 platforms"),
        (["h1:a", "h1:b"], "lock-unproven", "only the count was checked for darwin_arm64, windows_amd64"),
    ],
)
def test_only_unidentified_hashes_count_for_unproven_platforms(folder, others, rule, message):
    (finding,) = folder.write(FILES | {LOCK: locked("h1:linux", "zh:1", *others)}).check().findings
    assert finding["rule"] == rule
    assert message in finding["message"]
