"""`memset`, `bzero`, `memcpy` and `memmove` as loops over elements.

    memset(c, 0, m * n * sizeof *c);        ->        for (i = 0; i < m; i++)
                                                        for (j = 0; j < n; j++)
                                                          c[i * n + j] = 0;

A count is compared as the `size_t` that it is, so extraction sees that it must not be negative.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from math import gcd

from recover.ir import build, cells, nodes as ir, walk
from recover.ir.nodes import Body, Call, Const, Expr, Place, Pointer, Scalar, Stmt, Type, Var
from recover.ir.passes.library import sizes
from recover.ir.passes.library.sizes import Product
from recover.ir.reaching import Known, Reaching
from recover.poly.scop import c_types
from recover.support.errors import Span

_BYTES = (Scalar.CHAR, Scalar.SIGNED_CHAR, Scalar.UNSIGNED_CHAR)
_Action = Callable[[Sequence[Place]], Body]
"""What to do with one number from each of the blocks."""


class Copies:
    """The calls of one function. `overflowing` gets those whose sizes are taken not to overflow."""

    def __init__(self, body: Body, reaching: Reaching) -> None:
        self._body, self._reaching = body, reaching
        self._sources = cells.sources_in(body, {})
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
    ) -> "_Blocks | None":
        """By rows if a pointer's type has some, and else by those that subscripts step over."""
        targets = [_target(pointer) for pointer in pointers]
        element = sizes.innermost(targets[0])
        rows = next((each for each in targets if isinstance(each, ir.Array)), element)
        if not (count := sizes.elements(size, rows, known)):
            rows, count = element, sizes.elements(size, element, known)
        if not count or not _has_only_numbers(element):
            return None
        pointers = [p if _target(p) == rows else build.cast(p, Pointer(element)) for p in pointers]
        has_rows = isinstance(rows, ir.Array)
        lengths = [count] if has_rows else self._lengths(count, [*pointers, *users])
        return _Blocks(pointers, [each for each in lengths if not each.is_one], rows, span)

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


def _target(pointer: Expr) -> Type:
    assert isinstance(pointer.type, Pointer)
    return pointer.type.target


def _typed(pointer: Expr, known: Known) -> Expr:
    """The pointer as it was before it became one to `void` or to bytes."""
    forms = [pointer]
    while True:
        match forms[-1]:
            case ir.Cast(operand=inner) if isinstance(inner.type, Pointer):
                forms.append(inner)
            case ir.Read(place=Var() as var) if _target(forms[-1]) == ir.VOID and (
                var in known.definitions
            ):
                forms.append(known.definitions[var])
            case _:
                return min(forms, key=lambda v: (_target(v) == ir.VOID, _target(v) in _BYTES))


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
    elements = {sizes.innermost(_target(pointer)) for pointer in pointers} - {ir.VOID}
    if len(elements) != 1:
        return []
    type_ = Pointer(elements.pop())
    return [build.cast(each, type_) if _target(each) == ir.VOID else each for each in pointers]


def _has_only_numbers(type_: Type) -> bool:
    if isinstance(type_, ir.Record):
        return not type_.overlapping and all(
            _has_only_numbers(f.type) for f in type_.fields.values()
        )
    if isinstance(type_, ir.Array):
        return type_.extent is not None and _has_only_numbers(type_.element)
    return isinstance(type_, Scalar)


class _Blocks:
    """Equally large blocks of memory: so many `rows` as the product of the `lengths`.

    A pointer leads to those rows, or to their elements. The `opening` evaluates the arguments.
    """

    def __init__(
        self, pointers: list[Expr], lengths: list[Product], rows: Type, span: Span | None
    ) -> None:
        self._rows, self._span = rows, span
        self.opening: list[Stmt] = []
        self._lengths = [self._held(length.value) for length in lengths]
        self.pointers = [*map(self._held, pointers)]

    def _held(self, value: Expr) -> Expr:
        if not cells.read_by(value):
            return value
        var = Var("value", value.type, ir.Storage.TEMPORARY)
        self.opening.append(ir.Assign(var, value, span=self._span))
        return build.read(var)

    def filled(self, byte: Expr) -> Body | None:
        element = sizes.innermost(self._rows)
        known = sizes.constant(byte)
        if element in _BYTES and known is None:
            value = self._held(build.cast(byte, element))
            return self._each(lambda places: (self._assign(places[0], value),))
        is_integer = build.is_integer(element) and element != Scalar.BOOL
        if known is None or (known % 256 and not is_integer):
            return None
        pattern = int.from_bytes([known % 256] * 8, "little")

        def fill(places: Sequence[Place]) -> Body:
            type_ = places[0].type
            number = c_types.converted(pattern, str(type_)) if build.is_integer(type_) else 0.0
            return (self._assign(places[0], Const(type_, number, span=self._span)),)

        return self._each(fill)

    def copied(self, is_reversed: bool = False) -> Body:
        return self._each(lambda at: (self._assign(at[0], self._read(at[1])),), is_reversed)

    def moved(self) -> Body:
        """In the direction that reads each element before it is overwritten."""
        to, origin = (build.cast(each, self.pointers[0].type) for each in self.pointers)
        is_down = build.binary(to, "<=", origin)
        return (ir.If(is_down, self.copied(), self.copied(is_reversed=True), span=self._span),)

    def copied_apart(self) -> Body:
        """`memcpy` may read at any time, so blocks that overlap are a race."""

        def load(places: Sequence[Place]) -> Body:
            var = Var("loaded", places[1].type)
            return ir.Declare(var, var.type), self._assign(var, self._read(places[1]))

        tasks = (ir.Block(body, span=self._span) for body in (self._each(load), self.copied()))
        return (ir.Together(tuple(tasks), span=self._span),)

    def _assign(self, place: Place, value: Expr) -> Stmt:
        return ir.Assign(place, value, span=self._span)

    def _read(self, place: Place) -> Expr:
        return ir.Read(place.type, place, span=self._span)

    def _each(self, action: _Action, is_reversed: bool = False) -> Body:
        def loop(length: Expr, inner: Callable[[Expr], Body]) -> Body:
            counter = Var("k", Scalar.LONG, ir.Storage.TEMPORARY)
            index: Expr = build.read(counter)
            test = build.binary(index, "<", length)
            if (known := sizes.constant(length)) is None or known < 0:
                test = build.binary(index, "<", build.cast(length, Scalar.UNSIGNED_LONG))
            if is_reversed:
                index = build.binary(build.binary(length, "-", build.ONE), "-", index)
            first, body = Const(Scalar.LONG, 0), inner(index)
            return (ir.For(counter=counter, first=first, test=test, step=1, body=body, span=span),)

        def within(places: Sequence[Place]) -> Body:
            match type_ := places[0].type:
                case ir.Array(extent=Expr() as extent):
                    return loop(extent, lambda k: within([ir.Element(p, k) for p in places]))
                case ir.Record():
                    members = ([ir.Member(p, name) for p in places] for name in type_.fields)
                    return tuple(node for each in members for node in within(each))
            return action(places)

        def nest(indices: list[Expr]) -> Body:
            if len(indices) < len(lengths):
                return loop(lengths[len(indices)], lambda index: nest([*indices, index]))
            return within([element(pointer, indices) for pointer in self.pointers])

        def element(pointer: Expr, indices: list[Expr]) -> Place:
            count = len(self._lengths) if _target(pointer) == self._rows else len(indices)
            offset = indices[0] if count else build.ZERO
            for length, index in zip(lengths[1:count], indices[1:], strict=False):
                offset = build.binary(build.binary(offset, "*", length), "+", index)
            return reduce(ir.Element, indices[count:], build.deref(build.offset(pointer, offset)))

        lengths, span = [*self._lengths, *walk.extents(self._rows)], self._span
        return nest([])
