"""The keys that a policy lists as `signers`, and whether an entry's signer is among them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tfward.model import Document, Unreadable
from tfward.packages.contents import short_digest
from tfward.repository.trees import FileTree
from tfward.system import storage

_OPENPGP_KEY = re.compile(r"(?s)-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END PGP PUBLIC KEY BLOCK-----")
_SSH_KEY = re.compile(r"(?m)^[ \t]*[^#\s].*[ \t](?:ssh|ecdsa|sk)-\S+[ \t]+[A-Za-z0-9+/=]+")


class Key(NamedTuple):
    text: str  # one line of an allowed-signers file, or one block of OpenPGP keys
    is_openpgp: bool

    @property
    def digest(self) -> str:
        """The hooks run no gpg, so an entry names its key by the text that the policy lists."""
        return short_digest(self.text.split())


def keys_in(paths: Iterable[str], tree: FileTree) -> list[Key]:
    keys = []
    for path in paths:
        content = tree.read(path)
        if content is None:
            raise Unreadable(
                Document(path), 0, "the policy lists it under signers, but it is missing", "add it"
            )
        document = storage.decode(path, content)
        text = document.text[document.start :].replace("\r\n", "\n")
        found = [Key(block, is_openpgp=True) for block in _OPENPGP_KEY.findall(text)]
        found = found or [Key(line.strip(), is_openpgp=False) for line in _SSH_KEY.findall(text)]
        if not found and re.search(r"(?m)^[ \t]*[^#\s]", text):
            fix = "write SSH allowed-signers lines, or export the keys with `gpg --armor --export`"
            raise Unreadable(document, 0, "it holds no signer", fix)
        keys += found
    return keys


def is_listed(signer: str, keys: Iterable[Key]) -> bool:
    return any(signer.endswith(f" {key.digest}") for key in keys)
