"""Sources and versions that are expressions, in plain Terraform."""

import json

import pytest

from support.estates import reader_of
from support.repositories import GIT
from support.tools import posix_only
from tfward.terraform.data_files import is_data_file
from tfward.terraform.directories import Directory

UNSET = 'variable "x" {}\n'


def call(source, name="m"):
    return f'module "{name}" {{\n  source = {source}\n}}\n'


def local(**values):
    return "locals {\n" + "".join(f"  {name} = {value}\n" for name, value in values.items()) + "}\n"


def module_in(folder, files):
    reader = reader_of(folder.write(files))
    return Directory(reader, reader.tree.root).module


def sources(folder, expression, before="", **files):
    module = module_in(folder, {"main.tf": UNSET + before + call(expression), **files})
    return [found.source for found in module.calls]


def outcomes(values):
    return [value.text if value.state == "known" else value.reason for value in values]


NO_DEFAULT = "it depends on var.x, which has no default"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('var.x ? "a" : "b"', ["a", "b"]),
        ('var.x ? "a" : "a"', ["a"]),
        ('var.x ? "a" : var.x', ["a", NO_DEFAULT]),
        ('upper(var.x ? "a" : "b")', ["A", "B"]),
        ('"${var.x ? "a" : "b"}${var.x ? 1 : 2}"', ["a1", "b2"]),
        ('"${var.x ? "a" : "b"}${!var.x.y ? 1 : 2}"', ["a1", "a2", "b1", "b2"]),
        ('var.x && false ? "a" : "b"', ["b"]),
        ('{ a = "1", b = "2" }[var.x]', ["1", "2"]),
        ('lookup({ a = "1" }, var.x, "2")', ["1", "2"]),
        ('try({ a = "1" }[var.x], "2")', ["1", "2"]),
        ('try(var.x, "b")', [NO_DEFAULT, "b"]),
        ('merge({ a = "1" }, { b = var.x }).a', ["1"]),
        ('[for e in ["a"] : e if var.x][0]', [NO_DEFAULT]),
        ("data.a.b.c", ["it depends on data.a.b"]),
        ("local.absent", ['it uses "absent", which is not set']),
        ('get_env("A", "b")', ["it calls get_env(), which is not worked out in this kind of file"]),
        ('try(uuid(), "b")', ["it calls uuid(), which is not worked out in this kind of file", "b"]),
    ],
)
def test_branches_and_reasons(folder, expression, expected):
    assert outcomes(sources(folder, expression)) == expected


def test_every_branch_is_judged(folder):
    content = UNSET + call(f'var.x ? "{GIT}?ref=v1.0.0" : "{GIT}?ref=main"')
    assert folder.write({"main.tf": content}).check().rules == ["moving-ref"]


def test_a_version_goes_with_the_source_of_its_own_branch(folder):
    source = 'var.x ? "acme/vpc/aws" : "./vpc"\n  version = var.x ? "1.0.0" : null'
    assert folder.write({"main.tf": UNSET + call(source)}).check().rules == []


def test_a_module_that_was_run_has_one_call_for_each_block(folder):
    module = module_in(folder, {"main.tf": UNSET + call('var.x ? "./a" : "./b"')})
    assert [found.source.state for found in module.given({}, is_root=True).calls] == ["dynamic"]


def test_text_from_the_environment_takes_the_type_of_its_variable(folder):
    content = 'variable "x" {\n  type = bool\n}\n' + call('var.x == true ? "./a" : "./b"')
    (found,) = module_in(folder, {"main.tf": content}).given({"x": lambda: "true"}, is_root=True).calls
    assert found.source.text == "./a"


def test_an_optional_attribute_takes_its_default(folder):
    variable = 'variable "o" {\n  type = map(object({ ref = optional(string, "main") }))\n'
    variable += "  default = { a = {} }\n}\n"
    assert outcomes(sources(folder, 'try(var.o.a.ref, "v1")', variable)) == ["main"]


@pytest.mark.parametrize(
    ("ref", "name", "content"),
    [
        ("local.r", "l.tf", local(r='"v1.2.3"')),
        ('format("%s", trimprefix(local.r, "x"))', "l.tf", local(r='"xv1.2.3"')),
        ("trimspace(local.r)", "l.tf", local(r="<<-E\n    v1.2.3\n  E")),
        ("local.r", "l.tf.json", '{"locals": {"r": "v1.2.3"}}'),
        ("var.x", "terraform.tfvars", '\ufeffx = "v1.2.3"\r\n'),
        ("var.x", "a.auto.tfvars.json", '{"x": "v1.2.3"}'),
        ('chomp(file("${path.module}/.ref"))', ".ref", "v1.2.3\r\n"),
        ('yamldecode(file("v.yaml")).b[0]', "v.yaml", "\ufeffa: é\r\nb:\r\n- &r 'v1.2.3' # c\r\n"),
        ('jsondecode(file("v.json")).b', "v.json", ' {"a": "\\n", "b": "v1.2.3"}'),
    ],
)
def test_the_literal_that_wrote_a_ref_is_found(folder, ref, name, content):
    (source,) = sources(folder, f'"\\u0067it::x?ref=${{{ref}}}"', **{name: content})
    literal = source.literal_at(len("git::x?ref="), len(source.text))
    assert literal.path.endswith(f"/{name}")
    assert literal.text == "v1.2.3"
    assert literal.path in source.files


@pytest.mark.parametrize("ref", ['v${"1"}', '${upper("v1")}', "\\u00761"])
def test_a_ref_that_is_not_one_literal_has_none(folder, ref):
    (source,) = sources(folder, f'"x?ref={ref}"')
    assert source.literal_at(len("x?ref="), len(source.text)) is None


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("../outside.txt", "outside the repository"),
        ("~/a.txt", "outside the repository"),
        (".git/config", "outside the repository"),
        ("README.md", "only data files"),
        ("absent.txt", "does not exist"),
        ("sub", "does not exist"),
    ],
)
def test_files_that_are_not_read(folder, path, reason):
    files = dict.fromkeys(("../outside.txt", ".git/config", "README.md", "sub/a"), "./a")
    assert reason in sources(folder, f'file("{path}")', **files)[0].reason


@posix_only
def test_a_link_does_not_lead_out_of_the_repository(folder):
    folder.write({"../outside.txt": "./a"})
    (folder.path / "link.txt").symlink_to("../outside.txt")
    assert "outside the repository" in sources(folder, 'file("link.txt")')[0].reason


def test_data_files_are_known_by_name():
    names = ["a.yaml", "VERSION", ".terraform-version", "a.tftpl", "a.py", "README.md", ".a.sh"]
    assert list(filter(is_data_file, names)) == names[:4]


def chain(first, step, length):
    return local(l0=first, **{f"l{n + 1}": step.replace("@", f"local.l{n}") for n in range(length)})


@pytest.mark.parametrize(
    ("before", "expression"),
    [
        (chain('"./a"', "@", 3000), "local.l3000"),
        (chain('{ v = "./a" }', "merge({ v = @.v })", 300), "local.l300.v"),
    ],
    ids=["locals", "members"],
)
def test_a_long_chain_is_followed(folder, before, expression):
    assert outcomes(sources(folder, expression, before)) == ["./a"]


@pytest.mark.parametrize(
    ("before", "expression", "reason"),
    [
        (local(a="local.a"), 'try(local.a, "./a")', "in terms of itself"),
        (chain("local.l50", "@", 50), '"${local.l50}?ref=v1.0.0"', "in terms of itself"),
        (chain('"a"', '"${@}${@}"', 60), "local.l60", "grows past the limit"),
        (chain("[1]", "concat(@, @)", 60), "local.l60[0]", "steps"),
        (chain("[1]", "[@, @]", 60), "jsonencode(local.l60)", "steps"),
        (chain("10", "@ * @", 60), "local.l60", "digits"),
        (chain('"a"', "base64encode(@)", 200), "local.l200", "grows past the limit"),
        ("", 'templatefile("t.tftpl", {})', "nests too deeply"),
        ("", '"' + "".join(f"%{{ if var.x.a{n} }}a%{{ endif }}" for n in range(40)) + '"', "var.x"),
    ],
    ids=["cycle", "long cycle", "text", "list", "tree", "number", "encoding", "template", "branches"],
)
def test_cycles_and_runaway_growth_are_unknown(folder, before, expression, reason):
    (source,) = sources(folder, expression, before, **{"t.tftpl": '${templatefile("t.tftpl", {})}'})
    assert reason in source.reason


def test_a_dynamic_source_goes_by_its_definition(folder):
    before = local(a="[ local.b, var.d ] # note", b="uuid( )") + 'variable "d" {\n  default = "z"\n}\n'
    (found,) = module_in(folder, {"main.tf": before + call("local.a[0]")}).calls
    assert found.pin == ('local.a [ 0 ]\n[ local.b var.d ]\nuuid ( )\n"z"',)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("main.tf", 'data "a" "b" {\n  c {\n    d = "${local.used} local.other"\n  }\n}\n'),
        ("main.tf.json", json.dumps({"data": {"a": {"b": {"d": "${local.used} local.other"}}}})),
    ],
)
def test_the_definition_of_a_block_has_only_the_locals_that_it_uses(folder, name, content):
    module = module_in(folder, {name: content, "l.tf": local(used='"yes"', other='"no"')})
    assert module.definition(module.blocks("data", 2)[0].whole).split("\n")[1:] == ['"yes"']
