"""Each verdict of the comparison, beside a caller that shows it with the real Terraform.

The callers share one root and one `apply`, and those that still plan afterwards share one `plan`.
"""

import json
import shutil
from typing import NamedTuple

import pytest

from support.releases import block, call, compare, moved, output, removed, resource, under, variable
from support.repositories import Folder
from support.tools import need_version
from tfward.repository.trees import FileTree
from tfward.review import breaks, module_caller
from tfward.review.results import bump_for
from tfward.system import storage
from tfward.terraform.directories import Workspace

pytestmark = [pytest.mark.xdist_group("witnesses"), pytest.mark.slow]

A, B = "terraform_data.a", "terraform_data.b"
KEYS = 'toset(["x"])'
BUILT_IN = "terraform.io/builtin/terraform"


class Case(NamedTuple):
    old: str | dict
    new: str | dict
    kind: str = ""
    arguments: str = ""  # of the call
    beside: str = ""  # the rest of the caller, where CALL is the name of the call
    error: str = ""
    subdir: str = ""


def provider(source=BUILT_IN, aliases="[]"):
    entry = f'{{ source = "{source}", configuration_aliases = {aliases} }}'
    return block("terraform", block("required_providers", terraform=entry))


def core(constraint):
    return block("terraform", required_version=f'"{constraint}"')


def retyped(old, new, value):
    return Case(
        variable(type=old), variable(type=new), "variable-retyped", f"a = {value}", "", "Invalid value"
    )


def with_child(main, child=None):
    return {"main.tf": main, "c/main.tf": child or resource()}


def triggered(constraint, value="var.a"):
    return variable(type=constraint) + resource(triggers_replace=value)


USE = 'output "CALL" {\n  value = module.CALL.id\n}\n'
EARLIER_MOVE = resource(for_each='toset(split(",", "x,y"))') + moved(f'{A}["w"]', f'{A}["x"]')
TOKEN = variable("token", ephemeral="true", default='"t"')

FAIL = {
    "variable-removed": Case(variable(), "", "variable-removed", "a = 1", error="Unsupported argument"),
    "variable-new": Case("", variable(), "variable-required", error="Missing required argument"),
    "default-lost": Case(variable(default=1), variable(), "variable-required", error="Missing required"),
    "string-to-list": retyped("string", "list(string)", '"x"'),
    "list-to-map": retyped("list(string)", "map(string)", "[]"),
    "number-to-bool": retyped("number", "bool", 1),
    "tuple-longer": retyped("tuple([string])", "tuple([string, string])", '["x"]'),
    "nested-retyped": retyped("list(object({n = string}))", "list(object({n = set(string)}))", '[{n = "x"}]'),
    "attribute-new": retyped("object({})", "object({n = number})", "{}"),
    "attribute-required": retyped("object({n = optional(number)})", "object({n = number})", "{}"),
    "not-nullable": Case(
        variable(),
        variable(nullable="false"),
        "variable-nullable",
        "a = null",
        error="Required variable not set",
    ),
    "not-ephemeral": Case(
        variable(ephemeral="true"),
        variable(),
        "variable-ephemeral",
        "a = var.token",
        TOKEN,
        "Ephemeral value",
    ),
    "constant": Case(
        variable(), variable(const="true"), "variable-const", f"a = {A}.id", resource(), "Const variables"
    ),
    "output-removed": Case(output(), "", "output-removed", "", USE, "Unsupported attribute"),
    "output-sensitive": Case(
        output(), output(sensitive="true"), "output-sensitive", "", USE, "sensitive values"
    ),
    "output-ephemeral": Case(
        output(), output(ephemeral="true"), "output-ephemeral", "", USE, "Ephemeral value"
    ),
    "submodule-removed": Case(
        {"modules/s/main.tf": ""}, "", "submodule-removed", error="Unreadable module", subdir="modules/s"
    ),
    "alias": Case(
        provider(), provider(aliases="[terraform.b]"), "provider-alias", error="Missing required provider"
    ),
    "provider-source": Case(
        provider(),
        provider("example.invalid/acme/terraform"),
        "provider-source",
        "providers = { terraform = terraform }",
        provider(),
        "Provider type mismatch",
    ),
    "provider-block": Case(
        "", block('provider "terraform"', a=1), "provider-block", "count = 1", error="incompatible with count"
    ),
    "core-raised": Case(
        core(">= 1.0"), core(">= 99.0"), "requirement-raised", error="Unsupported Terraform Core"
    ),
    "core-capped": Case(
        core(">= 1.0"), core("< 1.0"), "requirement-capped", error="Unsupported Terraform Core"
    ),
}
# Which Terraform runs, and which directory a local path names, are not in the caller's description.
NOT_IN_THE_CALLER = ("core-raised", "core-capped", "submodule-removed")

DESTROY = {
    "resource-removed": Case(resource(), "", "resource-removed"),
    "resource-renamed": Case(resource(), resource("b"), "resource-removed"),
    "removed-with-destroy": Case(resource(), removed(A, "true"), "resource-removed"),
    "moved-to-nothing": Case(resource(), resource("c") + moved(A, B), "resource-removed"),
    "moved-from-another-key": Case(resource(), resource("b") + moved(f"{A}[0]", B), "resource-removed"),
    "moved-without-its-index": Case(resource(), resource("b", count=1) + moved(A, B), "resource-rekeyed"),
    "moved-with-its-index": Case(resource(count=1), resource("b") + moved(A, B), "resource-rekeyed"),
    "call-renamed": Case(with_child(call()), with_child(call("d")), "resource-removed"),
    "in-a-child": Case(with_child(call()), with_child(call(), resource("b")), "resource-removed"),
    "count-to-for-each": Case(resource(count=1), resource(for_each=KEYS), "resource-rekeyed"),
    "for-each-to-count": Case(resource(for_each=KEYS), resource(count=1), "resource-rekeyed"),
    "for-each-added": Case(resource(), resource(for_each=KEYS), "resource-rekeyed"),
    "for-each-dropped": Case(resource(for_each=KEYS), resource(), "resource-rekeyed"),
    "call-gains-for-each": Case(with_child(call()), with_child(call(for_each=KEYS)), "resource-rekeyed"),
    "call-gains-count": Case(with_child(call()), with_child(call(count=1)), "resource-rekeyed"),
    "call-loses-count": Case(with_child(call(count=1)), with_child(call()), "resource-rekeyed"),
    "key-renamed": Case(resource(for_each=KEYS), resource(for_each="{ y = 1 }"), "resource-removed"),
    "count-of-zero": Case(resource(), resource(count=0), "resource-removed"),
    "second-dropped": Case(resource(count=2), resource(), "resource-rekeyed"),
    "one-of-two-moved": Case(
        resource(count=2), resource(for_each=KEYS) + moved(f"{A}[0]", f'{A}["x"]'), "resource-rekeyed"
    ),
    "attribute-renamed": Case(
        triggered("object({n = optional(number, 4)})", "var.a.n"),
        triggered("object({size = optional(number, 4)})", "var.a.size"),
        "variable-retyped",
        "a = { n = 8 }",
    ),
}

PATCH = {
    "reformatted": Case(
        variable(default='{ x = 1, y = ["a"] }') + resource(triggers_replace="var.a"),
        resource(triggers_replace="var.a") + variable(default='{\n "y": [\n"a",\n] # note\n x = 1.0\n}'),
    ),
    "described": Case(variable(default=1) + resource(), variable(default=1, description='"A"') + resource()),
    "renamed": Case(resource(), resource("b") + moved(A, B)),
    "renamed-twice": Case(resource(), resource("c") + moved(B, "terraform_data.c") + moved(A, B)),
    "renamed-with-keys": Case(resource(for_each=KEYS), resource("b", for_each=KEYS) + moved(A, B)),
    "count-added": Case(resource(), resource(count="true ? 1 : 0")),
    "count-dropped": Case(resource(count=1), resource()),
    "rekeyed": Case(resource(count=1), resource(for_each=KEYS) + moved(f"{A}[0]", f'{A}["x"]')),
    "call-renamed": Case(with_child(call()), with_child(call("d") + moved("module.c", "module.d"))),
    "call-rekeyed": Case(with_child(call()), with_child(call(count=1) + moved("module.c", "module.c[0]"))),
    "into-a-child": Case(resource(), with_child(call() + moved(A, f"module.c.{A}"))),
    "out-of-a-child": Case(with_child(call()), resource() + moved(f"module.c.{A}", A)),
    "inside-a-child": Case(with_child(call()), with_child(call(), resource("b") + moved(A, B))),
    "key-renamed": Case(
        resource(for_each=KEYS), resource(for_each="{ y = 1 }") + moved(f'{A}["x"]', f'{A}["y"]')
    ),
    "earlier-move-kept": Case(EARLIER_MOVE, EARLIER_MOVE + "# A note\n"),
    "empty-call-removed": Case(with_child(call() + resource(), output()), resource()),
    "requirement-lowered": Case(core(">= 1.1") + resource(), core(">= 1.0") + resource()),
}
MINOR = {
    "optional-variable": Case(resource(), variable(default=1) + resource()),
    "new-output": Case(resource(), resource() + output()),
    "optional-attribute": Case(
        triggered("object({n = number})", "var.a.n"),
        triggered("object({n = number, m = optional(bool)})", "var.a.n"),
        arguments="a = { n = 8 }",
    ),
    "any-type": Case(triggered("string"), triggered("any"), arguments='a = "x"'),
    "same-major": Case(core(">= 1.0") + resource(), core(">= 1.3") + resource()),
}
# These depend on the caller's values, so they are only possible breaks.
MAY_DESTROY = {
    "made-optional": Case(resource(), variable(default="false") + resource(count="var.a ? 1 : 0")),
}
FORGET = {"forgotten": Case(resource(), removed(A, "false"))}


def named(**groups):
    return {f"{group}-{name}": case for group, cases in groups.items() for name, case in cases.items()}


def write_caller(folder, name, case, module):
    shutil.rmtree(folder.path / name, ignore_errors=True)
    text = f'module "{name}" {{\n  source = "./{name}/{case.subdir}"\n  {case.arguments}\n}}\n'
    folder.write({f"{name}.tf": text + case.beside.replace("CALL", name), **under(name, module)})


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    """A root in which every caller works with its old release."""
    terraform = need_version("terraform", 1, 15)
    folder = Folder(tmp_path_factory.mktemp("witnesses"))
    for name, case in named(
        fail=FAIL, destroy=DESTROY | MAY_DESTROY, patch=PATCH, minor=MINOR, forget=FORGET
    ).items():
        write_caller(folder, name, case, case.old)
    folder.run(terraform, "get")
    folder.run(terraform, "apply", "-auto-approve")
    return folder


@pytest.fixture(scope="module")
def actions(applied):
    """What the plan does in each call, once its module is upgraded."""
    for name, case in named(destroy=DESTROY | MAY_DESTROY, patch=PATCH, minor=MINOR, forget=FORGET).items():
        write_caller(applied, name, case, case.new)
    applied.run("terraform", "get")
    applied.run("terraform", "plan", "-out=plan")
    found = {}
    for change in json.loads(applied.run("terraform", "show", "-json", "plan").out)["resource_changes"]:
        found.setdefault(change["address"].split(".")[1], set()).update(change["change"]["actions"])
    return found


def certain_kinds(case):
    return {change.kind for change in compare(case.old, case.new).changes if change.is_certain}


def breaks_caller(folder, case):
    workspace = Workspace(FileTree())
    directory = workspace.directory(storage.absolute(folder.path))
    caller = module_caller.describe(workspace, directory, directory.calls[0], [directory], directory.modules)
    return any(found.is_certain for found in breaks.find(caller, compare(case.old, case.new), {}))


@pytest.mark.usefixtures("applied")
@pytest.mark.parametrize("name", FAIL)
def test_a_certain_break_fails_a_caller_that_worked(folder, name):
    case = FAIL[name]
    write_caller(folder, "m", case, case.new)
    result = folder.run("terraform", "get", "-no-color", check=False)
    if result.code == 0:
        result = folder.run("terraform", "plan", "-no-color", check=False)
    assert result.code == 1
    assert case.error in result.err
    assert certain_kinds(case) == {case.kind}


@pytest.mark.parametrize("name", sorted(FAIL.keys() - NOT_IN_THE_CALLER))
def test_the_caller_that_fails_is_told_so(folder, name):
    write_caller(folder, "m", FAIL[name], FAIL[name].new)
    assert breaks_caller(folder, FAIL[name])


@pytest.mark.parametrize("name", DESTROY)
def test_a_certain_break_destroys_a_resource(actions, name):
    assert "delete" in actions[f"destroy-{name}"]
    assert certain_kinds(DESTROY[name]) == {DESTROY[name].kind}


@pytest.mark.parametrize("name", MAY_DESTROY)
def test_a_possible_break_destroys_some_callers_resource(actions, name):
    case = MAY_DESTROY[name]
    assert "delete" in actions[f"destroy-{name}"]
    assert [change.subject for change in compare(case.old, case.new).changes if change.is_possible] == [A]


@pytest.mark.parametrize("name", named(patch=PATCH, minor=MINOR))
def test_a_harmless_change_plans_nothing(actions, folder, name):
    case = named(patch=PATCH, minor=MINOR)[name]
    assert actions[name] == {"no-op"}
    assert bump_for(compare(case.old, case.new).changes, None) == name.partition("-")[0]
    write_caller(folder, "m", case, case.new)
    assert not breaks_caller(folder, case)


def test_a_removed_block_that_does_not_destroy_is_harmless(actions):
    assert actions["forget-forgotten"] == {"forget"}
    assert compare(FORGET["forgotten"].old, FORGET["forgotten"].new).changes == []
