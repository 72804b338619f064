"""What needs a review, and what does not."""

import json

import pytest

from support import released
from support.locked_estates import IGNORED, MODULE_LOCK
from support.repositories import module, requires
from support.reviewing import REVIEWS, RUNNER, accept_all, acceptances, ids, locked, refused
from support.tools import posix_only

pytestmark = posix_only
BASELINE = ".tfward/baseline.json"


def outer(tools, command='"true"', label='"a"', inner="runner", more=""):
    return tools.call(inner, extra=f"  command = {command}\n  label = {label}\n") + more


@pytest.mark.parametrize("inner", ["runner", "middle"])
@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ({}, {"command": '"false"'}, '+  command = "false"'),
        ({}, {"label": '"b"'}, ""),
        (
            {"command": "local.c", "more": 'locals {\n  c = "a"\n}\n'},
            {"command": "local.c", "more": 'locals {\n  c = "b"\n}\n'},
            '+  c = "b"',
        ),
        ({"command": '"sh ${path.module}/s.sh"'}, {"command": '"sh ${path.module}/s.sh"'}, "+echo v1.1.0"),
    ],
)
def test_what_a_package_passes_to_a_command_is_part_of_what_it_runs(repo, tools, inner, before, after, shown):
    tools.release("runner", **{"main.tf": RUNNER})
    variables = 'variable "command" {}\nvariable "label" {}\n'
    middle = module("./in", name="in", extra="  command = var.command\n  label = var.label\n") + variables
    tools.release(
        "middle", **{"main.tf": middle, "in/main.tf": outer(tools, "var.command", "var.label") + variables}
    )
    for tag, settings in (("v1.0.0", before), ("v1.1.0", after)):
        files = {"main.tf": outer(tools, inner=inner, **settings)}
        files |= {"s.sh": f"echo {tag}\n"} if "s.sh" in files["main.tf"] else {}
        result = locked(repo, tools.release("outer", tag, **files))
        if tag == "v1.0.0":
            accept_all(repo)
    assert (result.code, refused(repo), repo.tfward("install").code) == (
        (1, ["outer"], 1) if shown else (0, [], 0)
    )
    assert shown in repo.tfward("review").out


def test_a_run_that_is_edited_out_of_the_lock_does_not_get_past_the_check_or_install(repo, tools):
    tools.release("runner", **{"main.tf": RUNNER})
    locked(repo, tools.release("outer", **{"main.tf": outer(tools)}))
    locked(accept_all(repo), tools.release("outer", "v1.1.0", **{"main.tf": outer(tools, '"false"')}))
    lock = json.loads(repo.read(MODULE_LOCK))
    del next(entry for name, entry in lock["packages"].items() if "/outer " in name)["modules"]["."]["runs"]
    repo.write({MODULE_LOCK: json.dumps(lock)})
    assert (repo.tfward("lock", "--check", "--modules").code, repo.tfward("install").code) == (1, 1)


def test_what_a_template_passes_to_its_source_is_part_of_what_it_runs(repo, tools):
    tools.release("runner", **{"main.tf": RUNNER})
    for tag, command in (("v1.0.0", "true"), ("v1.1.0", "false")):
        template = (
            f'terraform {{\n  source = "{tools.source("runner")}"\n}}\ninputs = {{ command = "{command}" }}\n'
        )
        tools.release("catalog", tag, **{"terragrunt.hcl": template})
        stack = f'unit "app" {{\n  source = "{tools.source("catalog", tag)}"\n  path = "app"\n}}\n'
        assert locked(repo, stack, "terragrunt.stack.hcl").code == 1
        assert f'+inputs = {{ command = "{command}" }}' in repo.tfward("review").out
        accept_all(repo)


def as_release_0_3_0_wrote_it(repo):
    """It had the names of what was reviewed in the lock, and nothing on what one package passes on."""
    lock = json.loads(repo.read(MODULE_LOCK))
    for entry in lock["packages"].values():
        found = entry["modules"]["."]
        found["runs"] = [run for run in found["runs"] if not run["name"].startswith("module.")]
        entry["reviewed"] = [run["name"] for run in found["runs"]]
    repo.commit({MODULE_LOCK: json.dumps(lock)})


@pytest.mark.parametrize("is_bumped", [False, True])
def test_an_earlier_review_covers_what_is_passed_only_in_the_locked_content(repo, tools, is_bumped):
    tools.release("runner", **{"main.tf": RUNNER})
    locked(repo, tools.release("outer", **{"main.tf": outer(tools)}))
    as_release_0_3_0_wrote_it(repo)
    for command in (["check"], ["install"], ["audit"], ["lock", "--check", "--modules"]):
        assert repo.tfward(*command).code == 0, command
    call = tools.release("outer", "v1.1.0", **{"main.tf": outer(tools, '"false"')})
    assert locked(repo, call if is_bumped else tools.call("outer")).code == is_bumped
    assert refused(repo) == ["outer"] * is_bumped


def test_what_70acb63_accepted_passes_unchanged_and_migrates(repo, tmp_path, monkeypatch):
    for name, value in released.publish(tmp_path / "upstreams").items():
        monkeypatch.setenv(name, value)
    repo.commit(released.written_by("70acb63-lock") | IGNORED)
    assert refused(repo) == []
    assert "run `tfward lock` first" in repo.tfward("review").err
    assert repo.tfward("lock", "--modules", "live").code == 0
    assert ("reviewed" in repo.read(MODULE_LOCK), refused(repo), repo.tfward("review").code) == (False, [], 0)
    assert "Accepted on this branch" not in repo.tfward("diff").out


def test_a_baseline_takes_no_review(repo, tools):
    locked(repo, tools.release("a", script="true\n", **{"more.tf": requires("acme/odd")}))
    assert repo.tfward("check", "--update-baseline").code == 1
    assert refused(repo) == ["a", "a"]


@pytest.mark.parametrize("is_locked_first", [False, True])
def test_an_entry_that_a_release_wrote_covers_only_the_locked_content(repo, tools, is_locked_first):
    locked(repo, tools.release("a", script="true\n"))
    (finding,) = repo.check().findings
    entry = {"path": "main.tf", "subject": "module.a"} | {
        key: finding[key] for key in ("rule", "fingerprint")
    }
    baseline = json.dumps({"format": 1, "findings": [entry]})
    assert refused(repo.write({BASELINE: baseline})) == []
    if is_locked_first:
        assert (locked(repo, tools.call("a")).code, len(acceptances(repo)), refused(repo)) == (0, 1, [])
    assert locked(repo, tools.release("a", "v1.1.0", "false\n")).code == 1
    assert "code-execution" not in repo.read(BASELINE)
    assert refused(repo.write({BASELINE: baseline})) == ["a"]


def test_a_provider_is_reviewed_once(repo, tools):
    locked(repo, "".join(tools.release(name, **{f"{name}.tf": requires("acme/odd")}) for name in "ab"))
    assert (len(ids(repo)), refused(accept_all(repo))) == (1, [])
    before = repo.read(REVIEWS)
    assert locked(repo, tools.release("c", **{"c.tf": requires("acme/odd")}), "other/main.tf").code == 0
    assert repo.read(REVIEWS) == before


@pytest.mark.parametrize(
    ("provider", "code"),
    [*((f"hashicorp/{name}", 0) for name in ("null", "random", "time", "cloudinit")), ("acme/null", 1)],
)
def test_a_provider_that_can_reach_nothing_needs_no_review(repo, tools, provider, code):
    assert locked(repo, tools.release("a", **{"main.tf": requires(provider)})).code == code


GENERATED = (
    f'generate "p" {{\n  path = "p.tf"\n  if_exists = "skip"\n  contents = <<E\n{requires("acme/odd")}E\n}}\n'
)


@pytest.mark.parametrize(
    ("name", "own"), [("own/main.tf", requires("acme/odd")), ("own/terragrunt.hcl", GENERATED)]
)
def test_a_provider_that_your_code_uses_anywhere_needs_no_review(repo, tools, name, own):
    repo.write({name: own})
    assert locked(repo, tools.release("a", **{"main.tf": requires("acme/odd")}), "live/main.tf").code == 0
    repo.commit()
    assert "new-provider" in repo.stage({name: ""}).tfward("check", "--hook", name).out


def test_a_policy_can_trust_your_own_sources(repo, tools, registry):
    registry.add_module("acme/run/aws", "1.0.0", {"main.tf": RUNNER})
    repo.write({".tfward.toml": '[[override]]\nsources = ["acme/*"]\nrules = { code-execution = "off" }\n'})
    locked(repo, module("acme/run/aws", "1.0.0") + tools.release("a", script="true\n"))
    assert (len(ids(repo)), refused(repo)) == (1, ["a"])


def test_lock_counts_a_long_list_and_ends_with_one_step(repo, tools):
    calls = [tools.release(f"m{number}", **{"main.tf": f"# {number}\n"}) for number in range(12)]
    lines = locked(repo, "".join(calls)).out.splitlines()
    assert (len(lines), lines[8], lines[-1]) == (
        12,
        "  and 4 more packages",
        "Next: commit what was written.",
    )
