"""Packs in C: the declarations of the buffers, and the text of the statements that use them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from recover.analysis.packing.rewriting import Buffer
from recover.codegen.c.printer import Code, Printer
from recover.codegen.loops.nodes import For, If, Node, Visit
from recover.codegen.loops.packed import ALIGNMENT, Packed, is_small
from recover.frontends.c.tokens import one_line, with_names_for
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE
from recover.poly.row import Row
from recover.poly.scop.body import Call, Load, Store, nodes_of
from recover.poly.scop.kernel import Computation, Reference
from recover.poly.scop.splice import Declaration
from recover.support.errors import InputError

_ONE = Row.number(1)


def scope(
    buffers: Iterable[Buffer], printer: Printer, type_of: Callable[[Buffer], str]
) -> tuple[list[str], list[str]]:
    """The lines before and after the code that uses the buffers."""
    opening, closing = [], []
    for buffer in buffers:
        name, type_ = buffer.name, type_of(buffer)
        counts = (piecewise.extreme_of(False, [*rows, _ONE]) for rows in buffer.extents)
        extents = tuple(str(printer.value(count)) for count in counts)
        if is_small(buffer):
            aligned = f" __attribute__((aligned({ALIGNMENT})));" if extents else ";"
            opening.append(str(Declaration(name, type_, extents)).removesuffix(";") + aligned)
            continue
        first, *rest = extents
        pointer = f"(*{name}){''.join(f'[{e}]' for e in rest)}" if rest else f"*{name}"
        first = (
            first if first.isdigit() or first.startswith(printer.helpers["max"]) else f"({first})"
        )
        # The built-in functions need no header. C wants the size to be a multiple of the alignment.
        size = f"(sizeof *{name} * {first} + {ALIGNMENT - 1}) / {ALIGNMENT} * {ALIGNMENT}"
        opening.append(f"{type_} {pointer} = __builtin_aligned_alloc({ALIGNMENT}, {size});")
        opening.append(f"if (!{name}) __builtin_abort();")
        closing.append(f"__builtin_free({name});")
    return opening, closing


def with_texts(nodes: Iterable[Node], sizes: Mapping[str, Code]) -> tuple[Node, ...]:
    """The nodes with the buffers in the text of each statement. `sizes` spells the parameters."""

    def changed(node: Node) -> Node:
        if isinstance(node, For):
            return replace(node, body=tuple(map(changed, node.body)))
        if isinstance(node, If):
            return If(
                node.condition, *(tuple(map(changed, a)) for a in (node.body, node.otherwise))
            )
        if not isinstance(s := node.statement, Packed):
            return node
        return Visit(replace(s, computation=_written(s, sizes)), node.iterators)

    return tuple(map(changed, nodes))


def _written(s: Packed, sizes: Mapping[str, Code]) -> Computation:
    """The author's text where it shows each access to the array, and else the body printed."""
    variables: dict[int | str, Code] = dict(sizes.items())
    printer = Printer(variables).with_iterators([*map(Code, s.iterators)])
    old = [*s.part.computation.references]
    if spelling := s.part.spelling:
        values = {name: str(printer.row(s.iterator(row))) for name, row in spelling.iterators}
        text = one_line(spelling.reference.text, values)
        old = [
            Reference(text, a.array, a.subscripts, EVERYWHERE, True, True)
            for a in s.part.computation.accesses or ()
        ]
    new = []
    for reference in old:
        if moved := s.part.moved.get((reference.array, reference.subscripts)):
            name, index = moved[0].name, tuple(map(s.iterator, moved[1]))
            text = name + "".join(f"[{printer.row(row)}]" for row in index)
            reference = reference._replace(text=text, array=name, subscripts=index)
        new.append(reference)
    pairs = {(a.text, b.text) for a, b in zip(old, new, strict=True) if a != b}
    is_shown = all(a.is_replaceable for a, b in zip(old, new, strict=True) if a != b)
    if s.computation.text and is_shown and len(dict(pairs)) == len(pairs):
        text = with_names_for(s.computation.text, dict(pairs))
    else:
        text = _printed(s.computation, new, printer)
    return replace(s.computation, text=text, references=tuple(new))


def _printed(computation: Computation, references: Iterable[Reference], printer: Printer) -> str:
    texts = {(r.array, r.subscripts): Code(r.text) for r in references}
    nodes = [node for part in computation.body or () for node in nodes_of(part)]
    loads = [n.target if isinstance(n, Store) else n for n in nodes if isinstance(n, Load | Store)]
    is_foreign = any(isinstance(node, Call) and node.is_foreign for node in nodes)
    is_known = all((x.array, x.rows) in texts and not x.computed for x in loads)
    parts = (
        printer.expression(part, lambda load: texts[load.array, load.rows])
        for part in computation.body or ()
    )
    text = ", ".join(map(str, parts)) if is_known and not is_foreign else ""
    if not text or printer.used_helpers:
        raise InputError(
            f"cannot pack an array of {computation.statement}: a macro or a call hides its"
            " subscripts; write them out"
        )
    return f"{text};"
