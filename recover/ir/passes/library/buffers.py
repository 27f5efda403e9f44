"""Allocations as local arrays.

float *p = malloc(n * sizeof *p);                 float buffer[n], *p = buffer;
if (!p) abort();                        ->
…                                                 …
free(p);
"""

from collections.abc import Iterator
from dataclasses import replace

from recover.ir import build, cells, nodes as ir, walk
from recover.ir.nodes import Body, Call, Expr, Function, Module, Scalar, Stmt, Var
from recover.ir.passes.library import sizes
from recover.ir.passes.library.calls import ALLOCATORS, Buffer, library_name
from recover.ir.passes.library.copies import Copies
from recover.ir.passes.library.lifetimes import BADLY_FREED, Lifetimes, receiver
from recover.ir.passes.library.sizes import Product
from recover.ir.passes.library.states import is_freeable
from recover.ir.reaching import Known, Reaching

_USUAL_ALIGNMENT = 16


class Buffers:
    """Those of a function that are its own. If it `may_trim`, a size need not be rounded up."""

    def __init__(
        self, module: Module, function: Function, reaching: Reaching, may_trim: bool
    ) -> None:
        self._module, self._reaching, self._may_trim = module, reaching, may_trim
        self._copies = Copies(function.body, reaching)
        self._changed = walk.assigned(function.body) | walk.addressed(function.body)
        nodes = [*walk.statements(function.body)]
        calls = {id(n): n for n in nodes if isinstance(n, Call) and self._allocates(n)}
        self.found: dict[int, Buffer] = {}
        self.unread: list[tuple[Call, str | ir.Opaque]] = []
        """The other allocations, each with what is wrong with its buffer."""
        if any(map(walk.jumps, nodes)):
            self.unread, calls = (
                [(call, "is in a function with labels") for call in calls.values()],
                {},
            )
        while calls:
            self._flow = Lifetimes(module, function, calls)
            reached = (call for site, call in calls.items() if site in self._flow.before)
            buffers = {id(call): self._buffer(call) for call in reached}
            mixed = (site for node in nodes for site in self._freed_with_others(node))
            lost = dict.fromkeys(mixed, BADLY_FREED) | self._flow.lost
            lost |= {site: "is no array of numbers" for site, own in buffers.items() if not own}
            lost |= {site: "is too large" for site in buffers if self._must_fail(calls[site])}
            self.unread += ((calls[site], cause) for site, cause in lost.items())
            if not lost:
                self.found = {site: buffer for site, buffer in buffers.items() if buffer}
                break
            calls = {site: call for site, call in calls.items() if site not in lost}

    def _allocates(self, call: Call) -> bool:
        """An alignment that is no power of 2 makes it fail."""
        name = library_name(self._module, call)
        if "align" not in name:
            return name in ALLOCATORS
        alignment = self._alignment(call)
        is_taken = name != "posix_memalign" or (alignment >= 8 and receiver(call) is not None)
        return is_taken and alignment.bit_count() == 1

    def _alignment(self, call: Call) -> int:
        if "align" not in library_name(self._module, call):
            return _USUAL_ALIGNMENT
        return sizes.constant(sizes.expanded(call.arguments[-2], self._reaching.before(call))) or 0

    def _freed_with_others(self, node: Stmt) -> list[int]:
        """A statement may stand in two arms, and be about other memory in the second."""
        if library_name(self._module, node) != "free" or id(node) not in self._flow.before:
            return []
        values = self._flow.value_before(node, *walk.own_expressions(node))
        return [] if is_freeable(values) else [value.site for value in values if value.site]

    def _bytes(self, call: Call) -> Expr:
        is_calloc = library_name(self._module, call) == "calloc"
        total = _product(*call.arguments) if is_calloc else call.arguments[-1]
        return sizes.expanded(total, self._reaching.before(call))

    def _must_fail(self, call: Call) -> bool:
        return (sizes.constant(self._bytes(call)) or 0) > sizes.MOST_BYTES

    def _buffer(self, call: Call) -> Buffer | None:
        name, site = library_name(self._module, call), id(call)
        known, span, total = self._reaching.before(call), call.span, self._bytes(call)
        least = sizes.before_rounding(total) if self._may_trim else None
        trimmed = least and len(sizes.factored(least).sizes) > 1 and sizes.factored(least)
        size = trimmed or sizes.factored(total)
        element, count = self._shape(size, self._flow.targets.get(site, Scalar.CHAR), known)
        if count is None:
            return None
        opening: list[Stmt] = []
        if any(v in self._changed or v.outlives_call or path for v, path in cells.read_by(count)):
            extent = Var("extent", count.type, ir.Storage.TEMPORARY)
            opening, count = [ir.Assign(extent, count, span=span)], build.read(extent)
        holders = self._flow.holders[site]
        named = (v for v in holders if v.storage is not ir.Storage.TEMPORARY)
        label = min(named, key=lambda v: v.type == ir.Pointer(ir.VOID), default=None)
        var = Var(label.name if label else "buffer", ir.Array(element, count), span=span)
        var.is_on_heap, var.alignment, start = True, self._alignment(call), build.decayed(var)
        zeros = self._copies.zeroed(start, holders, size, call) if name == "calloc" else ()
        if zeros is None:
            return None
        values = [(call.result, start)]
        if name == "posix_memalign":
            values = [(receiver(call), start), (call.result, build.ZERO)]
        results = (ir.Assign(v, build.cast(value, v.type), span=span) for v, value in values if v)
        statements = (*opening, ir.Declare(var, var.type, span=span), *zeros, *results)
        is_on_stack = name == "alloca"
        may_leak = not is_on_stack and site in self._flow.leaked
        must_succeed = site in self._flow.tested or name in ("alloca", "posix_memalign")
        risks = is_on_stack, must_succeed, size.may_overflow, may_leak
        return Buffer(var, statements, *risks, is_trimmed=bool(trimmed))

    def _shape(self, size: Product, target: ir.Type, known: Known) -> tuple[ir.Type, Expr | None]:
        """The type of the elements, and their number. Bytes that are left over are of no use."""
        element = sizes.innermost(target)
        each = sizes.size_of(element, known)
        if not (isinstance(element, Scalar) and each):
            return element, None
        lengths = {var for extent in walk.extents(target) for var in walk.variables(extent)}
        are_set = (lengths & self._changed) <= known.definitions.keys()
        has_rows = are_set and not isinstance(target, ir.Vector)
        for type_ in (target, element) if has_rows else (element,):
            if count := sizes.elements(size, type_, known):
                return type_, count.value
        return element, build.binary(size.value, "/", each.value)

    def lowered(self, body: Body) -> Body:
        """The statements with arrays for the buffers, and with no test that these exist."""
        return tuple(new for node in body for new in self._statement(node)) if self.found else body

    def _statement(self, node: Stmt) -> Iterator[Stmt]:
        if (state := self._flow.before.get(id(node))) is None:
            return
        match node:
            case Call() if id(node) in self.found:
                yield from self.found[id(node)].statements
            case Call() if library_name(self._module, node) == "free":
                if not is_freeable(self._flow.value_before(node, node.arguments[0])):
                    yield node
                elif any(isinstance(v, ir.Select) for v in walk.subexpressions(*node.arguments)):
                    yield ir.Evaluate(node.arguments[0], span=node.span)
            case ir.Free(var) if any(var in own for own in self._flow.holders.values()):
                pass  # Only `posix_memalign` took its address.
            case ir.Assume():
                if not build.number_in(test := state.settled(node.test)):
                    yield replace(node, test=test)
            case ir.If():
                if (known := build.number_in(test := state.settled(node.test))) is None:
                    yield walk.with_bodies(replace(node, test=test), self.lowered)
                else:
                    yield from self._block(node.then if known else node.otherwise, node)
            case ir.Block():
                yield from self._block(node.body, node)
            case ir.Assign(place, value) if build.is_truth(value):
                settled = state.settled(value)
                is_known = build.number_in(settled) == 0
                yield replace(node, value=build.cast(settled, place.type)) if is_known else node
            case _:
                yield walk.with_bodies(node, self.lowered)

    def _block(self, body: Body, node: Stmt) -> Body:
        """One that a buffer outlasts is opened, and ends its other variables itself."""
        new = self.lowered(body)
        if id(body) not in self._flow.outlasted:
            return (ir.Block(new, span=node.span, tag=node.tag),) if new else ()
        own = walk.addressed(new).intersection(walk.declared_in(body))
        return *new, *(ir.Free(var) for var in walk.declared_in(body) if var in own)


def _product(left: Expr, right: Expr) -> Expr:
    return build.binary(left, "*", right)
