"""Reads one `.tfward.toml`."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tfward.model import Document, Failure, Span, Unreadable
from tfward.policy import catalogue, values
from tfward.policy.catalogue import RULES
from tfward.policy.settings import Ban, Override, PathTest, Policy, PolicyOrigin, Settings, SharedPolicy
from tfward.system import storage

PIN_POLICIES = ("tag", "sha")

_CORRECT = "correct the policy"
_TOP_LEVEL_KEYS = ("exclude", "extends", "enforce", "require-module-lock", "accept-own-reviews")
_BAN_KEYS = ["sources", "versions", "commits", "after", "reason"]
# The keys whose entries are added to those of a shared policy. Any other replaces the shared value.
_LISTS = ("tag_patterns", "allow_modules", "allow_providers")


class Configuration(NamedTuple):
    """What a file says, with nothing filled in."""

    document: Document
    settings: Mapping[str, Any] = {}
    overrides: tuple[Override, ...] = ()
    exclude: PathTest | None = None
    bans: tuple[Ban, ...] = ()
    enforce: tuple[str, ...] = ()
    extends: str = ""
    requires_module_lock: bool = False
    accepts_own_reviews: bool = True

    @property
    def key_files(self) -> set[str]:
        tables = self.settings, *(override.changes for override in self.overrides)
        return {path for table in tables for path in table.get("signers", ())}

    @property
    def extends_span(self) -> Span:
        """The text between the quotes. It is empty if the value is written with escapes."""
        key = r"""(?m)(?:^|\ufeff)[ \t]*["']?extends["']?[ \t]*=[ \t]*["']{1,3}"""
        found = re.search(f"{key}({re.escape(self.extends)})?", self.document.text)
        if not found:
            return Span(self.document)
        return Span(self.document, found.end() - len(found[1] or ""), found.end())


def parse(document: Document) -> Configuration:
    import tomli  # tomllib is a copy of it that takes twice as long to import

    try:
        return _configuration(document, tomli.loads(document.text[document.start :]))
    except tomli.TOMLDecodeError as error:
        raise Unreadable(document, document.start + error.pos, str(error), _CORRECT) from error
    except values.NeverMatches as error:
        offset = max(0, document.text.find(f'"{error.entry}"'))
        raise Unreadable(document, offset, str(error), _CORRECT) from error
    except (Failure, ValueError, RecursionError, re.error) as error:
        raise Unreadable(document, 0, str(error).removesuffix("."), _CORRECT) from error


def parse_shared(document: Document) -> Configuration:
    found = parse(document)
    if found.extends:
        cause = "a shared policy cannot extend another"
        raise Unreadable(document, found.extends_span.start, cause, "merge the two into one")
    return found


def _configuration(document: Document, table: dict[str, object]) -> Configuration:
    extends = ""
    if "extends" in table:
        extends = values.text("extends", table.pop("extends"))
    enforce = values.rule_names("enforce", table.pop("enforce", []))
    if extends and enforce:
        raise Failure("enforce has effect only in a shared policy, which extends no other. Move it there")
    overrides = tuple(map(_override, values.tables("override", table.pop("override", []))))
    bans = tuple(map(_ban, values.tables("deny", table.pop("deny", []))))
    exclude = values.path_test("exclude", table.pop("exclude", []))
    requires_module_lock = _switch(table, "require-module-lock", default=False)
    accepts_own_reviews = _switch(table, "accept-own-reviews", default=True)
    if extends and not accepts_own_reviews:
        raise Failure("accept-own-reviews has effect only in a shared policy. Move it there")
    settings = _settings(table, *_TOP_LEVEL_KEYS, "override", "deny")
    overrides = tuple(found._replace(changes=_placed(found.changes, document)) for found in overrides)
    return Configuration(
        document,
        _placed(settings, document),
        overrides,
        exclude,
        bans,
        enforce,
        extends,
        requires_module_lock,
        accepts_own_reviews,
    )


def _switch(table: dict[str, object], key: str, *, default: bool) -> bool:
    value = table.pop(key, default)
    if not isinstance(value, bool):
        raise Failure(f"{key} must be true or false")
    return value


def _refuse_top_level_keys(table: Mapping[str, object], header: str, *more: str) -> None:
    for key in table:
        if key in (*_TOP_LEVEL_KEYS, *more):
            raise Failure(f"{key} stands under {header}. Move it above the first table.")


def _rules(key: str, table: object) -> dict[str, str]:
    if not isinstance(table, dict):
        raise Failure(f"{key} must be a table")
    _refuse_top_level_keys(table, "[rules]", *_READERS)
    for rule, severity in table.items():
        if rule not in catalogue.RULES:
            raise catalogue.unknown("rule", rule, list(catalogue.RULES))
        if catalogue.RULES[rule].fatal and severity != "error":
            raise Failure(f"{rule} is always an error. Use exclude to leave files out.")
    return {rule: values.choice(rule, severity, catalogue.SEVERITIES) for rule, severity in table.items()}


def _signers(key: str, value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise Failure(f"{key} must be a list of files")
    names = tuple(values.text(key, name) for name in value)
    for name in names:
        if not re.fullmatch(r"(?:\w[\w .@+-]*/)*\w[\w .@+-]*", name) or name.endswith(
            (".json", ".lock", ".toml")
        ):
            raise Failure(
                f"{key} must name key files beside the policy, or below it, as in keys/allowed_signers"
            )
    return names


def _placed(settings: Mapping[str, Any], document: Document) -> Mapping[str, Any]:
    """The files of `signers` count from the policy that names them."""
    if "signers" not in settings:
        return settings
    directory = posixpath.dirname(document.path)
    return {**settings, "signers": tuple(f"{directory}/{name}" for name in settings["signers"])}


_READERS: dict[str, Callable[[str, object], object]] = {
    "platforms": values.platforms,
    "pin": lambda key, value: values.choice(key, value, PIN_POLICIES),
    "tag-patterns": values.tag_patterns,
    "allow-modules": lambda key, value: values.patterns(key, value, "module"),
    "allow-providers": lambda key, value: values.patterns(key, value, "provider"),
    "min-age": values.duration,
    "signers": _signers,
    "rules": _rules,
}


def _settings(table: dict[str, object], *other_keys: str) -> dict[str, Any]:
    for key in table:
        if key not in _READERS:
            raise catalogue.unknown("key", key, [*_READERS, *other_keys])
    return {key.replace("-", "_"): _READERS[key](key, value) for key, value in table.items()}


def _override(table: dict[str, object]) -> Override:
    _refuse_top_level_keys(table, "[[override]]")
    sources = None
    if "sources" in table:
        sources = values.sources("sources", table.pop("sources"))
    if table.get("paths") == []:
        raise Failure('paths = [] can never match. Write a pattern such as "sandbox/", or remove the key')
    paths = values.path_test("paths", table.pop("paths", []))
    changes = _settings(table, "sources", "paths")
    if not sources and not paths:
        raise Failure("an [[override]] needs sources, paths or both")
    return Override(sources, paths, changes)


def _ban(table: dict[str, object]) -> Ban:
    _refuse_top_level_keys(table, "[[deny]]", *_READERS)
    for key in table:
        if key not in _BAN_KEYS:
            raise catalogue.unknown("key", key, _BAN_KEYS)
    if "sources" not in table or "reason" not in table:
        raise Failure("a [[deny]] needs sources and a reason")
    reason = " ".join(values.text("reason", table["reason"]).split())
    ban = Ban(values.sources("sources", table["sources"]), reason)
    if "versions" in table:
        ban = ban._replace(clauses=values.constraint("versions", table["versions"]))
    if "commits" in table:
        ban = ban._replace(commits=values.commits("commits", table["commits"]))
    if "after" in table:
        ban = ban._replace(after=values.day("after", table["after"]))
    return ban


class Extended(NamedTuple):
    """A shared policy as it was read."""

    origin: PolicyOrigin
    configuration: Configuration


def merged_policy(
    base: str, own: Configuration, flags: Mapping[str, Any], extended: Sequence[Extended]
) -> Policy:
    shared = tuple(map(_by_itself, extended))
    layers = [*(found.configuration.settings for found in extended), own.settings, flags]
    bans = [ban for found in shared for ban in found.policy.defaults.bans]
    defaults = _layered(layers)._replace(bans=(*bans, *own.bans))
    overrides = [
        _counted_from(base, override, found.policy) for found in shared for override in found.policy.overrides
    ]
    exclude = own.exclude
    if any(found.policy.exclude for found in shared):
        exclude = _excluded_by_any([Policy(base, exclude=own.exclude), *(found.policy for found in shared)])
    # Only the lock can show who signed a release.
    configurations = own, *(found.configuration for found in extended)
    is_required = any(found.requires_module_lock or found.key_files for found in configurations)
    accepts_own = all(found.configuration.accepts_own_reviews for found in extended)
    return Policy(base, defaults, (*overrides, *own.overrides), exclude, shared, is_required, accepts_own)


def _by_itself(extended: Extended) -> SharedPolicy:
    origin, configuration = extended
    bans = tuple(ban._replace(shared_by=origin.name) for ban in configuration.bans)
    defaults = Settings(**configuration.settings)._replace(bans=bans)
    enforced = set(configuration.enforce)
    if configuration.requires_module_lock:
        enforced.add("not-recorded")
    if not configuration.accepts_own_reviews:  # or a comment could stand in for a review
        enforced.update(catalogue.REVIEW_RULES)
    if bans:
        enforced.add("denied-release")
    enforced |= {hiding for rule in enforced for hiding in RULES[rule].hidden_by}
    policy = Policy(origin.base, defaults, configuration.overrides, configuration.exclude)
    return SharedPolicy(origin, policy, frozenset(enforced))


def _layered(layers: Iterable[Mapping[str, Any]]) -> Settings:
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if key == "rules":
                result[key] = result.get(key, {}) | value
            elif key in _LISTS:
                result[key] = tuple(dict.fromkeys(result.get(key, ()) + value))
            else:
                result[key] = value
    return Settings(**result)


def _counted_from(base: str, override: Override, origin: Policy) -> Override:
    """The same override, for paths that count from another directory."""
    paths = override.paths
    if paths is None or base == origin.base:
        return override
    return override._replace(paths=lambda path: paths(origin.relative(storage.joined(base, path))))


def _excluded_by_any(policies: list[Policy]) -> PathTest:
    """For paths that count from the first policy's directory."""
    return lambda path: any(policy.excludes(storage.joined(policies[0].base, path)) for policy in policies)
