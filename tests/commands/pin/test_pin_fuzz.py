"""Whatever the file, `pin` gives no traceback, breaks nothing, and changes only pins.

TFWARD_FUZZ=N multiplies the number of cases, and moves to other seeds.
"""

import json
from collections import Counter
from random import Random

import pytest
import yaml

from support.mutations import SCALE
from support.pins import UNIT, VPC, YAML, block, expand, git
from support.repositories import module
from tfward.model import Failure
from tfward.remote.git_remotes import Remote
from tfward.remote.modules import ModuleLookup

PIECES = [
    *"{}[]\"'\\#,:=?&*!|>- \t\n\0é\udcff",
    "\r\n",
    "/*",
    "*/",
    "/* a\nb */",
    " # v1.0.0",
    "${",
    "9" * 5000,
]
PIECES += ["version", "null", "&a ", "*a", "---\n", "%2", "depth=1&", "\n    ", "<<E\n", "\nE\n", "\ufeff"]
FLOW = YAML.removesuffix("\n    source: ")
SAMPLES = {
    "main.tf": [
        block(VPC, 'version = "~> 1.0" # why', "count   = 1") + git("?ref=stable&depth=1"),
        'module "a" { source = "acme/vpc/aws" }\n' + block('source  = "<git>"', 'version = "1.0.1"'),
        'locals {\n  v = "1.0.0"\n}\n' + module("<git>?ref=v${local.v}") + module("acme/vpc/aws", name="b"),
    ],
    "a.tf.json": [
        json.dumps({"module": {"a": {"source": "acme/vpc/aws"}, "b": {"version": 1, "source": "<git>"}}}),
        json.dumps({"module": {"a": {"source": "<git>", "version": "1.0.1", "n": 1}}}, indent=1),
    ],
    "terragrunt.hcl": [UNIT % "${local.base}//dns?ref=main", UNIT % "tfr:///acme/vpc/aws?version=1.0.0"],
    "a.yaml": [
        YAML + "acme/vpc/aws # ours\n  name: a\n",
        YAML + "<git>\n    version: 1.0.1\n",
        FLOW + " {source: <git>, version: 1.0.1, a: b}\n",
        FLOW + " {\n    source: acme/vpc/aws,\n    a: b\n  }\n",
    ],
}
MODES = [[], [], ["--pin=sha"], ["--upgrade=minor"], ["--to=1.1.0", "--source=*"]]


@pytest.fixture(autouse=True)
def _sources_in_memory(monkeypatch, remote):
    """A mutated address could name any host, so none is contacted."""
    known = Remote(remote.path.as_uri())

    def only_ours(lookup, source):
        if source.url != remote.path.as_uri():
            raise Failure("there is no such repository")
        return known

    monkeypatch.setattr(ModuleLookup, "remote", only_ours)
    monkeypatch.setattr(ModuleLookup, "versions", lambda *_: ["1.0.0", "1.0.1", "1.1.0", "2.0.0"])


def mutate(random, text):
    """It spares the head of a manifest, without which there would be nothing to pin."""
    first = max(0, text.find("module:"))
    for _ in range(random.randint(1, 2)):
        start = random.randint(first, len(text))
        text = text[:start] + random.choice(["", *PIECES]) + text[start + random.choice([0, 0, 0, 1, 4]) :]
    return text


def without_pin(name, content):
    """What another parser makes of a file, apart from the pins. None if it has no opinion."""
    try:
        if name.endswith(".json"):
            data = json.loads(content)
            calls = list(data["module"].values())
        else:
            data = yaml.safe_load(content)
            calls = [data["spec"]["module"]]
        for call in calls:
            call.pop("source", None)
            call.pop("version", None)
    except (ValueError, yaml.YAMLError, AttributeError, KeyError, TypeError):
        return None
    return data


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_files(folder, remote, name):
    random, path = Random(f"{name} {SCALE}"), folder.path / name
    changed = 0
    for _ in range(60 * SCALE):
        text = expand(mutate(random, random.choice(SAMPLES[name])), remote)
        before, flags = text.encode("utf-8", "surrogateescape"), random.choice(MODES)
        policy = [flag for flag in flags if flag.startswith("--pin")]
        old_rules = Counter(folder.write({name: before}).check(*policy).rules)
        preview = folder.tfward("pin", "--dry-run", *flags)
        result = folder.tfward("pin", *flags)
        after = path.read_bytes()
        if after == before:
            continue
        changed += 1
        new_rules = Counter(folder.check(*policy).rules)
        assert new_rules <= old_rules, ascii(text)
        if result.code == 0 and not flags:
            assert new_rules.keys() <= {"lookalike-source", "insecure-source"}, ascii(text)
        if name.endswith((".json", ".yaml")) and (rest := without_pin(name, before)):
            assert without_pin(name, after) == rest, ascii(text)
        if "will not apply" not in preview.err:
            folder.write({name: before}).run("git", "apply", input=preview.out.encode())
            assert path.read_bytes() == after, ascii(text)
        folder.tfward("pin", *flags)
        assert path.read_bytes() == after, ascii(text)
    assert changed >= 3 * SCALE


@pytest.mark.parametrize("odd", ["9" * 5000, "\udcff"], ids=["long", "stray"])
@pytest.mark.parametrize(
    "content",
    [
        module("acme/vpc/aws", ">= 1.<odd>"),
        block(VPC, "version = <odd>"),
        module("<git>", "1.0.<odd>"),
        git("?ref=v1.<odd>.0"),
        git("?ref=v1.0.0&depth=<odd>", " # v<odd>"),
    ],
    ids=range(5),
)
def test_a_long_number_or_a_stray_byte(folder, remote, content, odd):
    folder.write(
        {"main.tf": expand(content, remote).replace("<odd>", odd).encode("utf-8", "surrogateescape")}
    )
    assert folder.tfward("pin", "--upgrade=major").code in (0, 1, 2)
    assert folder.tfward("pin", "--to", f"1.{odd}.0").code in (1, 2)
