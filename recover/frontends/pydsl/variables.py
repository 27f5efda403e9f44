"""The names within a kernel. They are no variables in memory: each stands for one SSA value."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile

from recover.frontends.pydsl import arithmetic
from recover.frontends.pydsl.arithmetic import Value
from recover.frontends.pydsl.library import ScalarType
from recover.frontends.pydsl.numbers import Number
from recover.poly.scop.kernel import Array
from recover.support.errors import InputError, Span

Tags = Mapping[str, bool | int | str]


@dataclass(frozen=True, slots=True)
class Buffer:
    array: Array
    element: ScalarType


@dataclass(frozen=True, slots=True, eq=False)
class Evaluation:
    """The loads of `arrays` that the expression at `span` makes, at a `place` in textual order."""

    span: Span
    place: int
    depth: int
    arrays: frozenset[str]
    tags: Tags


@dataclass(frozen=True, slots=True)
class Held:
    """What an expression gave, and the evaluations that went into it."""

    meaning: Value | Number | Buffer
    sources: frozenset[Evaluation] = frozenset()


@dataclass(slots=True)
class _Loop:
    inherited: set[str] = field(default_factory=set)
    """The scalars that it reads as they were before it."""
    bound: set[str] = field(default_factory=set)


class Variables:
    def __init__(self, names: frozenset[str]) -> None:
        self.names = names
        self._held: dict[str, Held | str] = {}
        """A string says why the name cannot be used."""
        self._loops: list[_Loop] = []

    def __getitem__(self, name: str) -> Held:
        if isinstance(held := self._held.get(name, "is used before it is assigned"), str):
            raise InputError(f"{name} {held}")
        if not isinstance(held.meaning, Buffer):
            self._note_read(name)
        return held

    def _note_read(self, name: str) -> None:
        for loop in takewhile(lambda loop: name not in loop.bound, reversed(self._loops)):
            loop.inherited.add(name)

    def __setitem__(self, name: str, held: Held) -> None:
        # PyDSL compiles this, but every iteration starts from the value before the loop.
        if any(name in loop.inherited for loop in self._loops):
            raise InputError(
                f"arange does not carry {name} from one iteration to the next; keep it in a"
                " buffer from alloca, or give the new value another name"
            )
        self._held[name] = held
        if self._loops:
            self._loops[-1].bound.add(name)

    @contextmanager
    def in_loop(self) -> Iterator[None]:
        self._loops.append(_Loop())
        yield
        gone = "was assigned in a loop that has ended; keep it in a buffer from alloca"
        self._held |= dict.fromkeys(self._loops.pop().bound, gone)

    @contextmanager
    def in_branch(self) -> Iterator[dict[str, Held | str]]:
        """What the names hold at its end is in the dictionary, and is for `join`."""
        before, self._held = self._held, dict(self._held)
        bound = {*self._loops[-1].bound} if self._loops else set()
        yield self._held
        self._held = before
        if self._loops:
            self._loops[-1].bound = bound

    def join(
        self, test: Held, then: Mapping[str, Held | str], otherwise: Mapping[str, Held | str]
    ) -> None:
        for name in then.keys() | otherwise.keys():
            if (one := then.get(name)) is (other := otherwise.get(name)):
                continue
            match test.meaning, one, other:
                case (
                    Value() as condition,
                    Held(Value() as left, ours),
                    Held(Value() as right, theirs),
                ) if left.type == right.type:
                    if any(side is self._held.get(name) for side in (one, other)):
                        self._note_read(name)  # That branch hands on the old value.
                    value = arithmetic.selected(condition, left, right)
                    self[name] = Held(value, test.sources | ours | theirs)
                case _:
                    self._held[name] = "needs a value of one type after both branches of the `if`"
