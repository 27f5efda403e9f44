"""A function without its calls of the library, and what that takes for granted."""

from dataclasses import replace

from recover.ir import cells, nodes as ir, walk
from recover.ir.nodes import Body, Call, Function, Module, Stmt, Var
from recover.ir.passes.inline import without_regions
from recover.ir.passes.library.buffers import Buffers
from recover.ir.passes.library.calls import Lowered, library_name, may_be_scratch
from recover.ir.passes.library.copies import Copies
from recover.ir.passes.rotation import without_rotations
from recover.ir.reaching import Reaching
from recover.poly.scop.assumptions import Doubt

_COPIES = ("memset", "bzero", "memcpy", "memmove")


def lowered(
    module: Module, function: Function, for_target: bool
) -> tuple[Function, Lowered, tuple[Doubt, ...]]:
    """The function's own callees are inlined by now. The doubts say why other calls stay."""
    function, rotations = without_rotations(function)
    copies, done = Copies(function.body, _reaching(function)), list[Call]()
    unread: list[Doubt] = []

    def note(call: Call, cause: str, way_out: str) -> None:
        start = f"this call of {library_name(module, call)} is not read, since"
        unread.append(Doubt(f"{start} {cause}; {way_out}", call.span and call.span.locate()))

    def with_loops(body: Body) -> Body:
        return tuple(new for node in body for new in expanded(node))

    def expanded(node: Stmt) -> Body:
        if not isinstance(node, Call) or (name := library_name(module, node)) not in _COPIES:
            return (walk.with_bodies(node, with_loops),)
        if loops := copies.lowered(name, node):
            done.append(node)
            return loops
        note(node, "it may take numbers as bytes", "count with sizeof, or write it as a loop")
        return (node,)

    function = replace(function, body=with_loops(function.body))
    buffers = Buffers(module, function, _reaching(function), may_trim=for_target)
    for call, cause in buffers.unread:
        if isinstance(cause, ir.Opaque):
            unread.append(Doubt(cause.cause, cause.span and cause.span.locate()))
        else:
            note(call, f"its buffer {cause}", "declare an array in its place")
    body = buffers.lowered(function.body)
    statics = _scratch_arrays(body) if for_target else {}
    if statics and isinstance(region := body[0], ir.Region):
        inner = walk.renamed(region.body, lambda var: statics.get(var, var))
        declared = (ir.Declare(var, var.type, span=var.span) for var in statics.values())
        body = (replace(region, body=(*declared, *inner)),)
    found = tuple(buffers.found.values()), tuple(done), tuple(copies.overflowing)
    library = Lowered(*found, tuple(statics.items()), rotations)
    return replace(function, body=body), library, tuple(unread)


def _reaching(function: Function) -> Reaching:
    return Reaching(without_regions(function.body))


def _scratch_arrays(body: Body) -> dict[Var, Var]:
    """A local for each static array that is written, if no other code can run meanwhile."""
    nodes = [*walk.statements(body)]
    if any(isinstance(node, Call | ir.Opaque) for node in nodes):
        return {}
    has_threads = any(isinstance(n, ir.Together) or getattr(n, "concurrency", None) for n in nodes)
    written = {cell.root for cell in cells.written_by(body, cells.sources_in(body, {}))}
    return {
        var: replace(var, storage=ir.Storage.AUTOMATIC, initial=None, is_thread_local=False)
        for var in walk.variables(body)
        if var in written and may_be_scratch(var) and not (var.is_thread_local and has_threads)
    }
