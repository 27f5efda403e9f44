"""All of a function but its SCoPs, in a form that two files can be compared by.

Values are numbered. An op that is timeless has no line: its results are known by a digest of what
they are made from, so that moving or adding a constant changes nothing.
"""

from collections.abc import Iterator, Sequence
from hashlib import sha256

from recover.frontends.mlir.foreign import is_math_call
from recover.frontends.mlir.ops import GLOBAL, Op, Value, symbols_reached
from recover.frontends.mlir.regions import Region, is_timeless
from recover.poly.scop.origin import Words

_Line = tuple[Words, Op]


def surround(region: Region, regions: Sequence[Region], unread: Sequence[Op]) -> None:
    """Set its `code` and `sources`. `regions` are its function's; `unread` are other functions."""
    function = region.host.function
    own = _Fingerprint(regions, region)
    lines = list(own.inside(function)) if region.ops else []
    region.sources = {value: own.of(value) for value in region.inputs}
    calls = (op for op in region.function.walk() if op.name != GLOBAL and not is_math_call(op))
    named = [op for op in (*own.seen, *calls) if op.name != "func.func"]
    others = {
        *symbols_reached(named),
        *unread,
        *symbols_reached(o for f in unread for o in f.walk()),
    }
    for other in sorted(others, key=lambda op: op.form):
        lines += _Fingerprint().lines(other)
    starts = {op: op.span.locate().line for _, op in lines}
    region.code = tuple((words, starts[op]) for words, op in lines)


class _Fingerprint:
    def __init__(self, regions: Sequence[Region] = (), own: Region | None = None) -> None:
        self._own = own
        self._ends = {region.ops[-1]: region for region in regions if region.ops}
        self._hidden = {op for r in regions for op in (*r.ops, *r.buffers) if op not in r.kept}
        self._known: dict[Value, str] = {}
        self._count = 0
        self.seen: list[Op] = []

    def of(self, value: Value) -> str:
        if value not in self._known:
            op = value.op
            if op and op not in self._hidden and is_timeless(op):
                self.seen.append(op)
                parts = (op.form, op.results.index(value), *map(self.of, op.operands))
                self._known[value] = f"%{sha256(ascii(parts).encode()).hexdigest()}"
            else:
                self._known[value], self._count = f"%{self._count}", self._count + 1
        return self._known[value]

    def inside(self, op: Op) -> Iterator[_Line]:
        for block in op.blocks:
            yield ("^", *(f"{self.of(value)}: {value.type}" for value in block.arguments)), op
            for inner in block.ops:
                yield from self.lines(inner)
        yield ("}",), op

    def lines(self, op: Op) -> Iterator[_Line]:
        if region := self._ends.get(op):
            title = "this SCoP" if region is self._own else "a SCoP"
            yield (title, *map(self.of, region.outputs)), region.ops[0]
        elif op not in self._hidden and not is_timeless(op):
            self.seen.append(op)
            yield (op.form, *map(self.of, (*op.operands, *op.results))), op
            yield from self.inside(op) if op.blocks else ()
