"""`memset`, `bzero`, `memcpy` and `memmove` as loops over elements.

memset(c, 0, m * n * sizeof *c);        ->        for (i = 0; i < m; i++)
                                                    for (j = 0; j < n; j++)
                                                      c[i * n + j] = 0;
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from math import gcd

from recover.ir import build, cells, nodes as ir, walk
from recover.ir.nodes import Body, Call, Expr, Pointer, Scalar, Type, Var
from recover.ir.passes.library import sizes
from recover.ir.passes.library.blocks import BYTES, Blocks, target_of
from recover.ir.passes.library.sizes import Product
from recover.ir.reaching import Known, Reaching
from recover.support.errors import Span


class Copies:
    """The calls of one function. `overflowing` gets those whose sizes are taken not to overflow."""

    def __init__(self, body: Body, reaching: Reaching) -> None:
        self._body, self._reaching = body, reaching
        self._sources = _sources_in(body)
        self.overflowing: list[Call] = []

    def lowered(self, name: str, call: Call) -> Body | None:
        """None unless the call is about whole elements of one type."""
        known, span = self._reaching.before(call), call.span
        size = sizes.factored(sizes.expanded(call.arguments[-1], known))
        count = 2 if name in ("memcpy", "memmove") else 1
        typed = (_typed(pointer, known) for pointer in call.arguments[:count])
        pointers = _alike([_to_rows(pointer, size, known) for pointer in typed])
        if not pointers or not (blocks := self._blocks(pointers, size, known, span)):
            return None
        if count == 1:
            body = blocks.filled(call.arguments[1] if name == "memset" else build.ZERO)
        elif set.intersection(*(cells.pointees(each, self._sources) for each in pointers)):
            body = blocks.moved() if name == "memmove" else blocks.copied_apart()
        else:
            body = blocks.copied()
        if body is None:
            return None
        if size.may_overflow:
            self.overflowing.append(call)
        if call.result:
            start = build.cast(blocks.pointers[0], call.result.type)
            body += (ir.Assign(call.result, start, span=span),)
        return (*blocks.opening, *body)

    def zeroed(
        self, pointer: Expr, holders: Sequence[Var], size: Product, call: Call
    ) -> Body | None:
        """What `calloc` does to the memory that the `holders` will point to."""
        known, users = self._reaching.before(call), [*map(build.read, holders)]
        blocks = self._blocks([pointer], size, known, call.span, users)
        body = blocks and blocks.filled(build.ZERO)
        return (*blocks.opening, *body) if blocks and body else None

    def _blocks(
        self,
        pointers: list[Expr],
        size: Product,
        known: Known,
        span: Span | None,
        users: Sequence[Expr] = (),
    ) -> Blocks | None:
        """By rows if a pointer's type has some, and else by those that subscripts step over."""
        targets = [target_of(pointer) for pointer in pointers]
        element = sizes.innermost(targets[0])
        rows = next((each for each in targets if isinstance(each, ir.Array)), element)
        if not (count := sizes.elements(size, rows, known)):
            rows, count = element, sizes.elements(size, element, known)
        if not count or not _has_only_numbers(element):
            return None
        pointers = [
            p if target_of(p) == rows else build.cast(p, Pointer(element)) for p in pointers
        ]
        has_rows = isinstance(rows, ir.Array)
        lengths = [count] if has_rows else self._lengths(count, [*pointers, *users])
        return Blocks(pointers, [each for each in lengths if not each.is_one], rows, span)

    def _lengths(self, count: Product, pointers: Sequence[Expr]) -> list[Product]:
        """Factors of the count, outermost first. Any are right, and these may delinearize."""
        if not count.sizes or (len(count.factors), count.number) == (1, 1):
            return [count]
        own = {cell for pointer in pointers for cell in cells.pointees(pointer, self._sources)}
        uses = [terms for reached, terms in self._subscripts if not own.isdisjoint(reached)]
        if not uses:
            *outer, last = count.sizes
            rows = [Product(1, (size,)) for size in (*outer, last)[1:]]
            first = count.over(reduce(Product.times, rows, Product()))
            return [first, *rows] if first else [count]
        strides: dict[frozenset[Expr], Product] = {}
        for stride in (stride for terms in uses for stride in terms if stride.sizes):
            stride = stride.unnamed
            other = strides.get(key := frozenset(stride.factors), count.unnamed)
            if len(other.factors) >= len(stride.factors):
                strides[key] = stride._replace(number=gcd(stride.number, other.number))
        lengths, done = list[Product](), Product()
        for stride in sorted(strides.values(), key=lambda each: len(each.factors)):
            if count.over(stride) and (length := stride.over(done)):
                lengths, done = [length, *lengths], stride
        return [count.over(done) or count, *lengths]

    @cached_property
    def _subscripts(self) -> list[tuple[set[cells.Cell], list[Product]]]:
        """For each offset of a pointer or an array: where it leads, and its strides."""
        loops = tuple(node for node in walk.statements(self._body) if isinstance(node, ir.Loop))
        varying, found = walk.assigned(loops), []
        for node in walk.statements(self._body):
            stored = [build.address(node.place)] if isinstance(node, ir.Assign) else []
            for value in walk.subexpressions(*stored, *walk.own_expressions(node)):
                match value:
                    case ir.Op(operator="+", operands=(_, index), type=Pointer()):
                        pointer: Expr = value
                    case (
                        ir.Read(place=ir.Element(index=index) as place)
                        | ir.AddressOf(place=ir.Element(index=index) as place)
                    ) if walk.variables(index):
                        pointer = build.address(place)
                    case _:
                        continue
                index = sizes.expanded(index, self._reaching.before(node))
                strides = [*_strides(index, varying)]
                found.append((cells.pointees(pointer, self._sources), strides))
        return found


def _sources_in(body: Body) -> cells.Sources:
    """A call may return its first argument, as `memcpy` does."""
    calls = (node for node in walk.statements(body) if isinstance(node, Call))
    returned = (
        ir.Assign(call.result, build.cast(value, call.result.type))
        for call in calls
        for value in call.arguments[:1]
        if call.result and isinstance(call.result.type, Pointer) and isinstance(value.type, Pointer)
    )
    return cells.sources_in((*body, *returned), {})


def _strides(index: Expr, varying: frozenset[Var]) -> Iterator[Product]:
    """What each of the varying parts of a subscript is multiplied by."""
    product = sizes.factored(index)
    moving = [
        factor for factor in product.factors if not varying.isdisjoint(walk.variables(factor))
    ]
    fixed = Product(product.number, tuple(f for f in product.factors if f not in moving))
    for factor in moving:
        if isinstance(factor, ir.Op) and factor.operator in ("+", "-"):
            terms = (term for term in factor.operands if build.is_integer(term.type))
            yield from (fixed.times(own) for term in terms for own in _strides(term, varying))
        else:
            yield fixed


def _typed(pointer: Expr, known: Known) -> Expr:
    """The pointer as it was before it became one to `void` or to bytes."""
    forms = [pointer]
    while True:
        match forms[-1]:
            case ir.Cast(operand=inner) if isinstance(inner.type, Pointer):
                forms.append(inner)
            case ir.Read(place=Var() as var) if target_of(forms[-1]) == ir.VOID and (
                var in known.definitions
            ):
                forms.append(known.definitions[var])
            case _:
                return min(forms, key=lambda v: (target_of(v) == ir.VOID, target_of(v) in BYTES))


def _to_rows(pointer: Expr, size: Product, known: Known) -> Expr:
    """`&a[0][0]` is `&a[0]`, for a size of several whole rows."""
    match pointer:
        case ir.AddressOf(place=ir.Element(array=ir.Element() | ir.Deref() as row, index=index)):
            count = sizes.elements(size, row.type, known)
            if build.number_in(index) == 0 and count and not count.is_one:
                return _to_rows(build.address(row), size, known)
    return pointer


def _alike(pointers: list[Expr]) -> list[Expr]:
    """All with elements of one type, or else none."""
    elements = {sizes.innermost(target_of(pointer)) for pointer in pointers} - {ir.VOID}
    if len(elements) != 1:
        return []
    type_ = Pointer(elements.pop())
    return [build.cast(each, type_) if target_of(each) == ir.VOID else each for each in pointers]


def _has_only_numbers(type_: Type) -> bool:
    if isinstance(type_, ir.Record):
        return not type_.overlapping and all(
            _has_only_numbers(f.type) for f in type_.fields.values()
        )
    if isinstance(type_, ir.Array):
        return type_.extent is not None and _has_only_numbers(type_.element)
    return isinstance(type_, Scalar)
