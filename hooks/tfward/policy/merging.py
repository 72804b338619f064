"""Makes one policy of a repository's own file and the shared ones that it extends."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tfward.policy.catalogue import RULES
from tfward.policy.configuration import Configuration
from tfward.policy.settings import Override, PathTest, Policy, PolicyOrigin, Settings, SharedPolicy
from tfward.system import storage

# The keys whose entries are added to those of a shared policy. Any other replaces the shared value.
_LISTS = ("tag_patterns", "allow_modules", "allow_providers")


class Extended(NamedTuple):
    """A shared policy as it was read."""

    origin: PolicyOrigin
    configuration: Configuration


def merged(base: str, own: Configuration, flags: Mapping[str, Any], extended: Sequence[Extended]) -> Policy:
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
    return Policy(base, defaults, (*overrides, *own.overrides), exclude, shared, is_required)


def _by_itself(extended: Extended) -> SharedPolicy:
    origin, configuration = extended
    bans = tuple(ban._replace(shared_by=origin.name) for ban in configuration.bans)
    defaults = Settings(**configuration.settings)._replace(bans=bans)
    enforced = set(configuration.enforce)
    if configuration.requires_module_lock:
        enforced.add("not-recorded")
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
