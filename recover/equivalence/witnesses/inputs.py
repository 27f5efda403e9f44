"""The inputs of a function, and the sizes and data at which a difference is likely to show."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from recover.equivalence.witnesses.confirmation import Comparison
from recover.equivalence.witnesses.shared_inputs import extents_of
from recover.ir import build, nodes as ir, walk
from recover.ir.interpreter.arithmetic import Number
from recover.ir.interpreter.memory import bytes_of
from recover.ir.interpreter.state import Inputs
from recover.ir.nodes import Assign, Call, Const, Expr, Function, Op, Pointer, Scalar, Type, Var
from recover.ir.passes.pipeline import index_expressions
from recover.poly.scop import c_types

Sizes = dict[str, int]

_SMALL = (1, 2, 3, 4, 5, 7, 8)
_ROOMY = 4
"""A size at which most loops run more than once, a stencil's too."""
_UNREAD_EXTENT = 1 << 20
_MOST_CONSTANTS = 6
_CHARACTERS = Scalar.CHAR, Scalar.SIGNED_CHAR, Scalar.UNSIGNED_CHAR
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


class Data(NamedTuple):
    """A kind of input. `real` and `integer` take a number that is drawn from 0 to 1."""

    real: Callable[[float], float]
    integer: Callable[[float], float]
    diagonal: int = 0
    """What is added on a matrix's diagonal, so that a factorization stays finite."""
    seed: int = 0


POSITIVE = Data(lambda u: 0.5 + u, lambda u: 1 + 99 * u, diagonal=100)
SIGNED = Data(lambda u: 4 * u - 2, lambda u: 200 * u - 100)
TIED = Data(lambda u: int(4 * u) - 1, lambda u: 3 * u)
"""Few values, so that tests for equality hold and subscripts that are loaded stay small."""
LARGE = Data(lambda u: 2000 * u - 1000, lambda u: 80_000 * u - 40_000)
HUGE = Data(lambda u: 2e9 * u - 1e9, lambda u: u - 0.5)
"""Its integers are scaled to fill their type, but for room to add a few."""
KINDS = POSITIVE, SIGNED, TIED, LARGE, HUGE


@lru_cache(maxsize=1 << 16)
def _drawn(key: str, index: int, seed: int) -> float:
    mixed = (crc32(key.encode(), seed) + index) * _GOLDEN_RATIO % 2**64
    return (mixed ^ mixed >> 29) * _GOLDEN_RATIO % 2**64 / 2**64


def _read_by(values: Iterable[Expr]) -> set[Var | str]:
    """The variables that are read, and the names of the fields and constants."""
    found: set[Var | str] = set()
    for value in walk.subexpressions(*values):
        if isinstance(value, ir.Read) and isinstance(value.place, Var | ir.Member):
            found.add(value.place if isinstance(value.place, Var) else value.place.name)
        elif isinstance(value, Const) and value.name:
            found.add(value.name)
    return found


def _backward_slice(seeds: Iterable[Expr], functions: list[Function]) -> list[Expr]:
    """Some expressions and those that flow into them, by assignments and calls in any order."""
    sources: dict[object, list[Expr]] = {}
    callees = {function.name: function.arguments for function in functions}
    for node in (node for function in functions for node in walk.statements(function.body)):
        if isinstance(node, Assign) and isinstance(node.place, Var):
            sources.setdefault(node.place, []).append(node.value)
        elif isinstance(node, Call):
            for var, value in zip(callees.get(node.callee, ()), node.arguments, strict=False):
                sources.setdefault(var, []).append(value)
    found = list(seeds)
    for value in found:
        found += (source for each in _read_by([value]) for source in sources.pop(each, ()))
    return found


def _is_scaling(value: Expr) -> bool:
    is_product = isinstance(value, Op) and value.operator == "*" and build.is_integer(value.type)
    return is_product and all(map(walk.variables, walk.operands(value)))


def _is_test_for_one(value: Op) -> bool:
    return value.operator in ("==", "!=") and 1 in map(build.number_in, value.operands)


def _fields(name: str, type_: Type, depth: int = 2) -> Iterator[tuple[str, str, Type]]:
    """Those that a variable leads to: each with its name as a parameter, and its own."""
    record = type_.target if isinstance(type_, Pointer) else type_
    for member in record.fields.values() if isinstance(record, ir.Record) and depth else ():
        yield f"{name}_{member.name}", member.name, member.type
        yield from _fields(f"{name}_{member.name}", member.type, depth - 1)


def _tested(function: Function) -> Iterator[Expr]:
    """The values that are taken for truths, or compared with 0."""
    for node in walk.statements(function.body):
        if isinstance(node, ir.If):
            yield node.test
    for value in walk.expressions(function.body):
        if isinstance(value, ir.Select):
            yield value.test
        elif isinstance(value, Op) and value.operator in build.LOGICAL:
            yield from value.operands
        elif isinstance(value, Op) and any(isinstance(x, Const) for x in value.operands):
            yield from value.operands if value.operator in ("==", "!=") else ()


class InputSpace:
    """The `free` sizes are the integer inputs. Of them, the `bounds` say how far loops go.

    The `strides` only scale subscripts, and are kept above the bounds so that rows stay apart.
    `named` are the constants on which the source's loops depend.
    """

    def __init__(self, comparison: Comparison) -> None:
        source, target, derived = comparison.source, comparison.target, comparison.shared.derived
        self._source = source
        functions = list({id(f): f for f in (*source.functions, *target.functions)}.values())
        nodes = [node for each in functions for node in walk.statements(each.body)]
        values = [value for each in functions for value in walk.expressions(each.body)]
        limits = [x for n in nodes if isinstance(n, ir.Loop) for x in walk.own_expressions(n)]
        limits += [n.first for n in nodes if isinstance(n, ir.For)]
        bounds, read = _read_by(_backward_slice(limits, functions)), _read_by(values)
        indices = _backward_slice(
            (v for f in functions for v in index_expressions(f.body)), functions
        )
        products = filter(_is_scaling, walk.subexpressions(*indices))
        factors = _read_by(_backward_slice(products, functions))
        with_one = (v for v in values if isinstance(v, Op) and _is_test_for_one(v))
        units = _read_by(_backward_slice(with_one, functions))
        nulls = (v for f in source.functions for v in _tested(f) if isinstance(v.type, Pointer))
        pointers = _read_by(_backward_slice(nulls, source.functions))
        uses: dict[str, set[Var | str]] = {}
        self._extents: Sizes = {}
        self._nullable: list[str] = []
        for var, key in (*source.keys.items(), *target.keys.items()):
            for name, own, type_ in ((key, var, var.type), *_fields(key, var.type)):
                is_chosen = build.is_integer(type_) and not var.initial and name not in derived
                if own in pointers and isinstance(type_, Pointer):
                    self._nullable.append(f"has_{name}")
                elif var.is_extent and var not in read:
                    self._extents[name] = _UNREAD_EXTENT
                elif is_chosen and (own in read or own in source.functions[0].arguments):
                    uses.setdefault(name, set()).add(own)
        self.free = [*uses]
        self.bounds = [name for name in uses if uses[name] & bounds]
        self.strides = [n for n in uses if uses[n] & factors and n not in self.bounds]
        self.chosen = [name for name in uses if name not in self.strides]
        self._unit_strides = {name: 1 for name in self.strides if uses[name] & units}
        self._truths = {key for var, key in source.keys.items() if var.type is Scalar.BOOL}
        own_values = (v for each in source.functions for v in walk.expressions(each.body))
        constants = (v for v in own_values if isinstance(v, Const) and v.name in bounds)
        self.named: Sizes = {v.name: int(v.value) for v in constants}
        self._numbers = _numbers(source.functions), _numbers(target.functions)

    def inputs(self, sizes: Mapping[str, int], data: Data) -> Inputs:
        sizes = self._extents | {n: min(k, 1) if n in self._truths else k for n, k in sizes.items()}
        diagonals, plain = {}, Inputs(sizes, lambda *_: 1)
        for var, key in self._source.keys.items():
            if len(extents := extents_of(var)) == 2 and extents[1]:
                diagonals[key] = abs(self._source.on_entry(extents[1], plain) or 0) + 1

        def draw(key: str, index: int, type_: Scalar) -> Number:
            drawn = _drawn(key, index, data.seed)
            if type_ is Scalar.BOOL:
                return int(drawn < 0.5)
            if type_.is_integer:
                scale = 256 ** bytes_of(type_) // 8 if data is HUGE else 1
                return int(data.integer(drawn) * scale)
            is_diagonal = key in diagonals and not index % diagonals[key]
            return data.real(drawn) + (data.diagonal if is_diagonal else 0)

        return Inputs(sizes, draw)

    def completed(self, chosen: Mapping[str, int], default: int) -> Sizes:
        sizes = dict.fromkeys(self.free, default) | dict(chosen)
        widest = max((sizes[name] for name in self.bounds), default=default)
        # Neighbours may be the strides of one array, so each is a multiple of the last.
        base = max(widest, 0) + 2
        powers = itertools.cycle((base, base**2, base**3) if base < 128 else (base, base**2))
        return sizes | dict(zip(self.strides, powers, strict=False)) | dict(chosen)

    def small(self) -> Iterator[Sizes]:
        """Equal ones, and unequal ones both ways, so that taking one for another shows."""
        chosen = self.chosen
        for size in _SMALL:
            yield self.completed({}, size)
            for names in (chosen, chosen[::-1]) if size in (2, _ROOMY) else ():
                yield self.completed({name: size + k % 3 for k, name in enumerate(names)}, size)
        for name in chosen:
            yield self.completed({name: 1}, _ROOMY)
            yield self.completed({name: 2 * _ROOMY + 1}, 2)
        yield self.completed(self._unit_strides, _ROOMY)
        # Flags, offsets and optional arrays.
        for name in (*self._nullable, *(name for name in chosen if name not in self.bounds)):
            yield self.completed({name: 0}, _ROOMY)

    def around(self, suspect: Mapping[str, int]) -> Iterator[Sizes]:
        """Where a statement first runs, what it does may not yet reach a result."""
        yield (least := self.completed(suspect, 1))
        grown = self.chosen
        yield self.completed({**suspect, **{n: max(least[n], 2) for n in grown}}, 2)
        yield self.completed({**suspect, **{n: max(least[n] + 1, _ROOMY) for n in grown}}, _ROOMY)

    def past_constants(self) -> Iterator[Sizes]:
        """Each size in turn, then all, at and beyond the tile sizes, extents and thresholds."""
        ours, theirs = self._numbers
        likely = sorted(ours + theirs, key=lambda n: (n in ours and n in theirs, -theirs[n]))
        for number in sorted(likely[:_MOST_CONSTANTS]):
            for size in (number + _ROOMY + 1, number, 2 * number):
                if size == number + _ROOMY + 1 or size <= 256:
                    yield from (self.completed({name: size}, _ROOMY) for name in self.chosen)
                if size <= 70:
                    yield self.completed({}, size)


def _numbers(functions: list[Function]) -> Counter[int]:
    """The integer constants, extents and chunk sizes, and the limits of the narrowest types."""
    values = [value for function in functions for value in walk.expressions(function.body)]
    variables = {var for function in functions for var in walk.variables(function.body)}
    values += (extent for var in variables for extent in walk.extents(var.type))
    integers = (v.value for v in values if isinstance(v, Const) and build.is_integer(v.type))
    casts = {v.type for v in values if isinstance(v, ir.Cast)}
    limits = {c_types.span(type_)[1] + 1 for type_ in _CHARACTERS if type_ in casts}
    nodes = (node for function in functions for node in walk.statements(function.body))
    chunks = (n.concurrency.chunk for n in nodes if isinstance(n, ir.Loop) and n.concurrency)
    return Counter(int(n) for n in (*integers, *limits, *chunks) if _ROOMY < n <= 1 << 20)
