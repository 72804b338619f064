"""`yamldecode`. Its rules for unquoted text are the tools' own, which differ from PyYAML's."""

import re
from decimal import Decimal
from functools import lru_cache, partial

import yaml

from tfward.hcl.deferred import Deferred, spend
from tfward.hcl.values import Dynamic, Invalid, Lazy, String, as_text

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
}
_DECIMAL = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]{1,2})?")
_OTHER_NUMBER_OR_DATE = re.compile(
    r"[-+]?(?:0[xob][0-9a-fA-F_]++|[0-9][0-9_]*+\.?[0-9_]*+(?:[eE][-+]?[0-9]++)?|\.(?i:inf|nan))"
    r"|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(?:[Tt ].*)?"
)
_SURROGATE_ESCAPE = re.compile(r"\\(?:u|U0000)[dD][89a-fA-F]")
_UNTAGGED = ("tag:yaml.org,2002:str", "tag:yaml.org,2002:seq", "tag:yaml.org,2002:map")


@lru_cache(maxsize=64)
def decode(source: String) -> object:
    # A bad escape spoils the whole text, also where no member that holds it is asked for.
    if _SURROGATE_ESCAPE.search(source.text):
        raise Dynamic("it decodes YAML with an escape that is no character")
    try:
        root = yaml.compose(source.text, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, OverflowError, ValueError):  # the last two for an escape beyond Unicode
        # The two parsers do not refuse quite the same texts, so `try` must not take its fallback.
        raise Dynamic("it decodes text that is not valid YAML") from None
    if root is None:
        raise Dynamic("it decodes an empty YAML text")
    return _value(root, source)


def _value(node: yaml.Node, source: String) -> object:
    if node.tag not in _UNTAGGED:
        raise Dynamic("it decodes YAML that has a tag")
    if isinstance(node, yaml.SequenceNode):
        spend(len(node.value))
        return [Deferred(partial(_value, item, source)) for item in node.value]
    if isinstance(node, yaml.ScalarNode):
        return _scalar(node, source)
    return _members(node, source)


def _members(node: yaml.Node, source: String) -> dict[str, Lazy]:
    if not isinstance(node, yaml.MappingNode):
        raise Invalid("it decodes YAML that merges something other than a map")
    members: dict[str, Lazy] = {}
    for key, member in node.value:
        spend()
        if key.value == "<<" and not key.style:
            members.update(_members(member, source))
        else:
            members[as_text(_value(key, source))] = Deferred(partial(_value, member, source))
    return members


def _scalar(node: yaml.ScalarNode, source: String) -> object:
    text = str(node.value)
    start, end = node.start_mark.index, node.end_mark.index
    if not node.style and not source.text.startswith("!!str", start):
        if text in _WORDS:
            return _WORDS[text]
        if _DECIMAL.fullmatch(text):
            return Decimal(text)
        if _OTHER_NUMBER_OR_DATE.fullmatch(text):
            raise Dynamic("it decodes YAML with an unquoted date or an unusual number")
    found = source.text.rfind(text, start, end)
    if found < 0:
        return text
    return source.slice(found, found + len(text))
