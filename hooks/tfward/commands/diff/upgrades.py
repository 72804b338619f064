"""Reviews the upgrades that a repository's changed pins make."""

from collections.abc import Callable

from tfward import storage, versions
from tfward.addresses import refs
from tfward.addresses.modules import parse_source
from tfward.addresses.urls import with_parameters
from tfward.commands.diff.callers import Callers
from tfward.commands.diff.changed_pins import ChangedPin
from tfward.commands.diff.fetching import Fetcher
from tfward.installed.in_use import InUse
from tfward.model import Failure, ModuleCall, Value
from tfward.policy.settings import Policy
from tfward.remote import parallel
from tfward.review import breaks, nested
from tfward.review.comparison import Comparison
from tfward.review.results import Change, Review
from tfward.rules.wording import title
from tfward.terraform.project import Project


def review_all(
    project: Project, changed: list[ChangedPin], progress: Callable[[int, int], None]
) -> tuple[list[Review], list[str]]:
    """The reviews, most serious first, and why any upgrade has none."""
    upgrades = _grouped(project, changed)
    fetcher, callers = Fetcher(), Callers(project)
    reviews, failures = [], []
    results = parallel.each(lambda pins: _compare(pins, fetcher, project.policy), upgrades)
    for done, (pins, result) in enumerate(results, 1):
        progress(done, len(upgrades))
        if isinstance(result, Failure):
            call = pins[0].new
            place = storage.path_and_line(call.block, project.cwd)
            failures.append(f"{place}: {title(call)} was not reviewed: {result}")
        else:
            reviews.append(_review(pins, result, callers))
    # A file that cannot be read may hide a use of the module.
    directories = {pin.directory.path for pin in changed}
    for path, problem in project.workspace.reader.problems.items():
        if path.rpartition("/")[0] in directories:
            failures.append(f"{storage.path_and_line(problem.span, project.cwd)}: {problem.cause}")
    return sorted(reviews, key=_seriousness), failures


def _grouped(project: Project, changed: list[ChangedPin]) -> list[list[ChangedPin]]:
    """Callers that make the same upgrade share one review."""
    upgrades: dict[object, list[ChangedPin]] = {}
    in_use = InUse(project)
    for pin in changed:
        old = _as_in_use(pin.old, in_use, project.policy)
        upgrades.setdefault((old.pin, pin.new.pin, pin.directory.tool), []).append(pin._replace(old=old))
    return list(upgrades.values())


def _as_in_use(call: ModuleCall, in_use: InUse, policy: Policy) -> ModuleCall:
    """A floating pin stands for the code that is installed, where that is known."""
    source, candidates = call.parsed, in_use.of(call)
    if not source or not call.source or len(candidates) != 1:
        return call
    (installed,) = candidates
    if source.kind == "registry":
        if not versions.newest_module_version(call.constraint, [installed]):
            return call
        return call._replace(version=Value(call.block, "known", installed))
    if refs.is_tag(source.ref, policy.settings(call.block.path, source.address).tag_patterns):
        return call
    written = with_parameters(source.written, ref=installed)
    return call._replace(source=call.source._replace(text=written), parsed=parse_source(written))


def _compare(pins: list[ChangedPin], fetcher: Fetcher, policy: Policy) -> Comparison:
    first = pins[0]
    old = fetcher.release(first.old, first.directory.tool)
    new = fetcher.release(first.new, first.directory.tool)
    old.require_configuration()
    # A subdirectory that is gone is a break, which the comparison reports.
    if not new.subdir:
        new.require_configuration()
    judge = nested.judge_under(policy, sorted({pin.new.block.path for pin in pins}))
    return Comparison(old, new, fetch=fetcher.release, judge=judge)


def _review(pins: list[ChangedPin], comparison: Comparison, callers: Callers) -> Review:
    was, now = _source_of(pins[0].old), _source_of(pins[0].new)
    known = []
    if was != now:
        known.append(Change("source-changed", now, "was", was))
    found = []
    for pin in pins:
        found += breaks.find(callers.describe(pin.new, pin.directory), comparison)
    review = comparison.review(now, known)
    return review._replace(callers=tuple(pin.new.block for pin in pins), breaks=tuple(dict.fromkeys(found)))


def _source_of(call: ModuleCall) -> str:
    assert call.parsed
    if call.parsed.subdir:
        return f"{call.parsed.address}//{call.parsed.subdir}"
    return str(call.parsed.address)


def _seriousness(review: Review) -> tuple[object, ...]:
    ranks = [change.rank for change in review.changes[:1]]
    return not ranks, ranks, [(span.path, span.start) for span in review.callers]
