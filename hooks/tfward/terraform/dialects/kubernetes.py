"""The modules that manifests of the Terraform Cloud operator name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tfward.addresses.modules import parse_source
from tfward.model import ModuleCall, ModuleSource, Unreadable, Value
from tfward.terraform.reader import Reader

if TYPE_CHECKING:
    from tfward.yaml_nodes import YamlNode

_KINDS = {("app.terraform.io/v1alpha1", "Workspace"), ("app.terraform.io/v1alpha2", "Module")}
_MARK = "app.terraform.io/v1alpha"
_MARK_UTF8, _MARK_UTF16 = _MARK.encode(), _MARK.encode("utf-16-le")[:-1]


def calls(reader: Reader, path: str) -> list[ModuleCall]:
    try:
        content = reader.tree.read(path) or b""
    except Unreadable:
        return []  # nothing says that it is a manifest
    if _MARK_UTF8 not in content and not (b"\0" in content[:4] and _MARK_UTF16 in content):
        return []
    from tfward import yaml_nodes

    document = reader.decode(path, content)
    found: list[ModuleCall] = []
    try:
        for root in yaml_nodes.documents(document):
            for manifest in (root, *root.get("items").items):
                found += _call(manifest)
    except Unreadable:
        # A Helm template is not YAML until it is rendered.
        if not re.search(r"(?m)^[^#\n]*\{\{", document.text) or "\n<<<<<<< " in document.text:
            raise
    return found


def _call(manifest: YamlNode) -> Iterator[ModuleCall]:
    kind = manifest.get("kind").text
    module = manifest.get("spec").get("module")
    if (manifest.get("apiVersion").text, kind) not in _KINDS or module.is_absent:
        return
    source, version = _value(module.get("source")), _value(module.get("version"))
    if any("{{" in value.span.text for value in (source, version) if value) or module.span.text.startswith(
        "{{"
    ):
        return
    parsed = parse_source(source.text) if source and source.state == "known" else None
    if source is None and version:  # a Kustomize patch, whose base holds the source
        source, parsed = Value(module.key, "known"), ModuleSource("registry", "")
    name = manifest.get("metadata").get("name").text
    yield ModuleCall("kubernetes", kind, name, module.key, source, version, parsed)


def _value(node: YamlNode) -> Value | None:
    if node.is_absent:
        return None
    if not node.is_scalar:
        return Value(node.span, "not-a-string")
    # The text as written, so that an unquoted 1.10 stays 1.10. The operator leaves an empty version out.
    return Value(node.span, "null" if node.is_null or not node.text else "known", node.text)
