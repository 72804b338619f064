"""Tells someone who has only the hooks how to run the tfward commands that fixes name."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable

_HOOK_ENVIRONMENTS = ("py_env-", "python-")  # as pre-commit and prek name those that they install


def advice(fixes: Iterable[str]) -> list[str]:
    """One line, or none. A hook's own directory is on its PATH, but not on the user's."""
    if not any("`tfward " in fix for fix in fixes):
        return []
    own, directories = os.path.dirname(sys.executable), os.get_exec_path()
    if os.path.basename(sys.prefix).startswith(_HOOK_ENVIRONMENTS):
        directories = [directory for directory in directories if directory != own]
    if shutil.which("tfward", path=os.pathsep.join(directories)):
        return []
    return [f"tfward is not on your PATH, so run it as: {shlex.quote(os.path.join(own, 'tfward'))}"]
