"""How large the integers in generated loops can get, so that none overflows unnoticed."""

from collections.abc import Iterable, Mapping

from recover.codegen.loops.nodes import For, If, Node
from recover.poly import piecewise
from recover.poly.domain import Domain
from recover.poly.piecewise import Choice, Piecewise
from recover.poly.row import Floor, Row
from recover.support.errors import LimitError

Interval = tuple[int, int]
SIZE_BITS = 40
"""Sizes within so many bits leave room for the sums that loops compute in 64."""


def peak(nodes: Iterable[Node], sizes: Mapping[str, Interval]) -> int:
    """A p such that each value and partial sum is from -p - 1 to p, for these `sizes`."""
    bounds = _Bounds(sizes)
    bounds.nodes(nodes)
    return bounds.peak


def check_fits(nodes: Iterable[Node], sizes: Mapping[str, Interval]) -> None:
    if (largest := peak(nodes, sizes)) >= 2**63:
        raise LimitError(
            "the generated loops would overflow 64-bit integers:"
            f" their bounds can reach 2^{largest.bit_length() - 1}"
        )


class _Bounds:
    """Interval arithmetic."""

    def __init__(self, sizes: Mapping[str, Interval]) -> None:
        self.known: dict[int | str, Interval] = {}
        self.known.update(sizes)
        self.peak = 0

    def nodes(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if isinstance(node, For):
                low, high = self._counted(node)
                self.known[node.level] = (low, max(low, high))
                self.nodes(node.body)
            elif isinstance(node, If):
                self._condition(node.condition)
                self.nodes((*node.body, *node.otherwise))
            else:
                for iterator in node.iterators:
                    self.value(iterator)

    def _counted(self, loop: For) -> Interval:
        """The values of a loop's variable, from its bounds as they are printed."""
        if loop.counts_down:
            first, last = (self.value(piecewise.scaled(v, -1)) for v in (loop.lower, loop.upper))
            self._seen(last[0] - loop.step, first[1])
            return -first[1], -last[0]
        end = self.value(piecewise.added(loop.upper, Row.number(int(loop.has_open_end))))
        low, high = self.value(loop.lower)[0], end[1] - loop.has_open_end
        self._seen(low, high + loop.step)
        return low, high

    def value(self, value: Piecewise) -> Interval:
        if isinstance(value, Row):
            return self._row(value)
        lows, highs = zip(self.value(value.left), self.value(value.right), strict=True)
        if isinstance(value, Choice):
            self._condition(value.condition)
            return min(lows), max(highs)
        pick = min if value.is_min else max
        return pick(lows), pick(highs)

    def _condition(self, condition: Domain) -> None:
        for constraint in (constraint for part in condition.parts for constraint in part):
            if not constraint.row.is_number:
                subject, _, bound = constraint.sides()
                self._row(subject)
                self._row(bound)

    def _row(self, row: Row) -> Interval:
        terms = [(row.constant, row.constant)]
        for atom, weight in row.terms:
            if isinstance(atom, Floor):
                low, high = self._row(atom.numerator)
                self._seen(low - atom.divisor, high + atom.divisor)
                low, high = low // atom.divisor, high // atom.divisor
            else:
                low, high = self.known[atom]
            self._seen(low * abs(weight), high * abs(weight))
            terms.append((min(low * weight, high * weight), max(low * weight, high * weight)))
        self._seen(sum(min(low, 0) for low, _ in terms), sum(max(high, 0) for _, high in terms))
        return sum(low for low, _ in terms), sum(high for _, high in terms)

    def _seen(self, low: int, high: int) -> Interval:
        self.peak = max(self.peak, -low - 1, high)
        return low, high
