"""`b = e; a = e;` as the one statement `a = b = e`, where the source has it so. MLIR cannot."""

from collections.abc import Iterator
from dataclasses import replace

from recover.analysis.copies import computation_of
from recover.poly.flat import FlatStatement
from recover.poly.scop.body import Expression, Load, Store, nodes_of
from recover.poly.scop.kernel import Computation, Kernel
from recover.poly.scop.reading import Scop, Stage


def with_chains(source: Kernel, target: Scop) -> tuple[Scop, dict[str, list[str]]]:
    """A chain has the name and place of its first store. The others are listed under that name."""
    chains = {(*_arrays(store),) for c in source.computations if (store := _only_store(c))}
    wanted = {chain[k:] for chain in chains for k in range(len(chain) - 1)}
    if not wanted:
        return target, {}
    flat, by_name = target.stages[-1].flat, {c.statement: c for c in target.computations}
    statements, followers = [*flat.statements[:1]], dict[str, list[str]]()
    for before, statement in zip(flat.statements, flat.statements[1:], strict=False):
        first = by_name[statements[-1].name]
        chain = _chain(_only_store(first), _only_store(by_name[statement.name]))
        if chain and (*_arrays(chain),) in wanted and _is_next(before, statement):
            joined = computation_of(first.statement, [chain])
            by_name[first.statement] = replace(joined, wraps=first.wraps)
            followers.setdefault(first.statement, []).append(statement.name)
        else:
            statements.append(statement)
    stage = Stage("", replace(flat, statements=tuple(statements)))
    computations = tuple(by_name[s.name] for s in statements)
    return replace(target, stages=(stage,), computations=computations), followers


def _only_store(computation: Computation) -> Store | None:
    body = computation.body or ()
    return body[0] if len(body) == 1 and isinstance(body[0], Store) else None


def _arrays(node: Expression) -> Iterator[str]:
    while isinstance(node, Store):
        yield node.target.array
        node = node.value


def _chain(first: Store | None, second: Store | None) -> Store | None:
    """None unless the second stores the very value that the first did."""
    if not (first and second) or first.target.computed or second.target.computed:
        return None
    value: Expression = first
    while isinstance(value, Store):
        value = value.value
    parts = [*nodes_of(value)]
    is_stable = {*_arrays(first)}.isdisjoint(part.array for part in parts if isinstance(part, Load))
    is_stable &= not any(isinstance(part, Store) for part in parts)
    is_same = second.value == first.target or (second.value == value and is_stable)
    return replace(second, value=first) if is_same and first.type == second.type else None


def _is_next(one: FlatStatement, other: FlatStatement) -> bool:
    """Whether each instance of the other runs right after the same instance of the one."""
    [piece, *more] = one.pieces
    following = replace(piece, rows=(*piece.rows[:-1], piece.rows[-1] + 1))
    is_placed = piece.rows[-1].is_number and not more and other.pieces == (following,)
    return is_placed and (one.domain, one.iterators) == (other.domain, other.iterators)
