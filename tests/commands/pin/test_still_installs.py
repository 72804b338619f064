"""A source that the real tool installs still installs after `pin`, and gives the code that was meant."""

import pytest

from support.mutations import SCALE
from support.tools import need, posix_only
from support.units import source as unit_block

pytestmark = posix_only

REPOSITORIES = [
    "github.com/acme/mods",
    "github.com/acme/mods.git",
    "git::github.com/acme/mods",
    "git::https://github.com/acme/mods.git",
    "git@github.com:acme/mods.git",
    "git::ssh://git@git.example.com/acme/mods.git",
    "git::file://<dir>/acme/mods",
]
IN_TERRAGRUNT = ["gitlab.com/acme/mods", "ssh://git@git.example.com/acme/mods.git", "git::../acme/mods"]
ADDRESSES = {
    "module": REPOSITORIES,
    "unit": REPOSITORIES + IN_TERRAGRUNT,
    "terraform": REPOSITORIES
    + IN_TERRAGRUNT
    + ["https://github.com/acme/mods", "https://gitlab.com/acme/mods"],
}
REFS = ["", "main", "feature/x", "<short>", "<sha>", "v1.0.0", "queue/v1.0.0", "v3.4", "refs/tags/v3.4"]
UPGRADES = {"v1.0.0": "v1.1.0", "queue/v1.0.0": "queue/v1.1.0", "v3.4": "v3.5"}


def spelling(random, block):
    ref = random.choice(REFS).replace("/", random.choice(["/", "%2F"]))
    parameters = [f"ref={ref}"] * bool(ref) + ["depth=1"] * (random.random() < 0.25)
    random.shuffle(parameters)
    query = "?" * bool(parameters) + "&".join(parameters)
    ending = random.choice(
        [query, f"//queue{query}", f"//queue/fifo{query}", f"/queue{query}", f"{query}//queue"]
    )
    return random.choice(ADDRESSES[block]) + ending


@pytest.mark.parametrize("block", ADDRESSES)
def test_random_spellings(hosted, random, block):
    need("terraform")
    installing = 0
    while installing < 10 * SCALE:
        written = hosted.expand(spelling(random, block))
        project = hosted.project(block, written)
        before = hosted.install(project)
        if before is None:
            continue
        installing += 1
        revision, directory = before
        policy = random.choice(["--pin=tag", "--pin=sha"])
        pinned = project.tfward("pin", policy)
        assert pinned.code == 0, (written, pinned.text)
        assert hosted.install(project) == before, (written, project.snapshot())
        assert project.check(policy).code == 0, (written, project.snapshot())
        project.tfward("pin", policy, "--upgrade=minor")
        upgraded = UPGRADES.get(revision, revision), directory
        assert hosted.install(project) == upgraded, (written, project.snapshot())


@pytest.mark.parametrize(
    ("before", "flags", "after", "revision"),
    [
        ("//queue?ref=v3.4", [], "//queue?ref=refs%2Ftags%2Fv3.4", "v3.4"),
        ("//queue?ref=queue%2Fv1.0.0", ["--upgrade=minor"], "//queue?ref=queue%2Fv1.1.0", "queue/v1.1.0"),
        ("?ref=v1.0.0//queue", ["--upgrade=minor"], "?ref=v1.1.0//queue", "v1.1.0"),
        ("?ref=v1.0.0&depth=1//queue", [], "?ref=v1.0.0//queue", "v1.0.0"),
        ("//queue?depth=1&ref=v1.0.0", ["--to=1.1.0"], "//queue?ref=v1.1.0", "v1.1.0"),
        ("/queue", ["--to=1.1.0"], "//queue?ref=queue%2Fv1.1.0", "queue/v1.1.0"),
    ],
)
def test_a_host_shorthand_in_terragrunt(hosted, before, flags, after, revision):
    project = hosted.project("terraform", f"github.com/acme/mods{before}")
    assert project.tfward("pin", *flags).code == 0
    assert project.read("terragrunt.hcl") == unit_block(f"github.com/acme/mods{after}")
    assert hosted.install(project) == (revision, "queue")


def test_a_ref_in_a_local_is_escaped_there(hosted):
    text = 'locals {\n  ref = "%s"\n}\n' + unit_block("github.com/acme/mods//queue?ref=${local.ref}")
    project = hosted.project("terraform", "").write({"terragrunt.hcl": text % "v3.4"})
    assert project.tfward("pin").code == 0
    assert project.read("terragrunt.hcl") == text % "refs%2Ftags%2Fv3.4"


def test_an_address_in_a_local_that_can_take_no_ref_is_left(hosted):
    text = 'locals {\n  base = "github.com/acme/mods"\n}\n' + unit_block("${local.base}/queue")
    project = hosted.project("terraform", "").write({"terragrunt.hcl": text})
    result = project.tfward("pin")
    assert (result.code, project.read("terragrunt.hcl")) == (1, text)
    assert 'change it to "github.com/acme/mods//queue?ref=' in result.out


@pytest.mark.parametrize(
    "written",
    [
        "gitlab.com/acme/mods?ref=queue%2Fv1.0.0//queue",
        "ssh://git@git.example.com/acme/mods.git//queue?ref=queue/v1.0.0",
    ],
)
def test_vendor_copies_what_terragrunt_installs(hosted, written):
    project = hosted.project("terraform", written)
    vendored = project.tfward("vendor", ".")
    assert vendored.code == 0, vendored.text
    assert "acme/mods" not in project.read("terragrunt.hcl")
    assert hosted.install(project) == ("queue/v1.0.0", "queue")
