"""Names that may be the same memory: refused where the file shows it, and else assumed apart."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, product

from recover.frontends.c import derived, places, trees
from recover.frontends.c.arrays import Arrays, Stored
from recover.frontends.c.names import Path
from recover.frontends.c.nest import Nest
from recover.frontends.c.trees import Node
from recover.poly.scop import c_types
from recover.poly.scop.assumptions import Assumption
from recover.poly.scop.kernel import Computation, accesses_of, no_overlap
from recover.poly.scop.origin import Apartness, Block, Exposure
from recover.support.phrases import listing


class Overlaps:
    def __init__(self, nest: Nest, arrays: Arrays, computations: Sequence[Computation]) -> None:
        self._nest, self._arrays, self._computations = nest, arrays, computations
        self._scope, self._names = arrays.scope, arrays.scope.names
        changed = {access.array for access in accesses_of(computations) if access.is_write}
        self._written = [stored for stored in arrays.found.values() if stored.name in changed]

    def check(self) -> None:
        names, scope, found = self._names, self._scope, self._arrays.found
        followed = {
            (name,) for name in names.assigned - names.declared if names.choices.follows(name)
        }
        scalars = {(name,) for node in names.derived.values() for name in trees.names_used(node)}
        scalars |= {(name,) for name in names.parameters} | {p for p in followed if p not in found}
        changed = {stored.place.path for stored in self._written} | (followed - found.keys())
        uses: dict[Path, Node] = dict.fromkeys(
            sorted(p for p in scalars if not self._is_address(p)), names.anchor
        )
        uses |= names.steady | {path: stored.place.root for path, stored in found.items()}
        users: dict[str, list[Path]] = {}
        for path, node in uses.items():
            for memory in self._memories(path):
                for other in users.setdefault(memory, []):
                    is_other = other[0] != path[0] and {path, other} & changed
                    if is_other and self._may_meet(path, other):
                        places.expand_pointers([path[0], other[0]], scope)
                        both = f"{'.'.join(path)} and {'.'.join(other)}"
                        raise scope.error(f"{both} may be the same memory; use one name", node)
                users[memory].append(path)
        self._check_views()
        self._check_tested()

    def _may_meet(self, one: Path, other: Path) -> bool:
        """Two fields of different names are apart even in one struct, but not in a union."""
        in_union = {place.path for place in self._places if place.in_union}
        return not (one[1:] and other[1:]) or one[-1] == other[-1] or {one, other} <= in_union

    @cached_property
    def _places(self) -> list[places.Place]:
        sizes = (places.place(node, self._scope) for node in self._names.steady.values())
        return [*sizes, *(stored.place for stored in self._arrays.found.values())]

    def _check_views(self) -> None:
        """Fields lie apart only as long as no cast or union takes their memory for another."""
        for written, other in product((stored.place for stored in self._written), self._places):
            if written.path[0] == other.path[0] and not places.are_of_one_type(written, other):
                cause = f"{written.path[0]} is used with two types or shapes; keep to one"
                raise self._scope.error(cause, other.root)

    def _is_address(self, path: Path) -> bool:
        variable = self._scope.variable(path[0])
        return bool(variable and (variable.extents or variable.record))

    def _memories(self, path: Path) -> list[str]:
        """Such as `m` and `m.data` for a field, and then what `m` is set from."""
        roots = {path[0], *(self._names.outside.targets(path[0]) if self._is_address(path) else ())}
        return sorted(
            {".".join([root, *path[1:end]]) for root in roots for end in range(1, len(path) + 1)}
        )

    def _check_tested(self) -> None:
        """New loops read their sizes first, and must not do so through a pointer that is NULL."""
        for node in (
            load for own in self._names.derived.values() for load in derived.loads_in(own)
        ):
            path = places.place(node, self._scope).path
            for pointer, test in self._names.tested.items():
                if path[: len(pointer)] == pointer and trees.spelled(node) != trees.spelled(test):
                    cause = f"{trees.quoted(node)} is a size, but {'.'.join(pointer)} may be NULL"
                    raise self._scope.error(f"{cause}; test that before the region", node)

    @cached_property
    def _open(self) -> tuple[list[str], list[str]]:
        """The arrays that may lie anywhere, and the variables at which those may point."""
        pointers, exposed = [], []
        for path, stored in self._arrays.found.items():
            if stored.is_pointer:
                pointers += [] if self._is_apart(stored) else [stored.name]
            elif stored.root and self._names.outside.is_exposed(path[0], stored.root):
                exposed.append(stored.name)
        return pointers, exposed

    def _is_apart(self, pointer: Stored) -> bool:
        """`restrict` says nothing of the pointers that the function itself makes from this one."""
        outside = self._names.outside
        if not _is_restricted(pointer):
            return False
        return not outside.may_copy(pointer.name) or all(
            _is_restricted(other) or (other.is_plain and outside.is_as_passed(other.name))
            for other in self._arrays.found.values()
            if other.is_pointer
        )

    def _exposed_integers(self, names: Iterable[str]) -> list[str]:
        """Sizes and counters are no arrays of the kernel, yet a pointer may lead to them."""
        variables = {name: self._names.declarations.variable(name) for name in sorted(names)}
        return [
            name
            for name, v in variables.items()
            if v and v.is_integer and v.value is None and (name,) not in self._arrays.found
            if name not in self._names.declared and self._names.outside.is_exposed(name, v)
        ]

    @cached_property
    def _reachable_integers(self) -> list[tuple[Stored, str]]:
        """Each pointer to integers, with the sizes it could change and counters it could see."""
        names = self._names
        counters = self._exposed_integers(names.assigned)
        within = (name for node in names.derived.values() for name in trees.names_used(node))
        sizes = self._exposed_integers({*names.parameters, *within} - {*counters})
        return [
            (stored, name)
            for stored in self._arrays.found.values()
            if stored.name in self._open[0] and stored.type not in c_types.FLOATING
            for name in counters + sizes * (stored in self._written)
        ]

    def _loaded_sizes(self) -> Iterator[str]:
        """Less the fields of a local struct at which nothing points."""
        for path, node in self._names.steady.items():
            root = self._scope.variable(path[0])
            is_own = root and not places.place(node, self._scope).subscripts
            if not (root and is_own) or self._names.outside.is_exposed(path[0], root):
                yield trees.spelled(node)

    def assumed_apart(self) -> Apartness:
        """What the `assumptions` come to."""
        blocks = {stored.name: self._block(stored) for stored in self._arrays.found.values()}
        pointers = set(self._open[0])
        exposures = (
            Exposure(
                blocks[n], self._root(n), n in pointers, n in pointers and self._has_own_pointer(n)
            )
            for n in chain(*self._open)
        )
        return Apartness(
            tuple(blocks[stored.name] for stored in self._written),
            tuple(exposures),
            tuple(Block(size, size) for size in sorted(self._loaded_sizes())),
            tuple((blocks[stored.name], Block(n, n)) for stored, n in self._reachable_integers),
        )

    def _block(self, stored: Stored) -> Block:
        whole = stored.name if stored.is_plain and not stored.is_pointer else ""
        return Block(stored.name, whole, self._arrays.has_loose_rows(stored))

    def assumptions(self) -> Iterator[Assumption]:
        pointers, exposed = self._open
        roots = {self._root(name) for name in (*pointers, *exposed)}
        if len(roots) > 1 or any(self._has_own_pointer(name) for name in pointers):
            yield from no_overlap(self._computations, pointers, exposed)
        for stored in filter(self._arrays.has_loose_rows, self._written):
            yield Assumption(
                "no-overlap", (stored.name,), f"the rows of {stored.name} do not overlap"
            )
        if sizes := tuple(sorted({*map(trees.spelled, self._names.steady.values())})):
            message = f"no store changes {listing(sizes)}, which can be read from the start"
            yield Assumption("no-overlap", sizes, message)
        if integers := tuple(sorted({name for _, name in self._reachable_integers})):
            yield Assumption("no-overlap", integers, f"no pointer leads to {listing(integers)}")

    @cached_property
    def _paths(self) -> dict[str, Path]:
        return {stored.name: path for path, stored in reversed(self._arrays.found.items())}

    def _root(self, name: str) -> str:
        return self._paths[name][0]

    def _has_own_pointer(self, name: str) -> bool:
        """Fields of one struct lie apart, but not what they point to."""
        stored = self._arrays.found[self._paths[name]]
        return any(
            s.extent is None
            for s in stored.place.subscripts[stored.root is not None and stored.root.is_pointer :]
        )


def _is_restricted(stored: Stored) -> bool:
    return bool(stored.is_plain and stored.root and stored.root.is_restricted)
