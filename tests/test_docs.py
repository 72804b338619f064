"""The docs' examples run, and the docs, the manifest, the entry points and the rule list stay in step."""

import configparser
import re
import shlex
import textwrap
from importlib import import_module

import pytest
import yaml

import tfward
from support.repositories import LOCK, PROJECT, Folder, module
from support.tools import need
from tfward import cli, limits
from tfward.addresses.modules import parse_source
from tfward.addresses.patterns import matches_any
from tfward.commands.common import Parser
from tfward.policy import catalogue
from tfward.rules import allowed_sources

PAGES = {
    path.relative_to(PROJECT).as_posix(): path.read_text("utf-8")
    for path in (
        PROJECT / "README.md",
        PROJECT / "CHANGELOG.md",
        PROJECT / "CONTRIBUTING.md",
        *sorted(PROJECT.glob("docs/**/*.md")),
        PROJECT / "hooks/tfward/manual/rules.md",
    )
}
README, ALL_TEXT = PAGES["README.md"], "\n".join(PAGES.values())
HOOKS = {hook["id"]: hook for hook in yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_bytes())}


def blocks(language, text=ALL_TEXT):
    return list(map(textwrap.dedent, re.findall(rf"(?s)```{language}\n(.*?) *```", text)))


@pytest.fixture
def examples(folder):
    return folder.write(
        {f"examples/{name}": text for name, text in Folder(PROJECT / "examples").snapshot().items()}
    )


def test_the_readme_shows_the_real_output_of_the_failing_example(examples):
    command, _, output = blocks("console", README)[0].partition("\n")
    assert examples.tfward(*command.split()[2:]) == (1, output, "")


def test_the_passing_example(examples):
    assert examples.tfward("check", cwd="examples/passing") == (
        0,
        "No findings in 3 files (3 module calls)\n",
        "",
    )


def test_ci_runs_the_readmes_test_command():
    command = blocks("sh", README)[0].splitlines()[1]
    assert f"{command} || exit" in (PROJECT / ".ci/run").read_text().splitlines()


@pytest.mark.parametrize("rule", catalogue.RULES)
def test_each_rule_has_a_page_whose_examples_hold(folder, rule):
    result = folder.tfward("explain", rule)
    assert result.code == 0
    assert len(result.out.splitlines()) > 4
    for example in blocks("hcl", result.out):
        expected = [rule] if example.startswith("# fails") else []
        assert folder.write({"main.tf": example}).check().rules == expected


def test_the_rule_table_and_the_pages_list_the_catalogue():
    rows = re.findall(r"(?m)^\| (.*?) \| (\[`.*) \|$", PAGES["docs/rules.md"])
    listed = {
        name: (owner, "warning" if mark else "error")
        for owner, rules in rows
        for name, mark in re.findall(r"\[`(.*?)`\]\(.*?\)(\\\*)?", rules)
    }
    assert listed == {name: (rule.owner, rule.severity) for name, rule in catalogue.RULES.items()}
    assert re.findall(r"(?m)^## (.*)", PAGES["hooks/tfward/manual/rules.md"]) == list(catalogue.RULES)


def test_each_configuration_and_suppression_example_is_accepted(folder):
    folder.write({"main.tf": blocks("hcl", PAGES["docs/configuration.md"])[0]})
    folder.write({"keys/platform": ""})
    for example in blocks("toml"):
        rules = folder.write({".tfward.toml": example}).check().rules
        assert set(rules) <= {"source-not-allowed", "not-recorded"}


def test_the_pattern_table():
    rows = re.findall(
        r"(?m)^\| `(\S+/\S+)` \| (`.*) \| (`.*) \|$",
        PAGES["docs/configuration.md"].split("## Patterns")[1].split("##")[0],
    )
    assert len(rows) == 3
    for pattern, *columns in rows:
        for column, expected in zip(columns, (True, False), strict=True):
            addresses = [parse_source(source).address for source in re.findall("`(.*?)`", column)]
            assert {matches_any((pattern,), address) for address in addresses} == {expected}


def parser_of(name):
    parser = Parser(name, "")
    import_module(f"tfward.commands.{name.replace('-', '_')}.command").configure(parser)
    return parser


def test_each_command_line_in_the_docs_parses():
    lines = re.findall(r"(?m)(?:^|&& |\| )(tfward [^#&\n]*)", "".join(blocks("sh"))) + re.findall(
        r"`(tfward \w+ --[^`]*)`", ALL_TEXT
    )
    assert len(lines) > 20
    for _, name, *arguments in map(shlex.split, lines):
        if arguments[-1:] in (["--upgrade"], ["--ci"]):
            arguments.append({"--upgrade": "minor", "--ci": "github"}[arguments[-1]])
        parser_of(name).parse_args(arguments)


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_each_command_and_flag_is_documented(name):
    parser = parser_of(name)
    assert re.search(rf"tfward {name}\s", blocks("sh", README)[2])
    assert {flag for flag in re.findall(r"--[\w-]+", parser.format_usage()) if flag not in ALL_TEXT} == set()


def test_the_example_of_a_new_rule(folder, monkeypatch):
    names = dict(vars(allowed_sources))
    exec(blocks("python")[0], names)
    monkeypatch.setattr("tfward.rules.calls._CALL_CHECKS", (names["no_mercurial"],))
    monkeypatch.setitem(catalogue.RULES, "mercurial-source", catalogue.Rule(catalogue.ALLOWED_SOURCES, ""))
    rules = catalogue.rules_of(catalogue.ALLOWED_SOURCES)
    folder.write({"main.tf": module("hg::https://example.com/a")})
    assert cli.run_hook("tfward", [str(folder.path / "main.tf")], rules) == 1


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8").lower())
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", text):
            path = (PROJECT / name).parent / target
            assert path.exists(), f"{name}: {target}"
            assert not anchor or anchor in anchors(path), f"{name}: {target}#{anchor}"
    assert all(f"({name})" in README for name in PAGES if name.startswith("docs/"))


def size_in_the_docs(what):
    (row,) = [line for line in PAGES["docs/limits.md"].splitlines() if line.startswith(f"| {what} |")]
    return row.split(" | ")[1]


# The row in docs/limits.md -> what it must say
SIZES = {
    "A file": "{FILE_BYTES}",
    "Nesting": "{NESTING} levels",
    "A source, or an expression to evaluate": "{VALUE_CHARS} characters",
    "A registry's JSON answer": "{RESPONSE_BYTES}",
    "A provider's zip": "{PROVIDER_ZIP_BYTES}",
    "A provider, unpacked": "{PROVIDER_UNPACKED_BYTES}, or 256 MiB if that is over 200 times its zip",
    "A module's package": "{MODULE_BYTES}",
    "Files in an archive or package": "{ARCHIVE_ENTRIES}",
    "A path in a package": "{PATH_CHARS} bytes, and {NAME_CHARS} for a name",
    "A file that `diff` compares by line": "{DIFF_BYTES}",
    "Module calls under one root": "{MODULE_CALLS}",
    "Packages in a chain of calls": "{PACKAGE_LEVELS}",
    "One git command": "{GIT_SECONDS} seconds",
    "One download": "{DOWNLOAD_SECONDS} seconds",
    "A pause in a download": "{PAUSE_SECONDS} seconds",
    "A wait for `Retry-After`": "{RETRY_AFTER_SECONDS} seconds",
}
LIMITS = {
    name: limits.in_mib(value) if name.endswith("BYTES") else f"{value:,}"
    for name, value in vars(limits).items()
    if name.isupper() and name != "MIB"
}


@pytest.mark.parametrize("what", SIZES)
def test_each_size_in_the_docs_is_the_one_in_force(what):
    assert size_in_the_docs(what) == SIZES[what].format(**LIMITS)


@pytest.mark.parametrize("name", LIMITS)
def test_each_limit_has_a_row_in_the_docs(name):
    assert f"{{{name}}}" in " ".join(SIZES.values())


def test_each_hook_id_is_a_console_script_and_is_documented():
    setup = configparser.ConfigParser()
    setup.read(PROJECT / "setup.cfg")
    scripts = dict(re.findall(r"(\S+) = (\S+)", setup["options.entry_points"]["console_scripts"]))
    assert scripts.keys() >= {*catalogue.FILE_HOOKS, catalogue.LOCK_KEPT, catalogue.RELEASE}
    assert scripts.keys() == HOOKS.keys() - {"tfward-run"}
    for name, target in scripts.items():
        assert callable(getattr(import_module(target.split(":")[0]), target.split(":")[1]))
        assert HOOKS[name]["entry"].split()[0] == name
        assert f"`{name}`" in PAGES["docs/rules.md"]
    assert [name for name, hook in HOOKS.items() if hook["stages"] == ["manual"]] == [
        "tfward-lock",
        "tfward-pin",
        "tfward-run",
    ]


def test_the_version_is_the_same_everywhere():
    assert re.findall(r"(?m)^## (.*)", PAGES["CHANGELOG.md"])[0] == tfward.__version__
    assert f"v{tfward.__version__}" not in ALL_TEXT  # There is no such tag.


def test_the_help_has_the_readmes_jobs(folder):
    jobs = re.findall(r"(?m)^# (.*?):", blocks("sh", README)[2])
    assert re.findall(r"(?m)^(\w[\w ]*):$", folder.tfward("--help").out) == ["Check", *jobs]


CONFIGURATION = [
    "a.tf",
    "a.tofu",
    "a.tf.json",
    "a.tofu.json",
    "terraform.tfvars",
    "a.auto.tfvars.json",
    "a.tftest.hcl",
    "a.tofutest.json",
    LOCK,
]
OTHER_CALLS = ["terragrunt.hcl", "terragrunt.hcl.json", "root.hcl", "a.yaml", "a.yml"]
POLICY = [".tfward.toml", ".tfward/platforms.json", ".tfward/baseline.json"]


@pytest.mark.parametrize("name", ["tfward", "tfward-pin", *catalogue.FILE_HOOKS])
def test_each_hook_is_given_every_file_that_can_have_a_finding(name):
    files = [prefix + file for prefix in ("", "a/") for file in CONFIGURATION + OTHER_CALLS + POLICY]
    assert [file for file in files if not re.search(HOOKS[name]["files"], file)] == []
    assert not re.search(HOOKS[name]["files"], "README.md")


@pytest.mark.parametrize("name", ["tfward", *catalogue.FILE_HOOKS, catalogue.LOCK_KEPT])
def test_each_hook_runs_on_a_commit_that_only_deletes(name):
    assert HOOKS[name]["always_run"]


@pytest.mark.slow
def test_the_projects_own_configuration_is_valid(repo):
    repo.write({"readme.yaml": blocks("yaml", PAGES["docs/rules.md"])[0]})
    repo.run("pre-commit", "validate-config", "readme.yaml", PROJECT / ".pre-commit-config.yaml")
    repo.run("pre-commit", "validate-manifest", PROJECT / ".pre-commit-hooks.yaml")
    assert repo.run(need("actionlint"), PROJECT / ".github/workflows/tests.yml").out == ""


def test_explain_lists_what_enforcing_a_rule_brings_along(folder):
    assert "also enforces: escapes-package, not-recorded\n" in folder.tfward("explain", "content-changed").out
