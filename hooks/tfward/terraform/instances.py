"""A module as the repository runs it: with what its callers pass, and without tfvars that no tool loads."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from tfward import hcl
from tfward.hcl.values import unknown
from tfward.model import ModuleCall, Tool
from tfward.terraform.call_graph import CallGraph
from tfward.terraform.directories import Directory, calls_of_both
from tfward.terraform.modules import Module
from tfward.terraform.roots import Root

Inputs = Mapping[str, hcl.Lazy]
_MOST_INSTANCES = 10_000


class Instances:
    def __init__(self, graph: Callable[[], CallGraph], runners: Callable[[str], list[Root]]) -> None:
        self._graph = graph
        self._runners = runners
        self._known: dict[tuple[str, Tool], list[Module]] = {}

    def calls(self, directory: Directory) -> list[ModuleCall]:
        """The callers are looked for only if a source or version draws on a variable."""
        if not any(map(uses_variables, directory.modules)):
            return directory.calls
        for_tofu = self.of(directory, "tofu")
        calls = [call for module in for_tofu for call in module.calls]
        if len(directory.modules) > 1:
            for module in self.of(directory, "terraform"):
                calls += calls_of_both({"tofu": for_tofu[0], "terraform": module})
        distinct: dict[object, ModuleCall] = {}
        for call in calls:
            distinct.setdefault((call.block.path, call.block.start, call.pin), call)
        return list(distinct.values())

    def of(self, directory: Directory, tool: Tool) -> list[Module]:
        """A module once for each way in which it is run."""
        key, module = (directory.path, tool), directory.views[tool]
        if key not in self._known:
            self._known[key] = [module]  # a cycle of calls ends here
            as_child = [
                module.called_with(inputs, is_root=False)
                for inputs in islice(self._arguments(directory.path, tool), _MOST_INSTANCES + 1)
            ]
            if len(as_child) > _MOST_INSTANCES:
                anything = unknown("it is called in too many ways")
                as_child = [
                    module.called_with(dict.fromkeys(module.variable_defaults, anything), is_root=False)
                ]
            as_root = [run for root in self._runners(directory.path) for run in root.as_run(module)]
            self._known[key] = as_child + as_root or [module]
        return self._known[key]

    def _arguments(self, path: str, tool: Tool) -> Iterator[Inputs]:
        graph = self._graph()
        for caller in map(graph.workspace.shared_directory, sorted(graph.called_by.get(path, ()))):
            calls = caller.views[tool].calls
            for name in sorted({call.name for call in calls if graph.workspace.local_target(call) == path}):
                yield from (instance.arguments.get(name, {}) for instance in self.of(caller, tool))


def uses_variables(module: Module) -> bool:
    values = (value for call in module.calls for value in (call.source, call.version))
    return module.draws_on_a_variable([value.span for value in values if value and value.indirect])
