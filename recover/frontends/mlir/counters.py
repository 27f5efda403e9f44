"""The heads of loops: which values each counter takes, and how the loop is marked."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from recover.frontends.mlir.attributes import operand_count
from recover.frontends.mlir.ops import Op, Value
from recover.frontends.mlir.values import Values
from recover.poly.domain import NOWHERE, Constraint, Domain
from recover.poly.marks import PARALLEL, UNROLL, VECTORIZE, Mark
from recover.poly.row import Row


class Counter(NamedTuple):
    """It goes from the largest of the `lowers` to below all the `uppers`."""

    value: Value
    lowers: list[Row]
    uppers: list[Row]
    step: int

    def domain(self, own: Row) -> Domain:
        between = Domain.of(
            *(Constraint(own - lower) for lower in self.lowers),
            *(Constraint(upper - own - 1) for upper in self.uppers),
        )
        return between & _strides(own, self.lowers, self.step) if self.step > 1 else between


def counters_of(loop: Op, values: Values) -> list[Counter]:
    own, operands, indices = loop.properties, loop.operands, loop.blocks[0].arguments
    if loop.name == "scf.for":
        return [_of_scf(loop, values, indices[0], operands[:3])]
    if loop.name == "scf.parallel":
        return [
            _of_scf(loop, values, i, operands[k :: len(indices)]) for k, i in enumerate(indices)
        ]
    if loop.name == "affine.for":
        low, high, _ = accumulate(own["operandSegmentSizes"])
        lowers = _bounds(loop, values, "lowerBoundMap", operands[:low], "max")
        uppers = _bounds(loop, values, "upperBoundMap", operands[low:high], "min")
        return [Counter(indices[0], lowers, uppers, own["step"])]
    taken = operand_count(own["lowerBoundsMap"])
    lows = _groups(values.applied(loop, "lowerBoundsMap", operands), own["lowerBoundsGroups"])
    highs = _groups(
        values.applied(loop, "upperBoundsMap", operands[taken:]), own["upperBoundsGroups"]
    )
    return list(map(Counter, indices, lows, highs, own["steps"]))


def _bounds(loop: Op, values: Values, key: str, operands: list[Value], extreme: str) -> list[Row]:
    """Some tools compute a bound by `affine.min` or `affine.max` ahead of the loop."""
    if len(operands) == 1 and getattr(loop.properties[key], "rows", ()) == (Row.atom(0),):
        return values.bounds(operands[0], loop, extreme)
    return values.applied(loop, key, operands)


def _of_scf(loop: Op, values: Values, index: Value, operands: list[Value]) -> Counter:
    low, high, by = operands
    step = values.find(by)
    if step is None or not step.is_number or step.constant < 1:
        raise loop.error(f"the step of this {loop.name} is not a positive constant; make it one")
    if "unsignedCmp" in loop.properties | loop.tags or index.type not in ("index", "i32", "i64"):
        raise loop.error(f"this {loop.name} may wrap around; count with a signed index")
    lowers, uppers = values.bounds(low, loop, "max"), values.bounds(high, loop, "min")
    return Counter(index, lowers, uppers, step.constant)


def marks_of(loop: Op, level: int) -> Iterator[Mark]:
    if loop.name.endswith(".parallel"):
        yield Mark(level, PARALLEL)
    if loop.tags.get(VECTORIZE) is True:
        yield Mark(level, VECTORIZE)
    if type(factor := loop.tags.get(UNROLL)) is int and factor > 1:
        yield Mark(level, UNROLL, factor)


def _groups(rows: list[Row], sizes: list[int]) -> Iterator[list[Row]]:
    return (rows[end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True))


def _strides(index: Row, lowers: list[Row], step: int) -> Domain:
    """The steps are counted from whichever lower bound is the largest."""
    tests = [Constraint((index - lower) % step, is_equality=True) for lower in lowers]
    if len(set(tests)) == 1:
        return Domain.of(tests[0])
    domain = NOWHERE
    for lower, test in zip(lowers, tests, strict=True):
        domain |= Domain.of(test, *(Constraint(lower - other) for other in lowers))
    return domain
