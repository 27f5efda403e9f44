"""Obligation 6, for vectors: the addresses that must be aligned, and the shifts that make masks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

import islpy as isl

from recover.check.context import Context, example, parameters
from recover.check.correspondence import Correspondence
from recover.check.footprints import image
from recover.ir import build, walk
from recover.ir.cells import THROUGH
from recover.ir.extract.affine import start_of
from recover.ir.extract.model import Address, Probe
from recover.ir.nodes import Cast, Op, Pointer, Storage, Var
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop.assumptions import Assumption, of_condition
from recover.poly.scop.mismatch import UnmatchedError, spelled_sizes
from recover.support.phrases import listing

_USUAL = 16
"""What compilers give to an array of that many bytes or more, without a word in the file."""
_Use = tuple[Probe, Address]
_Moduli = Mapping[str, int]
"""Some sizes, each with a number of which it is a multiple."""


def vector_assumptions(both: Correspondence, context: Context) -> Iterator[Assumption]:
    yield from _of_addresses(both, context)
    for probe in (probe for probe in both.target.probes if probe.mask):
        with both.workspace.query("whether the target's masks are defined"):
            yield from _of_mask(both, context, probe)


def _of_mask(both: Correspondence, context: Context, probe: Probe) -> Iterator[Assumption]:
    """A shift may be out of range only where a size is negative."""
    if not probe.is_certain:
        yield Assumption("condition", (), f"each shift in the mask {probe.mask} is in range")
        return
    fails = probe.domain.substitute(both.values) & context.at_named_sizes

    def failing(names: Iterable[str]) -> isl.Set:
        naturals = Domain.of(*(Constraint(Row.atom(name)) for name in names))
        return image(both.workspace, probe.depth, (), fails & naturals)

    needed = [*dict.fromkeys(atom for atom in fails.atoms() if isinstance(atom, str))]
    if not (left := failing(needed)).is_empty():
        sizes = example(left)
        cause = f"the mask {probe.mask} shifts too far when {spelled_sizes(sizes)}"
        raise UnmatchedError(cause, probe.span and probe.span.locate(), (sizes,))
    for name in [*needed]:
        if failing(others := [each for each in needed if each != name]).is_empty():
            needed = others
    naturals = Domain.of(*(Constraint(Row.atom(name)) for name in needed))
    if parameters(both.workspace, context.at_named_sizes & naturals).is_empty():
        raise UnmatchedError(f"the mask {probe.mask} shifts too far", None)
    yield from of_condition(naturals, f"so that the mask {probe.mask} is defined")


def _of_addresses(both: Correspondence, context: Context) -> Iterator[Assumption]:
    """Where each array starts, and which sizes are multiples, so that every address is aligned."""
    uses = [(probe, probe.address) for probe in both.target.probes if probe.address]
    for _, address in uses:
        if address.offset is None:
            message = f"{address.text} is aligned to {address.alignment} bytes wherever it is used"
            yield Assumption("condition", (address.root.name,), message)
    known = [use for use in uses if use[1].offset is not None]
    order = [*dict.fromkeys((address.root, address.path) for _, address in known)]

    def position(use: _Use) -> int:
        return order.index((use[1].root, use[1].path))

    with both.workspace.query("whether the target's vectors are aligned"):
        for _, group in groupby(sorted(known, key=position), position):
            yield from _Array(both, context.at_named_sizes, [*group]).assumptions()


class _Array:
    def __init__(self, both: Correspondence, sizes: Domain, uses: Sequence[_Use]) -> None:
        self._both, self._sizes = both, sizes
        running = [use for use in uses if self._runs(use[0], {})]
        self._uses = sorted(running, key=lambda use: -use[1].alignment)

    def assumptions(self) -> Iterator[Assumption]:
        if not self._uses:
            return
        probe, address = self._uses[0]
        starts_at = self._tested_starts(address.root)
        if address.path == (THROUGH,) and (starts_at or self._is_masked(address.root)):
            if any(self._are_aligned(start, {}) for start in starts_at):
                return
            cause = (  # To assume it would hide a test that is wrong.
                f"the target tests the address of {address.root.name}, but that does not"
                f" ensure that {address.text} is aligned to {address.alignment} bytes"
            )
            raise UnmatchedError(cause, probe.span and probe.span.locate())
        root, alignment, moduli = address.root, address.alignment, self._most_moduli()
        is_own = THROUGH not in address.path
        is_declared_here = root.storage is not Storage.GLOBAL or root.initial is not None
        starts = [0] if is_own else range(0, alignment, address.unit)
        start = next((start for start in starts if self._are_aligned(start, moduli)), None)
        if start is None:
            raise self._misaligned(0, moduli)
        if is_own and is_declared_here and max(root.alignment, _USUAL) < alignment:
            way_out = "aligned_alloc" if root.is_on_heap else f"_Alignas({alignment})"
            cause = f"{root.name} may not be aligned to {alignment} bytes; get it by {way_out}"
            raise UnmatchedError(cause, probe.span and probe.span.locate())
        if not is_own or root.alignment < alignment:
            base = f"{address.base} + {start // address.unit}" if start else address.base
            yield Assumption("condition", (root.name,), f"{base} is aligned to {alignment} bytes")
        if needed := self._least_moduli(start, moduli):
            tests = listing([f"{name} % {modulus} == 0" for name, modulus in needed.items()])
            message = f"{tests}, so that each vector of {address.base} is aligned"
            yield Assumption("condition", tuple(needed), message)

    def _tested_starts(self, root: Var) -> list[Row]:
        """A byte of the array that is aligned, if a test or a peeling loop reads its address."""
        start, unit = start_of(root)
        names = (name for name, value in self._both.target.parameters.items() if value == start)
        return [Row.atom(name) * -unit for name in names]

    def _is_masked(self, root: Var) -> bool:
        """Whether the target takes bits of the address, be it in a test that isl cannot read."""
        values = walk.expressions(self._both.target.region.body)
        masks = (
            value for value in values if isinstance(value, Op) and value.operator in ("&", "%")
        )
        return any(
            isinstance(part, Cast)
            and isinstance(part.operand.type, Pointer)
            and build.is_integer(part.type)
            and root in walk.variables(part)
            for mask in masks
            for part in walk.subexpressions(mask)
        )

    def _misaligned(self, start: int, moduli: _Moduli) -> UnmatchedError:
        failing = (use for use in self._uses if not self._is_aligned(use, start, moduli))
        probe, address = next(failing, self._uses[0])
        cause = (
            f"{address.text} must be aligned to {address.alignment} bytes, and cannot always"
            " be; use the unaligned load or store"
        )
        return UnmatchedError(cause, probe.span and probe.span.locate())

    def _least_moduli(self, start: int, moduli: dict[str, int]) -> _Moduli:
        """None may serve only to keep a misaligned use, such as a remainder, from running."""
        for name in moduli:
            while moduli[name] > 1 and self._are_aligned(start, moduli | {name: moduli[name] // 2}):
                moduli[name] //= 2
        needed = {name: modulus for name, modulus in moduli.items() if modulus > 1}
        for name, modulus in needed.items():
            less = needed | {name: modulus // 2}
            running = (use for use in self._uses if self._runs(use[0], needed))
            if all(self._is_aligned(use, start, less) for use in running):
                raise self._misaligned(start, less)
        return needed

    def _most_moduli(self) -> dict[str, int]:
        """For each size, the largest modulus that could help, and at which some use still runs."""
        rows = (row for _, address in self._uses for row in address.rows)
        atoms = [atom for row in rows for atom in row.substitute(self._both.values).atoms()]
        atoms += (a for probe, _ in self._uses for a in self._where(probe, {}).atoms())
        moduli: dict[str, int] = {}
        for name in dict.fromkeys(atom for atom in atoms if isinstance(atom, str)):
            moduli[name] = self._uses[0][1].alignment
            while not any(self._runs(probe, moduli) for probe, _ in self._uses):
                moduli[name] //= 2
        return moduli

    def _where(self, probe: Probe, moduli: _Moduli) -> Domain:
        multiples = (Constraint(Row.atom(name) % n, True) for name, n in moduli.items() if n > 1)
        return probe.domain.substitute(self._both.values) & self._sizes & Domain.of(*multiples)

    def _runs(self, probe: Probe, moduli: _Moduli, condition: Domain = EVERYWHERE) -> bool:
        where = self._where(probe, moduli) & condition
        return not image(self._both.workspace, probe.depth, (), where).is_empty()

    def _are_aligned(self, start: int | Row, moduli: _Moduli) -> bool:
        return all(self._is_aligned(use, start, moduli) for use in self._uses)

    def _is_aligned(self, use: _Use, start: int | Row, moduli: _Moduli) -> bool:
        """If the array's byte `start` is. A product needs one factor that makes it a multiple."""
        probe, address = use

        def is_multiple(row: Row) -> bool:
            rest = row.substitute(self._both.values) % address.alignment
            return not self._runs(probe, moduli, Domain.of(Constraint(rest - 1)))

        assert address.offset is not None
        return is_multiple(address.offset - start) and all(
            any(map(is_multiple, factors)) for factors in address.products
        )
