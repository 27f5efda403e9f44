"""Sizes that are no variables: products, quotients, fields. And rows as C's trees again."""

import re
from collections.abc import Iterator
from functools import partial, reduce

from pycparser import c_ast

from recover.frontends.c import trees
from recover.frontends.c.names import Names
from recover.frontends.c.places import is_place, place
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import Node, binary
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.piecewise import Choice, Piecewise, at_least
from recover.poly.row import ZERO, Atom, Floor, Row, atom_order, atom_varies
from recover.poly.scop import c_types

_WORDS = {"/": "over", "%": "mod", "<<": "shl", ">>": "shr", "&": "and", "|": "or", "^": "xor"}
_LONGEST_NAME = 5


def product(left: Piecewise, right: Piecewise, scope: Scope) -> Piecewise:
    """Multiplied out. Each product of atoms is an atom of its own."""

    def of_rows(one: Row, other: Row) -> Row:
        total = one * other.constant + Row(other.terms) * one.constant
        for a, first in one.terms:
            for b, second in other.terms:
                factors = (*factors_of(a, scope.names), *factors_of(b, scope.names))
                total += monomial(factors, scope) * (first * second)
        return total

    return piecewise.mapped(
        as_choices(left), lambda one: piecewise.mapped(as_choices(right), partial(of_rows, one))
    )


def as_choices(value: Piecewise) -> Piecewise:
    """A minimum has to become a test before products join it, since no test can hold these."""
    if isinstance(value, Row):
        return value
    sides = as_choices(value.left), as_choices(value.right)
    if isinstance(value, Choice):
        return Choice(value.condition, *sides)
    return Choice(at_least(*(sides[::-1] if value.is_min else sides)), *sides)


def factors_of(atom: Atom, names: Names) -> tuple[Atom, ...]:
    return names.products.get(atom, (atom,)) if isinstance(atom, str) else (atom,)


def monomial(atoms: tuple[Atom, ...], scope: Scope) -> Row:
    """A product of sizes is a parameter. One with a counter in it never gets as far as isl."""
    names, factors = scope.names, tuple(sorted(atoms, key=atom_order))
    if len(factors) < 2:
        return Row.atom(factors[0]) if factors else Row.number(1)
    name = next((name for name, own in names.products.items() if own == factors), None)
    if name is None and any(map(atom_varies, factors)):
        name = f"*{len(names.products)}"
    elif name is None:
        node = _product_tree(factors, scope, "long")
        name = names.derive(node, name_for(node), "long")
    names.products[name] = factors
    return Row.atom(name)


def rows_in(value: Piecewise) -> Iterator[Row]:
    if isinstance(value, Row):
        yield value
    else:
        yield from (*rows_in(value.left), *rows_in(value.right))


def is_affine(value: Piecewise) -> bool:
    atoms = (atom for row in rows_in(value) for atom, _ in row.terms)
    return not any(isinstance(atom, str) and atom.startswith("*") for atom in atoms)


def key_of(node: Node, scope: Scope) -> str:
    """The same for `m->w` and `(*m).w`."""
    if not is_place(node):
        return trees.spelled(node)
    found = place(node, scope)
    subscripts = [trees.spelled(subscript.sum(node)) for subscript in found.subscripts]
    return f"{found.path} {subscripts} {found.variable and found.variable.type}"


def name_for(node: Node) -> str:
    """Such as `m_cols`, `w_h` or `n_over_k`."""
    text = trees.spelled(_without_casts(node))
    found = re.findall(r"[A-Za-z_]\w*|\d+|<<|(?<!-)>>|[/%&|^]", text)
    words = [_WORDS.get(word, word) for word in found]
    is_good = words and len(words) <= _LONGEST_NAME and not words[0].isdigit()
    return "_".join(words) if is_good else "size"


def _without_casts(node: Node) -> Node:
    if isinstance(node, c_ast.Cast):
        return _without_casts(node.expr)
    return trees.with_children(node, _without_casts)


def loads_in(node: Node) -> Iterator[Node]:
    """The elements and fields that an expression reads, and those that their subscripts read."""
    is_address = isinstance(node, c_ast.UnaryOp) and node.op == "&"
    if is_place(node) and not isinstance(node, c_ast.ID):
        yield node
    for _, child in trees.children(node):
        inner = loads_in(child)
        yield from (load for load in inner if not (is_address and load is child))


def is_fixed(node: Node, scope: Scope) -> bool:
    """Whether an expression has one value throughout the region, as far as is known yet.

    If so, the memory that it reads is noted as `steady`.
    """
    if any(name in scope.iterators or is_changing(name, scope) for name in trees.names_used(node)):
        return False
    if any(isinstance(inner, c_ast.FuncCall) for inner in trees.descendants(node)):
        return False
    return reads_steady(node, scope) and not trees.has_effects(node)


def is_changing(name: str, scope: Scope) -> bool:
    """Whether statements write the scalar."""
    names, variable = scope.names, scope.variable(name)
    is_number = variable is None or variable.is_integer or variable.is_address
    return name in names.assigned and not (is_number and names.choices.follows(name))


def reads_steady(node: Node, scope: Scope) -> bool:
    """Take it that no statement writes the memory which an expression reads, unless one does."""
    found = [(place(load, scope), load) for load in loads_in(node)]
    paths = {
        p.path: load
        for p, load in found
        if p.variable is None or (p.variable.type and not p.variable.extents)
    }
    if not scope.names.choices.written.isdisjoint(paths):
        return False
    scope.names.steady.update(paths)
    return True


def may_read_early(node: Node, scope: Scope) -> bool:
    """New loops read a size before they test anything, when the old ones might not have."""
    names = scope.names
    known = {place(load, scope).path[0] for own in names.derived.values() for load in loads_in(own)}
    for load in loads_in(node):
        found = place(load, scope)
        terms = [term for subscript in found.subscripts for term in subscript.terms]
        if any(map(trees.names_used, terms)) and (scope.iterators or scope.is_conditional):
            return False
        if found.subscripts and scope.size_tests != EVERYWHERE and found.path[0] not in known:
            return False
    return True


def tree_of(value: Piecewise, scope: Scope, type_: str) -> Node:
    """C that computes the value as `type_`, which holds it."""
    rows = [*rows_in(value)]
    atoms = (f for row in rows for a in row.atoms() for f in factors_of(a, scope.names))
    are_narrow = all(_type_of(atom, scope) == "int" for atom in atoms)
    working = "int" if type_ == "int" and are_narrow else "long"
    node = _value_tree(value, scope, working)
    is_number = isinstance(value, Row) and value.is_number
    return node if type_ == working or (is_number and type_ == "int") else converted(node, type_)


def converted(node: Node, type_: str) -> Node:
    """Signed integers do not overflow, so a value that the old loops had fits its variable."""
    plain = trees.cast(type_, node)
    is_exact = type_ == "int" or c_types.INTEGER_BITS[type_] == 64
    return trees.Exact(plain.to_type, node, node.coord) if is_exact else plain


def _type_of(atom: Atom, scope: Scope) -> str:
    if isinstance(atom, Floor):
        return "int"
    name = scope.iterators[atom] if isinstance(atom, int) else atom
    variable = scope.names.parameters.get(name) or scope.variable(name)
    return c_types.promoted((variable and variable.type) or "int")


def _value_tree(value: Piecewise, scope: Scope, type_: str) -> Node:
    if not isinstance(value := as_choices(value), Choice):
        return _row_tree(next(rows_in(value)), scope, type_)
    test = _condition_tree(value.condition, scope)
    sides = (_value_tree(side, scope, type_) for side in (value.left, value.right))
    return trees.Merged(test, *sides, test.coord)


def _condition_tree(domain: Domain, scope: Scope) -> Node:
    def joined(operator: str, tests: list[Node], empty: int) -> Node:
        return reduce(lambda a, b: binary(a, operator, b), tests or [_integer(empty, scope)])

    def test(subject: Row, relation: str, bound: Row) -> Node:
        left, right = (_row_tree(row, scope, "") for row in (subject, bound))
        return binary(left, relation, right)

    parts = (
        [test(*c.sides()) for c in Domain.of(*part).parts[0]]
        for part in domain.parts
        if Domain.of(*part).parts
    )
    return joined("||", [joined("&&", tests, 1) for tests in parts], 0)


def _integer(value: int, scope: Scope) -> Node:
    return trees.integer(value, scope.names.anchor)


def _row_tree(row: Row, scope: Scope, type_: str) -> Node:
    """Where `type_` is `long`, no product is left to overflow an `int`."""
    total = None
    for atom, weight in sorted(row.terms, key=lambda term: term[1] < 0):
        factors = factors_of(atom, scope.names)
        is_single = len(factors) == abs(weight) == 1
        term = _product_tree(factors, scope, "" if is_single else type_)
        if abs(weight) != 1:
            term = binary(_integer(abs(weight), scope), "*", term)
        if total is None:
            total = c_ast.UnaryOp("-", term, term.coord) if weight < 0 else term
        else:
            total = binary(total, "-" if weight < 0 else "+", term)
    return _integer(row.constant, scope) if total is None else trees.plus(total, row.constant)


def _product_tree(factors: tuple[Atom, ...], scope: Scope, type_: str) -> Node:
    def tree(atom: Atom, is_widened: bool) -> Node:
        if isinstance(atom, Floor):
            return _floor_tree(atom, scope, type_)
        name = scope.iterators[atom] if isinstance(atom, int) else atom
        node = scope.names.derived.get(name) or c_ast.ID(name, scope.names.anchor.coord)
        own = _type_of(atom, scope)
        return (
            converted(node, "long")
            if c_types.is_unsigned(own) or (is_widened and own == "int")
            else node
        )

    first, *others = factors
    start = tree(first, type_ == "long")
    return reduce(lambda left, atom: binary(left, "*", tree(atom, False)), others, start)


def _floor_tree(floor: Floor, scope: Scope, type_: str) -> Node:
    top, divisor = floor.numerator, _integer(floor.divisor, scope)
    down = binary(_row_tree(top, scope, type_), "/", divisor)
    if scope.implies(at_least(top, ZERO)):
        return down
    below = binary(_row_tree(top - (floor.divisor - 1), scope, type_), "/", divisor)
    return trees.Merged(_condition_tree(at_least(top, ZERO), scope), down, below, down.coord)
