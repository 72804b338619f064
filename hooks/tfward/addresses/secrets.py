"""Hides the parts of a source that came from the environment or the command line, whatever they are called.

The ref or version itself is no secret.
"""

import re

from tfward.addresses.modules import parse_source
from tfward.addresses.refs import parse_release
from tfward.addresses.terragrunt import parse_terragrunt_source
from tfward.addresses.urls import with_parameters
from tfward.model import Address, ModuleCall, ModuleSource, Piece
from tfward.text.redaction import HIDDEN

_SEPARATORS = r"[/?&=:@#\s]+"


def public_source(call: ModuleCall, source: ModuleSource) -> ModuleSource:
    """What may be stored and printed of the source that a call came to."""
    assert call.source
    pieces = [inner for piece in call.source.pieces for inner in _by_origin(piece)]
    if not any(map(_is_hidden, pieces)):
        return source
    text = "".join(HIDDEN if _is_hidden(piece) else piece.text for piece in pieces)
    pin_name = "version" if source.is_tfr else source.ref_parameter
    pin = source.parameter(pin_name)
    if pin:
        text = with_parameters(text, **{pin_name: pin})
    if call.dialect in ("terragrunt", "stack"):
        public = parse_terragrunt_source(text, in_stack=call.dialect == "stack")
    else:
        public = parse_source(text)
    if public.kind == source.kind and public.address and public.address == source.address:
        return source._replace(
            written=text, normalized=text, url=public.url, subdir=public.subdir, query=public.query
        )
    if public.kind == source.kind and (public.address or public.is_local):
        return public
    # Nothing of its address is left, so its code is all that tells it from another.
    address = Address(HIDDEN, (" ".join(call.source.span.text.split()).strip('"'),))
    return ModuleSource(source.kind, text, text, query=((pin_name, pin),) if pin else (), address=address)


def without_secrets(text: str, source: ModuleSource, public: ModuleSource) -> str:
    """A message about a source, with each part hidden that its public form does not have."""
    if public == source:
        return text
    text = text.replace(source.written, public.written)
    spellings = [source.written, str(source.address or ""), *(value for _, value in source.query)]
    shown = set(re.split(_SEPARATORS, f"{public.written} {public.address} {source.ref}".lower()))
    secrets = set(re.split(_SEPARATORS, " ".join(spellings).lower())) - shown - {""}
    for secret in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?i)(?<![\w-]){re.escape(secret)}(?![\w-])", HIDDEN, text)
    return text


def _by_origin(piece: Piece) -> tuple[Piece, ...]:
    """Code that Terragrunt generates is itself made of pieces."""
    if piece.span and not piece.reason:
        return piece.span.document.origins(piece.span.start, piece.span.end) or (piece,)
    return (piece,)


def _is_hidden(piece: Piece) -> bool:
    """An unknown piece was given to the tool in a way that the files do not show, such as `-var`."""
    if piece.reason:
        return True
    release = parse_release(piece.text)
    return bool(piece.is_secret) and not (release and release.prefix in ("", "v"))
