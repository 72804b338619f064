"""`until=` on a comment, baseline entries that follow a rename, and `--prune-baseline`."""

import json
from datetime import date

import pytest

from support.repositories import GIT, LOCK, Repository, call, locked, module, requires
from tfward import hooks
from tfward.system import clock

BRANCH = module(f"{GIT}?ref=main")
BASELINE = ".tfward/baseline.json"
EXPIRED = ["expired-suppression", "moving-ref"]


@pytest.fixture
def _first_of_march(monkeypatch):
    monkeypatch.setattr(clock, "today", lambda: date(2027, 3, 1))


@pytest.mark.usefixtures("_first_of_march")
@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("# tfward: ignore[moving-ref] until=2027-03-01 no tags yet", []),
        ("# tfward: ignore[moving-ref] until=2027-02-28 no tags yet", EXPIRED),
        ("# tfward: ignore[moving-ref] no tags yet (until=2027-02-28)\r", EXPIRED),
        ("/* tfward: ignore[moving-ref] no tags, UNTIL = 2027-02-28*/", EXPIRED),
        ("# tfward: ignore[moving-ref] until=2027-02-30 no tags yet", EXPIRED),
        ("# tfward: ignore[moving-ref] until=01.04.2099 no tags yet", EXPIRED),
        ("# tfward: ignore[moving-ref] until=2027-03-01", ["moving-ref"]),
        ("# tfward: ignore[moving-ref] until the vendor has tags", []),
    ],
)
def test_until(folder, comment, expected):
    assert folder.write({"main.tf": f"{comment}\n{BRANCH}"}).check().rules == expected


def test_an_expired_comment_with_no_finding_is_reported_once_and_by_any_hook(repo):
    repo.stage({"main.tf": "# tfward: ignore[moving-ref] until=2020-01-01 long ago\n"})
    assert repo.check().rules == ["expired-suppression"]
    assert call(hooks.lock_platforms, "main.tf", cwd=repo.path).code == 1


def test_the_day_is_that_in_utc(folder, monkeypatch):
    ask = "python", "-c", "from tfward.system import clock; print(clock.today())"
    days = set()
    for zone in ("AAA-14", "BBB+12"):  # 26 hours apart, so their own dates always differ
        monkeypatch.setenv("TZ", zone)
        days.add(folder.run(*ask).out)
    assert len(days) == 1


@pytest.fixture
def baselined(repo):
    repo.stage({"live/a/main.tf": BRANCH + requires(backend=True), f"live/b/{LOCK}": locked("h1:a")})
    repo.check("--update-baseline")
    repo.commit()
    return repo


def entries(repo):
    return sorted((entry["path"], entry["rule"]) for entry in json.loads(repo.read(BASELINE))["findings"])


def hook(repo):
    staged = repo.git("diff", "--cached", "--name-only", "--no-renames", "--diff-filter=d").split()
    return repo.check("--hook", *staged)


@pytest.mark.parametrize(
    ("old", "new"), [("live", "envs"), ("live/a/main.tf", "live/a/dns.tf"), ("live/a", "z")]
)
def test_the_baseline_follows_a_rename_in_the_hook_and_in_a_shallow_clone(baselined, tmp_path, old, new):
    baselined.git("mv", old, new)
    assert hook(baselined).findings == []
    baselined.commit()
    baselined.git("clone", "-q", "--depth=1", baselined.path.as_uri(), tmp_path / "ci")
    assert Repository(tmp_path / "ci").check().findings == []


def test_a_copy_is_new(baselined):
    assert hook(baselined.stage({"copy/main.tf": BRANCH})).rules == ["moving-ref"]


def test_a_changed_value_in_a_renamed_file_is_new(baselined):
    baselined.stage({"live/a/main.tf": None, "z/main.tf": BRANCH.replace("=main", "=dev")})
    assert hook(baselined).rules == ["moving-ref"]


def test_the_entry_of_a_fixed_file_covers_no_other(baselined):
    assert hook(baselined.stage({"live/a/main.tf": "", "z/main.tf": BRANCH})).rules == ["moving-ref"]


@pytest.mark.parametrize("copy", ["a/other.tf", "zz/other.tf", "live/a2/main.tf"])
def test_one_entry_never_covers_a_renamed_file_and_its_later_copy(baselined, copy):
    baselined.git("mv", "live/a", "live/c")
    baselined.commit()
    (finding,) = hook(baselined.stage({copy: BRANCH})).findings
    assert {copy, "live/c/main.tf"} == {finding["path"], finding["fix"].split()[-1].rstrip(")")}
    assert baselined.check(finding["path"]).rules == ["moving-ref"]


def test_a_new_file_at_the_old_path_takes_the_entry_back(baselined):
    baselined.git("mv", "live/a", "live/c")
    baselined.commit()
    result = hook(baselined.stage({"live/a/main.tf": BRANCH + requires(backend=True)}))
    assert {finding["path"] for finding in result.findings} == {"live/c/main.tf"}


def test_pruning_drops_what_covers_nothing_and_adds_nothing(baselined):
    result = baselined.stage({"live/a/main.tf": BRANCH, "new.tf": BRANCH}).check("--prune-baseline")
    assert result.rules == ["moving-ref"]
    assert entries(baselined) == [
        ("live/a/main.tf", "moving-ref"),
        (f"live/b/{LOCK}", "lock-platform-missing"),
    ]
    assert "now holds 2 findings, 1 fewer" in result.err


@pytest.mark.parametrize("flag", ["--prune-baseline", "--update-baseline"])
@pytest.mark.parametrize("path", [".", "envs"])
def test_a_renamed_entry_gets_its_new_path(baselined, flag, path):
    before = entries(baselined)
    baselined.git("mv", "live", "envs")
    assert baselined.check(flag, path).findings == []
    assert entries(baselined) == [(name.replace("live", "envs"), rule) for name, rule in before]


def test_pruning_part_of_the_repository_keeps_an_entry_that_moved_out_of_it(baselined):
    baselined.git("mv", "live/a", "z")
    baselined.check("--prune-baseline", "live")
    assert baselined.check().findings == []


@pytest.mark.parametrize("name", ["live/a/main.tf", "z/main.tf"])
def test_pruning_keeps_what_could_not_be_checked(baselined, name):
    before = entries(baselined)
    baselined.stage({"live/a/main.tf": None}).stage({name: "module {"})
    assert baselined.check("--prune-baseline").code == 2
    assert entries(baselined) == before


def test_pruning_writes_no_new_file(repo):
    assert repo.stage({"main.tf": BRANCH}).check("--prune-baseline").code == 1
    assert not (repo.path / BASELINE).exists()
