"""Repositories in which a pin has changed, and what `diff` says of them."""

from support.releases import block, reviews


def unit(source=None, inputs=None, inner=""):
    text = block("terraform", source=f'"{source}"') if source else ""
    if inputs is not None:
        text += f"inputs = {inputs}\n"
    return text + inner


def include(name="root.hcl"):
    return block('include "root"', path=f'find_in_parent_folders("{name}")')


def generate(contents, path="generated.tf"):
    return block(
        f'generate "{path}"', path=f'"{path}"', if_exists='"overwrite"', contents=f"<<E\n{contents}E"
    )


def dependency(path="../live", **settings):
    return block('dependency "d"', config_path=f'"{path}"', **settings)


def reviewed(repo, *arguments):
    """The one review that `diff` prints."""
    (review,) = reviews(repo.tfward("diff", "--format", "json", *arguments))
    return review


def breaks(repo):
    """Each as "place subject", with "!" after a certain one."""
    result = repo.tfward("diff", "--format", "json")
    (review,) = reviews(result)
    assert result.code == int(any(found["is_certain"] for found in review["breaks"]))
    marks = {True: "!", False: ""}
    return [f"{found['place']} {found['subject']}{marks[found['is_certain']]}" for found in review["breaks"]]
