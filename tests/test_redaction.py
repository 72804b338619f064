"""Which text is a secret, and that no output shows one."""

import pytest

from support.repositories import module
from tfward.redaction import quote, redact, secrets_in

SECRET = "Zq7Xw2Lk9Vb4Nm6Rt8Yp"
ARCHIVE = "https://files.example.com/dns-1.0.0.zip"
TOKEN_PREFIXES = [
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
    *("glpat-", "gldt-", "glcbt-", "glptt-", "ATBB", "ATCTT"),
]
SIGNING_PARAMETERS = [
    *("X-Amz-Signature", "X-Amz-Credential", "X-Amz-Security-Token"),
    *("X-Goog-Signature", "X-Goog-Credential", "Signature", "sig"),
]


@pytest.mark.parametrize("prefix", TOKEN_PREFIXES)
def test_a_token_is_known_by_its_prefix(prefix):
    assert redact(f"refused {prefix}{SECRET} today") == "refused *** today"


@pytest.mark.parametrize("prefix", TOKEN_PREFIXES)
def test_a_short_token_in_the_place_of_the_user_is_a_secret(prefix):
    assert secrets_in(f"https://{prefix}abcd@git.example.com/dns.git") == [f"{prefix}abcd"]


@pytest.mark.parametrize("parameter", SIGNING_PARAMETERS)
def test_a_signed_url_is_hidden(parameter):
    assert redact(f"{ARCHIVE}?a=1&{parameter}={SECRET}&b=2") == f"{ARCHIVE}?a=1&{parameter}=***&b=2"


@pytest.mark.parametrize("output_format", ["text", "json", "sarif", "github", "gitlab"])
def test_a_signed_url_is_reported_without_its_signature(folder, output_format):
    folder.write({"main.tf": module(f"https://files.example.com/dns.zip?X-Amz-Signature={SECRET}")})
    result = folder.tfward("check", "--format", output_format)
    assert "credential-in-source" in result.text
    assert SECRET not in result.text


def test_a_password_is_hidden_before_the_text_is_shortened():
    # The cut falls before the "@" that shows it to be a password.
    assert SECRET not in quote(f"https://deploy:{SECRET * 100}@git.example.com/dns.git")
