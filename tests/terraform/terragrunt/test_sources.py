"""What a Terragrunt `source` comes to, and how it is judged."""

import pytest

from support.estates import units_of
from support.repositories import GIT


def terraform(source, version=None):
    pinned = f"  version = {version}\n" if version else ""
    return f"terraform {{\n  source = {source}\n{pinned}}}\n"


def ref(expression):
    return f'"{GIT}?ref=${{{expression}}}"'


def check(folder, content):
    return folder.write({"terragrunt.hcl": content}).check()


@pytest.mark.parametrize(
    ("source", "rules"),
    [
        ('"https://github.com/acme/mods.git//vpc?ref=v1.2.3"', []),
        ('"https://gitlab.com/acme/mods.git//vpc?ref=v1.2.3"', []),
        ('"https://bitbucket.org/acme/mods.git//vpc?ref=main"', ["moving-ref"]),
        ('"https://git.example.com/acme/mods.git?ref=v1.2.3"', ["unpinned-archive"]),
        ('"gitlab.example.com/acme/net?ref=main"', ["invalid-source"]),
        ('"../net?ref=main"', []),
        (ref('get_env("REF", "v1.2.3")'), []),
        (ref('get_env("REF", "main")'), ["moving-ref"]),
        (ref('get_env("ENV", "prod") == "prod" ? "v1.2.3" : "main"'), ["moving-ref"]),
        (ref('{ prod = "v1.2.3", dev = "main" }[get_env("ENV", "prod")]'), ["moving-ref"]),
        (ref('feature.new.value ? "main" : "v1.2.3"'), ["moving-ref"]),
        (f'get_env("ENV", "dev") == "prod" ? "{GIT}?ref=v1.2.3" : "../x"', []),
        (f'format("%s//net?ref=%s", "{GIT}", "v1.2.3")', []),
        ('format("%s?ref=main", run_cmd("echo"))', ["moving-ref"]),
        ('"${run_cmd("echo")}?ref=v1.2.3"', []),
        ('get_env("A") == "" ? get_env("B") : "${get_env("C")}/x"', ["dynamic-source"]),
        ('"${local.cycle}?ref=v1.2.3"', ["dynamic-source"]),
    ],
)
def test_verdicts(folder, source, rules):
    before = 'feature "new" {\n  default = false\n}\nlocals {\n  cycle = local.cycle\n}\n'
    assert check(folder, before + terraform(source)).rules == rules


def test_the_environment_is_not_consulted(folder, monkeypatch):
    monkeypatch.setenv("REF", "v1.2.3")
    assert check(folder, terraform(ref('get_env("REF", "main")'))).rules == ["moving-ref"]


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ('get_env("REF")', 'it depends on get_env("REF")'),
        ('run_cmd("touch", "ran")', "it depends on run_cmd()"),
        ("dependency.a.outputs.ref", "it depends on dependency.a.outputs"),
        ("values.ref", "it depends on values that no stack in this repository sets"),
        ('read_terragrunt_config("../../out.hcl").locals.r', "it reads a file outside the repository"),
        (
            'read_terragrunt_config(find_in_parent_folders("out.hcl")).locals.r',
            'no folder above it has "out.hcl"',
        ),
        ('read_terragrunt_config("loop.hcl").locals.r', "it is defined in terms of itself"),
    ],
)
def test_reasons(folder, expression, reason):
    files = {
        "../out.hcl": 'locals {\n  r = "v1.2.3"\n}\n',
        "a/loop.hcl": 'locals {\n  r = read_terragrunt_config("loop.hcl").locals.r\n}\n',
        "a/terragrunt.hcl": terraform(ref(expression)),
    }
    (call,) = units_of(folder.write(files))["a"].calls
    assert call.source.reason == reason


@pytest.mark.parametrize(
    ("source", "fixed"),
    [("acme/net/aws", "tfr:///acme/net/aws"), ("tf.example.com/a/b/c//d", "tfr://tf.example.com/a/b/c//d")],
)
def test_a_registry_address_beside_a_version_needs_the_tfr_form(folder, source, fixed):
    (finding,) = check(folder, terraform(f'"{source}"', '"0.0.5"')).findings
    assert finding["fix"] == f'remove version, and write source = "{fixed}?version=0.0.5"'


@pytest.mark.parametrize(
    ("query", "version", "rules"),
    [
        ("", '"1.4.0"', []),
        ("", '"~> 1.4"', ["floating-version"]),
        ("", 'get_env("V")', ["dynamic-source"]),
        ("?version=1.4.0", '"1.4.0"', ["version-on-non-registry"]),
    ],
)
def test_a_version_beside_a_tfr_source(folder, query, version, rules):
    assert check(folder, terraform(f'"tfr:///acme/net/aws{query}"', version)).rules == rules


def test_a_pin_does_not_hold_the_path_of_the_clone(folder):
    source = '"${get_repo_root()}/modules//vpc"'
    (call,) = units_of(folder.write({"a/terragrunt.hcl": terraform(source)}))["a"].calls
    assert call.pin == (source,)


def test_a_ref_is_traced_to_the_file_that_sets_it(folder):
    reads = 'locals {\n  e = read_terragrunt_config(find_in_parent_folders("env.hcl"))\n}\n'
    files = {
        "_env/app.hcl": reads + terraform(ref("local.e.locals.v")),
        "prod/env.hcl": 'locals {\n  v = "v1.2.3"\n}\n',
        "prod/app/terragrunt.hcl": 'include {\n  path = "../../_env/app.hcl"\n}\n',
    }
    (call,) = units_of(folder.write(files))["prod/app"].calls
    literal = call.source.literal_at(len(f"{GIT}?ref="), len(call.source.text))
    assert call.source.span.path.endswith("_env/app.hcl")
    assert literal.path.endswith("prod/env.hcl")
    assert literal.line == 2
    assert call.source.files == {call.source.span.path, literal.path}
