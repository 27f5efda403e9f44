"""What a region takes from the code before it: values to substitute, constants, and facts."""

from collections.abc import Iterator, Mapping, Set

from recover.ir import build, cells, walk
from recover.ir.extract import counters, paths
from recover.ir.extract.point import Point
from recover.ir.extract.sizes import Sizes
from recover.ir.nodes import Body, Const, Expr, Op, Pointer, Read, Scalar, Storage, Var
from recover.ir.passes.pipeline import index_expressions
from recover.ir.reaching import Known
from recover.poly.domain import EVERYWHERE, Domain

_BY_NUMBER = ("/", "%", "<<", ">>", "&", "floord", "ceild")


def expanded(body: Body, definitions: Mapping[Var, Expr]) -> set[Var]:
    """The variables to be read as their definitions, though the region does not set them.

    They are temporaries that load nothing, and pointers into memory that has another name there.
    """
    used = walk.variables(body)
    chains = {var: {var, *_bases(var, definitions)} for var in used}
    found = {
        each
        for var, chain in chains.items()
        if len(chain) > 1 and any(chain & own for v, own in chains.items() if v is not var)
        for each in chain
    }
    waiting = [*used, *found]
    while waiting:
        var = waiting.pop()
        is_temporary = var.storage is Storage.TEMPORARY and isinstance(var.type, Scalar)
        value = definitions.get(var)
        if value and (var in found or (is_temporary and not paths.loads_in(value))):
            waiting += (own for own in walk.variables(value) if own not in found)
            found.add(var)
    return found & definitions.keys()


def _bases(var: Var, definitions: Mapping[Var, Expr]) -> Iterator[Var]:
    if var in definitions and isinstance(var.type, Pointer):
        for cell in cells.pointees(definitions[var], {}):
            yield from (cell.root, *_bases(cell.root, definitions))


def constants_to_fold(body: Body, definitions: Mapping[Var, Expr]) -> dict[str, int]:
    """The named constants that multiply, divide or shift in a bound, a test or a subscript."""
    found: dict[str, int] = {}
    for value in walk.subexpressions(*index_expressions(body)):
        if not (isinstance(value, Op) and value.operands[1:] and isinstance(value.type, Scalar)):
            continue
        left, right = value.operands
        factors = [right] if value.operator in _BY_NUMBER else []
        if value.operator == "*" and not (_is_number(left) or _is_number(right)):
            factors = [left, right]
        for factor in factors:
            if build.is_integer(factor.type) or value.operator == "/":
                found.update(_names_in(factor, definitions))
    return found


def _is_number(value: Expr) -> bool:
    return build.constant_value(value, build.number_in) is not None


def _names_in(value: Expr, definitions: Mapping[Var, Expr]) -> Iterator[tuple[str, int]]:
    """None unless the whole value is a constant."""
    while value.type == Scalar.DOUBLE and len(operands := walk.operands(value)) == 1:
        value = operands[0]
    for part in (
        walk.subexpressions(value) if paths.constant(value, definitions) is not None else ()
    ):
        if isinstance(part, Const) and part.name:
            yield part.name, int(part.value)
        elif isinstance(part, Read) and isinstance(part.place, Var):
            yield part.place.name, paths.constant(part, definitions) or 0
            yield from _names_in(definitions[part.place], definitions)


def facts_of(known: Known, sizes: Sizes, given: Set[Var]) -> Domain:
    """What the tests and definitions before a region ensure of its parameters.

    A fact brings no assumption, and as further parameters only the `given` variables.
    """

    def is_parameter(var: Var) -> bool:
        return sizes.name_of(build.read(var)) is not None

    equations = [
        build.binary(build.read(var), "==", value)
        for var, value in known.definitions.items()
        if is_parameter(var)
    ]
    variables = (var for value in sizes.parameters.values() for var in walk.variables(value))
    extents = [build.binary(build.read(v), ">=", build.ZERO) for v in variables if v.is_extent]
    tests = (known.expanded(test, is_parameter) for test in (*extents, *equations, *known.tests))
    facts, point = EVERYWHERE, Point(sizes)
    for test in filter(None, tests):
        if not any(sizes.name_of(n) for n in walk.subexpressions(test) if isinstance(n, Read)):
            continue
        before = sizes.found.copy()
        with sizes.attempt():
            holds, found = counters.bound(point, "the test", test).condition(test), sizes.found
            new = [value for n, value in found.parameters.items() if n not in before.parameters]
            reads = (part.place for part in walk.subexpressions(*new) if isinstance(part, Read))
            is_plain = all(place in given for place in reads)
            is_exact = (found.reasons, found.unwrapped) == (before.reasons, before.unwrapped)
            if is_exact and is_plain and found.folded == before.folded:
                facts, before = point.tidied(facts & holds), found
        sizes.found = before
    return facts
