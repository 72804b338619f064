"""Small random edits of a text."""

import os

# It multiplies the number of cases in a seeded test, and moves it to other seeds.
SCALE = int(os.environ.get("TFWARD_FUZZ", "1"))

PIECES = [
    *'{}[]()"\\#/*$%~=,.:?&@-+<> \t\n\r\0é\ufeff',
    "\r\n",
    "/*",
    "*/",
    "//",
    "${",
    "%{",
    "$${",
    "<<E\n",
    "\nE\n",
]
PIECES += [
    "\\u0041",
    "%2",
    "null",
    "0",
    "v",
    "..",
    "::",
    "ref=",
    "version",
    '"a"',
    "local.a",
    "\u2028",
    "\u00a0",
]


def mutate(random, text, pieces=PIECES):
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(text))
        end = min(len(text), start + random.choice([0, 0, 0, 1, 1, 5]))
        other = random.randint(0, len(text))
        text = (
            text[:start]
            + random.choice([*random.sample(pieces, 3), "", text[other : other + 12]])
            + text[end:]
        )
    return text
