"""The modules that manifests of the Terraform Cloud operator name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from tfward.addresses.modules import parse_source
from tfward.model import Document, ModuleCall, ModuleSource, Unreadable, Value
from tfward.terraform.reader import Reader

if TYPE_CHECKING:
    from tfward.text.yaml_nodes import YamlNode

_KINDS = {("app.terraform.io/v1alpha1", "Workspace"), ("app.terraform.io/v1alpha2", "Module")}
_MARK = b"app.terraform.io/v1alpha"
# The escapes of a double-quoted scalar that can stand for a part of the mark.
_ESCAPE = rb"\\(?:(/)|(?:x|u00|U000000)([0-9A-Fa-f]{2})|(?:[\r\n]|\xc2\x85|\xe2\x80[\xa8\xa9])\s*+)"
_TEMPLATE = r"(?m)^[^#\n]*\{\{"


def calls(reader: Reader, path: str) -> list[ModuleCall]:
    try:
        content = reader.tree.read(path) or b""
    except Unreadable:
        return []  # Nothing says that it is a manifest.
    if not may_be_manifest(content):
        return []
    return [call for manifest in manifests(reader.decode(path, content)) for call in _call(manifest)]


def manifests(document: Document) -> Iterator[YamlNode]:
    for root in documents(document):
        yield root
        yield from root.get("items").items


def may_be_manifest(content: bytes) -> bool:
    """A quick test that spares most YAML files the parser. It is true for every spelling of a manifest."""
    if b"\0" in content[:4]:  # UTF-16, which is reported if it is a manifest
        content = content.replace(b"\0", b"")
    if _MARK in content:
        return True
    return b"\\" in content and _MARK in re.sub(_ESCAPE, _unescaped, content)


def _unescaped(escape: re.Match[bytes]) -> bytes:
    slash, code = escape.groups(b"")
    return slash or bytes.fromhex(code.decode())


def documents(document: Document) -> list[YamlNode]:
    """The YAML documents of a file, apart from Helm templates, which are not YAML until they are rendered."""
    from tfward.text import yaml_nodes

    text = document.text
    try:
        return list(yaml_nodes.documents(document))
    except Unreadable:
        if not re.search(_TEMPLATE, text) or re.search("(?m)^<<<<<<< ", text):
            raise
    starts = [marker.start() for marker in re.finditer(r"(?m)^---(?!\S)", text)]
    roots: list[YamlNode] = []
    for start, end in pairwise([0, *starts, len(text)]):
        try:
            for root in yaml_nodes.documents(document, start, end):
                roots.append(root)
        except Unreadable:
            part = text[start:end]
            if may_be_manifest(part.encode(errors="replace")) and not re.search(_TEMPLATE, part):
                raise
    return roots


def _call(manifest: YamlNode) -> Iterator[ModuleCall]:
    kind = manifest.get("kind").text
    module = manifest.get("spec").get("module")
    if (manifest.get("apiVersion").text, kind) not in _KINDS or module.is_absent:
        return
    source, version = _value(module.get("source")), _value(module.get("version"))
    has_templated_value = any("{{" in value.span.text for value in (source, version) if value)
    if has_templated_value or module.span.text.startswith("{{"):
        return
    parsed = None
    if source and source.state == "known":
        parsed = parse_source(source.text)
    if source is None and version:  # a Kustomize patch, whose base holds the source
        source, parsed = Value(module.key, "known"), ModuleSource("registry", "")
    name = manifest.get("metadata").get("name").text
    yield ModuleCall("kubernetes", kind, name, module.key, source, version, parsed)


def _value(node: YamlNode) -> Value | None:
    if node.is_absent:
        return None
    if not node.is_scalar:
        return Value(node.span, "not-a-string")
    if node.is_null or not node.text:  # The operator leaves an empty version out.
        return Value(node.span, "null", node.text)
    # This is the text as written, so that an unquoted 1.10 stays 1.10.
    return Value(node.span, "known", node.text)
