"""Every rule: which hook or command reports it, its severity, and what it means in a line.

The full page of each is its section in `manual/rules.md`, which `tfward explain` prints.
"""

from collections.abc import Collection
from typing import NamedTuple

from tfward import storage
from tfward.model import Failure

NO_GIT_VERSION = "tfward-no-git-version"
PINNED_MODULES = "tfward-pinned-modules"
LOCK_PLATFORMS = "tfward-lock-platforms"
ALLOWED_SOURCES = "tfward-allowed-sources"
LOCK_KEPT = "tfward-lock-kept"
RELEASE = "tfward-release"
CHECK = "tfward check"
CHECK_PLAN = "tfward check-plan"
AUDIT = "tfward audit"
LOCK_CHECK = "tfward lock --check"
VERIFY = "tfward pin --verify"
EVERY_HOOK = "every hook"
ANY = "every hook and command"
FILE_HOOKS = (NO_GIT_VERSION, PINNED_MODULES, LOCK_PLATFORMS, ALLOWED_SOURCES)
SEVERITIES = ("error", "warning", "off")


class Rule(NamedTuple):
    owner: str
    summary: str
    severity: str = "error"
    # Something could not be checked: the exit code is 2, and no setting, comment or baseline suppresses it.
    fatal: bool = False


RULES = {
    "version-on-non-registry": Rule(NO_GIT_VERSION, "`version` is set on a source that is not a registry"),
    "floating-version": Rule(PINNED_MODULES, "A registry module can resolve to more than one version"),
    "moving-ref": Rule(PINNED_MODULES, "A git or hg module follows a branch"),
    "short-sha": Rule(PINNED_MODULES, "A commit id is abbreviated"),
    "shallow-sha": Rule(PINNED_MODULES, "`depth=` hides the commit or tag that is pinned"),
    "sha-required": Rule(PINNED_MODULES, "A tag is used where the policy asks for a commit id"),
    "unpinned-archive": Rule(PINNED_MODULES, "An HTTP, S3, GCS or OCI source can change"),
    "invalid-source": Rule(PINNED_MODULES, "A source is missing or can never be installed"),
    "invalid-version": Rule(PINNED_MODULES, "A version constraint is malformed or admits nothing"),
    "dynamic-source": Rule(PINNED_MODULES, "A source or version cannot be worked out from the files"),
    "lock-platform-missing": Rule(LOCK_PLATFORMS, "A lock has no `h1:` for a required platform"),
    "lock-platform-unpublished": Rule(LOCK_PLATFORMS, "A provider has no build for a required platform"),
    "lock-unproven": Rule(
        LOCK_PLATFORMS, "A lock has enough hashes, but their platforms are unknown", "warning"
    ),
    "lock-invalid": Rule(LOCK_PLATFORMS, "Terraform would refuse a lock"),
    "lock-outdated": Rule(LOCK_PLATFORMS, "A lock no longer fits the configuration"),
    "lock-surplus": Rule(LOCK_PLATFORMS, "A lock has a provider that nothing needs", "warning"),
    "lock-missing": Rule(LOCK_PLATFORMS, "A root module has no lock in git"),
    "lock-ignored": Rule(LOCK_PLATFORMS, "Git ignores the locks of root modules", "warning"),
    "lock-removed": Rule(LOCK_KEPT, "A commit deletes a lock that is still needed"),
    "source-not-allowed": Rule(ALLOWED_SOURCES, "A module is not in `allow-modules`"),
    "provider-not-allowed": Rule(ALLOWED_SOURCES, "A provider is not in `allow-providers`"),
    "lookalike-source": Rule(ALLOWED_SOURCES, "A namespace is one typo away from a trusted one"),
    "insecure-transport": Rule(
        ALLOWED_SOURCES, "A module is fetched in the clear, with nothing to verify it"
    ),
    "credential-in-source": Rule(ALLOWED_SOURCES, "A source holds a password, token or key"),
    "denied-release": Rule(ALLOWED_SOURCES, "A module or provider, or this release of it, is banned"),
    "vendored-changed": Rule(ALLOWED_SOURCES, "A vendored copy differs from its record"),
    "expired-suppression": Rule(EVERY_HOOK, "An ignore comment is past its `until=` date"),
    "not-checked": Rule(
        EVERY_HOOK, "Code that runs is not in the repository, so it was not checked", "warning"
    ),
    "unused-suppression": Rule(CHECK, "An ignore comment suppresses nothing", "warning"),
    "unused-baseline": Rule(CHECK, "A baseline entry covers nothing", "warning"),
    "label-wrong": Rule(LOCK_CHECK, "An entry in the platform record differs from its source"),
    "lock-foreign-hash": Rule(LOCK_CHECK, "A hash in a lock belongs to no published build"),
    "code-execution": Rule(AUDIT, "An installed module runs a command or sends data"),
    "new-provider": Rule(AUDIT, "An installed module brings in a provider"),
    "not-recorded": Rule(AUDIT, "An installed package has no fingerprint on record"),
    "content-changed": Rule(AUDIT, "The same pin now installs other bytes"),
    "stale-install": Rule(AUDIT, "What is installed is not what the configuration names"),
    "commit-mismatch": Rule(AUDIT, "The checked-out commit is not the pinned one"),
    "escapes-package": Rule(AUDIT, "A module uses files that its fingerprint does not cover"),
    "not-installed": Rule(AUDIT, "A module is called but not installed", fatal=True),
    "ref-is-branch": Rule(VERIFY, "A ref that looks fixed is a branch"),
    "ambiguous-ref": Rule(VERIFY, "A ref names both a tag and a branch"),
    "pin-not-found": Rule(VERIFY, "A ref or version does not exist"),
    "comment-mismatch": Rule(VERIFY, "A commit is not the one that its version comment names"),
    "understated-release": Rule(RELEASE, "A module's next version is too small a bump for its changes"),
    "unmoved-resource": Rule(RELEASE, "A resource's address changed with no `moved` block"),
    "changelog-missing": Rule(RELEASE, "A release has no entry in the module's changelog"),
    "plan-replaces": Rule(CHECK_PLAN, "A plan destroys a resource and creates it again"),
    "plan-destroys": Rule(CHECK_PLAN, "A plan destroys a resource"),
    "plan-forgets": Rule(CHECK_PLAN, "A plan stops managing a resource", "warning"),
    "plan-not-empty": Rule(CHECK_PLAN, "A plan has changes where none are expected"),
    "unreadable": Rule(ANY, "A file cannot be read, so it was not checked", fatal=True),
}


def rules_of(*owners: str) -> frozenset[str]:
    if not set(FILE_HOOKS).isdisjoint(owners):
        owners += (EVERY_HOOK,)
    return frozenset(name for name, rule in RULES.items() if rule.owner in owners)


OFFLINE_RULES = rules_of(*FILE_HOOKS, CHECK)


def strictest(severities: Collection[str]) -> str:
    return min(severities, key=SEVERITIES.index)


def page(rule: str) -> str:
    """The Markdown that explains a rule."""
    _, _, from_heading = storage.read_packaged("manual/rules.md").partition(f"\n## {rule}\n")
    section, _, _ = from_heading.partition("\n## ")
    return section.strip()


def unknown(what: str, name: str, known: list[str]) -> Failure:
    from difflib import get_close_matches

    nearest = get_close_matches(name, known, n=1, cutoff=0)
    return Failure(f'unknown {what} "{name}". Did you mean "{nearest[0]}"?')
