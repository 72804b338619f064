"""A clone in which a finding's fix is followed as it is printed."""

import re
import shlex
import shutil

from support.repositories import Repository

_IN_DIRECTORY = re.compile(r"in (the top directory|\S+), run: (.+)")


class Clone(Repository):
    """`words` has the text for each <PLACEHOLDER> in a test's files, and for each blank in a fix."""

    def __init__(self, path, files, words, tool):
        self.words, self.tool = words, tool
        origin = Repository(path / "origin")
        origin.commit(self.filled({".gitignore": ".terraform/\n", **files}))
        origin.git("clone", "-q", origin.path, path / "clone")
        super().__init__(path / "clone")

    def fill(self, text):
        for blank, word in self.words.items():
            text = text.replace(blank, word)
        return text

    def filled(self, files):
        return {name: text and self.fill(text) for name, text in files.items()}

    def replace(self, name, old, new):
        text = self.read(name)
        assert self.fill(old) in text
        self.write({name: text.replace(self.fill(old), self.fill(new))})

    def init(self):
        return self.run(self.tool, "init", "-input=false", cwd="live")


def _printed(pattern, finding):
    found = re.search(pattern, finding["fix"])
    assert found, finding["fix"]
    return found[found.re.groups]


def runs_in_directory(clone, finding):
    directory, commands = _IN_DIRECTORY.search(finding["fix"]).groups()
    assert commands.startswith((clone.tool, "git"))
    clone.run("sh", "-c", commands, cwd=directory.replace("the top directory", "."))


def runs(pattern="`(tfward [^`]+)`"):
    def follow(clone, finding):
        program, *arguments = shlex.split(clone.fill(_printed(pattern, finding)))
        if program == "tfward":
            result = clone.tfward(*arguments)
            assert result.code == 0, result.text
        elif program == "git":
            clone.git(*arguments)
        else:
            assert program == clone.tool
            clone.run(program, *arguments, cwd="live")

    return follow


def reinstalls(clone, finding):
    shutil.rmtree(clone.path / "live" / _printed(r"delete (\S+) and", finding))
    runs("and run `([^`]+)`")(clone, finding)


def writes(pattern, instead_of, template="{}", name=None):
    """Puts the part of the fix that the pattern finds in the place of some text."""

    def follow(clone, finding):
        clone.replace(name or finding["path"], instead_of, template.format(_printed(pattern, finding)))

    return follow


def edits(words, old, new, name=None):
    """For a fix in words, which gives no text to copy."""

    def follow(clone, finding):
        assert words in finding["fix"]
        clone.replace(name or finding["path"], old, new)

    return follow
