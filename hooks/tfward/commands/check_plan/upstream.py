"""Finds the changed resource that a reference names."""

from tfward.commands.check_plan import values
from tfward.commands.check_plan.plans import ModulePath, ResourceAddress, ResourceChange, calls_of
from tfward.commands.check_plan.values import Selector

# In a module path, the key of a call that is reached by a splat or a computed index.
ANY_INSTANCE = "\0any"


class _Instances:
    """Those instances of one resource in which one attribute changes."""

    def __init__(self, changes: list[ResourceChange], attribute: Selector) -> None:
        changed = [change for change in changes if values.differs(change, attribute)]
        self.by_key = {change.instance.key: change for change in reversed(changed)}
        self.by_old_value: dict[str, ResourceChange] = {
            text: change for change in reversed(changed) for text in values.old_strings(change, attribute)
        }
        self.first = next(iter(changed), None)


class UpstreamChanges:
    def __init__(self, changes: list[ResourceChange]) -> None:
        self._by_instance: dict[tuple[ModulePath, str], list[ResourceChange]] = {}
        self._by_block: dict[tuple[tuple[str, ...], str], list[ResourceChange]] = {}
        self._instances: dict[tuple[ModulePath, str, Selector], _Instances] = {}
        for change in changes:
            if change.action in ("create", "update", "replace"):
                module, resource, _ = change.instance
                self._by_instance.setdefault((module, resource), []).append(change)
                self._by_block.setdefault((calls_of(module), resource), []).append(change)

    def find(
        self, named: ResourceAddress, attribute: Selector, old_values: set[str], own_key: str | None
    ) -> ResourceChange | None:
        """Where a key is computed, the instance is the one whose old value the dependant held."""
        question = named.module, named.resource, attribute
        if question not in self._instances:
            self._instances[question] = _Instances(self._changes(named), attribute)
        instances = self._instances[question]
        if named.key is not None:
            return instances.by_key.get(named.key)
        for text in sorted(old_values):
            if text in instances.by_old_value:
                return instances.by_old_value[text]
        return instances.by_key.get(own_key, instances.first)

    def _changes(self, named: ResourceAddress) -> list[ResourceChange]:
        if all(key != ANY_INSTANCE for _, key in named.module):
            return self._by_instance.get((named.module, named.resource), [])
        candidates = self._by_block.get((calls_of(named.module), named.resource), [])
        return [change for change in candidates if _fits(named.module, change.instance.module)]


def _fits(pattern: ModulePath, module: ModulePath) -> bool:
    return all(wanted in (ANY_INSTANCE, key) for (_, wanted), (_, key) in zip(pattern, module, strict=True))
