"""Loop versioning: what generated C must test, so that its loops run only where proved."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from recover.analysis.dependences import needs_named_sizes
from recover.analysis.products import factor_bounds
from recover.analysis.spans import Spans
from recover.codegen.c.overlap_test import overlap_tests, pairs_to_test
from recover.codegen.c.printer import Code, Printer, cast, chain, infix, number
from recover.codegen.loops import magnitudes
from recover.codegen.loops.magnitudes import SIZE_BITS, Interval
from recover.codegen.loops.nodes import If, Node
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.piecewise import Piecewise
from recover.poly.row import ZERO, Atom, Row
from recover.poly.schedule import Schedule
from recover.poly.scop import c_types
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.origin import Origin
from recover.poly.scop.splice import NarrowProduct


class Versioning:
    """The preprocessor tests `macros`. Where the `test` fails, the old loops run."""

    def __init__(
        self,
        kernel: Kernel,
        origin: Origin,
        schedule: Schedule,
        nodes: Sequence[Node],
        *,
        tests_overlap: bool,
        moves_accesses: bool,
    ) -> None:
        self._kernel, self._origin, self._nodes = kernel, origin, nodes
        splice = self._splice = origin.splice
        values = dict(splice.folded_sizes)
        if needs_named_sizes(kernel, schedule):
            values.update(kernel.named_sizes)
        self._constants = {
            name: value
            for name, value in values.items()
            if name not in splice.macros and isinstance(value, int)
        }
        self.macros = {name: value for name, value in values.items() if name in splice.macros}
        self._condition = splice.condition
        self._pairs = (
            pairs_to_test(kernel, splice, schedule, moves_accesses) if tests_overlap else []
        )

    @cached_property
    def _limited(self) -> list[str]:
        """The 64-bit sizes, if arithmetic on them could overflow: a limit may be `SIZE_MAX`."""
        ranges = dict(self._splice.parameter_ranges)
        tested = [If(self._condition, tuple(self._nodes))]
        if magnitudes.peak(tested, ranges) > c_types.largest("long"):
            bits = SIZE_BITS
        elif self._pairs or self._splice.narrow_products:
            bits = 62
        else:
            return []
        return [name for name, (low, high) in ranges.items() if max(-low, high) > 1 << bits]

    @property
    def sizes(self) -> dict[str, Interval]:
        """The values that each parameter can have in the new loops."""
        limit = 1 << SIZE_BITS
        return {
            name: (max(low, -limit), min(high, limit)) if name in self._limited else (low, high)
            for name, (low, high) in self._splice.parameter_ranges
        }

    def test(self, printer: Printer, spelled: Mapping[str, Code]) -> str:
        """Each part may count on those before it. The `printer` computes in `long`."""
        parts = [
            *self._loops_run(printer),
            *map(Code, (*self._splice.size_pointers, *self._splice.size_guards)),
            *self._limits(spelled),
        ]
        for name, value in self._constants.items():
            parts.append(infix(spelled.get(name, Code(name)), "==", number(value)))
        if self._condition != EVERYWHERE:
            parts.append(printer.condition(self._condition))
        for product in self._splice.narrow_products:
            parts += _fits(product, self._known, printer)
        if self._pairs:
            parts += overlap_tests(self._kernel, self._origin, self._pairs, printer)
        return str(chain("&&", [*dict.fromkeys(parts)])) if parts else ""

    def _loops_run(self, printer: Printer) -> Iterator[Code]:
        """A size behind a pointer, such as `m->cols`, may not be there unless the loops run."""
        if loaded := self._splice.loaded_parameters:
            for constraint in Spans(self._kernel).large_enough.parts[0]:
                if loaded.isdisjoint(constraint.row.atoms()):
                    yield printer.condition(Domain.of(constraint))

    @property
    def _known(self) -> Domain:
        ranges = self._splice.parameter_ranges
        return Domain.of(*(Constraint(Row.atom(name)) for name, (low, _) in ranges if low >= 0))

    def _limits(self, spelled: Mapping[str, Code]) -> Iterator[Code]:
        for name, (low, _) in self._splice.parameter_ranges:
            if name in self._limited:
                if low < 0:
                    yield infix(spelled[name], ">=", Code(f"-(1L << {SIZE_BITS})"))
                yield infix(spelled[name], "<=", Code(f"(1L << {SIZE_BITS})"))


def _fits(product: NarrowProduct, known: Domain, printer: Printer) -> Iterator[Code]:
    """By interval arithmetic in `double`, which is exact wherever the test passes."""
    condition, bounds = factor_bounds(product, known)
    if condition != EVERYWHERE:
        yield printer.condition(condition)

    def total(terms: Sequence[tuple[int, tuple[Atom, ...]]], is_most: bool, constant: int) -> Code:
        result = number(constant) if constant else None
        for weight, factors in terms:
            ends: list[Piecewise] = [bounds[factor][is_most == (weight > 0)] for factor in factors]
            if ZERO not in ends:
                first, *rest = map(printer.value, ends)
                if abs(weight) != 1:
                    rest.append(number(abs(weight)))
                term = chain("*", [cast("double", first), *rest])
                is_first = result is None and weight > 0
                sign = "+" if weight > 0 else "-"
                result = term if is_first else infix(result or number(0), sign, term)
        return result or number(0)

    least, most = c_types.span(product.type)
    positive = [term for term in product.terms if term[0] > 0]
    yield infix(total(positive, True, max(product.constant, 0)), "<=", number(most))
    if product.constant < least or len(positive) < len(product.terms):
        yield infix(total(product.terms, False, product.constant), ">=", number(least))
