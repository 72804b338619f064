"""Show the code that awaits a review, from the locked bytes, and record who accepts it."""

import sys
import tempfile
from argparse import ArgumentParser, Namespace

from tfward.addresses import patterns
from tfward.checking.locked_tree import chosen_roots
from tfward.commands import common
from tfward.console import pages
from tfward.console.terminal import complain, counted, say, show
from tfward.findings.formats import text
from tfward.findings.report import CLEAN, FOUND_ERRORS
from tfward.findings.triage import Triage
from tfward.locking import earlier_reviews
from tfward.locking.fetching import LockedGraphs
from tfward.locking.pending import PackageReview, Pending, require_own_reviews
from tfward.locking.review_page import ReviewPage
from tfward.model import REGISTRY_OF, Address, Failure
from tfward.packages.accepted import LOCK_FIX, Accepted
from tfward.repository import records, reviews
from tfward.system import storage
from tfward.terraform.project import Project, top_directory

_COMMIT = f"Next: commit .tfward/{records.REVIEWS}."


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help="only these modules, as patterns")
    job = parser.add_mutually_exclusive_group()
    job.add_argument(
        "--accept", nargs="+", metavar="ID", help="accept exactly what was shown under these ids"
    )
    job.add_argument("--withdraw", metavar="SOURCE", help="take back the reviews of a module or provider")
    job.add_argument("--open", metavar="ID", help="unpack a locked package in a temporary directory")
    parser.add_argument("--note", default="", metavar="TEXT", help="keep this with what you accept")
    common.add_policy_options(parser)


def run(options: Namespace) -> int:
    if options.sources and (options.accept or options.withdraw or options.open):
        raise Failure("SOURCE chooses what is shown, so it does not go with --accept, --withdraw or --open")
    for pattern in filter(None, (*options.sources, options.withdraw)):
        if problem := patterns.problem_with(pattern, "module"):
            raise Failure(f"{pattern}: {problem}")
    project = common.open_project(options, [top_directory()])
    project.records.require_migrated()
    if not project.has_locked_trees:
        raise Failure(f"there is no module lock, and only what is locked can be reviewed: {LOCK_FIX}")
    if project.records.module_lock and earlier_reviews.are_left(project, project.records.module_lock):
        raise Failure(f"run `tfward lock` first, which moves the earlier reviews to {records.REVIEWS}")
    if options.withdraw:
        return _withdraw(project, options.withdraw)
    graphs = LockedGraphs(project)
    graphs.add(*chosen_roots(project))
    pending = Pending(project, graphs.by_owner.values(), graphs.accepted)
    is_whole = _is_all_read(project, graphs, pending)
    if options.open:
        return _unpack(_with_id(pending, options.open))
    if options.accept:
        chosen = [_with_id(pending, key) for key in options.accept]
        left = _accept(pending, chosen, options.note).awaiting
        say(f"Next: `tfward review`, for {counted(len(left), 'more package')}." if left else _COMMIT)
        return CLEAN
    counts = _show(project, graphs, pending, tuple(options.sources), options.note)
    return _conclude(*counts, is_whole=is_whole)


def _conclude(left: int, accepted: int, *, is_whole: bool) -> int:
    if left:
        say(f"{counted(left, 'package')} to review.")
    elif accepted:
        say(_COMMIT)
    elif is_whole:
        say("Nothing awaits a review.")
    if not is_whole:
        raise Failure("not every package could be read, so more may await a review")
    return FOUND_ERRORS if left else CLEAN


def _is_all_read(project: Project, graphs: LockedGraphs, pending: Pending) -> bool:
    report = Triage(project).report(graphs.findings)
    show("\n".join(text.findings(report.findings, project.cwd)))
    for failure in graphs.failures:
        complain(failure)
    for identity in sorted(pending.unlocked):
        complain(f"{identity} is not locked as it is now, so it cannot be reviewed: {LOCK_FIX}")
    return not (report.exit_code or graphs.failures or pending.unlocked)


def _show(
    project: Project, graphs: LockedGraphs, pending: Pending, sources: tuple[str, ...], note: str
) -> tuple[int, int]:
    """Gives how many packages are left, and how many were accepted."""
    asked = [review.package.identity for review in pending.awaiting]
    if sources:
        asked = [identity for identity in sorted(pending.packages) if _matches(sources, identity.address)]
        if not asked:
            raise Failure(f"no locked module matches {', '.join(sources)}")
    is_asking = project.policy.accepts_own_reviews and all(s and s.isatty() for s in (sys.stdin, sys.stdout))
    left = accepted = 0
    for identity in asked:
        review = pending.packages[identity]
        if not review.is_pending:
            continue
        page = ReviewPage(review, graphs.accepted.reviews, graphs.lookup, project.cwd)
        show(pages.as_text(page.parts(["needs a review"])))
        say("", f"To accept it: tfward review --accept {review.id}", "")
        if is_asking and _answer("Accept it? [y/N] ").lower() in ("y", "yes"):
            pending = _accept(pending, [review], note or _answer("A note (optional): "))
            accepted += 1
        else:
            left += 1
    return left, accepted


def _answer(question: str) -> str:
    try:
        return input(question).strip()
    except EOFError:
        raise KeyboardInterrupt from None


def _accept(pending: Pending, chosen: list[PackageReview], note: str) -> Pending:
    """Returns what is left."""
    pending = pending.accept([review for review in chosen if review.is_pending], note)
    for review in chosen:
        identity = review.package.identity
        say(f"Accepted {identity}: {review.summary}" if review.is_pending else f"{identity} needs no review.")
    return pending


def _with_id(pending: Pending, key: str) -> PackageReview:
    for review in pending.packages.values():
        if review.id == key:
            return review
    raise Failure(
        f"no locked package has the id {key}. If its content has changed, run `tfward review` again"
    )


def _matches(sources: tuple[str, ...], address: str) -> bool:
    host, *segments = address.split("/")
    return patterns.matches_any(sources, Address(host, tuple(segments)))


def _withdraw(project: Project, source: str) -> int:
    require_own_reviews(project)
    withdrawn: list[str] = []
    locked = Accepted(project).all_entries
    hashes = {entry.hash for identity, entry in locked if _matches((source,), identity.address)}

    def is_named(provider: str) -> bool:
        return _matches(
            (source,), provider if provider.count("/") > 1 else f"{REGISTRY_OF['terraform']}/{provider}"
        )

    def without(current: reviews.Acceptances) -> reviews.Acceptances:
        kept = {}
        for key, found in current.items():
            if _matches((source,), found.address) or found.hash in hashes:
                withdrawn.append(str(found.identity))
                continue
            withdrawn.extend(f"provider {name}" for name in found.providers if is_named(name))
            rest = found._replace(providers=tuple(name for name in found.providers if not is_named(name)))
            if rest.runs or rest.providers:
                kept[key] = rest
        if not withdrawn:
            raise Failure(f"this repository has no review of {source}")
        return kept

    reviews.update(project.record_path(records.REVIEWS), without)
    say(*(f"Withdrew the review of {name}" for name in sorted(set(withdrawn))), _COMMIT)
    return CLEAN


def _unpack(review: PackageReview) -> int:
    """For reading only: nothing is executable, and a link is a file that holds its target."""
    directory, contents = tempfile.mkdtemp(prefix="tfward-review-"), review.package.contents
    for name in contents.names():
        storage.write(f"{directory}/{name}", contents.file(name).content)
    say(directory)
    return CLEAN
