"""What an upgrade breaks in a Terragrunt unit and in those that depend on it, beside the real Terragrunt."""

import json
import re
from typing import NamedTuple

import pytest

from support.releases import block, output, variable
from support.repositories import LOCK, locked, requires
from support.tools import OWN_PLATFORM, need, need_version
from support.upgrades import breaks, dependency, generate, include, unit

SOURCE = "REMOTE?ref=PIN"
LIVE = "live/terragrunt.hcl"
PROVIDER = block('provider "terraform"')
BACKEND = block("terraform", block('backend "local"'))
BUILT_IN = requires("terraform.io/builtin/terraform")
FAILS, DIFFERS, SAME = "fails", "gets another value", "is the same"


class Case(NamedTuple):
    old: str | dict
    new: str | dict
    effect: str
    lines: list[str]
    inputs: str = "{}"
    inner: str = ""
    others: dict = {}  # noqa: RUF012


def echo(**arguments):
    return variable(**arguments) + output(value="var.a")


def retyped(old, new, value, effect, *subjects):
    before, after = (echo(type=name) if name else echo() for name in (old, new))
    return Case(before, after, effect, [f"{LIVE}:4 {subject}" for subject in subjects], f"{{ a = {value} }}")


def sized(name):
    return variable(type=f"object({{ {name} = optional(number, 4) }})") + output(value=f"var.a.{name}")


RENAMED = variable("b", default='"x"') + output(value="var.b")
THIS_CORE = block("terraform", required_version='"~> 1.0"')
FUTURE_CORE = block("terraform", required_version='">= 99.0"')
CASES = {
    "renamed": Case(echo(), RENAMED, DIFFERS, [f"{LIVE}:4 a!"], '{ a = "y" }'),
    "renamed-in-tfvars": Case(
        echo(), RENAMED, DIFFERS, ["live/a.auto.tfvars:1 a!"], others={"live/a.auto.tfvars": 'a = "y"\n'}
    ),
    "never-declared": Case(output(), output() + "# A note\n", SAME, [], "{ region = 1 }"),
    "required": Case(output(), echo(), FAILS, [f"{LIVE}:4 a!"]),
    "required-and-included": Case(
        output(),
        echo(type="number"),
        SAME,
        [],
        inner=include(),
        others={"root.hcl": unit(inputs="{ a = 1 }")},
    ),
    "required-and-generated": Case(output(), echo(), SAME, [], inner=generate("a = 1\n", "terraform.tfvars")),
    "required-and-shipped": Case(output(), {"main.tf": echo(), "terraform.tfvars": "a = 1\n"}, SAME, []),
    "string-to-list": retyped("string", "list(string)", '"x"', FAILS, "a!"),
    "string-to-any": retyped("string", "any", '"x"', FAILS, "a!"),
    "untyped-to-any": retyped("", "any", '"10.0.0.0/16"', FAILS, "a!"),
    "untyped-to-list": retyped("", "list(string)", '["x"]', DIFFERS),
    "text-that-is-a-list": retyped("any", "list(string)", 'jsonencode(["x"])', SAME),
    "list-to-string": retyped("list(string)", "string", '["x"]', DIFFERS, "a"),
    "list-to-number": retyped("list(number)", "number", "[1]", FAILS, "a!"),
    "computed-string-to-number": retyped("string", "number", 'format("%d GB", 8)', FAILS, "a!"),
    "number-to-bool": retyped("number", "bool", 1, DIFFERS),
    "attribute-renamed": Case(sized("n"), sized("size"), DIFFERS, [f"{LIVE}:4 a.n!"], "{ a = { n = 8 } }"),
    "not-nullable": Case(echo(), echo(nullable="false"), FAILS, [f"{LIVE}:4 a!"], "{ a = null }"),
    "ephemeral-output": Case(output(), output(ephemeral="true"), FAILS, [f"{LIVE}:2 id!"]),
    "second-provider": Case("", PROVIDER, FAILS, [f"{LIVE}:9 provider terraform!"], inner=generate(PROVIDER)),
    "second-requirements": Case(
        "", BUILT_IN, FAILS, [f"{LIVE}:10 required_providers!"], inner=generate(BUILT_IN)
    ),
    "second-output": Case("", output(), FAILS, [f"{LIVE}:9 output id!"], inner=generate(output())),
    "second-backend": Case("", BACKEND, FAILS, [f"{LIVE}:10 backend!"], inner=generate(BACKEND)),
    "replaced-file": Case(
        "", {"generated.tf": PROVIDER + FUTURE_CORE}, SAME, [], inner=generate(PROVIDER + THIS_CORE)
    ),
    "constraint": Case("", FUTURE_CORE, FAILS, [f"{LIVE}:10 Terraform!"], inner=generate(THIS_CORE)),
    "overridden-constraint": Case("", FUTURE_CORE, SAME, [], inner=generate(THIS_CORE, "a_override.tf")),
    "own-use": Case(
        variable(default=1), "", FAILS, ["live/own.tf:2 a!"], others={"live/own.tf": output(value="var.a")}
    ),
}


@pytest.fixture
def terragrunt(repo, monkeypatch):
    need("terragrunt")
    monkeypatch.setenv("TG_TF_PATH", need_version("terraform", 1, 10))
    repo.write({".gitignore": ".terragrunt-cache\n"})

    def apply(directory):
        """The outputs, or None if it fails."""
        arguments = "run", "--", "apply", "-auto-approve", "-input=false", "-json"
        result = repo.run("terragrunt", *arguments, cwd=directory, check=False)
        if result.code:
            return None
        outputs = json.loads(re.findall(r'\{.*"type":"outputs".*\}', result.out)[-1])["outputs"]
        return json.dumps({name: found.get("value") for name, found in outputs.items()})

    return apply


def effect_on(repo, terragrunt, *directories):
    """What the upgrade does to the last of the units, which are applied in order."""
    repo.git("stash")
    *_, before = map(terragrunt, directories)
    assert before is not None
    repo.git("stash", "pop")
    *_, after = map(terragrunt, directories)
    if after is None:
        return FAILS
    return SAME if after == before else DIFFERS


@pytest.mark.parametrize("name", CASES)
def test_the_unit_itself(repo, move_pin, terragrunt, name):
    case = CASES[name]
    move_pin({LIVE: unit(SOURCE, case.inputs, case.inner), **case.others}, case.old, case.new)
    assert breaks(repo) == case.lines
    assert effect_on(repo, terragrunt, "live") == case.effect


USE = "dependency.d.outputs.id"
MOCKS = {"mock_outputs": "{ id = 5 }"}
MERGED = MOCKS | {"mock_outputs_merge_strategy_with_state": '"shallow"'}


@pytest.mark.parametrize(
    ("value", "settings", "new", "effect", "mark"),
    [
        (USE, {}, "", FAILS, "!"),
        (USE, MOCKS, "", FAILS, "!"),
        (USE, MERGED, "", DIFFERS, ""),
        (USE, MERGED | {"mock_outputs_allowed_terraform_commands": '["init", "plan"]'}, "", FAILS, "!"),
        (USE, MOCKS | {"skip_outputs": "true"}, "", SAME, ""),
        (f"try({USE}, 5)", {}, "", DIFFERS, ""),
        ('lookup(dependency.d.outputs, "id", 5)', {}, "", DIFFERS, ""),
        (USE, {}, output(sensitive="true"), SAME, ""),
    ],
    ids=["plain", "mocked", "merged", "merged-at-plan", "skipped", "try", "lookup", "sensitive"],
)
def test_a_unit_that_uses_an_output(repo, move_pin, terragrunt, value, settings, new, effect, mark):
    files = {
        LIVE: unit(SOURCE),
        "user/terragrunt.hcl": unit(inputs=f"{{ a = {value} }}", inner=dependency(**settings)),
        "user/main.tf": echo(),
    }
    move_pin(files, output() + output("kept"), new + output("kept"))
    assert breaks(repo) == [f"user/terragrunt.hcl:1 id{mark}"]
    assert effect_on(repo, terragrunt, "live", "user") == effect


@pytest.mark.usefixtures("terragrunt")
def test_the_units_lock_and_the_command_that_updates_it(repo, move_pin, registry):
    for version in ("1.0.0", "2.0.0"):
        registry.add_provider(version=version, platforms=[OWN_PLATFORM])
    move_pin({LIVE: unit(SOURCE), f"live/{LOCK}": locked()}, requires(), requires(version=">= 2"))
    assert breaks(repo) == [f"live/{LOCK}:2 hashicorp/null >= 2!"]
    assert repo.run("terragrunt", "init", cwd="live", check=False).code == 1
    command = re.search("or `(.*?)`", repo.tfward("diff").out)[1]
    repo.run(*command.split(), cwd="live")
    assert breaks(repo) == []


def test_a_shared_line_is_named_once_and_only_for_the_units_that_move(repo, move_pin):
    files = {
        "root.hcl": unit(inputs='read_terragrunt_config(find_in_parent_folders("env.hcl")).locals'),
        "env.hcl": block("locals", a=1),
        "user.hcl": unit(inputs=f"{{ a = {USE} }}", inner=dependency()),
        "stays/live/terragrunt.hcl": unit("REMOTE?ref=v1.0.0"),
        "stays/user/terragrunt.hcl": unit(inputs=f"{{ a = {USE} }}", inner=dependency()),
    }
    for name in "ab":
        files |= {
            f"{name}/{LIVE}": unit(SOURCE, inner=include()),
            f"{name}/user/terragrunt.hcl": include("user.hcl"),
        }
    move_pin(files, echo())
    assert breaks(repo) == ["env.hcl:2 a!", "user.hcl:1 id!"]


@pytest.mark.parametrize(
    ("text", "mark"),
    [
        ('inputs = merge(local.b, { c = get_env("C") })\n' + block("locals", b="{ b = 1 }"), "!"),
        ('inputs = merge(jsondecode(get_env("C")), { c = 1 })\n', ""),
        (unit(inputs="{}") + block('include "a"', path='get_env("C")'), ""),
    ],
    ids=["known", "unknown", "include"],
)
def test_a_required_variable_may_be_set_by_what_is_unknown(repo, move_pin, text, mark):
    move_pin({LIVE: text + unit(SOURCE)}, new=variable())
    assert breaks(repo) == [f"{LIVE}:1 a{mark}"]


@pytest.mark.parametrize(("argument", "mark"), [("-var-file=a.tfvars", ""), ("-lock-timeout=5m", "!")])
def test_a_required_variable_may_be_set_by_extra_arguments(repo, move_pin, argument, mark):
    extra = block('extra_arguments "a"', commands='["plan"]', arguments=f'["{argument}"]')
    move_pin({LIVE: block("terraform", extra, source=f'"{SOURCE}"')}, new=variable())
    assert breaks(repo) == [f"{LIVE}:1 a{mark}"]


def test_a_variable_that_was_required_before_is_set_somewhere(repo, move_pin):
    move_pin({LIVE: unit(SOURCE)}, variable(), variable() + output())
    assert breaks(repo) == []


@pytest.mark.parametrize("new", ["any", "list(string)", "number"])
def test_an_unknown_value_is_a_line_to_check(repo, move_pin, new):
    move_pin({LIVE: unit(SOURCE, '{ a = get_env("A") }')}, variable(type="string"), variable(type=new))
    assert breaks(repo) == [f"{LIVE}:4 a"]


def test_a_new_alias_that_the_unit_does_not_configure(repo, move_pin):
    new = block("terraform", block("required_providers", a="{ configuration_aliases = [a.b, a.c] }"))
    move_pin({LIVE: unit(SOURCE, inner=generate(block('provider "a"', alias='"b"')))}, new=new)
    assert breaks(repo) == [f"{LIVE}:2 a.c"]


def test_an_output_that_the_unit_now_declares_itself(repo, move_pin):
    user = unit(inputs=f"{{ a = {USE} }}", inner=dependency())
    move_pin({LIVE: unit(SOURCE), "user/terragrunt.hcl": user}, output())
    assert breaks(repo.write({"live/own.tf": output()})) == []


def test_a_unit_that_cannot_be_read_may_hide_a_use(repo, move_pin):
    move_pin({LIVE: unit(SOURCE), "user/terragrunt.hcl": "inputs = {\n"}, output())
    result = repo.tfward("diff")
    assert result.code == 2
    assert "user/terragrunt.hcl:1" in result.err


def test_an_input_that_grows_without_end_is_cut_off(repo, move_pin):
    doubled = {f"a{number + 1}": f"[local.a{number}, local.a{number}]" for number in range(60)}
    move_pin({LIVE: unit(SOURCE, "{ a = local.a60 }", block("locals", a0=1, **doubled))}, variable())
    assert breaks(repo) == [f"{LIVE}:4 a!"]
