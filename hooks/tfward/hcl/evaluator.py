"""Walks the tree of an expression. It is the one evaluator for Terraform, OpenTofu and Terragrunt."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from tfward.hcl import calling, nodes, operators
from tfward.hcl.branching import MOST_BRANCHES, across, attempt, join_parts, one_of, settle
from tfward.hcl.deferred import (
    Deferred,
    Kept,
    note_file,
    note_name,
    spend,
    traced,
    with_secrecy,
    without_assumptions,
)
from tfward.hcl.parsing import parse
from tfward.hcl.unification import CommonType
from tfward.hcl.values import (
    Choice,
    Dynamic,
    Invalid,
    Lazy,
    Option,
    Scope,
    Set,
    String,
    as_bool,
    as_list,
    as_text,
    is_text,
    known,
    require_known,
)
from tfward.model import Piece, Span


def evaluate(code: Span, scope: Scope, kept: Kept | None = None, *, is_template: bool = False) -> object:
    return Evaluator(code, scope, {}, kept).value(parse(code, is_template=is_template))


class Evaluator(NamedTuple):
    code: Span
    scope: Scope
    loop_variables: Mapping[str, Lazy]
    kept: Kept | None
    is_guarded: bool = False  # inside `try` or `can`, where an error in a member has to show at once

    def guarded(self) -> Evaluator:
        """For an argument of `try` or `can`."""
        return self._replace(is_guarded=True)

    def value(self, node: nodes.Node) -> object:
        spend()
        method = _METHODS[type(node)]
        if self.kept is None or self.loop_variables or not isinstance(node, nodes.Object | nodes.For):
            return method(self, node)
        # A long table is built once, even where the rest of the expression differs from unit to unit.
        key = id(node), self.is_guarded
        if key not in self.kept:
            self.kept[key] = Deferred(partial(method, self, node))
        return self.kept[key]()

    def attempt(self, node: nodes.Node) -> object:
        return attempt(partial(self.value, node))

    def _span(self, start: int, end: int) -> Span:
        return Span(self.code.document, self.code.start + start, self.code.start + end)

    def _member(self, node: nodes.Node, key: Span | None = None, code: Span | None = None) -> Lazy:
        def work() -> object:
            note_file(self.code.path)
            return self.value(node)

        member = Deferred(work, key, code)
        if self.is_guarded and (error := calling.error_in(attempt(member))):
            raise error
        return member

    def _constant(self, node: nodes.Constant) -> object:
        return node.value

    def _unparsed(self, node: nodes.Unparsed) -> object:
        raise Dynamic(node.reason)

    def _text(self, node: nodes.Text) -> object:
        return String((Piece(node.value, self._span(node.start, node.end)),))

    def _template(self, node: nodes.Template) -> object:
        parts = []
        for part in node.parts:
            if isinstance(part, nodes.Text):
                parts.append(self._text(part))
            elif node.keeps_type:
                return self.value(part.expression)
            else:
                parts.append(with_secrecy(traced(partial(self.attempt, part.expression))))
        return join_parts(parts)

    def _repetition(self, node: nodes.Repetition) -> object:
        return across([self.value(node.loop)], lambda lists: _join_items(lists[0]))

    def _name(self, node: nodes.Name, steps: Sequence[nodes.Step] = ()) -> object:
        if node.name in self.loop_variables:
            return self.loop_variables[node.name]()
        if node.name in self.scope.names:
            note_name()
            return self.scope.names[node.name]()
        keys = [step.key.value for step in steps[:2] if isinstance(step.key, nodes.Text)]
        reason = self.code.document.reason_at(self.code.start + node.start)
        raise Dynamic(reason or f"it depends on {'.'.join([node.name, *keys])}")

    def _traversal(self, node: nodes.Traversal) -> object:
        if isinstance(node.root, nodes.Name):
            return self._follow(self._name(node.root, node.steps), node.steps)
        return self._follow(self.value(node.root), node.steps)

    def _follow(self, value: object, steps: Sequence[nodes.Step]) -> object:
        for index, step in enumerate(steps):
            if step.key is None:
                return across([value], partial(self._splat, step, steps[index + 1 :]))
            value = self._index(value, step.key)
        return value

    def _index(self, collection: object, key: nodes.Node) -> object:
        chosen = self.key(collection, key)
        found = across([collection, chosen], _take_member)
        if self.is_guarded and isinstance(chosen, Choice) and chosen.is_guess:
            missing = Invalid("it uses a key that is not set")
            return one_of([Option(found), Option(missing)], chosen.problem)
        return found

    def key(self, collection: object, key: nodes.Node) -> object:
        """A key that is not certain is a condition, and each of the collection's keys is a branch."""
        if isinstance(key, nodes.Text):
            return key.value
        chosen = attempt(partial(without_assumptions, partial(self.value, key)))
        if isinstance(chosen, String) and chosen.problem:
            chosen = chosen.problem
        if isinstance(chosen, Dynamic):
            return _any_key(collection, chosen, self._question(key))
        return chosen

    def _question(self, code: object) -> object:
        """What identifies a condition, so that two uses of it come out the same way."""
        if self.loop_variables:
            return object()
        if isinstance(code, nodes.Traversal) and isinstance(code.root, nodes.Name):
            code = self._span(code.root.start, code.steps[-1].end).text
        return id(self.scope), code

    def _splat(self, splat: nodes.Step, rest: Sequence[nodes.Step], sources: list[object]) -> object:
        source = require_known(sources[0])
        # The older ".*" applies only the dotted steps to each item, and the others to the result.
        count = len(rest)
        if splat.is_dotted:
            count = next((index for index, step in enumerate(rest) if not step.is_dotted), count)
        items: list[Lazy] = [known(source)]
        if isinstance(source, list):
            items = source
        elif source is None:
            items = []
        results = [attempt(partial(self._follow_item, item, rest[:count])) for item in items]
        for result in results:
            if error := calling.error_in(result):
                raise error
        return self._follow([partial(settle, result) for result in results], rest[count:])

    def _follow_item(self, item: Lazy, steps: Sequence[nodes.Step]) -> object:
        spend()
        return self._follow(item(), steps)

    def _operation(self, node: nodes.Operation) -> object:
        if node.operator in ("&&", "||"):
            return self._logic(node)
        operands = [self.value(operand) for operand in node.operands]
        return across(operands, partial(operators.apply, node.operator))

    def _logic(self, node: nodes.Operation) -> bool:
        """One operand can settle it, even if the other is unknown."""
        decisive = node.operator == "||"
        problem = None
        for operand in node.operands:
            answer = attempt(partial(self._truth, operand))
            if answer is decisive:
                return decisive
            if isinstance(answer, Dynamic):
                problem = problem or answer
        if problem:
            raise problem
        return not decisive

    def _truth(self, node: nodes.Node) -> bool:
        return as_bool(across([self.value(node)], lambda values: as_bool(values[0])))

    def _decide(self, condition: nodes.Node) -> object:
        return without_assumptions(partial(self._truth, condition))

    def _conditional(self, node: nodes.Conditional) -> object:
        answer = attempt(partial(self._decide, node.condition))
        if isinstance(answer, Invalid):
            raise answer
        if isinstance(answer, Dynamic):
            question = self._question(node.question)
            if_true, if_false = self.attempt(node.if_true), self.attempt(node.if_false)
            options = [
                Option(self._unified(if_true, node.if_false, known(if_false)), frozenset({(question, True)})),
                Option(self._unified(if_false, node.if_true, known(if_true)), frozenset({(question, False)})),
            ]
            return one_of(options, answer)
        taken, other = node.if_true, node.if_false
        if not answer:
            taken, other = other, taken
        return self._unified(self.value(taken), other, partial(self.value, other))

    def _unified(self, result: object, other: nodes.Node, other_result: Lazy) -> object:
        """One result of a conditional, converted to the type that it has in common with the other."""
        if isinstance(result, Dynamic) or (is_text(result) and not self.is_guarded):
            return result

        def other_with_type() -> object:
            value = other_result()
            is_literal = isinstance(other, nodes.Constant | nodes.Sequence | nodes.Object)
            if value in (None, [], {}) and not is_literal and not isinstance(value, Set):
                raise Dynamic("a null or an empty collection does not show its type")
            return value

        common = CommonType.of([known(result), other_with_type])
        if self.is_guarded:
            is_collection = isinstance(other, nodes.Sequence | nodes.Object)
            if is_collection and calling.error_in(attempt(other_result)):  # the rest still has a type
                raise Dynamic("a member of the result that it does not take fails")
            common.require_consistent()
        return common.convert(result)

    def _sequence(self, node: nodes.Sequence) -> object:
        return [self._member(item) for item in node.items]

    def _object(self, node: nodes.Object) -> object:
        members = {}
        for member in node.members:
            name = self.value(member.key)
            code = self._span(member.start, member.end)
            members[as_text(name)] = self._member(member.value, _written_at(name), code)
        return members

    def _for(self, node: nodes.For) -> object:
        return across([self.value(node.collection)], lambda collections: self._loop(node, collections[0]))

    def _loop(self, node: nodes.For, collection: object) -> object:
        rounds = self._rounds(node, collection)
        if node.result_key is None:
            return [inner._member(node.result) for inner in rounds]
        groups: dict[str, list[Lazy]] = {}
        for inner in rounds:
            name = inner.value(node.result_key)
            groups.setdefault(as_text(name), []).append(inner._member(node.result, _written_at(name)))
        if node.groups:
            return {name: known(group) for name, group in groups.items()}
        if any(len(group) > 1 for group in groups.values()):
            raise Invalid("a for expression in it gives one key twice")
        return {name: group[0] for name, group in groups.items()}

    def _rounds(self, node: nodes.For, collection: object) -> Iterator[Evaluator]:
        for key, item in _pairs(collection):
            spend()
            variables = {**self.loop_variables, node.value_name: item}
            if node.key_name:
                variables[node.key_name] = key
            inner = self._replace(loop_variables=variables)
            if node.condition is None or inner._decide(node.condition):
                yield inner


def _take_member(arguments: list[object]) -> object:
    collection, key = arguments
    return operators.member(collection, key)()


def _join_items(items: object) -> object:
    return join_parts([attempt(item) for item in as_list(items)])


def _written_at(name: object) -> Span | None:
    if isinstance(name, String) and name.pieces:
        return name.pieces[0].span
    return None


def _pairs(collection: object) -> list[tuple[Lazy, Lazy]]:
    if isinstance(collection, dict):
        return [(known(key), collection[key]) for key in sorted(collection)]
    if isinstance(collection, Set):
        return [(item, item) for item in collection]
    return [(known(Decimal(index)), item) for index, item in enumerate(as_list(collection))]


def _any_key(collection: object, problem: Dynamic, question: object) -> Choice:
    is_small = isinstance(collection, list | dict) and 0 < len(collection) <= MOST_BRANCHES
    if not is_small or isinstance(problem, Invalid):
        raise problem
    keys = [key() for key, _ in _pairs(collection)]
    options = tuple(Option(key, frozenset({(question, as_text(key))})) for key in keys)
    return Choice(options, problem, is_guess=True)


_METHODS: dict[type, Callable[[Evaluator, Any], object]] = {
    nodes.Constant: Evaluator._constant,
    nodes.Unparsed: Evaluator._unparsed,
    nodes.Text: Evaluator._text,
    nodes.Template: Evaluator._template,
    nodes.Repetition: Evaluator._repetition,
    nodes.Name: Evaluator._name,
    nodes.Traversal: Evaluator._traversal,
    nodes.Call: calling.call,
    nodes.Operation: Evaluator._operation,
    nodes.Conditional: Evaluator._conditional,
    nodes.Sequence: Evaluator._sequence,
    nodes.Object: Evaluator._object,
    nodes.For: Evaluator._for,
}
