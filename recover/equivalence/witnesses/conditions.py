"""Sizes that meet tests on the arguments: the source's preconditions, or a dispatch's."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from recover.equivalence.witnesses.roles import constants_in
from recover.ir import build, nodes as ir, walk
from recover.ir.interpreter.machine import Machine
from recover.ir.interpreter.state import Inputs

Sizes = dict[str, int]

_NEAR = 16


class Condition(NamedTuple):
    machine: Machine
    test: ir.Expr
    names: tuple[str, ...]

    def fails(self, sizes: Sizes) -> bool:
        return bool(self.machine.on_entry(self.test, Inputs(sizes, lambda *_: 1)) == 0)

    def solution(self, sizes: Sizes, name: str) -> Sizes | None:
        """With one size changed: by little, and upwards if that will do."""
        now, numbers = sizes[name], [number for number in constants_in(self.test) if number]
        values = {*range(max(now - _NEAR, 0), now + _NEAR), *(sizes[n] for n in self.names)}
        values |= {number + k for number in numbers for k in (-1, 0, 1, (now // number) * number)}
        values |= {max(now, 1) << k for k in range(16)}
        tried = (sizes | {name: v} for v in sorted(values, key=lambda v: (v < now, abs(v - now))))
        return next((each for each in tried if not self.fails(each)), None)


def _conditions(machine: Machine, test: ir.Expr, free: Collection[str]) -> list[Condition]:
    """The parts of a test that read nothing but sizes."""
    parts = [
        (part, [*map(machine.keys.get, walk.variables(part))]) for part in build.conjuncts(test)
    ]
    return [
        Condition(machine, part, (*filter(None, names),))
        for part, names in parts
        if names and all(name in free for name in names)
    ]


def _opening_tests(body: ir.Body, results: Collection[ir.Var]) -> Iterator[ir.Expr]:
    for node in body:
        if isinstance(node, ir.Written | ir.Region | ir.Block):
            yield from _opening_tests(node.body, results)
        elif isinstance(node, ir.Assume):
            yield node.test
        elif isinstance(node, ir.If) and not node.otherwise:
            inner = [each for each in walk.statements(node.then) if not walk.bodies(each)]
            if {type(each) for each in inner if walk.defined_by(each) not in results} == {
                ir.Return
            }:
                yield build.negation(node.test)
        if walk.has_loops((node,)):
            return


def preconditions(source: Machine, free: Collection[str]) -> list[Condition]:
    """Those of its assertions, and of the returns before which it does nothing."""
    tests = _opening_tests(source.functions[0].body, source.functions[0].results)
    return [condition for test in tests for condition in _conditions(source, test, free)]


def dispatches(target: Machine, free: Collection[str]) -> list[list[Condition]]:
    """What leads into each arm of each test on sizes alone."""
    tests = (n.test for n in walk.statements(target.functions[0].body) if isinstance(n, ir.If))
    arms = (arm for test in dict.fromkeys(tests) for arm in (test, build.negation(test)))
    return [found for arm in arms if (found := _conditions(target, arm, free))]


def meeting(sizes: Sizes, conditions: Sequence[Condition], loose: Collection[str]) -> Sizes:
    """Sizes near these that meet the conditions, if a greedy search finds any.

    The `loose` sizes are the first to be changed.
    """
    for _ in range(2 * len(conditions)):
        if not (failing := next((each for each in conditions if each.fails(sizes)), None)):
            break
        moves = [
            ((name not in loose, sum(c.fails(new) for c in conditions), abs(new[name] - old)), new)
            for name, old in sizes.items()
            if name in failing.names and (new := failing.solution(sizes, name))
        ]
        if not moves:
            break
        sizes = min(moves, key=lambda move: move[0])[1]
    return sizes
