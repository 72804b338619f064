"""python-hcl2's parser, imported only when a value needs it.

The library caches its grammar in site-packages, without locking. That fails in a read-only installation
and races between parallel hooks, so the same grammar is cached per user and written atomically.
"""

import io
import sys
from contextlib import suppress
from functools import cache, lru_cache

import lark
from hcl2.postlexer import PostLexer
from hcl2.version import version as hcl2_version

from tfward.model import Failure
from tfward.system import storage

Syntax = lark.Tree[lark.Token]
PREFIX = "_ = ("


@cache
def parser() -> lark.Lark:
    versions = f"{hcl2_version}-{lark.__version__}-{sys.implementation.cache_tag}"
    path = storage.cache_path(f"grammar-{versions}.pickle")
    # A cache that is absent or damaged, in any way, is simply built again.
    with suppress(Exception):
        return lark.Lark.load(io.BytesIO(storage.read_bytes(path)))
    built = lark.Lark.open_from_package(
        "hcl2", "hcl2.lark", parser="lalr", propagate_positions=True, postlex=PostLexer()
    )
    saved = io.BytesIO()
    built.save(saved)
    with suppress(Failure):
        storage.write(path, saved.getvalue())
    return built


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Syntax | None:
    """The tree of one expression, whose positions count from the start of PREFIX; None if it has none."""
    try:
        body = parser().parse(f"{PREFIX}{text}\n)\n")
    except lark.LarkError:
        return None
    return branches(branches(branches(body)[0])[0])[-1]


def branches(node: Syntax) -> list[Syntax]:
    return [
        child
        for child in node.children
        if isinstance(child, lark.Tree) and child.data != "new_line_or_comment"
    ]
