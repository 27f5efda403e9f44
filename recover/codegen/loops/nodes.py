"""Loops, tests and statements.

In every row here, the iterator at position k is the variable of the enclosing loop at level k,
whose value is that of the statements' row `alpha[k]`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from recover.poly.domain import Domain
from recover.poly.marks import Mark
from recover.poly.piecewise import Piecewise, cases, operands
from recover.poly.row import Row
from recover.poly.schedule import Path, Statement


@dataclass(frozen=True, slots=True)
class Visit:
    """Run a statement, or a piece of one, with these values of its iterators."""

    statement: Statement
    iterators: tuple[Piecewise, ...]

    def cases(self) -> Iterator[tuple[Domain, tuple[Row, ...]]]:
        """Disjoint conditions, each with the rows that the statement's own iterators have there."""
        own = self.iterators[: len(self.statement.iterators)]
        for each in product(*map(cases, own)):
            yield Domain.intersection(*(where for where, _ in each)), tuple(row for _, row in each)


@dataclass(frozen=True, slots=True)
class For:
    """A loop from `lower` to `upper`, both included, that stands for the loop at `path`.

    isl may cut one loop of the schedule into several, and leaves out most that run once.
    """

    path: Path
    lower: Piecewise
    upper: Piecewise
    step: int
    body: tuple[Node, ...]

    @property
    def level(self) -> int:
        return len(self.path) - 1

    @property
    def counts_down(self) -> bool:
        """Whether its statements run it backwards. In C its counter is then minus its variable."""
        rows = (s.alpha[self.level].slopes() for s in self.statements)
        slopes = [slope for own in rows for k, slope in own.items() if isinstance(k, int)]
        return bool(slopes) and all(slope < 0 for slope in slopes)

    @property
    def has_open_end(self) -> bool:
        """Whether it reads better as `i < n` than as `i <= n - 1`."""
        ends = operands(self.upper, is_min=True)
        return not self.counts_down and any(isinstance(e, Row) and e.constant < 0 for e in ends)

    @property
    def marks(self) -> list[Mark]:
        first = next(node for node in walk(self.body) if isinstance(node, Visit))
        return first.statement.marks_at(self.level)

    @property
    def statements(self) -> tuple[Statement, ...]:
        """Those that run in this loop, each once."""
        found = (node.statement for node in walk(self.body) if isinstance(node, Visit))
        return tuple({statement.name: statement for statement in found}.values())


@dataclass(frozen=True, slots=True)
class If:
    condition: Domain
    body: tuple[Node, ...]
    otherwise: tuple[Node, ...] = ()


Node = For | If | Visit


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """Every node in textual order, a parent before its children."""
    for node in nodes:
        yield node
        if not isinstance(node, Visit):
            yield from walk(node.body)
        if isinstance(node, If):
            yield from walk(node.otherwise)
