"""Text from a user's file in Markdown."""

import re

from tfward.console.terminal import printable


def code_span(text: str) -> str:
    """In a code span, text can be no link, image, mention or HTML."""
    text = printable(text)
    if not text:
        return ""
    if "`" not in text:
        return f"`{text}`"
    fence = "`" * (max(map(len, re.findall("`+", text))) + 1)
    return f"{fence} {text} {fence}"


def table_cell(text: str) -> str:
    """A bar ends a cell even in a code span. Renderers disagree on an escaped one after a backslash."""
    return code_span(text).replace("\\|", "\\\\x7c").replace("|", "\\|")
