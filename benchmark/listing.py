"""`tfward list` over many checkouts, beside `tfward check` on the same files."""

import os
from collections import Counter
from pathlib import Path

import generated
from support.registry import Registry, point_tools_at
from support.repositories import LOCK, Folder, Repository, locked, module
from timing import once, row, side_by_side

CHECKOUTS = 200
SOURCES = 20  # git repositories, and as many modules in the registry


def listing(work: Path, given: Path | None) -> None:
    remotes = [Repository(work / f"remote{number}") for number in range(SOURCES)]
    for remote in remotes:
        remote.commit(tag="v1.0.0")
        remote.commit(tag="v1.1.0")
    for roots in (1, 5):
        estate = Folder(work / f"estate{roots}")
        for number in range(CHECKOUTS):
            Repository(estate.path / str(number)).stage(_checkout(number, roots, remotes))
        commands = {"check": ["tfward", "check"], "list": ["tfward", "list"]}
        checking, ours = side_by_side(commands, estate.path, 5).values()
        row(f"tfward check, {CHECKOUTS} checkouts, {CHECKOUTS * roots:,} roots", checking)
        row("tfward list", ours, f"{ours.seconds / checking.seconds:.2f} of its time")
    _outdated(work, estate.path)


def _checkout(number: int, roots: int, remotes: list[Repository]) -> dict[str, str]:
    files = {}
    for root in range(roots):
        chosen = [(number + root + offset) % SOURCES for offset in range(3)]
        calls = [module(remotes[n].source("v1.0.0"), name=f"g{n}") for n in chosen]
        calls += [module(f"acme/m{n}/aws", "1.0.0", f"r{n}") for n in chosen]
        lock = locked("h1:a", "h1:b", provider="hashicorp/aws", version="5.0.0")
        own = generated.root(f"{number} {root}") | {"modules.tf": "".join(calls), LOCK: lock}
        files |= {f"live/{root}/{name}": text for name, text in own.items()}
    return files


def _outdated(work: Path, estate: Path) -> None:
    with Registry() as registry:
        point_tools_at(registry, work)
        registry.add_provider("hashicorp/aws", "5.0.0")
        for number in range(SOURCES):
            for version in ("1.0.0", "1.1.0"):
                registry.add_module(f"acme/m{number}/aws", version, {})
        os.environ["GIT_TRACE"] = str(work / "trace")
        timing = once(["tfward", "list", "--outdated"], estate)
        trace = Path(os.environ.pop("GIT_TRACE")).read_text()
    listings = len(registry.asked("/versions")) + trace.count("git ls-remote")
    dates = len(registry.asked("/v2/")) + trace.count("git fetch")
    distinct = 2 * SOURCES + 1
    row(
        f"tfward list --outdated, {distinct} sources",
        timing,
        f"asked {listings} for releases, {dates} for dates",
    )
    if (listings, dates) != (distinct, distinct) or max(Counter(registry.asked("/")).values()) > 1:
        raise SystemExit("tfward list --outdated did not ask once for each source")
