"""Happens-before race detection for nested fork-join parallelism, on a serial run.

Time ticks as each strand starts, which is an iteration or a task. An earlier access at time t is
unordered with the present iff `fork.start <= t < fork.strand.time` for some open fork. So it is
enough to keep, for each cell, the last write and the oldest read that is still unordered.
"""

from dataclasses import dataclass
from typing import NamedTuple

from recover.ir.interpreter.halts import Party, Race
from recover.ir.interpreter.memory import Address
from recover.support.errors import Span


class _Strand(NamedTuple):
    time: int
    number: int
    counter: str
    value: object

    def __str__(self) -> str:
        return f"iteration {self.counter} = {self.value}" if self.counter else str(self.value)


@dataclass(slots=True)
class _Fork:
    start: int
    pragma: Span | None
    safelen: int | None
    is_lanes: bool
    """The compiler gives each lane its own of the scalars that it sets before it reads them."""


class _Access(NamedTuple):
    strands: tuple[_Strand, ...]
    """One for each open fork, outermost first."""
    locks: tuple[str, ...]
    is_write: bool
    span: Span | None


class Detector:
    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.locks: tuple[str, ...] = ()
        self.strands: tuple[_Strand, ...] = ()
        self._time = 0
        self._forks: list[_Fork] = []
        self._writes: dict[Address, _Access] = {}
        self._reads: dict[Address, _Access] = {}

    def fork(self, pragma: Span | None, safelen: int | None = None, is_lanes: bool = False) -> None:
        self._forks.append(_Fork(self._time + 1, pragma, safelen, is_lanes))

    def begin(self, number: int, counter: str, value: object) -> None:
        """Start the next strand of the innermost fork. Without a `counter`, `value` names it."""
        self._time += 1
        strand = _Strand(self._time, number, counter, value)
        self.strands = *self.strands[: len(self._forks) - 1], strand

    def join(self) -> None:
        self._forks.pop()
        self.strands = self.strands[: len(self._forks)]
        if not self._forks:
            self._writes, self._reads = {}, {}

    def access(self, address: Address, is_write: bool, span: Span | None) -> None:
        now = _Access(self.strands, self.locks, is_write, span)
        write, read = self._writes.get(address), self._reads.get(address)
        if write and write.strands is not now.strands:
            self._check(address, write, now)
        if is_write:
            if read and read.strands is not now.strands:
                self._check(address, read, now)
            self._writes[address] = now
        elif not read or read.locks or self._parting(read) is None:
            self._reads[address] = now

    def _parting(self, earlier: _Access) -> int | None:
        """The depth of the fork that leaves an access unordered with the present."""
        time = earlier.strands[-1].time
        for depth, strand in enumerate(self.strands):
            if time < strand.time:
                fork = self._forks[depth]
                if time < fork.start:
                    return None
                distance = strand.number - earlier.strands[depth].number
                return None if fork.safelen and distance >= fork.safelen else depth
        return None

    def _check(self, address: Address, earlier: _Access, now: _Access) -> None:
        depth = self._parting(earlier)
        if depth is None or not set(earlier.locks).isdisjoint(now.locks):
            return
        allocation, offset = address
        if self._forks[depth].is_lanes and not allocation.shape and now.is_write:
            return
        first, second = (Party(str(a.strands[depth]), a.is_write, a.span) for a in (earlier, now))
        raise Race(allocation.cell_name(offset), first, second, self._forks[depth].pragma)
