"""Which statement of the target is which of the source, and what their iterators are."""

from collections.abc import Iterable, Sequence

from recover.poly.flat import FlatStatement
from recover.poly.size import TOO_MANY_PARAMETERS
from recover.support import limits
from recover.support.errors import LimitError
from recover.support.names import natural_order
from recover.support.phrases import listing


def counterparts_of(
    owns: Sequence[FlatStatement], others: Sequence[FlatStatement], unnamed: bool, notes: list[str]
) -> list[FlatStatement]:
    """The target's statement for each of the source's. `unnamed`: one file only numbers them."""
    by_name = {other.name: other for other in others}
    own_names = {own.name for own in owns}
    if own_names == by_name.keys():
        return [by_name[own.name] for own in owns]
    lined_up = list(zip(in_natural_order(owns), in_natural_order(others), strict=False))
    if len(owns) == len(others) and (unnamed or _is_renumbering(lined_up)):
        by_name = {own.name: other for own, other in lined_up}
        pairs = listing(f"{other.name} as {own.name}" for own, other in lined_up)
        notes.append(f"the statements have other names in the target; took {pairs}")
        return [by_name[own.name] for own in owns]
    if stranger := next((other for other in others if other.name not in own_names), None):
        known = listing(own.name for own in owns)
        raise stranger.error(f"{stranger.name} is not in the source, which has {known}")
    lost = next(own for own in owns if own.name not in by_name)
    raise lost.error(f"{lost.name} is not in the target, which has {listing(by_name)}")


def in_natural_order(statements: Iterable[FlatStatement]) -> list[FlatStatement]:
    return sorted(statements, key=lambda statement: natural_order(statement.name))


def _is_renumbering(lined_up: list[tuple[FlatStatement, FlatStatement]]) -> bool:
    """S0… against S1… is one; a list in which a single name differs is more likely a slip."""
    renamed = [own.name != other.name for own, other in lined_up]
    return all(renamed)


def declared(
    statement: FlatStatement, other: FlatStatement | None, parameters: Sequence[str]
) -> FlatStatement:
    """A source statement with its iterators: the declared ones, or else the names in its rows."""
    if statement.iterators is not None:
        return statement
    names = tuple(name for name in statement.names_seen if name not in parameters)
    if other is not None and other.iterators is not None and set(names) <= set(other.iterators):
        names = other.iterators
    return statement.bind(names)


def bound_like(
    other: FlatStatement, own: FlatStatement, parameters: Sequence[str]
) -> FlatStatement:
    iterators = own.iterators or ()
    if other.iterators is None:
        unused = [name for name in iterators if name not in other.names_seen]
        strange = [name for name in other.names_seen if name not in (*iterators, *parameters)]
        if unused and strange:
            raise other.error(
                f"{other.name} uses {listing(strange)} but not {listing(unused)}, which the source"
                f" has; to match iterators by position, declare them: '{other.name}(…): […]'"
            )
        return other.bind(iterators)
    if len(other.iterators) != len(iterators):
        raise other.error(
            f"{other.name} has the iterators ({', '.join(other.iterators)}) here,"
            f" but ({', '.join(iterators)}) in the source"
        )
    return other


def parameters_of(declared: Sequence[str], statements: Iterable[FlatStatement]) -> tuple[str, ...]:
    """The declared parameters, then any other that the statements use."""
    names = dict.fromkeys(declared)
    for statement in statements:
        atoms = [atom for p in statement.pieces for row in p.rows for atom in row.atoms()]
        for domain in (statement.domain, *(piece.guard for piece in statement.pieces)):
            atoms += domain.atoms() if domain else ()
        names.update((atom, None) for atom in atoms if isinstance(atom, str))
        if len(names) > limits.VARIABLES:
            raise LimitError(TOO_MANY_PARAMETERS, statement.location)
    return tuple(names)
