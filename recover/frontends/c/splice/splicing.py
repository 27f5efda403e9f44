"""What a writer needs to replace a region: its declarations, sizes, exit values and aliases."""

import re
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import islpy as isl

from recover.frontends.c.preprocessing.preprocessor import Macro, reached_names
from recover.frontends.c.splice.obstacles import obstacles
from recover.frontends.c.splice.site import Site
from recover.frontends.c.tokens import KEYWORDS, names_in, scan
from recover.ir import build, nodes as ir, ranges, walk
from recover.ir.extract import paths
from recover.ir.extract.model import Model
from recover.ir.nodes import Expr, Type, Var
from recover.ir.printer import as_c
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.kernel import accesses_of
from recover.poly.scop.splice import Declaration, MayAlias, MemoryObject, Splice
from recover.poly.workspace import Workspace, anonymous, domain_of

_MODEST_EXTENT = 4096
_INTEGER_WORD = re.compile(r"(?:0[xX][0-9a-fA-F]+|[0-9]+)[uUlL]*|[-+*/%()]|<<|>>")


def splice_at(site: Site, verbatim: Sequence[ir.Stmt]) -> Splice:
    """The `verbatim` statements keep their text, and so any assertions that they make."""
    model, obstacle = site.model, next(obstacles(site), None)
    try:
        exits = tuple(_exits(site))
    except CycleError as cycle:
        names = " and ".join(var.name for var in cycle.args[1][1:3])
        cause = f"{names} trade values; do that outside the region"
        exits, obstacle = (), Doubt(cause, site.unit.locate(site.tokens.start))
    sizes = {name: site.localized(value) for name, value in site.sizes.items()}
    spellings = {name: _atomic(value) for name, value in sizes.items() if as_c(value) != name}
    folded = [each for each in sorted(model.folded.items()) if site.sees_constant(*each)]
    constants = dict((*folded, *lost_macros(site)))
    types = {n.var: n.type for n in walk.statements(model.body) if isinstance(n, ir.Declare)}
    own = {v: _declaration(site, v, types.get(v)) for v in (*model.declared, *site.lasting)}
    dead = (model.arrays[name].root for name in sorted(site.dead & model.arrays.keys()))
    previous = site.source.word(site.tokens.start - 1 - site.is_marked)
    return Splice(
        order=model.scop.stages[-1].flat if _keeps_loads(model, verbatim) else None,
        parameter_types=tuple((name, as_c(value.type)) for name, value in sizes.items()),
        parameter_ranges=tuple((name, _range(model, name, value)) for name, value in sizes.items()),
        loaded_parameters=frozenset(name for name, value in sizes.items() if paths.loads_in(value)),
        size_pointers=_followed(site, *sizes.values()),
        size_guards=tuple(dict.fromkeys(_guards(*sizes.values()))),
        spellings=tuple(spellings.items()),
        iterator_types=tuple(
            (name, tuple(as_c(counter.type) for counter in placed.counters))
            for name, placed in model.statements.items()
        ),
        folded_sizes=tuple(constants.items()),
        macros=frozenset(site.macros.keys() & {*constants, *(sizes.keys() - spellings.keys())}),
        condition=Domain.intersection(model.condition, *_declarations_hold(model)),
        narrow_products=model.narrow_products,
        exits=exits,
        declared=tuple(own[var] for var in site.lasting),
        declared_within=tuple({own[var]: None for var in own if var not in site.lasting}),
        declared_before=tuple(_declaration(site, var, None) for var in dead if var not in own),
        taken_names=_taken_names(site),
        needs_braces=previous in (")", "else", "do"),
        dropped=tuple(dict.fromkeys(_dropped(site, verbatim))),
        obstacle=obstacle,
        may_alias=_may_alias(site),
    )


def _keeps_loads(model: Model, verbatim: Sequence[ir.Stmt]) -> bool:
    """Whether each statement loads just what its author's does: no test or value has joined it."""
    placed = model.statements.values()
    values = (value for each in placed for value in walk.expressions((each.node,)))
    substituted = (value for value in values if value.alias)
    is_plain = len(verbatim) == len(placed) and not any(each.guards for each in placed)
    return is_plain and not any(map(paths.loads_in, substituted))


def _pointers_in(place: ir.Place) -> list[Expr]:
    while isinstance(place, ir.Member | ir.Element):
        place = place.record if isinstance(place, ir.Member) else place.array
    pointer = place.pointer if isinstance(place, ir.Deref) else None
    while isinstance(pointer, ir.Op | ir.Cast):  # An offset from NULL is no better.
        pointer = walk.operands(pointer)[0]
    return [pointer] if isinstance(pointer, ir.Read) else []


def _followed(site: Site, *values: Expr) -> tuple[str, ...]:
    """The pointers through which the values load, each after those that lead to it."""
    loads = (load for value in values for load in reversed(paths.loads_in(value)))
    pointers = (pointer for load in loads for pointer in _pointers_in(load.place))
    plain = (p for p in pointers if all(map(site.sees, walk.variables(p))))
    return tuple(dict.fromkeys(_atomic(site.localized(pointer)) for pointer in plain))


def _guards(*sizes: Expr) -> Iterator[str]:
    """New loops compute a size even where the old ones do not. A divisor of 0 is seen to."""
    for part in reversed([*walk.subexpressions(*sizes)]):
        if not (isinstance(part, ir.Op) and part.operator in ("/", "%", *ranges.SHIFTS)):
            continue
        (least, most), (low, high) = ranges.type_range(part), ranges.bounds(part.operands[1])
        right, bits = _atomic(part.operands[1]), most.bit_length()
        if part.operator in ranges.SHIFTS:
            yield from [f"{right} >= 0"] if low < 0 else ()
            yield from [f"{right} < {bits}"] if high >= bits else ()
        elif least < 0 and low <= -1 <= high and not isinstance(part.operands[1], ir.Const):
            yield f"{right} != -1"


def _range(model: Model, name: str, value: Expr) -> tuple[int, int]:
    """C has no array of negative extent, and the function is given these."""
    low, high = ranges.bounds(value)
    given = (e.row for e in model.extents if e.var.storage is ir.Storage.ARGUMENT)
    return 0 if Row.atom(name) in given else low, high


def _atomic(value: Expr) -> str:
    text = as_c(value)
    return text if isinstance(value, ir.Read | ir.Const) and text[0] not in "*-" else f"({text})"


def _exits(site: Site) -> Iterator[str]:
    """Each value is in terms of first values, so a variable is set after all that need it."""
    exits = site.model.exits
    needs = {v: [o for o in exits if o is not v and v in walk.variables(exits[o])] for v in exits}
    for var in TopologicalSorter(needs).static_order():
        value, test = site.localized(exits[var]), ""
        if any(isinstance(n, ir.Op) and n.operator == "*" for n in walk.subexpressions(value)):
            value = _widened(value)
        while isinstance(value, ir.Select) and value.otherwise == build.read(var):
            test += f"if ({as_c(value.test)}) "
            value = value.then
        yield test + as_c(ir.Assign(var, value))


def _widened(value: Expr) -> Expr:
    """The value to print, with sums in `long`: a closed form's terms may exceed its result."""
    value = walk.with_operands(value, _widened)
    match value:
        case ir.Op(type=ir.Scalar.INT, operator="+" | "-" | "*", operands=(left, right)):
            return build.binary(build.cast(left, ir.Scalar.LONG), value.operator, right)
    return value


def _declaration(site: Site, var: Var, declared: Type | None) -> Declaration:
    """An extent that cannot be named where the region starts is taken from the array itself."""
    name, type_ = site.names.get(var, var.name), declared or var.type
    extents: list[str] = []
    while isinstance(type_, ir.Array):
        row, extent = name + "[0]" * len(extents), type_.extent
        if extent and all(map(site.sees, walk.variables(extent))):
            extents.append(as_c(site.localized(extent)))
        else:
            extents.append("" if declared else f"sizeof {row} / sizeof {row}[0]")
        type_ = type_.element
    element = f"__typeof__({as_c(type_)})" if walk.extents(type_) else as_c(type_)
    return Declaration(name, element if var.is_declared else "", tuple(extents))


def _declarations_hold(model: Model) -> Iterator[Domain]:
    """New loops declare each variable-length array first, so the old ones must be sure to as well.

    Where data decides whether they do, the array must be small enough to do no harm.
    """
    workspace = Workspace(tuple(model.parameters))
    for extent in model.extents:
        if not extent.is_certain and extent.row:
            yield Domain.of(Constraint(extent.row - 1), Constraint(-extent.row + _MODEST_EXTENT))
        elif extent.domain != EVERYWHERE:
            with workspace.query(f"when {extent.var.name} is declared"):
                points = workspace.set("", anonymous(extent.depth), extent.domain)
                yield domain_of(isl.Set.from_params(points.params().coalesce()))


def _taken_names(site: Site) -> frozenset[str]:
    """New loops may have the names of the old counters."""
    head, body = site.definition.head, site.definition.body
    words = filter(str.isidentifier, site.source.words_in(head) + site.source.words_in(body))
    counters = (site.names[v] for placed in site.model.statements.values() for v in placed.counters)
    return frozenset({*words, *site.macros, *site.model.names.values()} - KEYWORDS - {*counters})


def _dropped(site: Site, verbatim: Sequence[ir.Stmt]) -> Iterator[str]:
    for at, notes in sorted(site.module.dropped.items()):
        yield from notes if site.holds_pragma(at) else ()
    kept = {node.tag for node in verbatim}

    def assertions(body: ir.Body) -> Iterator[str]:
        for node in (node for node in body if node.tag not in kept):
            if isinstance(node, ir.Assume) and node.span:
                yield f"{node.span.locate()}: dropped this assertion"
            for inner in walk.bodies(node):
                yield from assertions(inner)

    yield from assertions(site.model.region.body)


def _may_alias(site: Site) -> MayAlias:
    model = site.model
    arrays = {
        name: MemoryObject(
            name,
            lvalue=name if not memory.path else "",
            has_row_pointers=memory.has_loose_rows,
            root=memory.root.name,
            is_pointee=memory.is_open,
            is_escaped=memory.is_exposed,
            has_own_pointer=memory.is_open and memory.has_own_pointer,
            pointers=_followed(site, *_pointers_in(memory.place)[-1:]),
        )
        for name, memory in model.arrays.items()
    }
    written = {access.array for access in accesses_of(model.scop.computations) if access.is_write}
    sizes = sorted({_atomic(site.localized(size)) for size in model.loaded_sizes})
    return MayAlias(
        written=tuple(array for name, array in arrays.items() if name in written),
        arrays=tuple(arrays.values()),
        loaded_sizes=tuple(MemoryObject(size, size) for size in sizes),
        further=tuple((arrays[a], MemoryObject(v.name, v.name)) for a, v in model.reachable),
    )


def lost_macros(site: Site) -> Iterator[tuple[str, int | str]]:
    """The macros whose values went into the model without their names."""
    used = names_in(site.text) | reached_names(site.text, site.macros)
    for name in sorted(used & site.module.unnamed_macros & site.macros.keys()):
        if (number := site.macros[name].number) is not None:
            yield name, number
    yield from _formula_macros(site.text, site.macros)


def _formula_macros(text: str, macros: Mapping[str, Macro]) -> Iterator[tuple[str, str]]:
    """Macros such as `(2 * 8)` or `8u` in bounds, tests and subscripts."""

    def is_formula(name: str) -> bool:
        words = [token[0] for token in scan(macros[name].body)]
        is_known = all(word in macros or _INTEGER_WORD.fullmatch(word) for word in words)
        return macros[name].arguments is None and bool(words) and is_known

    depth, previous, words = 0, "", []
    for word in (token[0] for token in scan(text)):
        is_head = word == "(" and (
            depth > 0 or previous in ("for", "if", "while") or previous in macros
        )
        depth += (is_head or word == "[") - (depth > 0 and word in ")]")
        words += [word] * (depth > 0 or (word in macros and macros[word].arguments is not None))
        previous = word
    for name in sorted(({*words} | reached_names(" ".join(words), macros)) & macros.keys()):
        parts = {name, *reached_names(name, macros)}
        if macros[name].number is None and parts <= macros.keys() and all(map(is_formula, parts)):
            yield name, macros[name].body
