"""Calls for the tests of `tfward pin`."""


def expand(text, remote):
    """`<git>` is the repository, `<NAME>` a commit, and `<NAME:7>` its short id."""
    for name, commit in remote.at.items():
        text = text.replace(f"<{name}>", commit).replace(f"<{name}:7>", commit[:7])
    return text.replace("<git>", remote.source())


def block(*lines, name="m"):
    return f'module "{name}" {{\n' + "".join(f"  {line}\n" for line in lines) + "}\n"


def git(query, after=""):
    return block(f'source = "<git>{query}"{after}')


VPC = 'source  = "acme/vpc/aws"'
YAML = "apiVersion: app.terraform.io/v1alpha2\nkind: Module\nspec:\n  module:\n    source: "
UNIT = 'locals {\n  base = "<git>"\n}\nterraform {\n  source = "%s"\n}\n'
