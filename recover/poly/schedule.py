"""Schedules in 2d+1 form: each statement has a path in the loop tree and a row per loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.linear import RowSpace
from recover.poly.marks import UNMARKED, UNROLL, Mark, Marks, relevelled
from recover.poly.row import Row
from recover.support.notebook import as_text

Path = tuple[int, ...]


def shared_loops(a: Path, b: Path) -> int:
    """The number of loops around both of the statements that have these paths."""
    count, most = 0, min(len(a), len(b)) - 1
    while count < most and a[count] == b[count]:
        count += 1
    return count


@dataclass(frozen=True, slots=True)
class Statement:
    """A statement, or a piece of one, with the schedule `[β0, α1, β1, …, αd, βd]`.

    The piece `S1.0.1` has two `cuts`: it is where the first holds and the second does not.
    `domain` is always that of the whole statement, and None where no input gave one.
    `marks` are those of the loops around it, on which all statements of a loop agree.
    """

    name: str
    iterators: tuple[str, ...]
    alpha: tuple[Row, ...]
    beta: Path
    domain: Domain | None = None
    cuts: tuple[Domain, ...] = ()
    marks: Marks = UNMARKED

    @property
    def depth(self) -> int:
        return len(self.alpha)

    @property
    def whole(self) -> str:
        """The name of the statement that this is, or is a piece of."""
        return self.name.partition(".")[0]

    @property
    def guard(self) -> Domain:
        """Where this piece applies, leaving the statement's domain aside."""
        sides = zip(self.cuts, self.name.split(".")[1:], strict=True)
        return Domain.intersection(*(cut if side == "0" else ~cut for cut, side in sides))

    @property
    def instances(self) -> Domain:
        """The points at which this statement or piece runs."""
        domain = EVERYWHERE if self.domain is None else self.domain
        return domain & self.guard if self.cuts else domain

    @property
    def vector(self) -> tuple[Row, ...]:
        """The 2d+1 entries."""
        entries = [Row.number(self.beta[0])]
        for row, place in zip(self.alpha, self.beta[1:], strict=True):
            entries += (row, Row.number(place))
        return tuple(entries)

    def real_levels(self) -> list[int]:
        """The levels, from 0, of the loops in which the statement runs more than once."""
        outer = RowSpace()
        return [level for level, row in enumerate(self.alpha) if outer.add(row)]

    def real_loops(self) -> tuple[Row, ...]:
        """The rows that the outer rows do not determine."""
        return tuple(self.alpha[level] for level in self.real_levels())

    def marks_at(self, level: int) -> list[Mark]:
        return sorted(mark for mark in self.marks if mark.level == level)

    def placed(
        self,
        alpha: Sequence[Row],
        beta: Sequence[int],
        move: Callable[[int], int | None] | None = None,
    ) -> Statement:
        """The same statement with another schedule. `move` tells where each loop has gone."""
        marks = relevelled(self.marks, move) if move and self.marks else self.marks
        return Statement(
            self.name, self.iterators, tuple(alpha), tuple(beta), self.domain, self.cuts, marks
        )

    def __str__(self) -> str:
        words = [row.text(self.iterators) for row in self.vector]
        for mark in sorted(self.marks):
            words[2 * mark.level + 1] += f"@{mark}"
        entries = " ".join(words)
        line = f"{self.name}({', '.join(self.iterators)}): [{entries}]"
        if self.domain is None and not self.cuts:
            return line
        return f"{line} : {self.instances.text(self.iterators)}"


class Loop(NamedTuple):
    """A node of the loop tree. The root has the empty path and is no loop itself."""

    path: Path
    children: tuple[Loop | Statement, ...]
    statements: tuple[Statement, ...]

    @property
    def level(self) -> int:
        """The index of this loop's row in the `alpha` of its statements."""
        return len(self.path) - 1

    @property
    def rows(self) -> tuple[str, ...]:
        """What it runs over, as `i` or `floor(j/32)`: one text, unless its statements differ."""
        texts = (s.alpha[self.level].text(s.iterators) for s in self.statements if self.path)
        return tuple(dict.fromkeys(texts))

    @property
    def marks(self) -> list[Mark]:
        return self.statements[0].marks_at(self.level)

    @property
    def is_innermost(self) -> bool:
        """Whether it holds no loops but unrolled ones, and is not unrolled itself."""
        unrolled = [any(mark.kind == UNROLL for mark in loop.marks) for loop in self.loops()]
        return not unrolled[0] and all(unrolled[1:])

    def loops(self) -> Iterator[Loop]:
        """This node and the loops beneath it, in textual order."""
        yield self
        for child in self.children:
            if isinstance(child, Loop):
                yield from child.loops()

    def __repr__(self) -> str:
        names = ", ".join(statement.name for statement in self.statements)
        return f"<loop {list(self.path)} over {'|'.join(self.rows) or 'nothing'}, of {names}>"


@dataclass(frozen=True, slots=True)
class Schedule:
    """When each instance of each statement runs. `str` gives it in the plain notation."""

    parameters: tuple[str, ...]
    statements: tuple[Statement, ...]
    _kernel: object = field(default=None, compare=False, repr=False, kw_only=True)
    """All that `recover.read` found beside it, accesses above all."""

    _repr_pretty_ = as_text

    def __getitem__(self, name: str) -> Statement:
        for statement in self.statements:
            if statement.name == name:
                return statement
        raise KeyError(name)

    def __iter__(self) -> Iterator[Statement]:
        return iter(self.statements)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(statement.name for statement in self.statements)

    @property
    def has_domains(self) -> bool:
        return any(statement.domain is not None for statement in self.statements)

    @property
    def marks(self) -> dict[Path, Marks]:
        """The marks of each loop that has any, by its path."""
        found: dict[Path, Marks] = {}
        for s in self.statements:
            for mark in s.marks:
                path = s.beta[: mark.level + 1]
                found[path] = found.get(path, UNMARKED) | {mark}
        return dict(sorted(found.items()))

    def with_marks(self, marks: Mapping[Path, Iterable[Mark]]) -> Schedule:
        """The schedule with these marks on its loops, and no others."""

        def around(s: Statement) -> Marks:
            return frozenset(m for k in range(s.depth) for m in marks.get(s.beta[: k + 1], ()))

        if not marks and not self.marks:
            return self
        return self.with_statements(replace(s, marks=around(s)) for s in self.statements)

    def sequential(self) -> Schedule:
        """The schedule without threads and lanes."""
        marks = self.marks.items()
        return self.with_marks({p: [m for m in own if not m.is_concurrent] for p, own in marks})

    def beneath(self, path: Path) -> list[Statement]:
        """The statements at or under a path, in textual order."""
        found = [s for s in self.statements if s.beta[: len(path)] == path]
        return sorted(found, key=lambda statement: statement.beta)

    def tree(self) -> Loop:
        return _subtree((), self.beneath(()))

    def loops(self) -> list[Loop]:
        """Every loop, in textual order."""
        return [*self.tree().loops()][1:]

    def with_statements(self, statements: Iterable[Statement]) -> Schedule:
        return Schedule(self.parameters, tuple(statements))

    def __str__(self) -> str:
        header = [f"parameters: {', '.join(self.parameters)}"] if self.parameters else []
        return "\n".join([*header, *map(str, self.statements)])


def _subtree(path: Path, statements: list[Statement]) -> Loop:
    groups: dict[int, list[Statement]] = {}
    for statement in statements:
        groups.setdefault(statement.beta[len(path)], []).append(statement)
    children = tuple(
        group[0] if group[0].depth == len(path) else _subtree((*path, place), group)
        for place, group in groups.items()
    )
    return Loop(path, children, tuple(statements))
