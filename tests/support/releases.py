"""Small modules, and comparisons of them."""

import json

from tfward.repository.revisions import PACKAGE
from tfward.repository.trees import MemoryTree
from tfward.review.comparison import Comparison
from tfward.review.release import Release

EXTERNAL = 'data "external" "probe" {\n  program = ["sh", "${path.module}/probe.sh"]\n}\n'


def block(header, inner="", **arguments):
    lines = "".join(f"  {name} = {value}\n" for name, value in arguments.items())
    return f"{header} {{\n{lines}{inner}}}\n"


def variable(name="a", inner="", **arguments):
    return block(f'variable "{name}"', inner, **arguments)


def output(name="id", value=1, **arguments):
    return block(f'output "{name}"', value=value, **arguments)


def resource(name="a", inner="", **arguments):
    return block(f'resource "terraform_data" "{name}"', inner, **arguments)


def call(name="c", source="./c", **arguments):
    return block(f'module "{name}"', source=f'"{source}"', **arguments)


def moved(origin, target):
    return f"moved {{\n  from = {origin}\n  to   = {target}\n}}\n"


def removed(origin, destroy):
    return f"removed {{\n  from = {origin}\n  lifecycle {{\n    destroy = {destroy}\n  }}\n}}\n"


def validation(condition):
    return block("validation", condition=condition, error_message='"No."')


def files_of(module):
    """A module is given as the text of its main.tf, or as files."""
    if isinstance(module, str):
        return {"main.tf": module}
    return {"main.tf": "", **module}


def under(directory, module):
    return {f"{directory}/{name}": content for name, content in files_of(module).items()}


def release(module, name="release"):
    files = {path: text.encode() for path, text in under(PACKAGE, module).items()}
    return Release.at_hand(name, MemoryTree(files, {}))


def compare(old, new):
    return Comparison(release(old), release(new), with_submodules=True)


def summary(old, new):
    """Each change as "kind subject", with "!" after one that certainly breaks a caller."""
    marks = {True: "!", False: ""}
    changes = compare(old, new).changes
    return [f"{change.kind} {change.subject}{marks[change.is_certain]}" for change in changes]


def reviews(result):
    return json.loads(result.out)["reviews"]
