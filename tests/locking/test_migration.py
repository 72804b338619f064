"""What earlier releases really wrote opens whole, needs no new review, and still guards."""

import json

import pytest

from support import released
from support.locked_estates import IGNORED, MODULE_LOCK, clear_cache, installed
from support.repositories import Repository, remove_tree
from support.tools import need, posix_only

pytestmark = [posix_only, pytest.mark.slow]
OLD = ["c9c3896", "d1af319", "70acb63-audit"]
OLD_RECORDS = ".tfward/modules.json"


@pytest.fixture
def upstreams(tmp_path, monkeypatch):
    settings = released.publish(tmp_path / "upstreams") | {"TFWARD_CACHE_DIR": str(tmp_path / "cache")}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return tmp_path / "upstreams"


def checkout(repo, release):
    repo.commit(released.written_by(release) | IGNORED)
    return repo


def move(upstreams, name):
    Repository(upstreams / name).commit({"added.tf": "", "net/added.tf": ""}, tag="v1.0.0")


@pytest.mark.parametrize("release", OLD)
def test_until_lock_has_run_the_hooks_warn_and_the_rest_stops(repo, upstreams, release):
    before = checkout(repo, release).snapshot()
    hook = repo.tfward("check", "--hook")
    assert (hook.code, "warning: what `audit --accept` recorded" in hook.err) == (0, True)
    for command in (["audit", "live"], ["install"], ["mirror", "out"], ["vendor", "live"]):
        result = repo.tfward(*command)
        assert (result.code, "Run `tfward lock`" in result.text) == (2, True), result.text
    assert repo.snapshot() == before


@pytest.mark.parametrize("paths", [(), ("live",)])
@pytest.mark.parametrize("release", [*OLD, "70acb63-lock"])
def test_every_review_is_kept_and_guards(repo, upstreams, release, paths):
    result = checkout(repo, release).tfward("lock", "--modules", *paths)
    assert result.code == 0, result.text
    assert OLD_RECORDS not in repo.snapshot()
    hook = repo.stage().tfward("check", "--select", "tfward-modules-locked")
    assert (hook.code, hook.err) == (0, "")
    assert repo.tfward("lock", "--modules", "--check").code == 0
    repo.run(need("terraform"), "get", cwd="live")
    assert repo.tfward("audit", "live", "--format", "json").rules == []
    move(upstreams, "leaf")
    repo.run("terraform", "get", "-update", cwd="live")
    assert repo.tfward("audit", "live", "--format", "json").rules == ["content-changed"]


@pytest.mark.parametrize(
    ("release", "name"),
    [("c9c3896", "leaf"), *((release, name) for release in OLD[1:] for name in ("app", "service"))],
)
def test_a_tag_that_has_moved_since_is_refused(repo, upstreams, release, name):
    checkout(repo, release)
    move(upstreams, name)
    for _ in range(2):
        assert repo.tfward("lock", "--modules", "--accept", "--format", "json").rules == ["content-changed"]
    assert repo.lock_and_accept("--accept-changed").code == 0
    assert repo.tfward("check").err == ""


@pytest.mark.parametrize("release", OLD[1:])
def test_no_record_is_dropped_while_its_source_is_down(repo, upstreams, release):
    before = checkout(repo, release).snapshot()
    remove_tree(upstreams / "service")
    assert repo.tfward("lock", "--modules").code == 2
    assert repo.snapshot() == before


@pytest.mark.parametrize("release", OLD)
def test_the_review_of_an_excluded_root_is_kept(repo, upstreams, release):
    checkout(repo, release).write({".tfward.toml": 'exclude = ["live/"]'})
    for _ in range(2):
        assert repo.tfward("lock", "--modules").code == 0
    repo.run(need("terraform"), "get", cwd="live")
    assert repo.tfward("audit", "live", "--format", "json").rules == []


def test_a_copy_keeps_the_review_of_its_download(repo, upstreams):
    records = json.loads(checkout(repo, "d1af319").read(OLD_RECORDS))
    del records["packages"]["git.example.com/leaf"]["v1.0.0 (vendored)"]
    assert repo.write({OLD_RECORDS: json.dumps(records)}).tfward("lock", "--modules").code == 0


@pytest.mark.parametrize("has_moved", [False, True])
@pytest.mark.parametrize("release", OLD[1:])
def test_a_shared_policys_old_records_count(repo, upstreams, release, has_moved):
    files = released.written_by(release)
    shared = {f"org/{name}": text for name, text in files.items() if name in (OLD_RECORDS, MODULE_LOCK)}
    policy = {".tfward.toml": 'extends = "org"', "org/.tfward.toml": 'enforce = ["content-changed"]'}
    repo.commit(released.ROOT | released.UNIT | shared | policy)
    assert "warning" in repo.tfward("check").err
    if has_moved:
        move(upstreams, "service")
    result = repo.tfward(
        "lock", "--modules", "--format", "json", *(["--accept", "--accept-changed"] * has_moved)
    )
    assert result.rules == ["content-changed"] * has_moved
    assert repo.tfward("check").err == ""


def test_a_lock_and_a_mirror_of_the_last_release_work_unchanged(repo, upstreams):
    before = checkout(repo, "70acb63-lock").snapshot()
    assert repo.tfward("check", "--select", "tfward-modules-locked").text.startswith("No findings")
    assert repo.tfward("lock", "--modules", "--check").code == 0
    remove_tree(upstreams)
    clear_cache()
    assert "installed app.leaf" in installed(repo, "--from", "mirror")
    assert before.items() <= repo.snapshot().items()


@pytest.mark.parametrize("flag", ["--accept", "--accept-changed"])
def test_the_audit_writes_nothing_and_says_what_does(repo, flag):
    result = repo.write(released.ROOT).tfward("audit", flag)
    assert (result.code, "Run `tfward lock`" in result.err, MODULE_LOCK in repo.snapshot()) == (
        2,
        True,
        False,
    )


@pytest.mark.parametrize(
    "damage", [{"files": []}, {"files": {"main.tf": 1}}, {"constructs": "data.http.a"}, {"providers": [1]}]
)
def test_a_record_of_another_layout_is_refused(repo, damage):
    def lock_with(record):
        text = json.dumps({"format": 1, "packages": {"example.com/a": {"v1": record}}})
        return repo.write({OLD_RECORDS: text}).tfward("lock", "--modules")

    sound = {"fingerprint": "sha256:0", "files": {}, "constructs": [], "providers": []}
    assert (lock_with(sound | damage).code, lock_with(sound).code) == (2, 0)
