"""Which of a SCoP's arrays may share memory, and what has to be assumed of the others."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from recover.frontends.mlir import foreign
from recover.frontends.mlir.nests import Nests
from recover.frontends.mlir.ops import ALLOCATIONS, GLOBAL, Value, free_values
from recover.frontends.mlir.regions import Host, Region
from recover.frontends.mlir.vocabulary import C_TYPES, memref_parts
from recover.poly.scop.assumptions import Assumption
from recover.poly.scop.kernel import Computation, accesses_of, no_overlap, ranks_of
from recover.support.phrases import listing

_Roots = set[Value | str]
"""The values and the globals that a memref may be a view of."""


def check_apart(region: Region, nests: Nests, computations: Sequence[Computation]) -> None:
    """Refuse two arrays that the function itself makes of one buffer, unless both are only read."""
    frame, used = nests.frame, ranks_of(computations)
    roots = {name: _roots(region.host, value) for name, value in _inputs(region, nests).items()}
    viewed = {root for own in roots.values() for root in own if isinstance(root, str)}
    for value, name in frame.names.items():
        if value.op and value.op.name == GLOBAL:
            roots[name] = {value.op.properties["name"]}
    if viewed and (call := next((site.caller for site in nests.stores if site.touches), None)):
        cause = f"{foreign.title(call)} may change @{min(viewed)}, of which the loops use a view"
        raise call.error(f"{cause}; use the global itself")
    written = {access.array for access in accesses_of(computations) if access.is_write}
    for pair in combinations([name for name in roots if name in used], 2):
        if roots[pair[0]] & roots[pair[1]] and written.intersection(pair):
            raise region.function.error(
                f"{listing(pair)} may be views of one buffer; subscript that buffer itself,"
                " as --fold-memref-alias-ops does"
            )


def _inputs(region: Region, nests: Nests) -> dict[str, Value]:
    """The host's value for each array that is an argument of the region's function."""
    arguments, names = region.function.blocks[0].arguments, nests.frame.names
    pairs = zip(arguments, region.inputs if region.ops else arguments, strict=True)
    return {names[own]: value for own, value in pairs if own in names and value.is_memref}


def _roots(host: Host, memref: Value) -> _Roots:
    """An op may give a view of anything that it uses, but for a number."""
    found: _Roots = set()
    pending = [memref]
    while pending:
        if (value := pending.pop()) in found:
            continue
        found.add(value)
        block = host.blocks.get(value)
        if block is None or (not value.op and block is host.function.blocks[0]):
            continue
        op = value.op or host.parents[block]
        if op.name == GLOBAL:
            found.add(op.properties["name"])
        within = (v for inner in op.walk() for v in inner.operands)
        sources = within if op.blocks else free_values([op])
        pending += (source for source in sources if source.type not in C_TYPES)
    return found


def assumptions(
    region: Region, nests: Nests, computations: Sequence[Computation]
) -> Iterator[Assumption]:
    frame, inputs = nests.frame, _inputs(region, nests)
    new = {name for name, value in inputs.items() if value.op and value.op.name in ALLOCATIONS}
    shared = [slot.name for slot in frame.signature.slots if slot.is_global]
    if any(value.op for name, value in inputs.items() if name not in new):
        shared += new  # What some op gives may be a buffer that it was handed earlier.
    yield from no_overlap(computations, inputs.keys() - new, shared)
    written = {access.array for access in accesses_of(computations) if access.is_write}
    for slot in frame.signature.slots:
        if slot.name in written and memref_parts(slot.type)[2].startswith(
            ("strided", "affine_map")
        ):
            message = f"the layout of {slot.name} gives each element a place of its own"
            yield Assumption("no-overlap", (slot.name,), message)
    for name in dict.fromkeys(map(foreign.title, nests.taken_for_pure)):
        message = f"{name} depends on its operands alone, touches no array and has no effect"
        yield Assumption("pure", (name,), message)
    exposed = [
        name for name in ranks_of(computations) if name in inputs or name in frame.given_away
    ]
    for site in nests.stores:
        beyond = [name for name in exposed if name not in (array.name for array in site.touches)]
        if site.touches and beyond:
            name = foreign.title(site.caller)
            message = f"{name} does not reach {listing(beyond)} unless as an operand"
            yield Assumption("pure", (name, *beyond), message)
