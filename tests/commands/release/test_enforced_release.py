"""A local `exclude` hides a module from `release`, unless a shared policy enforces one of its rules."""

import pytest

from support.policies import under
from support.releases import variable


@pytest.mark.parametrize(("rule", "code"), [("understated-release", 1), ("moving-ref", 0)])
def test_a_local_exclude(repo, rule, code):
    files = {"a/main.tf": variable(), "b/main.tf": variable()}
    repo.commit(under(f'enforce = ["{rule}"]', 'exclude = ["a/"]', files), tag="a/v1.0.0")
    repo.git("tag", "b/v1.0.0")
    repo.stage({"a/main.tf": "", "a/CHANGELOG.md": "## 1.0.1\n\n- A fix\n"})
    assert repo.tfward("release").code == code
