"""The names within a kernel. They are no variables in memory: each stands for one SSA value."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from recover.frontends.memrefs import View
from recover.frontends.pydsl.arithmetic import Value
from recover.frontends.pydsl.library import ScalarType
from recover.frontends.pydsl.numbers import Number
from recover.frontends.pydsl.tags import Op
from recover.support.errors import InputError


class Buffer(NamedTuple):
    view: View
    element: ScalarType


Meaning = Value | Number | Buffer


class Held(NamedTuple):
    """What a name stands for, and the statement that gave it that."""

    meaning: Meaning
    source: Op


Bindings = dict[str, Held | str]
"""A string says why the name cannot be used."""


@dataclass(slots=True)
class _Loop:
    inherited: set[str] = field(default_factory=set)
    """The scalars that it reads as they were before it."""
    bound: set[str] = field(default_factory=set)


class Variables:
    def __init__(self) -> None:
        self.bindings: Bindings = {}
        self._loops: list[_Loop] = []

    def __getitem__(self, name: str) -> Held:
        if isinstance(held := self.bindings.get(name, "is used before it is assigned"), str):
            raise InputError(f"{name} {held}")
        if not isinstance(held.meaning, Buffer):
            self.note_read(name)
        return held

    def note_read(self, name: str) -> None:
        for loop in takewhile(lambda loop: name not in loop.bound, reversed(self._loops)):
            loop.inherited.add(name)

    def __setitem__(self, name: str, held: Held) -> None:
        # PyDSL compiles this, but every iteration starts from the value before the loop.
        if any(name in loop.inherited for loop in self._loops):
            raise InputError(
                f"arange does not carry {name} from one iteration to the next; keep it in a"
                " buffer from alloca, or give the new value another name"
            )
        self.bindings[name] = held
        if self._loops:
            self._loops[-1].bound.add(name)

    @property
    def depth(self) -> int:
        return len(self._loops)

    @contextmanager
    def in_loop(self) -> Iterator[None]:
        self._loops.append(_Loop())
        yield
        gone = "was assigned in a loop that has ended; keep it in a buffer from alloca"
        self.bindings |= dict.fromkeys(self._loops.pop().bound, gone)

    @contextmanager
    def in_branch(self) -> Iterator[Bindings]:
        """Gives what the names hold at the branch's end. After it they are as they were."""
        before, self.bindings = self.bindings, dict(self.bindings)
        bound = {*self._loops[-1].bound} if self._loops else set()
        yield self.bindings
        self.bindings = before
        if self._loops:
            self._loops[-1].bound = bound
