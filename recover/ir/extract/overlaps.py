"""Names that may be the same memory: refused where the function shows it, else assumed apart."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from recover.ir import build, cells, walk
from recover.ir.aliases import Pairs, may_alias, names_of
from recover.ir.cells import THROUGH, Cell
from recover.ir.extract import paths
from recover.ir.extract.boundary import Boundary
from recover.ir.extract.model import Memory
from recover.ir.extract.sizes import Sizes
from recover.ir.nodes import Expr, Place, Read, Scalar, Storage, Var
from recover.ir.printer import as_c, quoted
from recover.ir.refusals import refusal
from recover.poly.scop.assumptions import Assumption
from recover.poly.scop.kernel import Computation, accesses_of, no_overlap
from recover.support.phrases import listing


class _Use(NamedTuple):
    place: Place
    is_written: bool

    @property
    def name(self) -> str:
        path = paths.path_of(self.place, {})
        return ".".join([path.root.name, *(step for step in path.steps if step != THROUGH)])


class Overlaps:
    """The region sets the `indices` without a statement, and the function all that is `changed`.

    The `exits` are taken to be the same throughout the region, as its parameters are.
    """

    def __init__(
        self,
        memories: Mapping[str, Memory],
        computations: Sequence[Computation],
        sizes: Sizes,
        boundary: Boundary,
        indices: Collection[Var],
        changed: Collection[Var],
        exits: Iterable[Expr],
    ) -> None:
        self._computations, self._sizes, self._boundary = computations, sizes, boundary
        self._indices, self._changed, self._plain = indices, changed, memories
        self._written = {a.array for a in accesses_of(computations) if a.is_write}
        parts = walk.subexpressions(*sizes.parameters.values(), *exits)
        self._reads = [*dict.fromkeys(part for part in parts if isinstance(part, Read))]
        self._loads = [r for r in self._reads if not isinstance(r.place, Var)]

    def check(self) -> None:
        uses = [_Use(m.place, name in self._written) for name, m in self._plain.items()]
        uses += (_Use(r.place, False) for r in self._reads if isinstance(r.type, Scalar))
        uses += (_Use(var, True) for var in self._indices)
        users: dict[Var, list[_Use]] = {}
        pairs = self._boundary.aliases
        for use in uses:
            for root in {name.root for name in names_of(cells.cells_of(use.place, {}), pairs)}:
                for other in users.setdefault(root, []):
                    if use.is_written or other.is_written:
                        _need_apart(use, other, pairs)
                users[root].append(use)
        for load in self._loads:
            for pointee, pointer in self._sizes.found.tested.items():
                if load != pointer and any(_lies_in(cell, pointee) for cell in cells.read_by(load)):
                    # New loops read their sizes first.
                    cause = f"{quoted(load)} is a size, but {quoted(pointer)} may be NULL"
                    raise refusal(f"{cause}; test that before the region", load)

    @cached_property
    def memories(self) -> dict[str, Memory]:
        return {
            name: memory._replace(
                is_open=memory.is_behind_pointer and not self._is_apart(memory),
                is_exposed=not memory.is_behind_pointer and self._is_exposed(memory.root),
            )
            for name, memory in self._plain.items()
        }

    def _is_exposed(self, var: Var) -> bool:
        is_hidden = var.is_restrict and isinstance(var.type, Scalar)
        return (var.outlives_call and not is_hidden) or var in self._boundary.escaped

    def _is_apart(self, memory: Memory) -> bool:
        """`restrict` says nothing of the pointers that the function itself makes from this one."""
        if not _is_restricted(memory):
            return False
        if not memory.root.outlives_call and memory.root not in self._boundary.read_outside:
            return True
        return all(
            _is_restricted(other) or self._is_as_passed(other)
            for other in self._plain.values()
            if other.is_behind_pointer
        )

    def _is_as_passed(self, memory: Memory) -> bool:
        is_argument = memory.root.storage is Storage.ARGUMENT and memory.path == (THROUGH,)
        return is_argument and memory.root not in self._changed

    @cached_property
    def loaded_sizes(self) -> tuple[Expr, ...]:
        """Less the fields of a local struct at which nothing points."""
        loads = ((load, walk.root(load.place)) for load in self._sizes_in_memory)
        return tuple(load for load, root in loads if root is None or self._is_exposed(root))

    @cached_property
    def _sizes_in_memory(self) -> list[Read]:
        inner = {id(part) for load in self._loads for part in paths.loads_in(load)[1:]}
        return [r for r in self._loads if isinstance(r.type, Scalar) or id(r) not in inner]

    @cached_property
    def reachable(self) -> tuple[tuple[str, Var], ...]:
        """Each pointer, with the sizes that it could change and the counters that it could see."""
        variables = (read.place for read in self._reads if isinstance(read.place, Var))
        counters, sizes = (
            [
                v
                for v in some
                if isinstance(v.type, Scalar) and self._is_exposed(v) and v.is_declared
            ]
            for some in (self._indices, variables)
        )
        return tuple(
            (name, var)
            for name, memory in self.memories.items()
            if memory.is_open
            for var in dict.fromkeys(counters + sizes if name in self._written else counters)
            if build.is_integer(memory.place.type) or not build.is_integer(var.type)
        )

    def assumptions(self) -> Iterator[Assumption]:
        pointers = {name: m for name, m in self.memories.items() if m.is_open}
        exposed = {name: m for name, m in self.memories.items() if m.is_exposed}
        roots = {memory.root for memory in (pointers | exposed).values()}
        if len(roots) > 1 or any(memory.has_own_pointer for memory in pointers.values()):
            yield from no_overlap(self._computations, pointers, exposed)
        for name, memory in self.memories.items():
            if memory.has_loose_rows and name in self._written:
                message = f"the rows of {name} do not overlap"
                if memory.records:
                    message = f"no two subscripts in {quoted(memory.place)} lead to the same memory"
                yield Assumption("no-overlap", (name,), message)
        if sizes := tuple(sorted(set(map(as_c, self._sizes_in_memory)))):
            message = f"no store changes {listing(sizes)}, which can be read from the start"
            yield Assumption("no-overlap", sizes, message)
        if integers := tuple(sorted({var.name for _, var in self.reachable})):
            yield Assumption("no-overlap", integers, f"no pointer leads to {listing(integers)}")


def _is_restricted(memory: Memory) -> bool:
    return memory.root.is_restrict and memory.path == (THROUGH,)


def _lies_in(cell: Cell, whole: Cell) -> bool:
    return cell.root is whole.root and cell.path[: len(whole.path)] == whole.path


def _need_apart(use: _Use, other: _Use, pairs: Pairs) -> None:
    one, two = paths.path_of(use.place, {}), paths.path_of(other.place, {})
    blamed = next(iter(walk.place_operands(use.place)), None)
    if (one.root, one.steps) == (two.root, two.steps):
        return
    if one.root is two.root and not _part_at_fields(one, two):
        raise refusal(f"{one.root.name} is used with two types or shapes; keep to one", blamed)
    own, theirs = (cells.cells_of(each.place, {}) for each in (use, other))
    if any(may_alias(a, b, pairs) for a in own for b in theirs):
        raise refusal(f"{use.name} and {other.name} may be the same memory; use one name", blamed)


def _part_at_fields(one: paths.AccessPath, other: paths.AccessPath) -> bool:
    """Fields lie apart only as long as no cast or union takes their memory for another."""
    records = zip(one.records, other.records, strict=False)
    for step, theirs in zip(one.steps, other.steps, strict=False):
        if THROUGH in (step, theirs):
            if step != theirs:
                return False
            continue
        record, same = next(records)
        if record is not same or (step != theirs and {step, theirs} <= record.overlapping):
            return False
        if step != theirs:
            return True
    shorter = min(one, other, key=lambda path: len(path.steps))
    return not isinstance(shorter.type, Scalar)
