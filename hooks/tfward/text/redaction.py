"""Finds credentials in addresses, and hides them wherever text is shown."""

import re
from functools import lru_cache

from tfward import limits

HIDDEN = "***"
_LONGEST_QUOTE = 400

_PARAMETERS = (
    r"aws_access_(?:key_id|key_secret|token)|x-(?:amz|goog)-(?:signature|credential|security-token)"
    r"|(?:[a-z]{1,12}[_-]?)?(?:token|secret|password|signature)|sig|passwd|(?:api|access|secret)[_-]?key"
    r"|key(?!=[a-z_-]+/)"
)
_PREFIXES = r"(?:gh[pousr]_|github_pat_|gl(?:pat|dt|cbt|ptt)-|ATBB|ATCTT)"
# Each shape has one group: the secret.
_SHAPES = (
    # A password, even with the raw "/", "@", quote or space that makes the URL invalid. A port is not one.
    r'://[^/:\s"\[]{0,256}+:(?!\d*+(?:[/?#"\s]|$))([^@"\n]{1,16384}+(?:@[^/@"\s]{0,256}+(?=@)){0,16})@',
    r'://[^/:\s"]{0,256}+:(?![\d:]*+(?:[/?#"\s\]]|$))([^@\s]{1,16384}+)@',
    r'://(?!localhost:)[\w-]{1,256}+:(\d++[/?#][^@"\s]{0,16384}+)@(?=[\w-]++\.[a-z])',
    r'(?:^|(?<=")|(?<=::))[\w.-]{1,256}+:(?!:)([^/@"\s]{1,16384}+)@',
    # A long mix of letters and digits in the user's place is a token, unless it is an Azure organisation.
    r"(?i:https?)://((?=[\w-]{0,256}\d)[\w-]{28,16384}+)(?!@dev\.azure\.com/\1/)(?::[^/@\s]{0,256}+)?@",
    rf"\b({_PREFIXES}(?:[\w.=-]{{4,}}+(?=[@:])|(?=[\w-]{{0,64}}[0-9A-Z])[\w.=-]{{20,}}+))",
    r'[?&;]sshkey=([^&"\n]++)',
    rf'[?&;](?i:{_PARAMETERS})=([^&"\s]++)',
)
# Text that matches a shape also matches this, so most runs need not compile the shapes.
_MARK = re.compile(r"@|gh._|github_pat|gl\w{2,3}-|AT[BC]|(?i:key|token|secret|passw|sig|credential)\w{0,9}=")
# Plain substring searches rule out most text, several times faster than that.
_HINTS = ("@", "gh", "gl", "github_pat", "atb", "atc", "key", "token", "secret", "passw", "sig", "credential")


def _patterns(text: str) -> list[re.Pattern[str]]:
    lowered = text.casefold()
    if not any(hint in lowered for hint in _HINTS) or not _MARK.search(text):
        return []
    return [re.compile(shape) for shape in _SHAPES]


def secrets_in(text: str) -> list[str]:
    return list(_secrets_in(text[: limits.VALUE_CHARS]))  # a longer source is refused anyway


@lru_cache(maxsize=1024)
def _secrets_in(text: str) -> tuple[str, ...]:
    found = (secret for pattern in _patterns(text) for secret in pattern.findall(text))
    return tuple(secret for secret in found if not re.fullmatch(r"\$\{[^}]*\}", secret))


def redact(text: str) -> str:
    for pattern in _patterns(text):
        text = pattern.sub(_hide, text)
    return text


def without_url_secrets(text: str) -> str:
    """For what git or a server said: hides the user and the query of every URL, whatever they look like."""
    text = re.sub(r"(?i)(https?://|resolve host: )[^/\s]{1,8192}@", rf"\1{HIDDEN}@", text)
    text = re.sub(r"""(?i)(https?://[^?\s'"]{1,8192}+\?)[^\s'"]+""", rf"\1{HIDDEN}", text)
    return redact(text)


def _hide(match: re.Match[str]) -> str:
    return match.string[match.start() : match.start(1)] + HIDDEN + match.string[match.end(1) : match.end()]


def quote(text: str) -> str:
    """A user's value for a message: redacted first, so that shortening cannot expose half a secret."""
    is_cut = len(text) > limits.VALUE_CHARS
    text = redact(text[: limits.VALUE_CHARS])
    if is_cut:  # the "@" that marks a password may be in the part that was cut
        text = re.sub(r"(://[^/:\s]{0,256}+:)[^@]++$", rf"\1{HIDDEN}", text)
    if len(text) > _LONGEST_QUOTE:
        text = text[:_LONGEST_QUOTE] + "..."
    return f'"{text}"'
