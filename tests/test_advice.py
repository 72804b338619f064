"""Each fix works: followed as printed in a fresh clone, the finding goes and the real `init` passes."""

import json
import os
import re
import shlex
import shutil
from typing import NamedTuple

import pytest

from support.advice import Clone, edits, reinstalls, runs, runs_in_directory, writes
from support.audited import PLAIN
from support.hooks import install, installs_hooks
from support.locks import RECORD, lock_for
from support.policies import POLICY, ban, extends, publish
from support.registry import sha256
from support.releases import block, resource
from support.repositories import LOCK, PROJECT, Link, Repository, module, requires
from support.tools import OWN_PLATFORM, need, posix_only
from tfward.policy import catalogue

pytestmark = posix_only

MAIN, LIVE_LOCK, VPC = "live/main.tf", f"live/{LOCK}", "acme/vpc/aws"
PLATFORMS = (OWN_PLATFORM, "freebsd_arm64")
FOR_PLATFORMS = f"platforms = {json.dumps(PLATFORMS)}\n"
CHECK, HOOK = "tfward check", f"tfward check --hook {MAIN}"
AUDIT, LOCK_CHECK, VERIFY = "tfward audit live", "tfward lock --check", "tfward pin --verify"
SOURCE, ZIP = r'source = "[^"]+"', f"<URL>/files/{VPC}/1.0.0.zip"
PROVISIONER = resource(inner=block('provisioner "local-exec"', command='"true"'))
TOFU_HEADER = '# This file is maintained automatically by "tofu init".\n'
GONE = {"path": MAIN, "rule": "moving-ref", "subject": "module.gone", "fingerprint": "0a1b"}


class Row(NamedTuple):
    rule: str
    files: dict
    steps: list  # each takes the clone and the finding
    command: str = CHECK
    before: list = ()  # what happens in the clone before the finding
    tools: tuple = ("terraform",)


BOTH = ("terraform", "tofu")


def calls(source, version=None, policy="", above=""):
    return {MAIN: above + module(source, version), POLICY: FOR_PLATFORMS + policy}


def root(lock=None, version=None, policy="", **more):
    """With a remote module, which `providers lock` needs installed."""
    files = calls("<GIT>?ref=v1.0.0", None, policy, requires(version=version, backend=True))
    if lock:
        files[LIVE_LOCK] = lock
    return files | more


def record(**entries):
    return {RECORD: json.dumps({"format": 1, "providers": {"<HOST>/hashicorp/null": {"1.0.0": entries}}})}


def deletes_the_lock(clone, finding=None):
    clone.stage({LIVE_LOCK: None})


def stops_ignoring_the_lock(clone, finding):
    assert "in this directory" in finding["fix"]
    shown = clone.run(*re.search("`(git [^`]+)`", finding["fix"])[1].split(), cwd="live").out
    name, _, pattern = shown.partition("\t")[0].split(":")
    clone.replace(name, pattern, "")


def then_the_fix_of(rule):
    def follow(clone, finding):
        (following,) = (found for found in clone.stage().check().findings if found["rule"] == rule)
        runs_in_directory(clone, following)

    return follow


def accepts(clone):
    clone.init()
    clone.lock_and_accept("live")


def changes(name, old, new):
    return lambda clone: clone.replace(name, old, new)


def vendors(clone):
    assert clone.tfward("vendor", "live").code == 0
    clone.commit()


def edits_the_copy(clone):
    (copy,) = json.loads(clone.read(".tfward/vendor.json"))["copies"]
    clone.commit({f"{copy}/main.tf": "# ours\n"})


def deletes_from_the_copy(clone):
    (copy,) = json.loads(clone.read(".tfward/vendor.json"))["copies"]
    clone.commit({f"{copy}/main.tf": None})


def bans(source, versions):
    return lambda clone: clone.commit(clone.filled({POLICY: ban(source, versions=f'"{versions}"')}))


def checks_out_another_commit(clone):
    clone.git("checkout", "-q", "v1.1.0", cwd="live/.terraform/modules/m")


def republishes(clone):
    clone.registry.add_module(VPC, "1.0.0", {"main.tf": "# other\n"})
    shutil.rmtree(clone.path / "live/.terraform")
    clone.init()


def locks(clone):
    clone.tfward("lock", "--add")


def reviews(clone, finding):
    shown = clone.tfward(*re.search("`tfward ([^`]+)`", finding["fix"])[1].split()).out
    runs("To accept it: (.+)")(clone, {"fix": shown})


def asks_lock_how(clone, finding):
    command = re.search("`tfward (lock[^`]+)` says how", finding["fix"])[1]
    runs()(clone, {"fix": clone.tfward(*command.split()).out})


ROWS = [
    Row(
        "version-on-non-registry",
        calls("<GIT>", "1.0.0"),
        [edits("remove version", '  version = "1.0.0"\n', ""), writes(SOURCE, 'source  = "<GIT>"')],
    ),
    Row("floating-version", calls(VPC, "~> 1.0"), [runs()], tools=BOTH),
    Row("floating-version", calls(VPC, "~> 1.0"), [writes('version = ".+"', 'version = "~> 1.0"')]),
    Row("moving-ref", calls("<GIT>?ref=main"), [runs()]),
    Row("moving-ref", calls("<GIT>?ref=v2"), [writes(r"write (\?ref=[^;]+)", "?ref=v2")]),
    Row("short-sha", calls("<GIT>?ref=<SHORT>"), [writes(r"\?ref=<.+>", "?ref=<SHORT>")]),
    Row(
        "shallow-sha",
        calls("<GIT>?ref=<SHA>&depth=1"),
        [writes(SOURCE, 'source = "<GIT>?ref=<SHA>&depth=1"')],
    ),
    Row(
        "sha-required",
        calls("<GIT>?ref=v1.0.0", policy='pin = "sha"'),
        [writes(r"\?ref=<.+>", "?ref=v1.0.0"), writes("# .+", '<SHA>"', '<SHA>" {}')],
    ),
    Row("unpinned-archive", calls("<URL>/latest.zip"), [writes(r"\?checksum=\S+>", ".zip", ".zip{}")]),
    Row(
        "invalid-source",
        calls("git.example.com/ops/dns.git?ref=v1.0.0"),
        [writes(SOURCE, 'source = "git.example.com/ops/dns.git?ref=v1.0.0"')],
    ),
    Row("invalid-version", calls(VPC, "newest"), [writes('version = ".+"', 'version = "newest"')]),
    Row(
        "dynamic-source",
        calls("${var.s}", above='variable "s" {}\n'),
        [edits("write it as a string", '"${var.s}"', '"<GIT>?ref=v1.0.0"')],
    ),
    Row("lock-platform-missing", root("<ONE PLATFORM>"), [runs_in_directory], tools=BOTH),
    Row(
        "lock-platform-unpublished",
        root("<LOCK>") | {POLICY: f'platforms = ["{OWN_PLATFORM}", "plan9_386"]\n'},
        [writes(r"(?s)\[\[override.+", '_386"]\n', '_386"]\n{}', POLICY)],
        before=[lambda clone: clone.tfward("lock")],
    ),
    Row("lock-unproven", root("<LOCK>"), [runs()]),
    Row("lock-invalid", root("<LOCK><LOCK>"), [deletes_the_lock, runs_in_directory], tools=BOTH),
    Row("lock-outdated", root("<LOCK>", "2.0.0"), [runs_in_directory], tools=BOTH),
    Row("lock-outdated", root(TOFU_HEADER), [runs_in_directory], tools=["tofu"]),
    Row(
        "lock-surplus",
        {MAIN: "# It had required_providers.\n", LIVE_LOCK: "<LOCK>"},
        [edits("delete this block", "<LOCK>", "")],
    ),
    Row("lock-missing", root(), [runs_in_directory]),
    Row("lock-missing", root() | {".opentofu-version": "1.10.0\n"}, [runs_in_directory], tools=["tofu"]),
    Row(
        "lock-ignored",
        root() | {"live/.gitignore": LOCK},
        [stops_ignoring_the_lock, then_the_fix_of("lock-missing")],
    ),
    Row("lock-removed", root("<LOCK>"), [runs("keep it: (.+)")], "tfward-lock-kept", [deletes_the_lock]),
    Row(
        "source-not-allowed",
        calls(VPC, "1.0.0", "allow-modules = []"),
        [writes('add (".+") to allow-modules', "= []", "= [{}]", POLICY)],
    ),
    Row(
        "provider-not-allowed",
        calls(VPC, "1.0.0", "allow-providers = []", requires()),
        [writes('add (".+") to allow-providers', "= []", "= [{}]", POLICY)],
    ),
    Row("lookalike-source", calls("hashic0rp/vpc/aws", "1.0.0"), [writes('write "(.+?)"', "hashic0rp")]),
    Row("insecure-transport", calls(ZIP), [writes(r"\?checksum=\S+>", ".zip", ".zip{}")]),
    Row(
        "credential-in-source",
        calls("git::https://me:hunter22@git.example.com/ops/dns.git?ref=v1.0.0"),
        [edits("remove it", "me:hunter22@", "")],
    ),
    Row("denied-release", calls(VPC, "1.0.0", ban(VPC, versions='"< 1.1"')), [runs()]),
    Row("denied-release", calls(VPC, "1.0.0", ban(VPC, versions='"< 2"')), [runs()]),
    Row(
        "denied-release",
        calls(VPC, "~> 0.1", ban(VPC, versions='"< 1"')),
        [writes('version = ".+"', 'version = "~> 0.1"')],
    ),
    Row(
        "denied-release",
        calls("<GIT>?ref=v1.0.0", policy=ban("<REPO>", commits='["<SHA>"]', versions='"1.0.0"')),
        [runs()],
    ),
    Row(
        "denied-release",
        calls("<GIT>?ref=<SHA>", policy=ban("<REPO>", versions='"> 1.0.0"')),
        [writes("# v.+", '<SHA>"', '<SHA>" {}')],
    ),
    Row("denied-release", calls(VPC, "1.0.0"), [runs()], before=[vendors, bans(VPC, "< 1.1")]),
    Row("denied-release", calls(VPC, "1.0.0"), [runs()], before=[vendors, bans(VPC, "< 2")]),
    Row(
        "denied-release",
        root("<LOCK>", ">= 1.0", ban("hashicorp/null", versions='"< 2"')),
        [
            edits("require a version that is not denied", ">= 1.0", ">= 2.0", MAIN),
            then_the_fix_of("lock-outdated"),
        ],
        tools=BOTH,
    ),
    Row("vendored-changed", calls(VPC, "1.0.0"), [runs()], before=[vendors, edits_the_copy]),
    Row("vendored-changed", calls(VPC, "1.0.0"), [runs()], before=[vendors, deletes_from_the_copy]),
    Row(
        "expired-suppression",
        calls(VPC, above="# tfward: ignore[floating-version] until=2020-01-01 soon\n"),
        [edits("a later date", "2020", "2999")],
    ),
    Row(
        "not-checked",
        calls("../../origin/child") | {"child/main.tf": PLAIN},
        [writes("# tfward: .+", "module", "{}\nmodule")],
        HOOK,
    ),
    Row(
        "unused-suppression",
        calls(VPC, "1.0.0", above="# tfward: ignore[moving-ref] old\n"),
        [edits("remove it", "# tfward: ignore[moving-ref] old\n", "")],
    ),
    Row(
        "unused-baseline",
        calls(VPC, "1.0.0") | {".tfward/baseline.json": json.dumps({"format": 1, "findings": [GONE]})},
        [runs()],
    ),
    Row("unreadable", calls(VPC, "1.0.0", above="}\n"), [edits("correct the syntax", "}\nmodule", "module")]),
    Row(
        "label-wrong",
        root("<LOCK>") | record(freebsd_arm64={"evidence": "computed", "h1": "h1:other"}),
        [runs()],
        LOCK_CHECK,
    ),
    Row(
        "lock-foreign-hash",
        root("<LOCK>"),
        [edits("delete it from the lock", '"h1:other",', "")],
        LOCK_CHECK,
        [changes(LIVE_LOCK, "hashes = [", 'hashes = [\n"h1:other",')],
    ),
    Row("code-execution", calls("acme/runs/aws", "1.0.0"), [reviews], AUDIT, [Clone.init, locks]),
    Row("new-provider", calls("acme/needs/aws", "1.0.0"), [reviews], AUDIT, [Clone.init, locks]),
    Row("not-recorded", calls(VPC, "1.0.0"), [runs()], AUDIT, [Clone.init]),
    Row(
        "content-changed",
        calls(VPC, "1.0.0"),
        [reinstalls],
        AUDIT,
        [accepts, changes("live/.terraform/modules/m/main.tf", "1.0.0", "written by a script")],
        BOTH,
    ),
    Row("content-changed", calls(VPC, "1.0.0"), [reinstalls], AUDIT, [accepts, republishes]),
    Row("content-changed", calls(VPC, "1.0.0"), [asks_lock_how], AUDIT, [accepts, republishes]),
    Row(
        "stale-install",
        calls(VPC, "1.0.0"),
        [runs()],
        AUDIT,
        [accepts, changes(MAIN, "1.0.0", "1.1.0"), locks],
    ),
    Row(
        "stale-install",
        calls(VPC, "1.0.0"),
        [runs("`(.+ init)`"), lambda clone, finding: accepts(clone)],
        AUDIT,
        [Clone.init, changes(MAIN, "1.0.0", "1.1.0")],
        BOTH,
    ),
    Row(
        "commit-mismatch", calls("<GIT>?ref=<SHA>"), [reinstalls], AUDIT, [accepts, checks_out_another_commit]
    ),
    Row(
        "escapes-package",
        calls("<GIT>?ref=v0.1.0"),
        [edits("use a release without it", "v0.1.0", "v1.0.0"), lambda clone, finding: accepts(clone)],
        AUDIT,
        [Clone.init],
    ),
    Row("not-installed", calls("../child") | {"child/main.tf": PLAIN}, [runs("`(.+ init)`")], AUDIT),
    Row("ref-is-branch", calls("<GIT>?ref=v9.0.0"), [writes(r"\?ref=\w+", "?ref=v9.0.0")], VERIFY),
    Row("ambiguous-ref", calls("<GIT>?ref=v0.2.0"), [writes(r"\?ref=\S+", "?ref=v0.2.0")], VERIFY),
    Row("ambiguous-ref", calls("<GIT>?ref=v0.2.0"), [writes(r"\?ref=\w+$", "?ref=v0.2.0")], VERIFY),
    Row("pin-not-found", calls(VPC, "1.0.7"), [writes("the newest is (.+)", "1.0.7")], VERIFY),
    Row(
        "comment-mismatch",
        {MAIN: 'module "m" {\n  source = "<GIT>?ref=<SHA>" # v1.1.0\n}\n'},
        [edits("correct the commit or the comment", "v1.1.0", "v1.0.0")],
        VERIFY,
    ),
]
# The rules of `release` and `check-plan`, each with the test that does what its fix says.
ELSEWHERE = {
    "release-too-new": ("../locking/test_cooldown.py", "test_the_comment_in_the_fix_lets_it_in"),
    "unsigned-release": ("../locking/test_signers.py", "test_a_listed_signer_passes_until_it_is_taken_off"),
    "understated-release": ("release/test_release.py", "test_the_declared_bump_must_cover_the_changes"),
    "unmoved-resource": (
        "release/test_release.py",
        "test_the_blocks_in_the_fixes_leave_terraform_nothing_to_do",
    ),
    "changelog-missing": (
        "release/test_release.py",
        "test_a_release_needs_an_entry_where_there_is_a_changelog",
    ),
    **dict.fromkeys(
        ["plan-replaces", "plan-destroys"],
        ("check_plan/test_real_plans.py", "test_the_printed_fixes_make_the_plan_pass"),
    ),
}
NOT_FOLLOWED = {
    "lock-unsigned": "only the provider's publisher or registry can mend a signature",
    "plan-forgets": "a warning about a decision that the user made",
    "plan-not-empty": "it says to undo the change or to pass --allow, as plan-destroys does",
}


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    made = Repository(tmp_path_factory.mktemp("upstream"))
    made.commit({"main.tf": PLAIN, "out": Link("../..")}, tag="v0.1.0")
    made.commit({"out": None}, tag="v0.2.0")
    for tag in ("v1.0.0", "v2", "v1.1.0"):
        made.commit({"main.tf": f"# {tag}\n"}, tag=tag)
    made.git("branch", "v9.0.0")
    made.git("branch", "v0.2.0")
    return made


@pytest.fixture
def clone_of(tmp_path, registry, upstream, monkeypatch, request):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")  # so that git can reach only local repositories
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{upstream.path.as_uri()}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://git.example.com/ops/dns.git")
    for version in ("1.0.0", "1.1.0", "2.0.0"):
        registry.add_module(VPC, version, {"main.tf": f"# {version}\n", "README.md": ""})
    for name, text in {
        "hashicorp/vpc": PLAIN,
        "acme/runs": PROVISIONER,
        "acme/needs": requires("acme/odd"),
    }.items():
        registry.add_module(f"{name}/aws", "1.0.0", {"main.tf": text})
    archive = registry.routes["/latest.zip"] = registry.routes[f"/files/{VPC}/1.0.0.zip"]
    commit = upstream.git("rev-parse", "v1.0.0^{commit}")

    def make(files, tool="terraform"):
        host = {"terraform": "registry.terraform.io", "tofu": "registry.opentofu.org"}[need(tool)]
        words = {"<GIT>": upstream.source(), "<REPO>": upstream.path.as_uri(), "<URL>": registry.url}
        words |= {"<SHA>": commit, "<SHORT>": commit[:12], "<HOST>": host}
        words |= {"<40 hex digits>": commit, "<hex>": sha256(archive), "X.Y.Z": "2.0.0", "v1.2.3": "v1.0.0"}
        words["<reason>"] = "it is checked where it lives"
        if re.search("required_providers|acme/needs", files[MAIN]):  # signing takes time
            registry.gpg = request.getfixturevalue("gpg")
            registry.add_provider("acme/odd", platforms=PLATFORMS)
            for version in ("2.0.0", "1.0.0"):
                registry.add_provider(version=version, platforms=PLATFORMS)
            words["<LOCK>"] = lock_for(registry, *PLATFORMS, host=host)
            words["<ONE PLATFORM>"] = lock_for(registry, OWN_PLATFORM, host=host)
        clone = Clone(tmp_path, files, words, tool)
        clone.registry = registry
        return clone

    return make


def findings_of(clone, command):
    program, *arguments = *command.split(), "--format=json"
    if program == "tfward":
        return clone.tfward(*arguments).findings
    return clone.run(program, *arguments, check=False).findings


@pytest.mark.parametrize(
    ("row", "program"),
    [pytest.param(row, tool, id=f"{row.rule}-{tool}") for row in ROWS for tool in row.tools],
)
def test_the_fix_works(clone_of, row, program):
    clone = clone_of(row.files, program)
    for event in row.before:
        event(clone)
    finding = next(found for found in findings_of(clone, row.command) if found["rule"] == row.rule)
    for step in row.steps:
        step(clone, finding)
    left = findings_of(clone.stage(), row.command)
    assert [found for found in left if found["rule"] == row.rule or found["severity"] == "error"] == []
    clone.init()


def test_every_rule_has_a_row_a_test_elsewhere_or_a_reason():
    assert sorted([*{row.rule for row in ROWS}, *ELSEWHERE, *NOT_FOLLOWED]) == sorted(catalogue.RULES)
    for path, name in ELSEWHERE.values():
        assert f"def {name}(" in (PROJECT / "tests/commands" / path).read_text(encoding="utf-8")


def test_a_range_is_never_told_to_take_an_older_release_than_is_installed(clone_of):
    clone = clone_of(calls(VPC, "~> 1.0"))
    clone.init()
    (finding,) = clone.check().findings
    assert not re.search("[0-9]", finding["fix"])
    runs()(clone, finding)
    assert 'version = "1.1.0"' in clone.read(MAIN)


def test_the_fix_for_a_denied_release_moves_no_other_module(clone_of):
    other = module("<GIT>?ref=v1.0.0", name="other")
    clone = clone_of(calls(VPC, "1.0.0", ban(VPC, versions='"< 1.1"'), other))
    runs()(clone, *clone.check().findings)
    assert clone.fill(other) in clone.read(MAIN)


class TestWithOnlyTheHooks:
    pytestmark = installs_hooks

    def follow_and_commit(self, clone, change):
        others = [path for path in os.get_exec_path() if not shutil.which("tfward", path=path)]
        environment = os.environ | {"PATH": os.pathsep.join(others)}
        clone.stage(clone.filled(change))
        refused = clone.run(shutil.which("git"), "commit", "-m", "change", check=False, env=environment)
        assert refused.code == 1
        (program,) = re.findall("run it as: (.+)", refused.text)
        clone.run(program, *shlex.split(re.search("`tfward ([^`]+)`", refused.text)[1]))
        clone.stage().git("commit", "-m", "change")
        clone.init()

    def test_a_finding(self, clone_of, hook_repository):
        clone = install(clone_of({MAIN: ""}), hook_repository, "tfward")
        self.follow_and_commit(clone, calls(VPC, "1.0.0", ban(VPC, versions='"< 1.1"')))
        assert 'version = "1.1.0"' in clone.git("show", f"HEAD:{MAIN}")

    def test_a_missing_copy_of_a_shared_policy(self, clone_of, hook_repository, tmp_path):
        shared = publish(tmp_path / "policy", 'pin = "sha"')
        clone = install(clone_of(calls(VPC, "1.0.0")), hook_repository, "tfward")
        self.follow_and_commit(clone, {POLICY: extends(shared.source("v1.0.0"))})
        assert clone.git("show", "HEAD:.tfward/shared/policy.toml") == 'pin = "sha"'
