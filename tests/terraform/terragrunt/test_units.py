"""Which files are units, and what each one is made of."""

import json
from collections import Counter

import pytest

from support.estates import reader_of, units_of
from support.repositories import GIT, LOCK
from tfward.hcl import evaluator
from tfward.terraform.terragrunt import Estate


def terraform(source):
    return f'terraform {{\n  source = "{source}"\n}}\n'


def include(name="root.hcl", strategy="shallow"):
    path = f'find_in_parent_folders("{name}")'
    return f'include "r" {{\n  path = {path}\n  merge_strategy = "{strategy}"\n}}\n'


def copies(keyword, source, name, values="{}"):
    return f'{keyword} "{name}" {{\n  source = "{source}"\n  path = "{name}"\n  values = {values}\n}}\n'


def refs(unit):
    return [call.parsed.ref for call in unit.calls]


SHARED = {"terragrunt.hcl": terraform(GIT), "a/terragrunt.hcl": include("terragrunt.hcl")}
TEMPLATE = terraform(GIT + "?ref=${values.ref}")


def test_a_file_that_is_only_included_is_no_unit(folder):
    assert list(units_of(folder.write(SHARED))) == ["a"]


def test_an_included_file_with_a_lock_is_a_unit_too(folder):
    assert len(units_of(folder.write({**SHARED, LOCK: ""}))) == 2


@pytest.mark.parametrize(
    ("name", "count"), [("terragrunt.hcl", 0), ("a/terragrunt.hcl", 0), ("unused.hcl", 1)]
)
def test_only_a_file_that_no_unit_uses_is_judged_alone(folder, name, count):
    reader = reader_of(folder.write({**SHARED, "unused.hcl": terraform(GIT)}))
    estate = Estate(reader)
    units_of(folder, estate)
    assert len(estate.calls_in(f"{reader.tree.root}/{name}")) == count


def test_a_null_source_leaves_the_included_one(folder):
    files = {
        "root.hcl": terraform(f"{GIT}?ref=a"),
        "a/terragrunt.hcl": include() + "terraform {\n  source = null\n}\n",
    }
    assert refs(units_of(folder.write(files))["a"]) == ["a"]


@pytest.mark.parametrize("body", [{"path": "../root.hcl"}, {"r": {"path": "../root.hcl"}}])
def test_includes_in_json(folder, body):
    files = {"root.hcl": terraform(f"{GIT}?ref=a"), "a/terragrunt.hcl.json": json.dumps({"include": body})}
    assert refs(units_of(folder.write(files))["a"]) == ["a"]


def test_an_include_that_is_not_found_is_named(folder):
    (path,) = units_of(folder.write({"a/terragrunt.hcl": include()}))["a"].unresolved_includes
    assert path.reason == 'no folder above it has "root.hcl"'


def test_a_broken_include_is_recorded(folder):
    reader = reader_of(folder.write({"root.hcl": "locals {", "a/terragrunt.hcl": include()}))
    units_of(folder, Estate(reader))
    assert list(reader.problems) == [f"{reader.tree.root}/root.hcl"]


def test_a_template_is_evaluated_for_each_block_that_copies_it(folder):
    files = {
        "units/u/terragrunt.hcl": TEMPLATE,
        "stacks/s/terragrunt.stack.hcl": copies("unit", "${get_repo_root()}/units/u", "u", "values"),
        "live/terragrunt.stack.hcl": copies("unit", "../units//u", "a", '{ ref = "one" }')
        + copies("stack", "../stacks/s", "s", '{ ref = "two" }'),
    }
    assert {name: refs(unit) for name, unit in units_of(folder.write(files)).items()} == {
        "live/.terragrunt-stack/a": ["one"],
        "live/.terragrunt-stack/s/.terragrunt-stack/u": ["two"],
    }


def test_a_stack_that_copies_itself_still_gives_its_units(folder):
    stack = copies("stack", "${get_repo_root()}/s", "again") + copies("unit", "../u", "a", '{ ref = "one" }')
    files = {"u/terragrunt.hcl": TEMPLATE, "s/terragrunt.stack.hcl": stack}
    assert list(units_of(folder.write(files))) == ["s/.terragrunt-stack/a"]


@pytest.mark.parametrize(
    ("files", "is_template"),
    [
        ({"u/terragrunt.hcl": TEMPLATE}, True),
        ({"u/terragrunt.hcl": TEMPLATE, "u/terragrunt.values.hcl": 'ref = "a"\n'}, False),
        ({"u/terragrunt.hcl": '# values.ref\ninputs = { values = "values.yaml" }\n'}, False),
    ],
)
def test_a_file_that_awaits_values_is_a_template(folder, files, is_template):
    assert units_of(folder.write(files))["u"].is_template == is_template


def test_a_local_source_counts_from_the_unit(folder):
    files = {"root.hcl": terraform("../../modules//vpc"), "live/a/terragrunt.hcl": include()}
    modules = f"{folder.path.resolve().as_posix()}/modules"
    assert units_of(folder.write(files))["live/a"].local_sources == [(modules, "vpc", f"{modules}/vpc")]


def test_a_partly_known_path_is_no_local_source(folder):
    files = {"a/terragrunt.hcl": terraform('../${get_env("M")}')}
    assert units_of(folder.write(files))["a"].local_sources == []


INPUTS = {"root.hcl": "inputs = {\n  m = { a = basename(get_terragrunt_dir()) }\n  shared = 1\n}\n"}


@pytest.mark.parametrize(("strategy", "keys"), [("shallow", ["b"]), ("deep", ["a", "b"])])
def test_inputs_are_merged_by_strategy(folder, strategy, keys):
    files = {**INPUTS, "u/terragrunt.hcl": include(strategy=strategy) + "inputs = { m = { b = 2 } }\n"}
    assert sorted(units_of(folder.write(files))["u"].inputs["m"].value()) == keys


def test_a_member_of_a_shared_input_belongs_to_its_unit(folder):
    units = units_of(folder.write({**INPUTS, "u/terragrunt.hcl": include(), "v/terragrunt.hcl": include()}))
    assert [unit.inputs["m"].value()["a"]().text for unit in units.values()] == ["u", "v"]


def test_the_names_of_inputs_survive_an_unknown_argument(folder):
    content = 'locals {\n  a = 1\n}\ninputs = merge(local, run_cmd("x"), {\n  b = 2\n})\n'
    inputs = units_of(folder.write({"u/terragrunt.hcl": content}))["u"].inputs
    assert {name: found.key.line for name, found in inputs.items()} == {"a": 2, "b": 5}


def test_dependencies_count_from_the_unit(folder):
    files = {"root.hcl": 'dependency "v" {\n  config_path = "../vpc"\n}\n', "x/a/terragrunt.hcl": include()}
    assert units_of(folder.write(files))["x/a"].dependencies == {
        "v": f"{folder.path.resolve().as_posix()}/x/vpc"
    }


@pytest.mark.parametrize(
    ("program", "tool"), [("/opt/terraform/tofu", "tofu"), ("terraform", "terraform"), ("x", None)]
)
def test_the_tool(folder, program, tool):
    files = {"root.hcl": f'terraform_binary = "{program}"\n', "a/terragrunt.hcl": include()}
    assert units_of(folder.write(files))["a"].tool == tool


def test_what_does_not_depend_on_the_unit_is_worked_out_once(folder, monkeypatch):
    evaluated = Counter()
    evaluate = evaluator.evaluate

    def counting(code, *arguments, **options):
        evaluated[code.text] += 1
        return evaluate(code, *arguments, **options)

    monkeypatch.setattr(evaluator, "evaluate", counting)
    root = 'locals {\n  r = lower("V")\n}\n' + terraform(
        GIT + "?ref=${local.r}${basename(get_terragrunt_dir())}"
    )
    units = units_of(folder.write({"root.hcl": root, **{f"{n}/terragrunt.hcl": include() for n in range(3)}}))
    assert [refs(unit) for unit in units.values()] == [["v0"], ["v1"], ["v2"]]
    assert evaluated['lower("V")'] == 1
