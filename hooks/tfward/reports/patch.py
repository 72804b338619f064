"""Unified diffs."""

from difflib import unified_diff


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def unified(name: str, old: str, new: str, context: int = 3) -> list[str]:
    lines = unified_diff(_lines(old), _lines(new), f"a/{name}", f"b/{name}", n=context, lineterm="")
    return [line.removesuffix("\r") for line in lines]
