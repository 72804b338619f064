"""Mutated input never gives a traceback, and never hides a module that Terraform would install unpinned.

TFWARD_FUZZ=N multiplies the number of cases, and moves to other seeds.
"""

import json
import shutil

import pytest

from support import generated_hcl
from support.mutations import PIECES, SCALE, mutate
from support.repositories import GIT, LOCK, PROJECT, SHA, Repository, locked, module, requires
from support.tools import need
from tfward.addresses import versions
from tfward.addresses.modules import parse_source
from tfward.addresses.patterns import matches_any
from tfward.addresses.providers import parse_provider
from tfward.addresses.terragrunt import parse_terragrunt_source
from tfward.text.redaction import redact

pytestmark = pytest.mark.slow


def column(table, field):
    rows = json.loads((PROJECT / f"tests/conformance/{table}.json").read_bytes())
    return [row[field] for row in rows if isinstance(row[field], str)]


def test_addresses(random):
    sources, kinds = [*column("module-sources", "source"), "tfr:///a/b/c?version=1"], set()
    for _ in range(3000 * SCALE):
        text = mutate(random, random.choice(sources))
        for source in (parse_source(text), parse_terragrunt_source(text, in_stack=False)):
            kinds.add(source.kind)
            if source.address:
                matches_any((text, "github.com/acme/*"), source.address)
        parse_provider(text)
        redact(text)
    assert len(kinds) == 10


def test_an_exact_constraint_admits_at_most_one_version(random):
    constraints = column("module-versions", "version") + column("provider-constraints", "constraint")
    offered = [
        versions.parse_version(f"{a}.{b}.{c}") for a in (1, 2, 5) for b in (0, 2, 21) for c in (0, 3, 4)
    ]
    for _ in range(3000 * SCALE):
        text = mutate(random, random.choice(constraints), [*"0123456789.,<>=~! v-+", "٣", "²"])
        versions.is_normalized_constraint(text)
        versions.are_disjoint(text, random.choice(constraints))
        clauses = versions.module_clauses(text) or ()
        if versions.only_candidate(clauses):
            assert sum(versions.module_clauses_admit(clauses, version) for version in offered) <= 1, text


OFFERED = ("1.0.0", "1.0.1", "1.1.0", "2.0.0")
OPERATOR = "apiVersion: app.terraform.io/v1alpha2\nkind: Module\n"
SAMPLES = {
    "main.tf": 'locals {\n  a = { b = ["1"] }\n}\n'
    + module(f"{GIT}?ref=${{local.a.b[0]}}", "1")
    + requires(),
    "a.tf.json": json.dumps(
        {"module": {"m": {"source": "a/b/c", "version": "${var.v}"}}, "variable": {"v": {"default": 1}}}
    ),
    LOCK: locked("h1:a", "zh:b").replace("  hashes", '  constraints = ">= 1.0.0"\n  hashes'),
    "terragrunt.hcl": "include {\n  path = find_in_parent_folders()\n}\n"
    'terraform {\n  source = "${include.locals.a}?ref=a"\n}\n',
    "a.tftest.hcl": 'run "r" {\n  # tfward: ignore[a] b\n  module {\n    source = "a/b/c"\n  }\n}\n',
    "a.yaml": OPERATOR + "spec: &a\n  module: {source: a/b/c, version: 1}\n",
    ".tfward.toml": 'exclude = ["a/*"]\nallow-modules = ["a/*"]\n'
    '[[override]]\npaths = ["b"]\nrules.short-sha = "off"\n',
    ".tfward/platforms.json": '{"format": 1, "providers": '
    '{"a/b/c": {"1": {"a_b": {"evidence": "claimed", "h1": "h1:a"}}}}}',
}


@pytest.mark.parametrize("name", SAMPLES)
def test_files(folder, random, name):
    codes = set()
    folder.write({LOCK: SAMPLES[LOCK]})
    for _ in range(150 * SCALE):
        text = SAMPLES[name] + (generated_hcl.body(random) if name == "main.tf" else "")
        codes.add(folder.write({name: mutate(random, text)}).check().code)
    assert {1} <= codes <= {0, 1, 2}


def test_reviews(folder, random):
    sample = (
        SAMPLES["main.tf"]
        + 'variable "v" {\n  type = map(object({ a = optional(bool, true) }))\n  default = {}\n}\n'
    )
    sample += (
        'provider "helm" {\n  k = { exec = local.a }\n}\nmoved {\n  from = a.b\n}\ndata "external" "e" {}\n'
    )
    folder.write({"old/main.tf": sample})
    codes = {
        folder.write({"new/main.tf": mutate(random, sample)}).tfward("diff", "old", "new").code
        for _ in range(150 * SCALE)
    }
    assert codes == {0, 1, 2}


@pytest.fixture
def vpc(registry):
    for version in OFFERED:
        registry.add_module("acme/vpc/aws", version, {"main.tf": ""})


# No mutation can reach the source, so Terraform never sees another host.
def with_sources(text):
    return text.replace("§", "acme/vpc/aws")


def disguises(random):
    floating, pinned = 'module "f" {\n  source = "§"\n}\n', module("§", "1.0.0")
    constraint = random.choice(["~> 1.0", "~> 1.0.0", ">= 1.0.0, < 2.0.0", "<= 1.1.0", ">= 1.0.0, <= 1.0.0"])
    return random.choice(
        [
            f"/*\n{floating}*/\n{pinned}",
            f"locals {{\n  a = <<E\n{floating}E\n}}\n{pinned}",
            f"locals {{\n  a = <<-E\n  ${{1}} E\n}}\n{floating}locals {{\n  E\n}}\n",
            f'locals {{\n  a = "$${{" # }}\n}}\n# module "f" {{ source = "§" }}\n{pinned}',
            f'locals {{\n  v = "{constraint}"\n}}\n' + module("§", "${local.v}"),
            *[module("§", constraint)] * 3,
            floating,
            pinned,
        ]
    )


def installed(folder, registry, offered):
    """The version that Terraform takes for each call, or None if it refuses the configuration."""
    listed = [{"version": version} for version in offered]
    registry.routes["/modules/acme/vpc/aws/versions"] = {"modules": [{"versions": listed}]}
    shutil.rmtree(folder.path / ".terraform", ignore_errors=True)
    if folder.run(need("terraform"), "get", check=False).code:
        return None
    manifest = json.loads(folder.snapshot().get(".terraform/modules/modules.json", '{"Modules": []}'))
    return {entry["Key"]: entry["Version"] for entry in manifest["Modules"] if entry["Key"]}


def test_a_floating_call_takes_another_version_when_one_is_withdrawn(folder, registry, vpc):
    folder.write({"main.tf": module("acme/vpc/aws", "~> 1.0")})
    assert installed(folder, registry, OFFERED) == {"m": "1.1.0"}
    assert installed(folder, registry, OFFERED[:2]) == {"m": "1.0.1"}


def test_tfward_never_passes_what_terraform_installs_unpinned(folder, random, registry, vpc):
    pieces = [piece for piece in PIECES if piece not in ("@", ":", "::", "/", ".", "..", "//")]
    compared = 0
    for _ in range(1500 * SCALE):
        text = disguises(random)
        if random.random() < 0.8:
            text = mutate(random, text, pieces)
        is_source_intact = text.count('"§"') == text.count("§")
        if not is_source_intact or folder.write({"main.tf": with_sources(text)}).check().code:
            continue
        # Only a call that Terraform did install counts as a comparison.
        for key, version in (installed(folder, registry, OFFERED) or {}).items():
            assert installed(folder, registry, set(OFFERED) - {version}) is None, f"{key} floats in {text}"
            compared += 1
        if compared >= 30 * SCALE:
            return
    pytest.fail(f"Terraform installed only {compared} of the calls that tfward passed")


def test_the_rewriter_keeps_files_readable_and_settles(folder, random, vpc, tmp_path):
    remote = Repository(tmp_path / "remote")
    remote.commit({"main.tf": ""}, tag="v1.0.0")
    samples = [
        ("main.tf", module("§", "~> 1.0", extra="  a = [\n    1, # b\n  ] # c\n")),
        ("main.tf", 'module "m" { source = "§" } # a\n' + module("§", name="n")),
        ("main.tf", module("¶", "1.0.0", extra="  a = <<E\nb\nE\n")),
        ("main.tf", module(f"¶?depth=1&ref={SHA}")),
        ("a.tf.json", '{"module": {"m": {"source": "§"}, "n": {"version": "1.0.0", "source": "¶"}}}'),
        (
            "a.yaml",
            OPERATOR + "spec:\n  module:\n    source: \"§\"\n    version: '> 1'\n",
        ),
    ]
    layout, rewritten = [*" \t\n#,{}", "\r\n", "/* a */", "/*\n*/", " # a", " // v1.0.0", "(", ")"], 0
    for _ in range(160 * SCALE):
        name, sample = random.choice(samples)
        text = mutate(random, sample, layout)
        if text.count('"§"') != text.count("§") or text.count('"¶') != text.count("¶"):
            continue
        text = with_sources(text).replace("¶", remote.source())
        was_readable = folder.write({name: text}).check().code < 2
        code, after = folder.tfward("pin", "--pin=sha").code, folder.read(name)
        rewritten += after != text
        checked = folder.check("--pin=sha", "--select=tfward-pinned-modules,tfward-no-git-version").code
        assert not was_readable or checked <= min(code, 1), text
        folder.tfward("pin", "--pin=sha")
        assert folder.read(name) == after, text
        folder.write({name: None})
    assert rewritten > 15
