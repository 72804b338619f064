"""A mutated policy, record, unit or ignore comment never gives a traceback in `check`, the hook or `list`.

TFWARD_FUZZ=N multiplies the number of cases, and moves to other seeds.
"""

import json
import re
from random import Random

import pytest

from support.audited import RECORD as MODULE_LOCK
from support.copies import RECORD as COPIES
from support.copies import vendored
from support.locks import RECORD as PLATFORMS
from support.mutations import PIECES, SCALE, mutate
from support.policies import POLICY, extends
from support.repositories import GIT, LOCK, SHA, locked, module, requires
from support.reviewing import REVIEWS
from tfward.repository import policy_copy

pytestmark = pytest.mark.slow
BASELINE, SHARED = ".tfward/baseline.json", "org/policy.toml"
PACKAGES = ".tfward/modules.json"
SOURCE = "git::https://git.example.com/policy.git//a?ref=v1.0.0"
LISTINGS = [[], ["--exceptions"], ["--roots"], ["--format=csv"], ["--exceptions", "--format=markdown"]]

KEYS = f"""platforms = ["linux_amd64", "darwin_arm64"]
pin = "sha"
min-age = "7d"
tag-patterns = ["build-[0-9]*"]
allow-modules = ["git.example.com/ops/*", "acme/*"]
allow-providers = ["hashicorp/*"]
exclude = ["old/**", "!old/[a-z].tf"]
[rules]
short-sha = "warning"
[[override]]
paths = ["live/"]
sources = ["acme/vpc/aws"]
rules.floating-version = "off"
[[deny]]
sources = ["git.example.com/ops/dns", "hashicorp/null"]
versions = ">= 1.0, < 2.4.1"
commits = ["{SHA}"]
after = 2027-03-01
reason = "It leaks."
"""
ENFORCING = f'enforce = ["moving-ref", "lock-platform-missing"]\n{KEYS}'
COMMENTED = (
    "# tfward: ignore[floating-version, short-sha] until=2999-03-01 no tags\n"
    + module("acme/vpc/aws", name="a")
    + "/* tfward: ignore[moving-ref] until = 2020-01-01, old */\n"
    + module(f"{GIT}?ref=main", name="b")
    + f'module "c" {{\n  source = "{GIT}?ref={SHA}" # v1.2.3 tfward: ignore[denied-release] soon\n}}\n'
)
UNIT = """include "root" {
  path           = find_in_parent_folders("root.hcl")
  expose         = true
  merge_strategy = "deep"
}
dependency "net" {
  config_path = "../net"
}
# tfward: ignore[moving-ref] until=2999-01-01 no tags
terraform {
  source = "${include.root.locals.base}//a?ref=${lookup(include.root.locals.refs, "a", "main")}"
}
inputs = merge({ a = dependency.net.outputs.id }, { b = [for n in [1, 2] : n] })
"""
INCLUDED = f"""locals {{
  base = "{GIT}"
  refs = yamldecode(file("${{get_parent_terragrunt_dir()}}/refs.yaml"))
}}
remote_state {{
  backend  = "s3"
  generate = {{ path = "backend.tf", if_exists = "overwrite" }}
  config   = {{ key = path_relative_to_include() }}
}}
generate "p" {{
  path      = "p.tf"
  if_exists = "skip"
  contents  = <<E
{requires()}{module("acme/vpc/aws")}E
}}
"""
STACK = 'unit "a" {\n  source = "../units/a"\n  path   = "a"\n  values = { ref = "v1.0.0" }\n}\n'
ENTRIES = {"linux_amd64": {"evidence": "computed", "h1": "h1:a", "zh": "zh:b"}}
PACKAGE = {"fingerprint": "sha256:a", "files": {"a.tf": "b"}, "constructs": ["c"], "providers": ["a/b"]}
ENTRY = {"path": "gone/main.tf", "rule": "moving-ref", "subject": "module.b", "fingerprint": "0a1b"}


def record(key, content):
    return json.dumps({"format": 1, key: content}, indent=2)


def with_copy(name, text):
    """A copy of a shared policy whose own record fits, so that the text in it is read."""
    files = {policy_copy.POLICY: ENFORCING, name: text}
    copy = policy_copy.PolicyCopy(SOURCE, SHA, {key: value.encode() for key, value in files.items()})
    contents = policy_copy.contents("", copy)
    written = {
        path.lstrip("/"): content.decode() for path, content in contents.items() if content is not None
    }
    return written | {POLICY: extends(SOURCE)}


def patched_copy():
    files = vendored({"copy": {"main.tf": module("../copy/sub"), "sub/main.tf": requires()}})
    copies = json.loads(files[COPIES])["copies"]
    nested = {"file": "main.tf", "name": "m", "source": "a/b/c", "constraint": "1", "target": "copy/sub"}
    copies["copy"] |= {"calls": [nested], "patches": {"main.tf": "sha256:a"}, "left_out": ["examples"]}
    return files | {COPIES: record("copies", copies)}


FILES = {
    POLICY: extends(SHARED, KEYS),
    SHARED: ENFORCING,
    BASELINE: record("findings", [ENTRY]),
    PLATFORMS: record("providers", {"registry.terraform.io/hashicorp/null": {"1.0.0": ENTRIES}}),
    PACKAGES: record("packages", {"git.example.com/ops/dns": {"v1.0.0": PACKAGE}}),
    **patched_copy(),
    "live/main.tf": COMMENTED,
    "live/base.tf": module("../copy") + requires(backend=True),
    f"live/{LOCK}": locked("h1:a", "zh:b"),
}
UNITS = {
    "root.hcl": INCLUDED,
    "refs.yaml": "a: v1.0.0\n",
    "app/terragrunt.hcl": UNIT,
    "stack/terragrunt.stack.hcl": STACK,
    "units/a/terragrunt.hcl": f'terraform {{\n  source = "{GIT}?ref=${{values.ref}}"\n}}\n',
}
LOCKED = {"hash": "sha256:" + "a" * 64, "commit": SHA, "modules": {".": {}}, "reviewed": ["data.http.a"]}
WITH_LOCK = FILES | {MODULE_LOCK: record("packages", {"git.example.com/ops/dns v1.0.0": LOCKED})}
ACCEPTED = {"address": "git.example.com/ops/dns", "pin": "v1.0.0", "hash": LOCKED["hash"], "runs": {"a": "b"}}
WITH_LOCK[REVIEWS] = record("reviews", {"0a": ACCEPTED | {"providers": ["a/b"], "note": "c"}})
FROM_GIT = FILES | with_copy("platforms.json", FILES[PLATFORMS])
# Each file to mutate, with the repository that it is in.
TARGETS = {
    **dict.fromkeys([POLICY, SHARED, BASELINE, PLATFORMS, PACKAGES, COPIES, "live/main.tf"], FILES),
    **dict.fromkeys(["root.hcl", "app/terragrunt.hcl", "stack/terragrunt.stack.hcl"], UNITS),
    ".tfward/shared/source.json": FROM_GIT,
    MODULE_LOCK: WITH_LOCK,
    REVIEWS: WITH_LOCK,
}
# Each is valid JSON or TOML, or both, so that what is behind the parser is reached.
VALUES = ["1", "-1", "1e999", "true", "null", "[]", "{}", "[[]]", "[1]", "2027-03-01", "9" * 5000]
TEXTS = [
    "",
    " ",
    ".",
    "..",
    "/",
    "*",
    "**",
    "[",
    "[z-a]",
    "!",
    "\0",
    "\ud800",
    "a\nb",
    "a" * 5000,
    "git::",
    "C:\\",
]


def damaged(random, text):
    """Most changes of a character end in a syntax error, so the others replace or edit one whole value."""
    values = list(re.finditer(r'"(?:[^"\\\n]|\\.)*"|\[[^\[\]]*\]|\{[^{}]*\}', text))
    strings = list(re.finditer(r'"([^"\\\n]*)"', text))
    action = random.random()
    if action < 0.3:
        return mutate(random, text, [*PIECES, "until=", "ignore[", "9999-99-99"])
    if action < 0.5:
        found, new = random.choice(values), random.choice(VALUES)
    elif action < 0.7:
        found, new = random.choice(strings), json.dumps(random.choice(TEXTS))
    else:
        found = random.choice(strings)
        new = json.dumps(mutate(random, found[1]))
    return text[: found.start()] + new + text[found.end() :]


def exit_codes(repo, random, files):
    repo.stage(files)
    output = f"--format={random.choice(['text', 'json', 'sarif', 'github', 'gitlab'])}"
    runs = [["check", output], ["check", "--hook", *files], ["list", *random.choice(LISTINGS)]]
    try:
        return {repo.tfward(*arguments).code for arguments in runs}
    except Exception as error:
        error.add_note(f"with {files!r}")
        raise


@pytest.mark.parametrize("name", TARGETS)
def test_a_damaged_file(repo, name):
    random, files = Random(f"{name} {SCALE}"), TARGETS[name]
    repo.commit(files)
    assert repo.check().code == 1
    codes = set()
    for _ in range(15 * SCALE):
        codes |= exit_codes(repo, random, {name: damaged(random, files[name])})
    assert codes <= {0, 1, 2}
    assert 2 in codes or name == PACKAGES  # which only `lock` reads
    assert 1 in codes or name.endswith("source.json")  # nearly any change of that one is refused


@pytest.mark.parametrize("name", policy_copy.NAMES)
def test_a_shared_policy_that_was_published_damaged(repo, name):
    random = Random(f"{name} {SCALE}")
    sample = {
        policy_copy.POLICY: ENFORCING,
        "platforms.json": FILES[PLATFORMS],
        "modules.json": FILES[PACKAGES],
        "modules.lock": WITH_LOCK[MODULE_LOCK],
        "reviews.json": WITH_LOCK[REVIEWS],
    }
    repo.commit(FILES | with_copy(name, sample[name]))
    assert repo.check().code == 1
    codes = set()
    for _ in range(15 * SCALE):
        codes |= exit_codes(repo, random, with_copy(name, damaged(random, sample[name])))
    assert {1} <= codes <= {0, 1, 2}
    assert 2 in codes or name == "modules.json"  # which only `lock` reads


@pytest.mark.parametrize("value", [SHARED, SOURCE])
def test_the_value_of_extends(repo, value):
    random, codes = Random(f"{value} {SCALE}"), set()
    repo.commit(FROM_GIT)
    for _ in range(15 * SCALE):
        written = json.dumps(random.choice([mutate(random, value), *random.sample(TEXTS, 1)]))
        codes |= exit_codes(repo, random, {POLICY: f"extends = {written}\n"})
    assert {2} <= codes <= {0, 1, 2}
