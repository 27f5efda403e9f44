"""Walking, rewriting, building and printing pycparser's trees. No node is ever changed."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from typing import Any
from weakref import WeakKeyDictionary

from pycparser import c_ast, c_generator

Node = Any
"""A node of pycparser's tree, whose fields differ from class to class."""

STEPS = {"++": 1, "p++": 1, "--": -1, "p--": -1}
LOOPS = (c_ast.For, c_ast.While, c_ast.DoWhile)
_QUOTE_WIDTH = 60
_MOST_NODES = 20_000
_ASSIGNMENTS: WeakKeyDictionary[Node, list[tuple[str, Node]]] = WeakKeyDictionary()


class Merged(c_ast.TernaryOp):  # type: ignore[misc, unused-ignore]
    """The value that a variable has where two paths meet."""

    __slots__ = ()


class Extreme(c_ast.TernaryOp):  # type: ignore[misc, unused-ignore]
    """`a < b ? a : b` and the like. Its arms are no children, or nests of these would be huge."""

    def __init__(self, cond: Node, takes_left: bool) -> None:
        self.cond, self.takes_left, self.coord = cond, takes_left, cond.coord

    def __copy__(self) -> "Extreme":
        return Extreme(self.cond, self.takes_left)

    def children(self) -> tuple[tuple[str, Node], ...]:
        return (("cond", self.cond),)

    @property
    def iftrue(self) -> Node:
        return self.cond.left if self.takes_left else self.cond.right

    @property
    def iffalse(self) -> Node:
        return self.cond.right if self.takes_left else self.cond.left


class Exact(c_ast.Cast):  # type: ignore[misc, unused-ignore]
    """A cast that is known to lose nothing."""

    __slots__ = ()


class Rebuilt(c_ast.If):  # type: ignore[misc, unused-ignore]
    """An `if` that holds more than it does in the file."""

    __slots__ = ()


class Decayed(c_ast.ArrayRef):  # type: ignore[misc, unused-ignore]
    """A row such as `A[0]`, where it stands for a pointer that was set to it."""

    __slots__ = ()


class Renamed(c_ast.ID):  # type: ignore[misc, unused-ignore]
    """A variable that is `written` with the name of another."""

    __slots__ = ("written",)

    def __init__(self, name: str, coord: object, written: str) -> None:
        super().__init__(name, coord)
        self.written = written


class _Printer(c_generator.CGenerator):  # type: ignore[misc, unused-ignore]
    def visit_TernaryOp(self, node: Node) -> str:
        loose = (c_ast.TernaryOp, c_ast.Assignment)
        parts = (node.cond, node.iftrue, node.iffalse)
        texts = (self._parenthesize_if(p, lambda n: isinstance(n, loose)) for p in parts)
        return "{} ? {} : {}".format(*texts)

    visit_Merged = visit_Extreme = visit_TernaryOp
    visit_Exact = c_generator.CGenerator.visit_Cast
    visit_Rebuilt = c_generator.CGenerator.visit_If
    visit_Decayed = c_generator.CGenerator.visit_ArrayRef
    visit_Renamed = c_generator.CGenerator.visit_ID


def children(node: Node) -> list[tuple[str, Node]]:
    """The name of a field is no variable, and is left out."""
    return [("name", node.name)] if isinstance(node, c_ast.StructRef) else [*node.children()]


def descendants(node: Node) -> Iterator[Node]:
    """The node and all beneath it, in the order of the text."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed([child for _, child in children(node)])


def is_huge(node: Node) -> bool:
    """Substitution shares subtrees, so a short text can stand for a very long one."""
    waiting = [node]
    for _ in range(_MOST_NODES):
        if not waiting:
            return False
        node = waiting.pop()
        waiting += [child for _, child in children(node)] * (1 + isinstance(node, Extreme))
    return True


def with_children(node: Node, change: Callable[[Node], Node]) -> Node:
    new = node
    for slot, child in children(node):
        if (changed := change(child)) is not child:
            new = copy(node) if new is node else new
            name, _, index = slot.rstrip("]").partition("[")
            if index:
                changed = [
                    changed if k == int(index) else n for k, n in enumerate(getattr(new, name))
                ]
            setattr(new, name, changed)
    return new


def substituted(node: Node, values: Mapping[str, Node]) -> Node:
    if isinstance(node, c_ast.ID):
        return values.get(node.name, node)
    return with_children(node, lambda child: substituted(child, values))


def names_used(node: Node) -> list[str]:
    return [inner.name for inner in descendants(node) if isinstance(inner, c_ast.ID)]


def names_read(node: Node) -> list[str]:
    """Less those of which only the address is taken."""
    if isinstance(node, c_ast.ID):
        return [node.name]
    parts = () if _addressed(node) else children(node)
    return [name for _, part in parts for name in names_read(part)]


def names_addressed(node: Node) -> set[str]:
    """Each `x` of an `&x`."""
    return {*filter(None, map(_addressed, descendants(node)))}


def _addressed(node: Node) -> str | None:
    match node:
        case c_ast.UnaryOp(op="&", expr=c_ast.ID(name=str(name))):
            return name
    return None


def names_called(*nodes: Node) -> set[str]:
    calls = (n for node in nodes for n in descendants(node) if isinstance(n, c_ast.FuncCall))
    return {spelled(call.name) for call in calls}


def arguments_of(call: Node) -> list[Node]:
    return list(call.args.exprs) if call.args else []


def assigned_by(node: Node) -> Node | None:
    """The left side of an assignment, or the operand of `++` or `--`."""
    if isinstance(node, c_ast.Assignment):
        return node.lvalue
    return node.expr if isinstance(node, c_ast.UnaryOp) and node.op in STEPS else None


def assignments(*nodes: Node | None) -> Iterator[tuple[str, Node]]:
    """Each name that is declared or assigned within the nodes, with the node that does it."""
    return (each for node in nodes if node for each in _assignments(node))


def _assignments(node: Node) -> list[tuple[str, Node]]:
    """Each loop asks again about all those within it, and macros can make these long."""
    if node in _ASSIGNMENTS:
        return _ASSIGNMENTS[node]
    found: list[tuple[str, Node]] = []
    waiting = [node]
    while waiting:
        inner = waiting.pop()
        if inner is not node and isinstance(inner, (c_ast.If, *LOOPS)):
            found += _assignments(inner)
            continue
        if isinstance(inner, c_ast.Decl):
            found.append((inner.name, inner))
        elif isinstance(target := assigned_by(inner), c_ast.ID):
            found.append((target.name, inner))
        waiting += reversed([child for _, child in children(inner)])
    if isinstance(node, (c_ast.If, *LOOPS)):
        _ASSIGNMENTS[node] = found
    return found


def assigned_names(*nodes: Node | None) -> frozenset[str]:
    return frozenset(name for name, _ in assignments(*nodes))


def has_effects(node: Node) -> bool:
    return any(map(assigned_by, descendants(node)))


def is_assertion(node: Node) -> bool:
    """Whether a statement is what `assert` expands to."""
    is_expression = isinstance(node, c_ast.ExprList | c_ast.TernaryOp | c_ast.Cast)
    asserts = is_expression and any(name.startswith("__assert") for name in names_used(node))
    return asserts and not has_effects(node)


def is_idle(node: Node) -> bool:
    """Whether a statement does nothing. `(void) n;` only quiets a warning."""
    is_cast = isinstance(node, c_ast.Cast) and isinstance(node.expr, c_ast.ID | c_ast.Constant)
    return is_cast or isinstance(node, c_ast.EmptyStatement)


def is_zero(node: Node) -> bool:
    """Or NULL."""
    return is_zero(node.expr) if isinstance(node, c_ast.Cast) else getattr(node, "value", "") == "0"


def is_once(node: Node) -> bool:
    """Whether a statement is the `do … while (0)` of a macro."""
    return isinstance(node, c_ast.DoWhile) and getattr(node.cond, "value", "") == "0"


def parts_of(node: Node | None) -> list[Node]:
    """Those of a list with commas."""
    if isinstance(node, c_ast.ExprList | c_ast.DeclList):
        return [part for _, child in node.children() for part in parts_of(child)]
    return [node] if node else []


def integer(value: int, beside: Node) -> Node:
    """A new node takes its place in the file from the one `beside` it."""
    digits = c_ast.Constant("int", str(abs(value)), beside.coord)
    return c_ast.UnaryOp("-", digits, beside.coord) if value < 0 else digits


def binary(left: Node, operator: str, right: Node) -> Node:
    return c_ast.BinaryOp(operator, left, right, left.coord or right.coord)


def negation(test: Node) -> Node:
    return c_ast.UnaryOp("!", test, test.coord)


def cast(type_: str, value: Node) -> Node:
    return cast_as(c_ast.TypeDecl(None, [], None, c_ast.IdentifierType(type_.split())), value)


def cast_as(declarator: Node, value: Node) -> Node:
    """To the type that a declaration gives its variable."""

    def unnamed(part: Node) -> Node:
        if isinstance(part, c_ast.TypeDecl):
            return c_ast.TypeDecl(None, [], None, part.type)
        return with_children(part, unnamed)

    return c_ast.Cast(c_ast.Typename(None, [], None, unnamed(declarator)), value, value.coord)


def plus(node: Node, amount: int) -> Node:
    """`k + 1 + 1` becomes `k + 2`, so that long runs of `k++` stay short."""
    match node:
        case c_ast.Constant() if _is_small(node):
            return integer(int(node.value) + amount, node)
        case c_ast.BinaryOp(op="+" | "-") if _is_small(node.right):
            node, amount = node.left, amount + int(node.op + node.right.value)
    return binary(node, "+" if amount > 0 else "-", integer(abs(amount), node)) if amount else node


def _is_small(node: Node) -> bool:
    digits = node.value if isinstance(node, c_ast.Constant) else ""
    return digits.isdecimal() and len(digits) < 9 and str(int(digits)) == digits


def spelled(node: Node) -> str:
    """On one line."""
    lines = _Printer(reduce_parentheses=True).visit(node).splitlines()
    return " ".join(filter(None, map(str.strip, lines)))


def quoted(node: Node) -> str:
    """An expression, for a message."""
    renamed = (inner for inner in descendants(node) if isinstance(inner, Renamed))
    text = spelled(substituted(node, {each.name: c_ast.ID(each.written) for each in renamed}))
    return f"'{text}'" if len(text) <= _QUOTE_WIDTH else f"'{text[:_QUOTE_WIDTH]}…'"
