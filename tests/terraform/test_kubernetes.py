"""Every spelling of an operator manifest is found."""

import pytest

from tfward.terraform.dialects.kubernetes import may_be_manifest

MANIFEST = "apiVersion: %s\nkind: Module\nspec:\n  module:\n    source: acme/vpc/aws\n"
PLAIN = MANIFEST % "app.terraform.io/v1alpha2"
TEMPLATE = "{{- if .Values.on }}\nkind: ConfigMap\n{{- end }}\n"


@pytest.mark.parametrize(
    "spelling",
    [
        r'"app.terraform.io\/v1alpha2"',
        r'"\x61pp\u002Eterraform\U0000002eio/v1alpha2"',
        '"app.terra\\\n    form.io/v1alpha2"',
        '"app.terra\\\r\n    form.io/v1alpha2"',
        ">-\n  app.terraform.io/v1alpha2",
    ],
)
def test_an_escape_hides_no_manifest(folder, spelling):
    assert folder.write({"a.yaml": MANIFEST % spelling}).check().rules == ["floating-version"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_manifests_around_a_template_are_read(folder, newline):
    content = "---\n".join([PLAIN, TEMPLATE, PLAIN]).replace("\n", newline)
    findings = folder.write({"a.yaml": content}).check().findings
    assert [finding["rule"] for finding in findings] == ["floating-version", "floating-version"]
    assert [finding["line"] for finding in findings] == [4, 14]


@pytest.mark.parametrize("broken", ["a: [\n", 'a: "\\U7fffffff"\n'])
def test_a_template_does_not_hide_a_broken_manifest_beside_it(folder, broken):
    assert folder.write({"a.yaml": f"{TEMPLATE}---\n{PLAIN}{broken}"}).check().rules == ["unreadable"]


def test_other_yaml_is_not_parsed():
    assert not may_be_manifest(b'apiVersion: v1\nkind: Module\ndata: "a\\/b \\x41"\n')
