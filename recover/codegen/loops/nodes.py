"""Loops, tests and statements.

In every row here, the iterator at position k is the variable of the enclosing loop at level k,
whose value is that of the statements' row `alpha[k]`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from recover.poly.domain import Domain
from recover.poly.marks import Mark
from recover.poly.piecewise import Piecewise
from recover.poly.schedule import Path, Statement


@dataclass(frozen=True, slots=True)
class Visit:
    """Run a statement, or a piece of one, with these values of its iterators."""

    statement: Statement
    iterators: tuple[Piecewise, ...]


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
