"""Loading and storing vectors. A store is one loop over lanes, with the whole term as its body."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

from recover.frontends.c.builder import mentions, operands
from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import Context, Lanes, UnreadError
from recover.frontends.c.vectors import terms, variables
from recover.frontends.c.vectors.terms import are_alike, lane_of, size_of
from recover.ir import build, lanes, nodes as ir, walk
from recover.ir.lanes import LANE
from recover.ir.nodes import AddressOf, Cast, Element, Expr, Op, Place, Pointer, Scalar, Var, Vector
from recover.support.errors import Span

MOST_NODES = 200
"""A term that is larger is stored before it is used, since an operation may repeat it."""


def view(value: Lanes, lane: Scalar) -> Expr:
    """The value as a term with lanes of this type."""
    term = value.retyped(lane) if value.retyped else value.term
    return terms.reinterpreted(term, lane, value.type.size)


def count_of(value: Lanes) -> int:
    return value.type.size // size_of(value.term.type)


def zeros(type_: Vector, span: Span | None = None) -> Lanes:
    return Lanes(type_, terms.number(0, type_.declared), partial(terms.number, 0), span=span)


def _holder(node: Expr | Place) -> Var | None:
    """The variable that a place is part of, or that points to it."""
    match node:
        case Var():
            return node
        case Element(array=inner) | ir.Deref(pointer=inner) | Cast(operand=inner):
            return _holder(inner)
        case AddressOf(place=inner) | ir.Read(place=inner) | Op(operands=(inner, _)):
            return _holder(inner)
    return None


def _origin(pointer: Expr) -> Expr:
    """Without the casts and offsets that treat its memory as vectors or as `void`."""
    assert isinstance(pointer.type, Pointer)
    if isinstance(pointer.type.target, Vector | ir.Foreign):
        match pointer:
            case Cast(operand=Expr(type=Pointer()) as inner) | Op(operands=(inner, _)):
                return _origin(inner)
    return pointer


def lane_behind(cx: Context, pointer: Expr) -> Scalar | None:
    """The type of the numbers that the pointer is known to lead to."""
    origin = _origin(pointer)
    assert isinstance(origin.type, Pointer)
    type_ = origin.type.target
    while isinstance(type_, ir.Array):
        type_ = type_.element
    is_known = terms.is_lane_type(type_) and not variables.is_undecided(cx, _holder(origin))
    return type_ if isinstance(type_, Scalar) and is_known else None


def note_use(cx: Context, pointer: Expr, lane: Scalar) -> None:
    if variables.is_undecided(cx, var := _holder(_origin(pointer))):
        variables.decide(cx, var, lane)


def element(pointer: Expr, lane: Scalar, index: Expr, count: int = 0) -> Place:
    """The number that is `index` lanes behind a pointer. A `count` is above every index."""
    bare = pointer
    while isinstance(bare, Cast) and isinstance(bare.operand.type, Pointer):
        bare = bare.operand
    assert isinstance(bare.type, Pointer)
    target = bare.type.target
    if isinstance(bare, Op) and isinstance(target, Vector) and target.size >= size_of(lane):
        start, steps = bare.operands
        known, width = build.number_in(steps), target.size // size_of(lane)
        if known is None:
            steps = build.cast(steps, Scalar.LONG)
        count = count + known * width if count and known is not None and known >= 0 else 0
        return element(start, lane, terms.op(terms.op(steps, "*", width), "+", index), count)
    if isinstance(target, Vector) and are_alike(target.element, lane):
        is_whole = isinstance(bare, AddressOf) or target.is_passed
        if is_whole and 0 < count <= target.count:
            return Element(build.deref(bare), index)
    while isinstance(target, ir.Array):
        target = target.element
    own = target if terms.is_lane_type(target) and are_alike(target, lane) else lane
    return build.deref(build.offset(build.cast(bare, Pointer(own)), index))


def require_alignment(cx: Context, pointer: Expr, alignment: int, span: Span | None) -> None:
    """A variable is aligned for the vectors that it is declared to hold, and so is a field."""
    origin = _origin(pointer)
    if isinstance(origin, AddressOf) and isinstance(vector := origin.place.type, Vector):
        is_declared = walk.root(origin.place) or isinstance(origin.place, ir.Member)
        if is_declared and vector.alignment >= alignment and _is_in_steps_of(pointer, alignment):
            return
    lane = lane_behind(cx, pointer)
    if alignment <= size_of(lane or Scalar.CHAR):
        return
    if lane and isinstance(origin.type, Pointer) and isinstance(origin.type.target, Scalar):
        pointer = build.address(element(pointer, lane, build.ZERO))
    elif isinstance(pointer, Cast) and pointer.operand.type == Pointer(ir.VOID):
        pointer = pointer.operand  # The cast would give the memory a type.
    cx.emit(ir.Evaluate(pointer, alignment, span=span))


def _is_in_steps_of(pointer: Expr, size: int) -> bool:
    """Whether each offset that the pointer adds to an address is a multiple of this size."""
    if isinstance(pointer, Op) and isinstance(pointer.type, Pointer):
        step = pointer.type.target
        if not isinstance(step, Vector) or step.size % size:
            return False
    return isinstance(pointer, AddressOf) or _is_in_steps_of(walk.operands(pointer)[0], size)


def read_at(cx: Context, pointer: Expr, type_: Vector, size: int) -> Lanes:
    """The first `size` bytes are loaded, and the rest are zero."""

    def term(lane: Scalar, decides: bool = True) -> Expr:
        if size_of(lane) > size:
            return terms.reinterpreted(term(terms.integer(size)), lane, type_.size)
        count = size // size_of(lane)
        if decides:
            note_use(cx, pointer, lane)
        found = build.read(element(pointer, lane, LANE, count))
        zero = terms.number(0, lane)
        return found if size == type_.size else terms.select(lanes.below(count), found, zero)

    if (lane := lane_behind(cx, pointer)) and size_of(lane) <= size:
        found = Lanes(type_, term(lane), span=pointer.span)
        if test := _test_in_table(found.term):
            operands.discard(cx, found)
            return Lanes(type_, lanes.mask(test, lane))
        return found
    return Lanes(type_, term(type_.declared, decides=False), term)


def _test_in_table(term: Expr) -> Expr | None:
    """A load from a constant table `{-1, …, -1, 0, …, 0}` gives a mask of the first lanes."""
    if not (isinstance(term, ir.Read) and isinstance(term.place, ir.Deref)):
        return None
    pointer, offsets = term.place.pointer, []
    while isinstance(pointer, Op) and pointer.operator == "+":
        pointer, offset = pointer.operands
        offsets.append(offset)
    if not (isinstance(pointer, AddressOf) and isinstance(first := pointer.place, Element)):
        return None
    if not (isinstance(table := first.array, Var) and table.is_const and table.initial):
        return None
    ones = [(path, evaluate(value)) for path, value in table.initial if evaluate(value) != 0]
    full = terms.number(-1, term.type).value
    is_prefix = ones == [((k,), full) for k in range(len(ones))]
    if table.is_volatile or not (build.is_integer(term.type) and is_prefix):
        return None
    parts = (build.cast(part, Scalar.LONG) for part in (first.index, *offsets))
    return terms.op(reduce(lambda one, other: terms.op(one, "+", other), parts), "<", len(ones))


def loaded(cx: Context, place: Place, span: Span | None) -> Lanes:
    assert isinstance(place.type, Vector)
    if isinstance(place, Var) and place in cx.file.constant_vectors:
        return replace(cx.file.constant_vectors[place], span=span)
    pointer = _pointer_to(cx, place, span)
    found = read_at(cx, pointer, place.type, place.type.size)
    if isinstance(place, Var) and variables.holds_masks(cx, place):
        found = Lanes(found.type, _as_mask(found.term))
    return replace(found, span=span)


def _pointer_to(cx: Context, place: Place, span: Span | None) -> Expr:
    assert isinstance(place.type, Vector)
    pointer = build.address(place)
    if (var := _holder(place)) and (var.is_volatile or var in cx.file.atomic):
        raise UnreadError("a volatile vector is not read")
    require_alignment(cx, pointer, place.type.alignment, span)
    return pointer


def _as_mask(term: Expr) -> Expr:
    mask = terms.mask(terms.is_negative(term), term.type)
    return terms.cast(mask, lane_of(term)) if build.is_integer(term.type) else mask


def lane_at(cx: Context, place: Place, index: Expr, span: Span) -> Place:
    """`v[index]`, in the lanes that the vector is declared with."""
    vector = place.type
    assert isinstance(vector, Vector)
    pointer = _pointer_to(cx, place, span)
    count = vector.size // size_of(vector.declared)
    if isinstance(pointer, AddressOf) or build.number_in(index) in range(count):
        return _exactly(cx, pointer, vector.declared, index, count)
    declared = variables.with_lanes(vector, vector.declared)
    return Element(build.deref(build.cast(pointer, Pointer(declared))), index)


def _exactly(cx: Context, pointer: Expr, lane: Scalar, index: Expr, count: int) -> Place:
    note_use(cx, pointer, lane)
    found = element(pointer, lane, index, count)
    if found.type == lane:
        return found
    return build.deref(build.cast(build.address(found), Pointer(lane)))


def through(cx: Context, pointer: Expr, index: Expr) -> Place | None:
    """`((float *)&v)[index]`, as a lane of the variable."""
    if isinstance(pointer, Cast) and isinstance(whole := pointer.operand, AddressOf):
        assert isinstance(pointer.type, Pointer)
        vector, lane = whole.place.type, pointer.type.target
        is_single = isinstance(whole.place, Var) and isinstance(vector, Vector)
        if is_single and isinstance(lane, Scalar) and terms.is_lane_type(lane):
            return _exactly(cx, whole, lane, index, 1)
    return None


def member(place: Place, name: str) -> Expr | Place:
    """That of a union or a struct which is kept as one vector. An array gives its address."""
    whole = place.type
    assert isinstance(whole, Vector)
    if not whole.record or name not in whole.record.fields:
        raise UnreadError(f"the part {name} of a vector is not read; use a subscript")
    type_ = whole.record.fields[name].type
    if isinstance(type_, Vector):
        type_ = replace(type_, alignment=whole.alignment or 1)
        return ir.Deref(Cast(Pointer(type_), build.address(place)))
    assert isinstance(type_, ir.Array)
    return Cast(Pointer(type_.element), build.address(place))


def is_worth_noting(cx: Context, value: Expr) -> bool:
    """Some operations are known only with a constant, such as a sign's bit, or a comparison."""
    return lanes.is_known(value.term) if isinstance(value, Lanes) else bool(test_in(cx, value))


def note_value(cx: Context, var: Var, value: Expr) -> None:
    """For a variable that always has this value."""
    if var.is_volatile or mentions.is_listed(cx, var.name, "private"):
        return
    if isinstance(value, Lanes) and (var.is_const or variables.is_used_whole(cx, var)):
        cx.file.constant_vectors[var] = value
    elif test := test_in(cx, value):
        cx.file.lane_tests[var] = test


def test_in(cx: Context, number: Expr) -> tuple[Expr, int] | None:
    """The term for the bits of an integer that a comparison of vectors gave, and their count."""
    is_variable = isinstance(number, ir.Read) and isinstance(number.place, Var)
    return cx.file.lane_tests.get(walk.variables(number)[0]) if is_variable else None


def assign(cx: Context, place: Place, value: Expr, span: Span | None) -> None:
    """Any value, which has the place's type."""
    if not isinstance(value, Lanes):
        cx.emit(ir.Assign(place, value, span=span))
        is_pointer = isinstance(value.type, Pointer) and isinstance(place, Var)
        if is_pointer and variables.vector_in(value.type) and (lane := lane_behind(cx, value)):
            note_use(cx, build.read(place), lane)
        return
    assert isinstance(place.type, Vector)
    var, is_zero = _holder(place), value.term == terms.number(0, value.term.type)
    if walk.root(place) or place.type.is_passed:
        if variables.holds_masks(cx, var) and value.retyped and not is_zero:
            variables.decide(cx, var, lane_of(value.term))
        elif not value.retyped and not is_zero:
            variables.decide(cx, var, lane_of(value.term), lanes.test_in(value.term) is not None)
    write_at(cx, _pointer_to(cx, place, span), value, place.type.size, span)


def write_at(cx: Context, pointer: Expr, value: Lanes, size: int, span: Span | None) -> None:
    """Store the first `size` bytes."""
    value = value if size == value.type.size else settled(cx, value)
    lane = lane_behind(cx, pointer)
    if lane is None and size_of(value.term.type) <= size:
        lane, term = lane_of(value.term), value.term
        if not value.retyped:
            note_use(cx, pointer, lane)
    else:
        lane = lane if lane and size_of(lane) <= size else terms.integer(size)
        term = view(value, lane)
    count = size // size_of(lane)
    store(cx, element(steady(cx, pointer), lane, LANE, count), term, count, span)


def steady(cx: Context, pointer: Expr) -> Expr:
    """A pointer, or its offset, that stays the same while lanes are stored."""
    reads = (part for part in walk.subexpressions(pointer) if isinstance(part, ir.Read))
    if all(isinstance(read.place, Var) or isinstance(read.type, Pointer) for read in reads):
        return pointer
    if isinstance(pointer.type, Pointer) and isinstance(pointer, Op):
        return walk.with_operands(pointer, partial(steady, cx))
    if isinstance(pointer.type, Pointer) and isinstance(pointer, Cast):  # It hides the lanes' type.
        return replace(pointer, operand=steady(cx, pointer.operand))
    return held(cx, pointer, 1, pointer.span)


def store(
    cx: Context, place: Place, term: Expr, count: int, span: Span | None, test: Expr | None = None
) -> None:
    """Store to the lanes where the test holds. All loads come before all stores."""
    overlaps = partial(_may_overlap, cx)
    if count > 1 and lanes.may_clash(place, term, overlaps):
        term = held(cx, term, count, span)
    if test and lanes.may_clash(place, test, overlaps):
        test = terms.op(held(cx, test, count, span), "!=", 0)
    assert isinstance(place.type, Scalar)
    node: ir.Stmt = ir.Assign(place, terms.cast(term, place.type), span=span)
    body: ir.Body = (ir.If(test, (node,), is_whole=False, span=span) if test else node,)
    body = walk.rewritten(body, lambda part: lanes.within(part, range(count)))
    cx.emit(lanes.loop(count, body, span))


def _may_overlap(cx: Context, stored: Place, loaded: Place) -> bool:
    if isinstance(loaded, Var):
        return False
    one, other = walk.root(stored), walk.root(loaded)
    if one and other:
        return one is other
    return not ((var := one or other) and mentions.is_private_vector(cx, var))


def temporary(cx: Context, lane: Scalar, count: int, span: Span | None) -> Var:
    size = count * size_of(lane)
    var = Var("lanes", Vector(lane, build.number(count), size, lane, size), alignment=size)
    cx.emit(ir.Declare(var, var.type, span=span))
    return var


def room_for(cx: Context, value: Expr) -> Var:
    """A temporary that can take any value of this one's type."""
    if not isinstance(value, Lanes):
        return cx.temporary(value.type)
    type_ = variables.with_lanes(value.type, lane_of(value.term))
    var = Var("lanes", replace(type_, alignment=type_.size), alignment=type_.size)
    cx.emit(ir.Declare(var, var.type, span=value.span))
    return var


def content(cx: Context, var: Var, span: Span | None) -> Expr:
    is_vector = isinstance(var.type, Vector)
    return loaded(cx, var, span) if is_vector else ir.Read(var.type, var, span=span)


def held(cx: Context, term: Expr, count: int, span: Span | None) -> Expr:
    """Evaluate all lanes of a term now."""
    if not lanes.varies(term):
        cx.emit(ir.Assign(copy := cx.temporary(term.type), term, span=span))
        place: Place = copy
    else:
        place = Element(temporary(cx, lane_of(term), count, span), LANE)
        node = ir.Assign(place, lanes.within(term, range(count)), span=span)
        cx.emit(lanes.loop(count, [node], span))
    return build.read(place) if lanes.test_in(term) is None else _as_mask(build.read(place))


def widened(cx: Context, value: Lanes, type_: Vector) -> Lanes:
    """The lanes beyond the value's are those of a variable that is never set."""
    lane, count = lane_of(value.term), count_of(value)
    unset = temporary(cx, lane, type_.size // size_of(lane), value.span)
    rest = build.read(Element(unset, LANE))
    return Lanes(type_, terms.select(lanes.below(count), value.term, rest))


def saved(cx: Context, value: Lanes) -> Lanes:
    return Lanes(value.type, held(cx, value.term, count_of(value), value.span), span=value.span)


def settled(cx: Context, value: Lanes) -> Lanes:
    """The value in a form of which lanes may be left out. The others can still trap."""
    return value if lanes.is_harmless(value.term) else saved(cx, value)


def result_of(cx: Context, values: list[Lanes], make: Callable[[list[Lanes]], Lanes]) -> Lanes:
    """An operation, whose operands are settled unless it evaluates all their lanes anyway."""
    values = [
        saved(cx, each) if walk.measure(each.term)[0] > MOST_NODES else each for each in values
    ]
    found = make(values)
    is_whole = [is_taken_whole(each, found.term, count_of(found)) for each in values]
    if all(is_whole):
        return found
    return make([v if whole else settled(cx, v) for v, whole in zip(values, is_whole, strict=True)])


def is_taken_whole(value: Lanes, term: Expr, count: int) -> bool:
    """Whether nothing is lost if the value is evaluated only as a part of the term."""
    own = terms.plain(lanes.test_in(value.term) or value.term)
    return lanes.is_harmless(own) or (count >= count_of(value) and lanes.is_strict_in(term, own))
