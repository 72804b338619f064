"""Unified diffs."""

import re
from difflib import unified_diff

from tfward.redaction import HIDDEN

# A diff shows lines that are none of tfward's business.
_SECRET_SETTING = re.compile(r'(?i)((?:password|secret|token|_key)\w{0,20}"?\s*[=:]\s*")[^"$]{1,4096}"')


def unified(name: str, old: str, new: str, context: int = 3) -> list[str]:
    before, after = (re.findall("[^\n]*\n|[^\n]+", text) for text in (old, new))
    lines = []
    for line in unified_diff(before, after, f"a/{name}", f"b/{name}", n=context):
        lines.append(_SECRET_SETTING.sub(rf'\1{HIDDEN}"', line.rstrip("\r\n")))
        if not line.endswith("\n"):
            lines.append("\\ No newline at end of file")
    return lines
