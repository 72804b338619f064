"""Files are read as Terraform reads them."""

import json

import pytest

from support.repositories import GIT, module

FLOATING = module("acme/vpc/aws", "~> 1.0")
PINNED = module("acme/vpc/aws", "1.0.0")


def only(**arguments):
    return 'module "m" {\n' + "".join(f"  {name} = {value}\n" for name, value in arguments.items()) + "}\n"


def as_json(**body):
    return json.dumps({"module": {"m": body}})


def versioned(expression):
    return only(source='"acme/vpc/aws"', version=expression)


@pytest.mark.parametrize(
    "before",
    [
        # https://github.com/bridgecrewio/checkov/issues/6947
        'locals {\n  a = provider::acme::slug("x")\n}\n',
        "locals {\n  a = (var.b\n    .c)\n  d = { for k in var.e : k\n    => k }\n}\n",
        "\ufeff",
        'locals {\n  größe = "é"\n}\n',
        'locals {\n  a = <<_EOF\n}\nmodule "x" {\n_EOF\n}\n',
        'locals {\n  a = <<-EOT\n    ${join("}", [<<IN\nEOT\nIN\n])}\n    EOT\n}\n',
        'locals {\n  a = "$${"\n  b = "%%{ ${"}"} \\" #"\n}\n',
        '/* module "x" {\n */ # }\n// {\n',
        '# a\rmodule "x" {\n',
        b"# caf\xe9\n",
    ],
)
def test_valid_hcl_elsewhere_never_stops_the_check(folder, before):
    content = (before if isinstance(before, bytes) else before.encode()) + FLOATING.encode()
    for saved in (content, content.replace(b"\n", b"\r\n")):
        assert folder.write({"main.tf": saved}).check().rules == ["floating-version"]


@pytest.mark.parametrize(
    "content",
    [
        f'module /* c */ "m" {{\n source = /* a\n b */ "{GIT}"\n}}\n',
        f'module m {{\n\tsource\t=\t"{GIT}"\n}}\n',
        f'module"\\u006d"{{source="{GIT}"}}',
        only(source='"\\u0067it::https://git.example.com/dns.git"'),
        only(source=f'("{GIT}")'),
        only(source=f'"{GIT}"', count=0),
        only(source=f'"${{"{GIT}"}}"'),
        only(source=f'<<EOT\n${{"{GIT}" ~}}\nEOT'),
    ],
)
def test_spellings_of_one_call(folder, content):
    (finding,) = folder.write({"main.tf": content}).check().findings
    assert finding["rule"] == "moving-ref"
    assert finding["subject"] == "module.m"


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ('\nmodule "m" {\n  source = "./a"\n', 2, "never closed"),
        ("\n<<<<<<< HEAD\na = 1\n=======\n>>>>>>> other\n", 2, "merge conflict"),
        ('module "m" {\n<<<<<<< HEAD\n}\n', 2, "merge conflict"),
        (PINNED.encode("utf-16"), 1, "UTF-16"),
        (PINNED.encode("utf-16-le"), 1, "UTF-16"),
        (PINNED.replace("\n", "\r"), 1, "lone CR"),
        ("# note\r" + PINNED.replace("\n", "\r"), 1, "lone CR"),
        ('module "m" {\n  source = "./a"\n  source = "./b"\n}\n', 3, '"source" is set twice'),
        ('module "m"\n{\n}\n', 1, "same line"),
        ('module "m" {\n  "source" = "./a"\n}\n', 2, "unquoted name"),
        ('module "m" {\n  source = ".\\modules"\n}\n', 2, "backslash"),
        ('module "m" {\n  source = "./a\n}\n', 2, "string is not closed"),
        (b'module "m" {\n  source = "./caf\xe9"\n}\n', 2, "not UTF-8"),
        ('module "m" {\n  source\u00a0= "./a"\n}\n', 2, "U+00A0"),
        ("locals {\n  a = <<EOT\n}\n", 2, "heredoc is never closed"),
        ("/* open\n", 1, "comment is never closed"),
        ("module {\n}\n", 1, "1 label"),
    ],
)
def test_a_broken_file_is_unreadable_and_the_rest_is_checked(folder, content, line, cause):
    result = folder.write({"a.tf": content, "b.tf": FLOATING.replace('"m"', '"other"')}).check()
    assert result.code == 2
    assert result.rules == ["unreadable", "floating-version"]
    assert result.findings[0]["line"] == line
    assert cause in result.findings[0]["message"]


BODY = '{"source": "acme/vpc/aws"}'


@pytest.mark.parametrize(
    ("content", "rules"),
    [
        (f'{{"module": {{"m": {BODY}}}}}', ["floating-version"]),
        (f'{{"module": [{{"m": {BODY}}}]}}', ["floating-version"]),
        (f'{{"module": {{"m": [{BODY}]}}}}', ["floating-version"]),
        (f'[{{"//": "note"}}, {{"module": {{"m": {BODY}}}}}]', ["floating-version"]),
        (f'{{"module": {{"a": {BODY}}}, "module": {{"b": {BODY}}}}}', ["floating-version"] * 2),
        (f'{{"module": {{"m": [[{BODY}, {{"version": "1.0.0"}}]]}}}}', []),
        ('{"module": {"m": null}}', []),
        (as_json(source="acme/vpc/aws", version=5.10), []),
        (as_json(source=f"{GIT}?ref=v1.0.0", version=None), []),
        (
            '{"locals": {"v": "~> 1"}, "module": {"m": {"source": "a/b/c", "version": "${local.v}"}}}',
            ["floating-version"],
        ),
        ('{"module": {"m": {"source": "a/b/c", "version": "1", "version": "2"}}}', ["unreadable"]),
        ('{"module": null}', ["unreadable"]),
        ('{"module": {"//": "note"}}', ["unreadable"]),
        ("\ufeff{}", ["unreadable"]),
        ('{"a": 1,}', ["unreadable"]),
        ("", ["unreadable"]),
    ],
)
# https://github.com/mondoohq/mql/issues/9456
@pytest.mark.parametrize("name", ["main.tf.json", "main.tofu.json"])
def test_json(folder, name, content, rules):
    assert folder.write({name: content}).check().rules == rules


@pytest.mark.parametrize(
    "name",
    [
        ".a.tf",
        "b.tf~",
        "#c.tf#",
        "f.TF",
        "l.tf.JSON",
        "j.tf/x.txt",
        ".terraform/m/a.tf",
        ".terragrunt-cache/a.tf",
    ],
)
def test_files_that_are_not_read(folder, name):
    assert folder.write({name: FLOATING}).check().rules == []


# https://github.com/mondoohq/mql/issues/9456
@pytest.mark.parametrize("name", ["#d.tf", "~e.tf", "_h.tf", "G.tf", "b.tofu"])
def test_files_that_are_read(folder, name):
    assert folder.write({name: FLOATING, "a.tf": module("./a", name="a")}).check().rules == [
        "floating-version"
    ]


def test_a_file_that_only_terraform_reads_is_still_judged(folder):
    (finding,) = folder.write({"x.tf": FLOATING, "x.tofu": PINNED}).check().findings
    assert finding["path"] == "x.tf"
    assert "as Terraform reads it" in finding["message"]


@pytest.mark.parametrize(
    ("base", "overrides", "rules"),
    [
        (FLOATING, {"override.tf": only(version='"1.0.0"')}, []),
        (PINNED, {"a_override.tf": only(version="null")}, ["floating-version"]),
        (PINNED, {"_override.tf.json": as_json(version=">= 1")}, ["floating-version"]),
        (PINNED, {"override.tofu": only(source='"./a"')}, ["version-on-non-registry"]),
        (module(GIT, "1.0.0"), {"override.tf": only(source='"acme/vpc/aws"')}, []),
        (PINNED, {"Z_override.tf": only(version='"~> 1"'), "a_override.tf": only(version='"2"')}, []),
        (
            PINNED,
            {"override.tf": only(version='"2"'), "override.tf.json": as_json(version="> 1")},
            ["floating-version"],
        ),
        (PINNED, {"override.tf": only(version='"~> 1"') + only(version='"2"')}, []),
        (PINNED, {"my-override.tf": only(version='"2"')}, ["invalid-source"]),
    ],
)
def test_overrides_are_merged_whichever_file_is_named(repo, base, overrides, rules):
    repo.stage({"main.tf": base, **overrides})
    assert repo.check().rules == rules
    if "my-override.tf" not in overrides:
        for name in ("main.tf", *overrides):
            assert repo.check(name).rules == rules


VARIABLE = 'variable "v" {\n  default = "1.0.0"\n}\n'


@pytest.mark.parametrize(
    ("expression", "others", "rules"),
    [
        ("local.v", {"l.tf": 'locals {\n  v = "1.0.0"\n}\n'}, []),
        (
            '"~> ${local.a.b[0]}"',
            {"l.tf": 'locals {\n  a = { b = ["1.0"], c = timestamp() }\n}\n'},
            ["floating-version"],
        ),
        (
            "local.v",
            {"l.tf": 'locals {\n  v = "1"\n}\n', "override.tf": 'locals {\n  v = "> 1"\n}\n'},
            ["floating-version"],
        ),
        ("var.v", {"v.tf": VARIABLE}, []),
        ("var.v", {"v.tf": VARIABLE, "terraform.tfvars": 'v = "> 1"\n'}, ["floating-version"]),
        (
            "var.v",
            {"v.tf": VARIABLE, "terraform.tfvars": 'v = "> 1"\n', "a.auto.tfvars.json": '{"v": "2"}'},
            [],
        ),
        ("var.v", {"v.tf": VARIABLE, "prod.tfvars": 'v = "> 1"\n'}, ["floating-version"]),
        ("var.v", {"v.tf": 'variable "v" {}\n'}, ["dynamic-source"]),
        ("local.v", {"l.tf": "locals {\n  v = local.v\n}\n"}, ["dynamic-source"]),
        ('lower("1.0.0")', {}, []),
        ('true ? "1.0.0" : "> 1"', {}, []),
        ('"1.0.0%{ if true }, > 1%{ endif }"', {}, ["invalid-version"]),
        ("<<EOT\n1.0.0\nEOT", {}, []),
    ],
)
def test_locals_and_variables(repo, expression, others, rules):
    repo.stage({"main.tf": versioned(expression), **others})
    for name in ("main.tf", *others.keys() - {"prod.tfvars"}):
        assert repo.check(name).rules == rules


def test_version_in_the_escaping_block_is_no_constraint(folder):
    content = module("acme/vpc/aws", extra='  _ {\n    version = "1.0.0"\n  }\n')
    assert folder.write({"main.tf": content}).check().rules == ["floating-version"]


def test_what_git_ignores_is_skipped_and_untracked_files_are_not(repo):
    repo.write({".gitignore": "vendor/\n", "vendor/a.tf": FLOATING, "new.tf": FLOATING})
    assert [finding["path"] for finding in repo.check().findings] == ["new.tf"]


def test_a_hook_does_not_see_an_untracked_override(repo):
    repo.stage({"main.tf": FLOATING}).write({"override.tf": only(version='"1.0.0"')})
    assert repo.check("--hook", "main.tf").rules == ["floating-version"]


def test_a_hook_with_no_files_checks_nothing(repo):
    assert repo.stage({"main.tf": FLOATING}).tfward("check", "--hook") == (0, "", "")


def test_crlf_and_a_space_in_the_path_give_the_same_findings(folder):
    """https://github.com/antonbabenko/pre-commit-terraform/issues/648"""
    name = "envs/dev one/main.tf"
    clean = folder.write({name: FLOATING}).check(name).findings
    assert folder.write({name: FLOATING.replace("\n", "\r\n")}).check(name).findings == clean
    assert clean[0]["path"] == name
