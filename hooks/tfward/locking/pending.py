"""What awaits a review in some graphs, package by package, and the one way to accept it."""

import getpass
from collections.abc import Iterable
from contextlib import suppress

from tfward.checking import tree
from tfward.checking.code_rules import CodeFinding, CodeRules
from tfward.findings.triage import Triage
from tfward.model import Failure, Finding, Identity
from tfward.packages import behaviour
from tfward.packages.accepted import Accepted
from tfward.packages.contents import short_digest
from tfward.packages.graph import Node
from tfward.packages.package import Package
from tfward.packages.reviewed import review_name
from tfward.repository import records, reviews
from tfward.repository.reviews import Acceptance
from tfward.system import clock, git
from tfward.terraform.project import Project
from tfward.text.redaction import redact


class PackageReview:
    """One locked package, with all that is in use of it."""

    def __init__(self, package: Package) -> None:
        self.package = package
        self.nodes: list[Node] = []
        self.runs: dict[str, Finding] = {}  # those that await a review, by `review_name`
        self.providers: dict[str, Finding] = {}

    @property
    def is_pending(self) -> bool:
        return bool(self.runs or self.providers)

    @property
    def digests(self) -> dict[str, str]:
        return {
            review_name(node.subdir, run.name): run.digest
            for node in self.nodes
            for run in behaviour.runs_in_use(node)
        }

    @property
    def id(self) -> str:
        """It does not depend on what is pending, so accepting one package leaves the others' ids alone."""
        providers = {name for node in self.nodes for name in behaviour.remote_providers(node)}
        runs = [f"{name} {digest}" for name, digest in sorted(self.digests.items())]
        return short_digest([*self.package.identity, self.package.contents.hash, *runs, *sorted(providers)])

    @property
    def summary(self) -> str:
        return ", ".join([*self.runs, *(f"provider {name}" for name in self.providers)])

    def acceptance(self, accepted: Accepted) -> Acceptance:
        """With what earlier reviews cover, so that the next upgrade is compared with this release alone."""
        package = self.package
        runs = {
            name: digest
            for name, digest in self.digests.items()
            if name in self.runs or accepted.is_reviewed(package, name, digest)
        }
        found = Acceptance(*package.identity, package.contents.hash, package.commit, runs=runs)
        return found._replace(providers=tuple(sorted(self.providers)))


class Pending:
    def __init__(self, project: Project, graphs: Iterable[list[Node]], accepted: Accepted) -> None:
        self._project, self._graphs, self.accepted = project, list(graphs), accepted
        self.packages: dict[Identity, PackageReview] = {}
        self.unlocked: set[Identity] = set()  # Only what is locked can be reviewed.
        rules = CodeRules(project, accepted)
        found: list[CodeFinding] = []
        for nodes in self._graphs:
            for node in nodes:
                if node.is_loaded and node.package:
                    self._add(node, node.package)
            found += rules.findings(nodes)
        self.refused_providers = [finding for finding, _, name in found if not name]
        awaiting = [item for item in found if item.name and item.package.identity in self.packages]
        self.raw_findings = [item.finding for item in awaiting]
        triage = Triage(project)
        standing = {tree.place_of(finding): finding for finding in triage.standing(self.raw_findings)}
        self.suppressed = triage.suppressed
        for raw, package, name in awaiting:
            if finding := standing.get(tree.place_of(raw)):
                review = self.packages[package.identity]
                (review.runs if raw.rule == "code-execution" else review.providers).setdefault(name, finding)

    def _add(self, node: Node, package: Package) -> None:
        entry = self.accepted.entry(package.identity)
        if entry and entry.hash == package.contents.hash:
            self.packages.setdefault(package.identity, PackageReview(package)).nodes.append(node)
        else:
            self.unlocked.add(package.identity)

    @property
    def awaiting(self) -> list[PackageReview]:
        """A package that only brings providers is left out where another one asks about them."""
        ordered = sorted(
            self.packages.values(), key=lambda review: (not review.runs, review.package.identity)
        )
        found, asked = [], set[str]()
        for review in ordered:
            if review.runs or review.providers.keys() - asked:
                found.append(review)
                asked.update(review.providers)
        return found

    def accept(self, chosen: Iterable[PackageReview], note: str = "") -> "Pending":
        """Records the reviews, and returns what is left."""
        project = self._project
        require_own_reviews(project)
        by, at, added = _person(project), clock.timestamp(), {}
        for review in chosen:
            added[review.id] = review.acceptance(self.accepted)._replace(by=by, at=at, note=redact(note))
        if added:
            reviews.update(project.record_path(records.REVIEWS), lambda now: reviews.joined(now, added))
        own = reviews.joined(self.accepted.own_reviews, added)
        return Pending(project, self._graphs, Accepted(project, self.accepted.lock, own))


def require_own_reviews(project: Project) -> None:
    if not project.policy.accepts_own_reviews:
        raise Failure(
            "the policy has accept-own-reviews = false: review this in the shared policy's repository"
        )


def _person(project: Project) -> str:
    """As git would name the author of a commit."""
    with suppress(Failure):
        return (
            git.run_elsewhere(project.root, "var", "GIT_AUTHOR_IDENT")
            .decode(errors="replace")
            .rsplit(" ", 2)[0]
        )
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return "unknown"
