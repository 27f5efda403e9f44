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

_COPIES = ("memset", "bzero", "memcpy", "memmove")


def lowered(module: Module, function: Function, for_target: bool) -> tuple[Function, Lowered]:
    """The function's own callees are inlined by now."""
    function, rotations = without_rotations(function)
    copies, done = Copies(function.body, _reaching(function)), list[Call]()

    def with_loops(body: Body) -> Body:
        return tuple(new for node in body for new in expanded(node))

    def expanded(node: Stmt) -> Body:
        name = library_name(module, node)
        if isinstance(node, Call) and name in _COPIES and (loops := copies.lowered(name, node)):
            done.append(node)
            return loops
        return (walk.with_bodies(node, with_loops),)

    function = replace(function, body=with_loops(function.body))
    buffers = Buffers(module, function, _reaching(function), may_trim=for_target)
    body = buffers.lowered(function.body)
    statics = _scratch_arrays(body) if for_target else {}
    if statics and isinstance(region := body[0], ir.Region):
        inner = walk.renamed(region.body, lambda var: statics.get(var, var))
        declared = (ir.Declare(var, var.type, span=var.span) for var in statics.values())
        body = (replace(region, body=(*declared, *inner)),)
    found = tuple(buffers.found.values()), tuple(done), tuple(copies.overflowing)
    return replace(function, body=body), Lowered(*found, tuple(statics.items()), rotations)


def _reaching(function: Function) -> Reaching:
    return Reaching(without_regions(function.body))


def _scratch_arrays(body: Body) -> dict[Var, Var]:
    """A local for each static array that is written, if no other code can run meanwhile."""
    if any(isinstance(node, Call | ir.Opaque) for node in walk.statements(body)):
        return {}
    written = {cell.root for cell in cells.written_by(body, cells.sources_in(body, {}))}
    return {
        var: replace(var, storage=ir.Storage.AUTOMATIC, initial=None, owner="")
        for var in walk.variables(body)
        if var in written and may_be_scratch(var)
    }
