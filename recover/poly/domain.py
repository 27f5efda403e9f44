"""Sets of statement instances, as unions of conjunctions of constraints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, product
from math import prod
from typing import NamedTuple

from recover.poly.row import Atom, Floor, Row
from recover.support import limits
from recover.support.errors import LimitError

TOO_MANY_ALTERNATIVES = f"a condition has more than {limits.DOMAIN_PARTS} alternatives"


class Constraint(NamedTuple):
    """`row >= 0`, or `row = 0`."""

    row: Row
    is_equality: bool = False

    def holds(self, point: Sequence[int], sizes: Mapping[str, int]) -> bool:
        value = self.row.evaluate(point, sizes)
        return value == 0 if self.is_equality else value >= 0

    def opposites(self) -> list[Constraint]:
        """Constraints of which one holds just where this one does not."""
        below = Constraint(-self.row - 1)
        return [below, Constraint(self.row - 1)] if self.is_equality else [below]

    def sides(self) -> tuple[Row, str, Row]:
        """As people write it, as in `j < N`: the innermost iterator, a relation, and the rest."""
        row = self.row
        plain = [term for term in row.terms if not isinstance(term[0], Floor)] or list(row.terms)
        atom, weight = ([term for term in plain if isinstance(term[0], int)] or plain)[-1]
        subject, sign = Row.atom(atom) * abs(weight), ">" if weight > 0 else "<"
        bound = subject - row if weight > 0 else subject + row
        if self.is_equality:
            return subject, "==", bound
        if bound.terms and bound.constant == (1 if weight > 0 else -1):
            return subject, sign, Row(bound.terms)
        return subject, f"{sign}=", bound


Conjunction = tuple[Constraint, ...]


@dataclass(frozen=True, slots=True)
class Domain:
    """The points that meet every constraint of at least one part. Strides are floors in rows."""

    parts: tuple[Conjunction, ...]

    def __post_init__(self) -> None:
        _check_part_count(len(self.parts))

    @staticmethod
    def of(*constraints: Constraint) -> Domain:
        """One conjunction, less the constraints that are repeated or always true."""
        if any(c.row.is_number and not c.holds((), {}) for c in constraints):
            return NOWHERE
        return Domain((tuple(dict.fromkeys(c for c in constraints if not c.row.is_number)),))

    @staticmethod
    def intersection(*domains: Domain) -> Domain:
        _check_part_count(prod(len(domain.parts) for domain in domains))
        choices = product(*(domain.parts for domain in domains))
        return Domain(tuple(tuple(dict.fromkeys(chain(*parts))) for parts in choices))

    def __and__(self, other: Domain) -> Domain:
        return Domain.intersection(self, other)

    def __or__(self, other: Domain) -> Domain:
        parts = tuple(dict.fromkeys(self.parts + other.parts))
        return EVERYWHERE if () in parts else Domain(parts)

    def __invert__(self) -> Domain:
        outside = EVERYWHERE
        for part in self.parts:
            outside &= Domain(tuple((other,) for c in part for other in c.opposites()))
        return outside

    def contains(self, point: Sequence[int], sizes: Mapping[str, int]) -> bool:
        return any(all(c.holds(point, sizes) for c in part) for part in self.parts)

    def plainly_implies(self, other: Domain) -> bool:
        """Whether each constraint of a conjunction is one of these, or a looser form of one."""

        def covers(own: Constraint, wanted: Constraint) -> bool:
            is_tighter = (
                own.row.terms == wanted.row.terms and own.row.constant <= wanted.row.constant
            )
            return own == wanted or (is_tighter and not wanted.is_equality)

        return len(other.parts) == 1 and all(
            any(covers(own, wanted) for own in part)
            for part in self.parts
            for wanted in other.parts[0]
        )

    def atoms(self) -> Iterator[Atom]:
        return (atom for part in self.parts for c in part for atom in c.row.atoms())

    def substitute(self, values: Mapping[int | str, Row]) -> Domain:
        return Domain(
            tuple(
                tuple(Constraint(c.row.substitute(values), c.is_equality) for c in part)
                for part in self.parts
            )
        )

    def without_type_bounds(self) -> Domain:
        """The condition less the constraints that only state the range of a C type."""
        kept = ([c for c in part if c.row.constant < limits.TYPE_BOUND] for part in self.parts)
        return reduce(Domain.__or__, (Domain.of(*part) for part in kept), NOWHERE)

    def text(self, iterators: Sequence[str]) -> str:
        """The condition in isl's syntax: `0 <= i < N and 0 <= j <= i`."""
        parts = [_spell_conjunction(part, iterators) for part in self.parts]
        if len(parts) == 1:
            return parts[0]
        return " or ".join(f"({part})" if " and " in part else part for part in parts) or "false"


def _check_part_count(count: int) -> None:
    if count > limits.DOMAIN_PARTS:
        raise LimitError(TOO_MANY_ALTERNATIVES)


EVERYWHERE = Domain(((),))
NOWHERE = Domain(())


def _spell_conjunction(part: Conjunction, iterators: Sequence[str]) -> str:
    # Each clause is [lower bound, subject, upper bound], so that two bounds share one chain.
    clauses: list[list[str]] = []
    for constraint in part:
        if constraint.row.is_number:
            clauses.append(["", "true" if constraint.holds((), {}) else "false", ""])
            continue
        subject, relation, bound = constraint.sides()
        name, value = subject.text(iterators), bound.text(iterators)
        if constraint.is_equality:
            clauses.append(["", f"{name} = {value}", ""])
            continue
        side, sign = 0 if ">" in relation else 2, relation.replace(">", "<")
        clause = next((c for c in clauses if c[1] == name and not c[side]), None)
        if clause is None:
            clauses.append(clause := ["", name, ""])
        clause[side] = f" {sign} {value}" if side else f"{value} {sign} "
    return " and ".join("".join(clause) for clause in clauses) or "true"
