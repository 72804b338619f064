"""Which text is a secret, and that no output shows one."""

import pytest

from support.repositories import LOCK, locked, module
from tfward.text.redaction import quote, redact, secrets_in

SECRET = "Zq7Xw2Lk9Vb4Nm6Rt8Yp"
ARCHIVE = "https://files.example.com/dns-1.0.0.zip"
TOKEN_PREFIXES = [
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
    *("glpat-", "gldt-", "glcbt-", "glptt-", "ATBB", "ATCTT"),
]
SECRET_PARAMETERS = [
    *("aws_access_key_id", "aws_access_key_secret", "aws_access_token", "token", "private_token"),
    *("secret", "password", "passwd", "key", "api_key", "access-key", "secretkey", "sshkey"),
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


@pytest.mark.parametrize("parameter", SECRET_PARAMETERS)
def test_a_secret_parameter_is_hidden(parameter):
    assert redact(f"{ARCHIVE}?{parameter}={SECRET}") == f"{ARCHIVE}?{parameter}=***"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("https://deploy:{}@git.example.com/dns.git", "pass word"),
        ("https://deploy:{}@git.example.com/dns.git", "pass@word"),
        ("https://deploy:{}@git.example.com/dns.git", 'pass"word'),
        ("https://deploy:{}@git.example.com/dns.git", "1234/word"),
        ("deploy:{}@git.example.com:dns.git", "hunter2"),
        ("git::deploy:{}@git.example.com:dns.git", "hunter2"),
        ('source = "deploy:{}@git.example.com:dns.git"', "hunter2"),
        ("https://{}@git.example.com/dns.git", SECRET * 2),
    ],
)
def test_a_password_is_hidden_whole(template, secret):
    assert redact(template.format(secret)) == template.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "https://git.example.com:8443/dns.git?ref=dns@1.0.0",
        "https://gitserver:8443/dns@main",
        "http://localhost:8080/dns@main.zip",
        "https://deploy:${var.password}@git.example.com/dns.git",
        "git::git@git.example.com:dns.git",
        "https://continuous-integration-service-account@git.example.com/dns.git",
        "https://contoso-platform-engineering-2@dev.azure.com/contoso-platform-engineering-2/a/_git/dns",
        "https://git.example.com/ops/ghp_tools_for_github_pages_sites.git",
        f"{ARCHIVE}?key=modules/dns.zip",
    ],
)
def test_what_only_resembles_a_secret_is_none(text):
    assert secrets_in(text) == []


@pytest.mark.parametrize("field", ["subject", "message", "fix"])
def test_a_token_is_hidden_in_every_text_of_a_finding(folder, field):
    # The fix names the lock's directory, and the subject and the message name the provider.
    token = f"glpat-{SECRET.lower()}"
    (finding,) = folder.write({f"{token}/{LOCK}": locked(provider=f"{token}/null")}).check().findings
    assert token not in finding[field]


def test_a_password_that_only_starts_with_an_interpolation_is_a_secret():
    assert "${var.a}hunter2" in secrets_in("https://deploy:${var.a}hunter2@git.example.com/dns.git")


@pytest.mark.parametrize("length", [5000, 50_000])
def test_a_very_long_password_is_hidden(length):
    assert "ppp" not in quote(f"git::https://me:{'p' * length}@example.com/a.git")
