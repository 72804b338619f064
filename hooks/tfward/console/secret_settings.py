"""Hides the values of settings whose name says that they are secret, in the lines of any file.

A diff is read to find harmful code, so a value that is a command or a reference stays visible.
"""

import re

from tfward.text.redaction import HIDDEN

_WORDS = (
    r"passw(?:or)?d|passphrase|secret|token|credential|authorization"
    r"|[_-](?:key|pass|pwd)(?![a-z])|(?:api|access|private)key"
)
_NAME = rf"""(?:{_WORDS})[\w-]{{0,20}}+["']?"""
_VALUE = (
    r'(?:"(?P<double>(?:[^"\\\n]|\\.){1,4096}+)"'
    r"|'(?P<single>[^'\n]{1,4096}+)'"
    r"""|(?P<bare>[^\s"';&|`<>]{1,4096}+))"""
)
_SEPARATOR = r"(?P<separator>[ \t]{0,80}+(?::?=(?![=>~])|:(?!:))[ \t]{0,80}+)"
_MARK = re.compile(rf"(?i){_WORDS}|private key")
_SETTING = re.compile(rf"""(?i){_NAME}{_SEPARATOR}(?P<scheme>(?:bearer|basic|token) )?{_VALUE}""")
_OPTION = re.compile(rf"""(?i)--[\w-]{{0,20}}?(?:password|secret|token|api-key) (?!-){_VALUE}""")
# In these files a value without quotes runs to the end of the line.
_LINE_SETTING = re.compile(
    rf"""(?i)^[\w \t."'-]{{0,200}}?{_NAME}{_SEPARATOR}(?P<bare>[^\s"'|>{{\[#][^\r\n]*+)"""
)
_LINE_FILES = (".yaml", ".yml", ".ini", ".cfg", ".properties")
_HCL_FILES = (".tf", ".tofu", ".hcl", ".tfvars")
_COMMAND = re.compile(r"\$\(|`")
_REFERENCE = re.compile(r"\$\{|\{\{|^\$[A-Za-z_]\w*$")
_EXPRESSION = re.compile(r"[\w.]*+[(\[{]|(?:var|local|data|module|each)\.|(?:true|false|null|None)\b")
# The lines after one of these are the secret: a private key, a heredoc or a YAML block.
_OPENING = re.compile(
    rf"""(?i)-----BEGIN [A-Z ]*PRIVATE KEY|{_NAME}[ \t]*[=:][ \t]*(?:[|>][+-]?|<<-?(?P<end>\w+))\s*$"""
)
_ONE_WORD = re.compile(r"(\s*+)([^\s`;|&(){}]++)(\s*+)")


def hidden(name: str, lines: list[str]) -> list[str]:
    """The same number of lines. All of a file is needed, since a hunk can start inside a private key."""
    shown = []
    opening: re.Match[str] | None = None
    for line in lines:
        word = _ONE_WORD.fullmatch(line)
        if opening and word and word[2] != opening["end"] and not word[2].endswith(":"):
            shown.append(word[1] + HIDDEN + word[3])
        elif _MARK.search(line):
            opening = _OPENING.search(line)
            shown.append(_hide_in_line(name, line))
        else:
            opening = None
            shown.append(line)
    return shown


def _hide_in_line(name: str, line: str) -> str:
    def hide_setting(match: re.Match[str]) -> str:
        if match["bare"] and not _is_literal(name, match):
            return match[0]
        return _hide_value(match)

    if name.endswith(_LINE_FILES) and not re.search(r"[;|&] ", line):
        line = _LINE_SETTING.sub(_hide_value, line)
    return _OPTION.sub(_hide_value, _SETTING.sub(hide_setting, line))


def _is_literal(name: str, match: re.Match[str]) -> bool:
    """Whether a value without quotes is text, and neither an expression nor the next word of a sentence."""
    if match["scheme"]:
        return True
    if "=" in match["separator"]:
        return match["separator"] == "=" or not name.endswith(_HCL_FILES)
    rest = match.string[match.end() :].strip()
    return not rest or rest.startswith(("#", "}", '"', "'")) or match["bare"].endswith(",")


def _hide_value(match: re.Match[str]) -> str:
    group = match.lastgroup or ""
    value = match[group]
    if _COMMAND.search(value) or _REFERENCE.search(value) or (group == "bare" and _EXPRESSION.match(value)):
        return match[0]
    return (
        match.string[match.start() : match.start(group)]
        + HIDDEN
        + match.string[match.end(group) : match.end()]
    )
