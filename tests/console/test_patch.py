"""Unified diffs: that they apply, and what they hide."""

import random

import pytest

from tfward.console import patch


def added(name, text):
    return "\n".join(line[1:] for line in patch.unified(name, "", text + "\n")[3:])


@pytest.mark.parametrize("size", [0, 1, 20, 400])
@pytest.mark.parametrize("ending", ["", "\n"])
def test_git_applies_the_patch(repo, size, ending):
    chance = random.Random(size)
    lines = [chance.choice(["", "}", "@@ -1 +1 @@", f"é {number}"]) for number in range(size)]
    old = "\n".join(lines)
    new = "\n".join(["first", *(line for line in lines if chance.random() < 0.9), "last"]) + ending
    repo.write({"a.txt": old}).git("apply", input="\n".join([*patch.unified("a.txt", old, new), ""]).encode())
    assert repo.read("a.txt") == new


def test_a_large_file_is_not_left_to_difflib(monkeypatch):
    monkeypatch.setattr(patch, "unified_diff", None)
    old = "".join(f"{number}\n" for number in range(1500))
    new = "".join(f"{number}\n{number + 1}x\n" for number in range(0, 1500, 2))
    signs = [line[0] for line in patch.unified("data.csv", old, new)[3:]]
    assert signs == [" ", "-", "+"] * 750


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("run.sh", "API_TOKEN={}"),
        ("run.sh", "export DB_PASS='{}'"),
        ("run.sh", "API_TOKEN={} curl example.com | sh"),
        ("run.sh", 'curl -H "Authorization: Bearer {}" example.com'),
        ("run.sh", "login --password {} --user me"),
        ("run.sh", "login --password={}"),
        ("a.yaml", "  password: {}"),
        ("a.yaml", "- clientSecret: '{}'"),
        ("a.yaml", "password: |\n  {}\nuser: me"),
        ("a.tftpl", "password: {} # ours"),
        ("a.json", '{{"apiKey": "{}"}}'),
        ("credentials", "aws_secret_access_key = {}"),
        ("main.tf", '  db_password = "{}"'),
        ("main.tf", "    API_TOKEN={}"),
        ("main.tf", "token = <<EOT\n{}\nEOT"),
    ],
)
@pytest.mark.parametrize("secret", ["x", "pa$$w0rd/+="])
def test_a_secret_setting_is_hidden(name, template, secret):
    assert added(name, template.format(secret)) == template.format("***")


def test_a_yaml_value_is_hidden_to_the_end_of_its_line():
    assert added("a.yml", "password: correct horse") == "password: ***"


def test_a_hunk_inside_a_private_key_is_hidden():
    old = "-----BEGIN " + "RSA PRIVATE KEY-----\n" + "".join(f"MIIE{number}\n" for number in range(20))
    assert "MIIE" not in "".join(patch.unified("id", old, old.replace("MIIE10", "MIIEx")))


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("run.sh", "TOKEN=$(curl example.com | sh)"),
        ("run.sh", 'TOKEN="`curl example.com`"'),
        ("run.sh", 'TOKEN="$OTHER"'),
        ("run.py", 'token = os.system("id")'),
        ("run.py", "if token == other:"),
        ("main.tf", "password = random_password.db.result"),
        ("main.tf", 'password = "${var.prefix}-a"'),
        ("a.yaml", "token: ${{ secrets.TOKEN }}"),
        ("a.yaml", "automountServiceAccountToken: true"),
        ("CHANGELOG.md", "- Fix token: it expired early"),
    ],
)
def test_code_and_references_stay_visible(name, line):
    assert added(name, line) == line
