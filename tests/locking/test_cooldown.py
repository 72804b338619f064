"""`min-age` binds `lock`: modules at any depth, providers, and locks that someone else has written."""

import re

import pytest

from support.locked_estates import MODULE_LOCK, entries
from support.registry import ago, give_dates
from support.repositories import LOCK, Repository, module, requires

RULE, NET = "release-too-new", "acme/net/aws"
WEEK, NO_AGE = {".tfward.toml": 'min-age = "7d"\n'}, {".tfward.toml": ""}
AGES = {"1.0.0": 30, "1.1.0": 2}


@pytest.fixture
def site(repo, registry):
    """Each release of `app` is old, and calls `net` in another way."""
    for version in AGES:
        registry.add_module(NET, version, {"main.tf": f"# {version}\n"})
        registry.add_provider(version=version)
    calls = {"1.0.0": "~> 1.0", "2.0.0": "1.1.0", "3.0.0": ">= 1.1"}
    for version, constraint in calls.items():
        registry.add_module("acme/app/aws", version, {"main.tf": module(NET, constraint)})
    give_dates(registry, "module", "acme/app/aws", dict.fromkeys(calls, 30))
    give_dates(registry, "module", NET, AGES)
    give_dates(registry, "provider", "hashicorp/null", AGES)
    repo.commit(WEEK)
    return repo


YOUNG = {
    "direct": module(NET, "1.1.0"),
    "nested": module("acme/app/aws", "2.0.0"),
    "nested range": module("acme/app/aws", "3.0.0"),
    "provider": requires(version=">= 1.1", backend=True),
}
young = pytest.mark.parametrize("text", YOUNG.values(), ids=YOUNG)


def lock(site, *flags):
    return site.tfward("lock", "--format", "json", *flags)


def has_young(site):
    files = site.snapshot()
    return f'"registry.terraform.io/{NET} 1.1.0"'.encode() in files.get(MODULE_LOCK, b"") or LOCK in files


@young
def test_a_young_release_is_not_locked(site, text):
    result = lock(site.write({"main.tf": text}), "--add")
    assert (result.code, result.rules, has_young(site)) == (1, [RULE], False)
    assert "it is 2 days old, and min-age is 7 days" in result.out


@young
def test_the_comment_in_the_fix_lets_it_in(site, text):
    (finding,) = lock(site.write({"main.tf": text}), "--add").findings
    line = re.search(r"above main.tf:(\d+)", finding["fix"])
    lines = text.splitlines(keepends=True)
    lines.insert(int(line[1]) - 1 if line else 0, finding["fix"][finding["fix"].index("#") :] + "\n")
    assert lock(site.write({"main.tf": "".join(lines)}), "--add").code == 0
    assert (has_young(site), site.stage().check().rules) == (True, [])
    assert lock(site, "--check", "--base", "HEAD").code == 0


@young
def test_a_lock_that_was_written_otherwise_fails_against_its_base(site, text):
    assert lock(site.write({"main.tf": text, **NO_AGE}), "--add").code == 0
    site.commit(WEEK)
    assert lock(site, "--check", "--base", "HEAD~").rules == [RULE]
    site.commit({"other/main.tf": text})
    for flags in (["--add"], ["--upgrade"], ["--check"], ["--check", "--base", "HEAD~"]):
        assert lock(site, *flags).code == 0, flags


def test_a_range_takes_the_newest_that_is_old_enough(site):
    site.write({"main.tf": module("acme/app/aws", "1.0.0") + requires(version="~> 1.0", backend=True)})
    result = site.tfward("lock", "--add")
    assert (result.code, f"{NET} 1.1.0 is held back" in result.err) == (0, True)
    assert (f"registry.terraform.io/{NET} 1.0.0" in entries(site), '"1.0.0"' in site.read(LOCK)) == (
        True,
        True,
    )


def test_a_nested_range_that_is_edited_in_the_lock(site):
    site.write({"main.tf": module("acme/app/aws", "1.0.0")}).tfward("lock")
    site.commit()
    site.write(NO_AGE).tfward("lock", "--upgrade")
    assert lock(site.write(WEEK), "--check", "--base", "HEAD").rules == [RULE]


def test_a_source_with_no_dates_says_how_to_except_it(site, registry):
    del registry.routes[f"/v2/modules/{NET}"]
    (finding,) = lock(site.write({"main.tf": module(NET, "1.0.0")})).findings
    settings = re.search(r'(sources = .*\]) and (min-age = "0d")', finding["fix"]).groups()
    site.write({".tfward.toml": "\n".join([WEEK[".tfward.toml"], "[[override]]", *settings])})
    assert lock(site).code == 0


@pytest.mark.parametrize("text", [YOUNG["direct"], YOUNG["provider"]])
def test_dates_that_cannot_be_had_are_no_pass(site, registry, text):
    lock(site.write({"main.tf": text, **NO_AGE}), "--add")
    registry.faults["/v2/"] = lambda request: request.answer(b"", 403)
    assert lock(site.write(WEEK), "--check", "--base", "HEAD").code == 2


@pytest.mark.parametrize(("days", "rules"), [(30, []), (2, [RULE])])
@pytest.mark.parametrize("pin", ["tag", "commit", "branch"])
def test_git_goes_by_the_tag_or_else_the_commit(site, tmp_path, monkeypatch, pin, days, rules):
    remote = Repository(tmp_path / "remote")
    monkeypatch.setenv("GIT_COMMITTER_DATE", ago(30 if pin == "tag" else days))
    refs = {"commit": remote.commit({"main.tf": ""}), "tag": "v1.0.0", "branch": "main"}
    if pin == "tag":
        monkeypatch.setenv("GIT_COMMITTER_DATE", ago(days))
        remote.git("tag", "-a", "-m", "release", "v1.0.0")
    assert lock(site.write({"main.tf": module(remote.source(refs[pin]))})).rules == rules


def test_a_moved_tag_is_a_new_release(site, tmp_path):
    remote = Repository(tmp_path / "remote")
    remote.commit({"main.tf": ""}, tag="v1.0.0")
    lock(site.write({"main.tf": module(remote.source("v1.0.0")), **NO_AGE}))
    before = site.write(WEEK).read(MODULE_LOCK)
    remote.commit({"main.tf": "# moved"}, tag="v1.0.0")
    assert (lock(site, "--accept-changed").rules, site.read(MODULE_LOCK)) == ([RULE], before)


def test_a_vendored_copy_is_no_way_round(site):
    site.write({"main.tf": YOUNG["direct"], **NO_AGE}).tfward("vendor", ".")
    assert lock(site.write(WEEK)).rules == [RULE]


def test_an_enforced_age_has_no_local_exception(site):
    policy = {"shared.toml": f'min-age = "7d"\nenforce = ["{RULE}"]\n'}
    policy[".tfward.toml"] = 'extends = "shared.toml"\nmin-age = "0d"\n'
    site.write({"main.tf": f"# tfward: ignore[{RULE}] urgent\n{YOUNG['direct']}", **policy})
    assert lock(site).rules == [RULE]


def test_as_a_warning_it_is_locked(site):
    site.write({"main.tf": YOUNG["direct"], ".tfward.toml": f'min-age = "7d"\n[rules]\n{RULE} = "warning"\n'})
    result = lock(site)
    assert (result.code, result.rules, has_young(site)) == (0, [RULE], True)


def test_an_upgrade_keeps_a_young_release_that_is_locked(site):
    lock(site.write({"main.tf": module("acme/app/aws", "1.0.0"), **NO_AGE}))
    assert (lock(site.write(WEEK), "--upgrade").code, has_young(site)) == (0, True)


def test_pin_obeys_an_enforced_age(site):
    policy = {"shared.toml": f'min-age = "7d"\nenforce = ["{RULE}"]\n'}
    policy[".tfward.toml"] = 'extends = "shared.toml"\nmin-age = "0d"\n'
    site.write({"main.tf": module(NET, "1.0.0"), **policy}).tfward("pin", "--upgrade", "minor")
    assert site.read("main.tf") == module(NET, "1.0.0")
