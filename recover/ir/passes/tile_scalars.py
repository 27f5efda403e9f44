"""Takes out the scalars that last for one tile, so that all that is left is in its loops.

    s = c[i];
    for (p = o; p < end; p++) s += e;       ->       for (p = o; p < end; p++) c[i] += e;
    c[i] = s;

A partial sum, as in `s = 0; …; c[i] += s`, gives the same loop, but regroups its terms. A value
that was hoisted, as in `a = x[i]; for (p = o; …) y[p] += a`, goes back to where it is used.
"""

from collections import Counter
from collections.abc import Iterator

from recover.ir import build, cells, nodes as ir, walk
from recover.ir.liveness import Live
from recover.ir.nodes import Assign, Body, Expr, For, Op, Place, Stmt, Var


class TileScalars:
    """`regrouped` gets the type of each partial sum that has been taken out."""

    def __init__(self, region: Body, live_out: Live) -> None:
        self._uses, self._kept = Counter(_mentions(region)), live_out | walk.addressed(region)
        self._concurrent = [*filter(_is_concurrent, walk.statements(region))]
        self.regrouped: list[ir.Type] = []

    def without(self, body: Body, origin: Var) -> Body:
        """For the loops whose heads mention the origin of a tile."""
        found: list[Stmt] = []
        for node in body:
            found.append(walk.with_bodies(node, lambda inner: self.without(inner, origin)))
            if found[2:] and (new := self._in_place(tuple(found[-3:]), origin)):
                found[-3:] = new
        for k in reversed(range(len(found))):
            found[k:] = self._sunk(tuple(found[k:]), origin)
        return tuple(found)

    def _is_own(self, var: Var, nodes: Body) -> bool:
        """Whether only these statements use the variable, and no two threads share it."""
        uses = self._uses[var]
        if var in self._kept or var.is_volatile or uses != [*_mentions(nodes)].count(var):
            return False
        return all(
            any(isinstance(n, ir.Declare) and n.var is var for n in walk.statements((node,)))
            or (isinstance(node, For) and node.concurrency and var in node.concurrency.private)
            for node in self._concurrent
            if var in walk.assigned((node,))
        )

    def _sunk(self, nodes: Body, origin: Var) -> Body:
        first, rest = _bare(nodes[0]), nodes[1:]
        if not (isinstance(first, Assign) and isinstance(var := first.place, Var)):
            return nodes
        loops = (node for node in walk.statements(rest) if isinstance(node, For))
        if not (any(_is_tiled(loop, origin) for loop in loops) and isinstance(var.type, ir.Scalar)):
            return nodes
        read = {cells.Cell(var), *cells.read_by(value := first.value)}
        if cells.any_overlap(read, cells.written_by(rest, {})) or var in walk.variables(value):
            return nodes
        if not self._is_own(var, nodes):
            return nodes
        new = walk.rewritten(rest, lambda each: walk.with_values(each, {var: value}))
        return self._replacing(nodes, (ir.Evaluate(value, span=first.span), *new))

    def _replacing(self, old: Body, new: Body) -> Body:
        self._uses.update(_mentions(new))
        self._uses.subtract(_mentions(old))
        return new

    def _in_place(self, nodes: Body, origin: Var) -> Body:
        first, loop, last = map(_bare, nodes)
        if not (isinstance(first, Assign) and isinstance(loop, For) and isinstance(last, Assign)):
            return ()
        var, place = first.place, last.place
        if not isinstance(var, Var) or var.type != place.type:
            return ()
        own, element = build.read(var), build.read(place)
        written = cells.written_by((loop,), {})
        read = {cell for value in walk.expressions((loop,)) for cell in cells.read_by(value)}
        is_apart = not (
            cells.any_overlap(cells.cells_of(place, {}), read)
            or cells.any_overlap(cells.read_by(element), written)
            or var in walk.variables(element)
            or any(map(_is_concurrent, walk.statements((loop,))))
        )
        if not (is_apart and _is_tiled(loop, origin) and self._is_own(var, nodes)):
            return ()
        if not _always_sets(loop.body, var):  # The element is stored whatever the loop does.
            return ()
        if (first.value, last.value) != (element, own):
            is_added = _term(last.value, element) == own and _is_zero(first.value)
            if not (is_added and _only_adds(loop, var)):
                return ()
            self.regrouped.append(var.type)
        # Without an iteration, the element would be loaded and stored where now it is not.
        runs = ir.Assume(walk.with_values(loop.test, {loop.counter: loop.first}), span=last.span)
        return self._replacing(nodes, (runs, _with_place(loop, var, place)))


def _is_tiled(loop: For, origin: Var) -> bool:
    return origin in (*walk.variables(loop.first), *walk.variables(loop.test))


def _always_sets(body: Body, var: Var) -> bool:
    return any(
        (isinstance(node, Assign) and node.place is var)
        or (isinstance(node, ir.Block | ir.Written) and _always_sets(node.body, var))
        for node in body
    )


def _is_concurrent(node: Stmt) -> bool:
    return isinstance(node, ir.Together) or (isinstance(node, For) and bool(node.concurrency))


def _mentions(body: Body) -> Iterator[Var]:
    for node in walk.statements(body):
        if not isinstance(node, ir.Declare):
            yield from walk.variables(walk.with_bodies(node, lambda _: ()))


def _bare(node: Stmt) -> Stmt:
    is_wrapper = isinstance(node, ir.Block | ir.Written) and len(node.body) == 1
    return _bare(walk.bodies(node)[0][0]) if is_wrapper else node


def _is_zero(value: Expr) -> bool:
    if isinstance(value, ir.Cast):
        return _is_zero(value.operand)
    return isinstance(value, ir.Const) and not (value.value or value.name or value.digits)


def _term(value: Expr, total: Expr) -> Expr | None:
    """What the value adds to the total."""
    if isinstance(value, Op) and value.operator == "+" and value.operands[1:]:
        left, right = value.operands
        return right if left == total else left if right == total else None
    return None


def _only_adds(loop: For, var: Var) -> bool:
    for node in walk.statements((loop,)):
        values = walk.own_expressions(node)
        if isinstance(node, Assign) and node.place is var:
            if (term := _term(node.value, build.read(var))) is None:
                return False
            values = (term,)
        if any(var in walk.variables(value) for value in values):
            return False
    return True


def _with_place(node: Stmt, var: Var, place: Place) -> Stmt:
    def base(own: Var) -> Place:
        return place if own is var else own

    def changed(value: Expr) -> Expr:
        return walk.with_operands(value, changed, base) if var in walk.variables(value) else value

    new = walk.with_expressions(node, changed, base)
    return walk.with_bodies(new, lambda body: tuple(_with_place(n, var, place) for n in body))
