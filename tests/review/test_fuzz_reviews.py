"""Mutated modules, callers and changelogs never give `diff` or `release` a traceback.

TFWARD_FUZZ=N multiplies the number of cases, and moves to other seeds.
"""

import json

import pytest

from support.mutations import SCALE
from support.releases import (
    block,
    call,
    files_of,
    moved,
    output,
    removed,
    resource,
    reviews,
    under,
    validation,
    variable,
)
from support.repositories import LOCK, Repository, locked, module

pytestmark = pytest.mark.slow
PIECES = [
    *'{}[]()"\\#*$%~=,.:?-<> \t\n0é\ufeff\udcff',
    "\r\n",
    "${",
    "<<E\n",
    "\nE\n",
    "null",
    "module.",
    "any",
]
VALUES = [
    "null",
    "true",
    "0",
    "2",
    '""',
    '"x"',
    "[]",
    "{}",
    "[{}]",
    "{ n = [] }",
    "var.a",
    "local.a",
    "f()",
    "(1)",
]
VALUES += [
    "list()",
    "object(1)",
    "tuple([])",
    "optional()",
    "map(any)",
    "toset([])",
    "module.c",
    "a.b[0]",
    "1e999",
]
PROVIDERS = block("required_providers", null='{ version = "~> 1.2", configuration_aliases = [null.b] }')
MODULE = {
    "main.tf": variable(
        type="map(object({ n = optional(number, 4), t = tuple([set(string)]) }))",
        default='{ k = { t = [["x"]] } }',
        nullable="false",
        inner=validation("length(var.a) > 0"),
    )
    + output(value="module.c[0].id", sensitive="false")
    + resource(
        for_each='toset(["x", "y"])', inner=block('provisioner "local-exec"', command="module.c[0].id")
    )
    + resource("b", count="var.a ? 1 : 0")
    + call(source="./modules/c", count=2, a="var.a")
    + moved('terraform_data.a["w"]', "module.c[1].terraform_data.a")
    + removed("module.gone", "false")
    + block("terraform", PROVIDERS, required_version='">= 1.2"'),
    "modules/c/main.tf": variable() + output(value="var.a") + resource() + block('provider "null"', a=1),
    "b.tf.json": json.dumps(
        {
            "variable": {"j": {"type": "list(object({ n = bool }))", "default": [{"n": True}]}},
            "resource": {"terraform_data": {"j": {"count": "${var.j}"}}},
            "moved": [{"from": "terraform_data.i", "to": "terraform_data.j"}],
        }
    ),
    "CHANGELOG.md": "# Changelog\n\n## [1.1.0] - 2026-01-01\n\n- A change\n\n## 1.0.0\n\n- First\n",
}


def mutate(random, text):
    """Most mutations keep the syntax, so that they reach the comparison."""
    lines = text.split("\n")
    number = random.randrange(len(lines))
    name, equals, _ = lines[number].partition(" = ")
    if equals and random.random() < 0.6:
        lines[number] = random.choice(["", *[f"{name} = {random.choice(VALUES)}"] * 4])
        return "\n".join(lines)
    start = random.randint(0, len(text))
    piece = random.choice([random.choice(PIECES), random.choice("abc12"), ""])
    return text[:start] + piece + text[start + random.choice([0, 1, 1, 4]) :]


def mutated(random, files):
    files = dict(files)
    for name in random.choices([*files, "main.tf", "main.tf"], k=random.randint(1, 3)):
        files[name] = mutate(random, files[name])
    return {name: text.encode("utf-8", "surrogateescape") for name, text in files.items()}


def test_two_directories(folder, random):
    folder.write(under("old", MODULE))
    codes = set()
    for _ in range(60 * SCALE):
        folder.write(under("new", mutated(random, MODULE)))
        sides = random.sample(["old", "new"], 2)
        codes.add(folder.tfward("diff", *sides, "--format", random.choice(["text", "markdown"])).code)
    assert codes == {0, 1, 2}


def test_a_module_does_not_differ_from_itself(folder, random):
    compared = 0
    for _ in range(60 * SCALE):
        files = mutated(random, MODULE)
        result = folder.write(under("a", files)).tfward("diff", "a", "a", "--format", "json")
        if result.code != 2:
            # A broken submodule is named as not compared, which is no difference.
            assert {change["kind"] for change in reviews(result)[0]["changes"]} <= {"not-compared"}, files
            compared += 1
    assert compared > 20 * SCALE


def test_callers(repo, random, tmp_path):
    remote = Repository(tmp_path / "remote")
    remote.commit(files_of(variable() + output() + output("gone") + resource()), tag="v1.0.0")
    new = MODULE["main.tf"].partition("output")[0] + output(sensitive="true") + block("terraform", PROVIDERS)
    remote.commit(files_of(new), tag="v2.0.0")
    repo.commit({"call.tf": module(remote.source("v1.0.0"))})
    caller = {
        "arguments": '  a = { k = { n = "1", t = [local.a], x = 1 } }\n  providers = { null.b = null }\n',
        "main.tf": block("locals", a='["x"]', b="module.m", c='try(local.b.gone, "${module.m[*].gone}")')
        + output(value="[for m in module.m : m.id]")
        + moved("module.m.terraform_data.a", "terraform_data.a"),
        LOCK: locked("h1:a"),
    }
    codes = set()
    for _ in range(15 * SCALE):
        files = mutated(random, caller)
        # The source is never mutated, so that nothing else is fetched.
        files["call.tf"] = module(remote.source("v2.0.0")).encode()[:-2] + files.pop("arguments") + b"}\n"
        codes.add(repo.write(files).tfward("diff").code)
    assert codes >= {1, 2}


def test_release(repo, random):
    repo.commit(MODULE, tag="v1.0.0")
    codes = set()
    for _ in range(50 * SCALE):
        repo.write(mutated(random, MODULE))
        codes.add(repo.tfward("release", "--format", random.choice(["text", "json", "sarif"])).code)
    assert codes == {0, 1, 2}
