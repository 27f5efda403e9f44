"""Finding the SCoPs of a function: all of it, or else the longest stretches that can be read."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from recover.frontends.mlir.foreign import title
from recover.frontends.mlir.frame import reads_result
from recover.frontends.mlir.linalg import expand_linalg as lower_linalg
from recover.frontends.mlir.ops import (
    ALLOCATIONS,
    DEALLOCATION,
    LOADS,
    STORES,
    Block,
    Op,
    free_values,
)
from recover.frontends.mlir.payload import Payload, read_region
from recover.frontends.mlir.regions import Host, is_timeless, stretch, whole
from recover.support.errors import InputError, LimitError

_CHOICES = ("affine.if", "scf.if")


class Search:
    """`payloads` are in textual order. `left_out` has each loop that is in none, with the cause."""

    def __init__(self, function: Op) -> None:
        lower_linalg(function)
        self._host = Host(function)
        self.left_out: list[tuple[Op, InputError]] = []
        try:
            self.payloads = [self._whole()]
        except LimitError:
            raise
        except InputError as error:
            self.payloads = [p for block in function.blocks for p in self._in_block(block)]
            if not self.payloads and not self.left_out:
                self.left_out.append((function, error))

    def _whole(self) -> Payload:
        region = whole(self._host)
        for op in region.function.blocks[0].ops[:-1]:
            is_free = op.name == DEALLOCATION
            if not (is_free or op.has_loops or _is_plain(op)):
                cause = f"{title(op)} cannot be part of a kernel outside its loops"
                raise op.error(f"{cause}, and there is no loop to read without it")
        return read_region(region)

    def _in_block(self, block: Block) -> Iterator[Payload]:
        alone = {op: self._nest(op) for op in block.ops if op.has_loops}
        for is_run, group in groupby(block.ops, lambda op: bool(alone.get(op)) or _is_movable(op)):
            ops = list(group)
            if is_run:
                yield from self._in_run(ops, alone)
                continue
            # Only these dialects' regions are known to run their ops in order.
            for op in (op for op in ops if op in alone and op.name.startswith(("affine.", "scf."))):
                for inner in op.blocks:
                    yield from self._in_block(inner)

    def _nest(self, op: Op) -> Payload | None:
        try:
            return read_region(stretch(self._host, [op]))
        except InputError as error:
            if error.location not in (known.location for _, known in self.left_out):
                self.left_out.append((op, error))
            return None

    def _in_run(self, ops: list[Op], alone: dict[Op, Payload | None]) -> Iterator[Payload]:
        """A nest starts a new SCoP if it cannot join the last, as when that computes its bounds."""
        nests = [k for k, op in enumerate(ops) if op in alone]
        if nests and (everything := self._attempt(_trimmed(ops))):
            yield everything
            return
        start, last = 0, None
        for k in nests:
            if last and (longer := self._attempt(ops[start : k + 1])):
                last = longer
            else:
                yield from filter(None, [last])
                start, last = k, alone[ops[k]]
        yield from filter(None, [last])

    def _attempt(self, ops: Sequence[Op]) -> Payload | None:
        try:
            return read_region(stretch(self._host, ops))
        except InputError:
            return None


def _is_plain(op: Op) -> bool:
    """Whether it only computes, allocates, loads or stores, without a loop."""
    known = (*LOADS, *STORES, *ALLOCATIONS, *_CHOICES)
    inner = (each for block in op.blocks for each in block.ops[:-1])
    return (op.name in known or is_timeless(op)) and all(map(_is_plain, inner))


def _is_movable(op: Op) -> bool:
    return not op.has_loops and _is_plain(op)


def _trimmed(ops: list[Op]) -> list[Op]:
    """From the first store or nest to the last, and back to the loads that those stores need."""
    needed = {op for op in ops if not op.has_loops and any(o.name in STORES for o in op.walk())}
    for op in reversed(ops):
        if op in needed:
            sources = (value.op for value in free_values([op]))
            needed.update(source for source in sources if source and not source.has_loops)
    timed = {op for op in needed if not is_timeless(op) and op.name not in ALLOCATIONS}
    places = [k for k, op in enumerate(ops) if op.has_loops or op in timed or reads_result(op)]
    return ops[places[0] : places[-1] + 1]
