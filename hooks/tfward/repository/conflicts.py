"""Takes a file with git's conflict markers apart."""

import re

_CONFLICT = re.compile(
    rb"""(?msx)
    ^<{7}[^\n]*\n (?P<ours>.*?)
    (?:^\|{7}[^\n]*\n .*?)?  # the common ancestor, in the diff3 styles
    ^={7,}\r?\n (?P<theirs>.*?)
    ^>{7}[^\n]*\n?
    """
)


def sides(content: bytes) -> list[bytes]:
    """The file as each side of the merge has it. A file with no conflict has one side."""
    if not _CONFLICT.search(content):
        return [content]
    return [_CONFLICT.sub(rb"\g<ours>", content), _CONFLICT.sub(rb"\g<theirs>", content)]
