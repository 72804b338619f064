"""Every rule: which hook or command reports it, its severity, and what it means in a line.

The full page of each is its section in `manual/rules.md`, which `tfward explain` prints.
"""

from collections.abc import Collection
from typing import NamedTuple

from tfward.model import Failure
from tfward.system import storage

NO_GIT_VERSION = "tfward-no-git-version"
PINNED_MODULES = "tfward-pinned-modules"
LOCK_PLATFORMS = "tfward-lock-platforms"
ALLOWED_SOURCES = "tfward-allowed-sources"
MODULES_LOCKED = "tfward-modules-locked"
LOCK_KEPT = "tfward-lock-kept"
RELEASE = "tfward-release"
CHECK = "tfward check"
CHECK_PLAN = "tfward check-plan"
AUDIT = "tfward audit"
LOCK_CHECK = "tfward lock --check"
VERIFY = "tfward pin --verify"
EVERY_HOOK = "every hook"
ANY = "every hook and command"
FILE_HOOKS = (NO_GIT_VERSION, PINNED_MODULES, LOCK_PLATFORMS, ALLOWED_SOURCES, MODULES_LOCKED)
REVIEW_RULES = ("code-execution", "new-provider")  # A review settles these, and a baseline cannot.
SEVERITIES = ("error", "warning", "off")


class Rule(NamedTuple):
    owner: str
    summary: str
    severity: str = "error"
    # Something could not be checked: the exit code is 2, and no setting, comment or baseline suppresses it.
    fatal: bool = False
    distrusts: bool = False  # a source with this finding is not contacted
    # Where one of these rules has a finding, this one has none. So a policy that enforces it enforces them.
    hidden_by: tuple[str, ...] = ()
    setting: str = ""  # the setting that a policy fixes by enforcing this rule
    is_project_wide: bool = False  # its findings depend on every directory
    is_about_pin: bool = False  # it is reported where the ref or version is written
    is_fixed_by_pin: bool = False
    is_settled_by_lock: bool = False  # no fault in a nested call that is installed as it is locked
    is_fixed_by_caller: bool = False  # its fix holds in a nested module too
    has_fix_of_lines: bool = False  # in any other fix, a line break came from the user's file


_UNSEEN_CODE = ("not-checked", "vendored-changed")
_UNKNOWN_SOURCE = ("dynamic-source", "invalid-source", *_UNSEEN_CODE)
_NO_LOCK = ("lock-invalid", "lock-missing", "lock-ignored")


RULES = {
    "version-on-non-registry": Rule(
        NO_GIT_VERSION, "`version` is set on a source that is not a registry", is_fixed_by_pin=True
    ),
    "floating-version": Rule(
        PINNED_MODULES,
        "A registry module can resolve to more than one version",
        hidden_by=_UNKNOWN_SOURCE,
        is_about_pin=True,
        is_fixed_by_pin=True,
        is_settled_by_lock=True,
    ),
    "moving-ref": Rule(
        PINNED_MODULES,
        "A git or hg module follows a branch",
        hidden_by=(*_UNKNOWN_SOURCE, "short-sha"),
        setting="tag-patterns",
        is_about_pin=True,
        is_fixed_by_pin=True,
        is_settled_by_lock=True,
    ),
    "short-sha": Rule(
        PINNED_MODULES,
        "A commit id is abbreviated",
        hidden_by=_UNKNOWN_SOURCE,
        setting="tag-patterns",
        is_about_pin=True,
        is_fixed_by_pin=True,
        is_settled_by_lock=True,
    ),
    "shallow-sha": Rule(
        PINNED_MODULES, "`depth=` hides the commit or tag that is pinned", is_fixed_by_pin=True
    ),
    "sha-required": Rule(
        PINNED_MODULES,
        "A tag is used where the policy asks for a commit id",
        hidden_by=(*_UNKNOWN_SOURCE, "moving-ref", "short-sha"),
        setting="pin",
        is_about_pin=True,
        is_fixed_by_pin=True,
        is_settled_by_lock=True,
    ),
    "unpinned-archive": Rule(
        PINNED_MODULES,
        "An HTTP, S3, GCS or OCI source can change",
        hidden_by=_UNKNOWN_SOURCE,
        is_settled_by_lock=True,
    ),
    "invalid-source": Rule(PINNED_MODULES, "A source is missing or can never be installed"),
    "invalid-version": Rule(
        PINNED_MODULES, "A version constraint is malformed or admits nothing", is_about_pin=True
    ),
    "dynamic-source": Rule(PINNED_MODULES, "A source or version cannot be worked out from the files"),
    "lock-platform-missing": Rule(
        LOCK_PLATFORMS,
        "A lock has no `h1:` for a required platform",
        hidden_by=(*_NO_LOCK, "lock-platform-unpublished", "lock-unproven"),
        setting="platforms",
    ),
    "lock-platform-unpublished": Rule(
        LOCK_PLATFORMS,
        "A provider has no build for a required platform",
        setting="platforms",
        has_fix_of_lines=True,
    ),
    "lock-unproven": Rule(
        LOCK_PLATFORMS,
        "A lock has enough hashes, but their platforms are unknown",
        "warning",
        setting="platforms",
    ),
    "lock-invalid": Rule(LOCK_PLATFORMS, "Terraform would refuse a lock"),
    "lock-outdated": Rule(LOCK_PLATFORMS, "A lock no longer fits the configuration", hidden_by=_NO_LOCK),
    "lock-surplus": Rule(LOCK_PLATFORMS, "A lock has a provider that nothing needs", "warning"),
    "lock-missing": Rule(LOCK_PLATFORMS, "A root module has no lock in git", hidden_by=("lock-ignored",)),
    "lock-ignored": Rule(
        LOCK_PLATFORMS, "Git ignores the locks of root modules", "warning", is_project_wide=True
    ),
    "lock-removed": Rule(LOCK_KEPT, "A commit deletes a lock that is still needed"),
    "source-not-allowed": Rule(
        ALLOWED_SOURCES,
        "A module is not in `allow-modules`",
        distrusts=True,
        hidden_by=_UNKNOWN_SOURCE,
        is_fixed_by_caller=True,
    ),
    "provider-not-allowed": Rule(
        ALLOWED_SOURCES,
        "A provider is not in `allow-providers`",
        hidden_by=_UNSEEN_CODE,
        is_fixed_by_caller=True,
    ),
    "lookalike-source": Rule(
        ALLOWED_SOURCES,
        "A namespace is one typo away from a trusted one",
        distrusts=True,
        hidden_by=_UNKNOWN_SOURCE,
    ),
    "insecure-transport": Rule(
        ALLOWED_SOURCES,
        "A module is fetched in the clear, with nothing to verify it",
        hidden_by=_UNKNOWN_SOURCE,
    ),
    "credential-in-source": Rule(ALLOWED_SOURCES, "A source holds a password, token or key"),
    "denied-release": Rule(
        ALLOWED_SOURCES, "A module or provider, or this release of it, is banned", hidden_by=_UNKNOWN_SOURCE
    ),
    "vendored-changed": Rule(ALLOWED_SOURCES, "A vendored copy differs from its record"),
    "expired-suppression": Rule(EVERY_HOOK, "An ignore comment is past its `until=` date"),
    "not-checked": Rule(
        EVERY_HOOK,
        "Code that runs is not in the repository, so it was not checked",
        "warning",
        is_project_wide=True,
    ),
    "unused-suppression": Rule(
        CHECK, "An ignore comment suppresses nothing", "warning", is_project_wide=True
    ),
    "unused-baseline": Rule(CHECK, "A baseline entry covers nothing", "warning", is_project_wide=True),
    "label-wrong": Rule(
        LOCK_CHECK, "An entry in the platform record differs from its source", setting="platforms"
    ),
    "lock-foreign-hash": Rule(
        LOCK_CHECK,
        "A hash in a lock belongs to no published build",
        hidden_by=("lock-invalid", "lock-unproven"),
    ),
    "lock-unsigned": Rule(LOCK_CHECK, "The signature of a provider's checksums does not verify"),
    "release-too-new": Rule(
        LOCK_CHECK, "A release is younger than `min-age` when it is first locked", setting="min-age"
    ),
    "unsigned-release": Rule(
        MODULES_LOCKED,
        "None of the policy's signers signed a release",
        hidden_by=("not-recorded",),
        setting="signers",
    ),
    "code-execution": Rule(
        MODULES_LOCKED, "A remote module runs a command or sends data", hidden_by=("escapes-package",)
    ),
    "new-provider": Rule(
        MODULES_LOCKED, "A remote module brings in a provider", hidden_by=("escapes-package",)
    ),
    "not-recorded": Rule(
        MODULES_LOCKED, "A package is not in the module lock", hidden_by=("escapes-package",)
    ),
    "content-changed": Rule(
        AUDIT, "The same pin now installs other bytes", hidden_by=("escapes-package", "not-recorded")
    ),
    "stale-install": Rule(AUDIT, "What is installed is not what the configuration names"),
    "commit-mismatch": Rule(AUDIT, "The checked-out commit is not the pinned one"),
    "escapes-package": Rule(AUDIT, "A module uses files that its fingerprint does not cover"),
    "not-installed": Rule(AUDIT, "A module is called but not installed", fatal=True),
    "ref-is-branch": Rule(VERIFY, "A ref that looks fixed is a branch"),
    "ambiguous-ref": Rule(VERIFY, "A ref names both a tag and a branch"),
    "pin-not-found": Rule(VERIFY, "A ref or version does not exist"),
    "comment-mismatch": Rule(VERIFY, "A commit is not the one that its version comment names"),
    "understated-release": Rule(RELEASE, "A module's next version is too small a bump for its changes"),
    "unmoved-resource": Rule(
        RELEASE, "A resource's address changed with no `moved` block", has_fix_of_lines=True
    ),
    "changelog-missing": Rule(RELEASE, "A release has no entry in the module's changelog"),
    "plan-replaces": Rule(CHECK_PLAN, "A plan destroys a resource and creates it again"),
    "plan-destroys": Rule(CHECK_PLAN, "A plan destroys a resource"),
    "plan-forgets": Rule(CHECK_PLAN, "A plan stops managing a resource", "warning"),
    "plan-not-empty": Rule(CHECK_PLAN, "A plan has changes where none are expected"),
    "unreadable": Rule(
        ANY, "A file cannot be read, so it was not checked", fatal=True, is_fixed_by_caller=True
    ),
}


def own_rules(owner: str) -> frozenset[str]:
    return frozenset(name for name, rule in RULES.items() if rule.owner == owner)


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
