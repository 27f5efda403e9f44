"""What must hold of two parameters or arrays that only their names, or a guess, have paired."""

from collections.abc import Iterator, Mapping, Sequence

from recover.ir import build, nodes as ir, ranges, walk
from recover.ir.congruence import Congruence, is_local
from recover.ir.extract.model import Memory, Model
from recover.ir.nodes import Const, Expr, Read, Storage, Var
from recover.ir.printer import as_c, quoted
from recover.poly.row import Row
from recover.poly.scop.assumptions import Assumption


def variable_in(value: Expr) -> Var | None:
    """The variable that a value is, if it is one."""
    value = unwidened(value)
    return value.place if isinstance(value, Read) and isinstance(value.place, Var) else None


def spelling(value: Expr, names: Mapping[str, str]) -> object:
    """Equal for two values that do the same to variables of one name, in any wider types."""
    value = unwidened(value)
    if isinstance(value, Const):
        return value.value
    if var := variable_in(value):
        return names.get(var.name, var.name)
    parts = [spelling(operand, names) for operand in walk.operands(value)]
    if isinstance(value, ir.Op):
        is_unsigned = isinstance(value.type, ir.Scalar) and value.type.is_unsigned
        parts = sorted(parts, key=repr) if value.operator in ("+", "*", "min", "max") else parts
        return value.operator, is_unsigned and ranges.type_range(value), *parts
    place = _steps(value.place, names) if isinstance(value, Read | ir.AddressOf) else None
    return type(value), build.is_integer(value.type) and ranges.type_range(value), place, *parts


def conditions(name: str, own: Expr, other: Expr, names: Mapping[str, str]) -> Iterator[Assumption]:
    """What it takes for two values of one spelling to be equal."""
    owns = {var.name: var for var in walk.variables(own)}
    for var in walk.variables(other):
        if partner := owns.get(names.get(var.name, var.name)):
            yield from sign_conditions(partner.name, build.read(partner), build.read(var))
    if _widths(own) != _widths(other):
        yield Assumption("no-wrap", (name,), f"{quoted(own)} overflows on neither side")


def sign_conditions(name: str, own: Expr, other: Expr) -> Iterator[Assumption]:
    if build.is_integer(own.type) and build.is_integer(other.type):
        (low, high), (least, most) = map(ranges.type_range, (other, own))
        if low != least and high - low == most - least < 2**32:
            message = f"0 <= {name} <= {min(high, most)}, as only one side takes it as signed"
            yield Assumption("condition", (name,), message)


def _widths(value: Expr) -> list[tuple[str, tuple[int, int]]]:
    steps = (part for part in walk.subexpressions(value) if isinstance(part, ir.Op))
    return sorted((op.operator, ranges.type_range(op)) for op in steps if build.is_integer(op.type))


def unwidened(value: Expr) -> Expr:
    while isinstance(value, ir.Cast) and all(
        build.is_integer(v.type) for v in (value, value.operand)
    ):
        (low, high), (least, most) = map(ranges.type_range, (value, value.operand))
        if not (value.is_exact or (low <= least and most <= high)):
            break
        value = value.operand
    return value


def _steps(place: ir.Place, names: Mapping[str, str]) -> str:
    match place:
        case ir.Deref():
            return "*"
        case ir.Element():
            return f"{_steps(place.array, names)}[]"
        case ir.Member():
            return f"{_steps(place.record, names)}.{place.name}"
    return names.get(place.name, place.name)


def is_out_of_reach(own: Var, other: Var) -> bool:
    """Whether a caller gives the source's its value, and has no way to give the target's one."""
    is_private = other.storage is Storage.STATIC and own.storage is Storage.ARGUMENT
    return is_private or (is_local(other) and not is_local(own))


def start_alike(own: Var, other: Var) -> bool:
    """Whether the files give the two no first values that differ."""
    if own.initial is None or other.initial is None:
        return not (other.is_const and other.initial is not None)
    ours, theirs = (
        sorted((pair for pair in var.initial or () if not _is_zero(pair[1])), key=repr)
        for var in (own, other)
    )
    return Congruence({}).holds(ours, theirs) and own.is_const >= other.is_const


def _is_zero(value: Expr) -> bool:
    return isinstance(value, Const) and repr(value.value) in ("0", "0.0")


def row_lengths(model: Model, memory: Memory, known: Sequence[Row | None]) -> list[Row | None]:
    """Those that the SCoP knows, or else those that are declared. Named sizes have their values."""
    found = list(known)
    for k, extent in zip(reversed(range(len(found))), reversed(memory.row_lengths), strict=False):
        if extent and found[k] is None and not memory.is_flat:
            var, number = variable_in(extent), build.number_in(extent)
            if number is not None:
                found[k] = Row.number(number)
            elif not (var and var.is_extent):
                found[k] = Row.atom(var.name if var else as_c(unwidened(extent)))
    numbers: dict[int | str, Row] = {
        name: Row.number(int(value.value))
        for name, value in model.parameters.items()
        if isinstance(value, Const)
    }
    return [row and row.substitute(numbers) for row in found]
