"""The bridge between the model's values and isl."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import islpy as isl

from recover.poly.domain import EVERYWHERE, Conjunction, Constraint, Domain
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Schedule, Statement
from recover.support import clock, limits
from recover.support.errors import UndecidedError

_KEYWORDS = frozenset([
    "and", "ceil", "ceild", "exists", "false", "floor", "floord", "implies", "infinity", "infty",
    "max", "min", "mod", "nan", "not", "or", "rat", "true",
])  # fmt: skip
_ESCAPED = "_u_"
_MOST_KEPT = 4096
_OPERATIONS_A_SECOND = 1_000_000
_Kept = TypeVar("_Kept")


def isl_name(name: str) -> str:
    """A name that isl's parser takes, and not for a keyword: `mod_`, or for `a$b` `_u_a_24_b`."""
    if "$" in name or not name.isascii() or name.startswith(_ESCAPED):
        return _ESCAPED + re.sub(r"[^A-Za-z0-9]", lambda sign: f"_{ord(sign[0]):x}_", name)
    return f"{name}_" if name.rstrip("_").lower() in _KEYWORDS else name


def model_name(name: str) -> str:
    """The inverse of `isl_name`."""
    if name.startswith(_ESCAPED):
        escaped = name.removeprefix(_ESCAPED)
        plain = re.sub(r"_([0-9a-f]{1,5})_", lambda code: chr(int(code[1], 16)), escaped)
        return plain if plain.isprintable() and isl_name(plain) == name else name
    return name.removesuffix("_") if name.rstrip("_").lower() in _KEYWORDS else name


class _PerThread(threading.local):
    """islpy never frees a context that it has worked in, so each thread keeps one for good.

    A context that threads shared would share its budget between them too.
    """

    def __init__(self) -> None:
        self.context = isl.Context()
        self.open_queries = 0
        self.is_hurried = False
        self.kept: dict[object, Any] = {}
        """Matching and each obligation ask for the same sets, maps and dataflow."""


_THREAD = _PerThread()


class Workspace:
    """isl with fixed parameters and a budget for each query, for the thread that made it."""

    def __init__(self, parameters: Sequence[str]) -> None:
        self.context = _THREAD.context
        self.parameters = tuple(parameters)
        self._head = f"[{', '.join(map(isl_name, parameters))}] -> "
        self._escaped: dict[int | str, Row] = {
            name: Row.atom(isl_name(name)) for name in parameters if isl_name(name) != name
        }

    @contextmanager
    def query(self, question: str, operations: int | None = None) -> Iterator[None]:
        """Run isl within the budget. `question` completes "isl cannot decide …".

        A query inside another shares the outer one's budget, whatever its own `operations`.
        """
        if not _THREAD.open_queries:
            self._start_budget(question, operations or limits.ISL_OPERATIONS)
        _THREAD.open_queries += 1
        try:
            yield
            # Some isl calls answer wrongly and raise nothing once past the budget; this one raises.
            isl.Set.universe(isl.Space.set_alloc(self.context, 0, 0))
        except Exception as error:  # Past the budget, islpy also trips over the nulls that it gets.
            if "maximal number of operations" not in str(error) and self._has_budget():
                raise
            limit = "the time limit" if _THREAD.is_hurried else "its work limit"
            raise UndecidedError(f"isl cannot decide {question} within {limit}") from None
        finally:
            _THREAD.open_queries -= 1
            if not _THREAD.open_queries:
                self.context.set_max_operations(0)

    def _start_budget(self, question: str, operations: int) -> None:
        """isl cannot be interrupted, so it gets no more work than there should be time for."""
        affordable = clock.seconds_left() * _OPERATIONS_A_SECOND
        if affordable < 1:
            raise UndecidedError(f"isl cannot decide {question} within the time limit")
        _THREAD.is_hurried = affordable < operations
        self.context.reset_operations()
        self.context.set_max_operations(int(min(operations, affordable)))

    def _has_budget(self) -> bool:
        try:
            isl.Set.universe(isl.Space.set_alloc(self.context, 0, 0))
        except isl.Error:
            return False
        return True

    def set(self, name: str, iterators: Sequence[str], domain: Domain) -> isl.Set:
        """`{ name[iterators] : domain }`"""
        return self._parsed(isl.Set.read_from_str, name, tuple(iterators), None, domain)

    def map(
        self,
        name: str,
        iterators: Sequence[str],
        rows: Sequence[Row],
        domain: Domain = EVERYWHERE,
        range_name: str = "",
    ) -> isl.Map:
        """`{ name[iterators] -> range_name[rows] : domain }`"""
        image = range_name, tuple(rows)
        return self._parsed(isl.Map.read_from_str, name, tuple(iterators), image, domain)

    def function(self, count: int, rows: Sequence[Row]) -> isl.MultiAff:
        """`{ [count variables] -> [rows] }`"""
        names, image = tuple(anonymous(count)), ("", tuple(rows))
        return self._parsed(isl.MultiAff.read_from_str, "", names, image, EVERYWHERE)

    def _parsed(
        self,
        read: Callable[[isl.Context, str], _Kept],
        name: str,
        iterators: tuple[str, ...],
        image: tuple[str, tuple[Row, ...]] | None,
        domain: Domain,
    ) -> _Kept:
        def parsed() -> _Kept:
            names = self._variables(iterators)
            text = self._tuple(name, names)
            if image:
                rows = (
                    [r.substitute(self._escaped) for r in image[1]] if self._escaped else image[1]
                )
                text += f" -> {self._tuple(image[0], [f'({row.text(names)})' for row in rows])}"
            return read(self.context, f"{self._head}{{ {text}{self._such_that(domain, names)} }}")

        return self.kept((read, name, iterators, image, domain), parsed)

    def kept(self, key: object, compute: Callable[[], _Kept]) -> _Kept:
        """A result that the key and the parameters decide. None is kept from past the budget."""
        known = _THREAD.kept
        found: _Kept | None = known.get((self._head, key))
        if found is None:
            found = compute()
            if len(known) >= _MOST_KEPT:
                known.clear()
            if self._has_budget():
                known[self._head, key] = found
        return found

    def instances(self, statement: Statement) -> isl.Set:
        """The instances of a statement or piece, under the name of the whole statement."""
        return self.set(statement.whole, statement.iterators, statement.instances)

    def dates(self, schedule: Schedule) -> isl.UnionMap:
        """Each instance's 2d+1 vector, padded to one length."""
        width = max(2 * statement.depth + 1 for statement in schedule.statements)
        dates = isl.UnionMap.read_from_str(self.context, f"{self._head}{{ }}")
        for s in schedule.statements:
            rows = (*s.vector, *[ZERO] * (width - len(s.vector)))
            dates = dates.union(self.map(s.whole, s.iterators, rows, s.instances).to_union_map())
        return dates

    def _variables(self, iterators: Sequence[str]) -> list[str]:
        names = [isl_name(name) for name in iterators]
        if set(iterators) & set(self.parameters):
            return [f"{name}'" for name in names]
        return names

    def _tuple(self, name: str, entries: Sequence[str]) -> str:
        return f"{isl_name(name)}[{', '.join(entries)}]"

    def _such_that(self, domain: Domain, names: Sequence[str]) -> str:
        if domain == EVERYWHERE:
            return ""
        return f" : {(domain.substitute(self._escaped) if self._escaped else domain).text(names)}"


def anonymous(size: int) -> list[str]:
    """Names for variables whose names do not matter."""
    return [f"_v{k}" for k in range(size)]


def number(value: int) -> isl.Val:
    return isl.Val.read_from_str(_THREAD.context, str(value))


def extent(points: isl.Set, position: int) -> tuple[int | None, int | None]:
    """The least and the greatest value of a coordinate; None where there is none."""
    # Over a union, isl takes 0 for the answer of a first part that turns out to be empty.
    parts = [part.to_set() for part in points.get_basic_sets() if not part.is_empty()]
    lows = [part.dim_min_val(position) for part in parts]
    highs = [part.dim_max_val(position) for part in parts]
    return _pick(min, lows), _pick(max, highs)


def _pick(pick: Callable[[Iterable[int]], int], values: list[isl.Val]) -> int | None:
    is_finite = values and all(value.is_int() for value in values)
    return pick(value.to_python() for value in values) if is_finite else None


def nearest_point(
    points: isl.Set, wanted: Mapping[str, int]
) -> tuple[dict[str, int], tuple[int, ...]]:
    """The parameters and coordinates of a point of a set that has one.

    Each in turn is the least that is not below what is wanted, or else the greatest. Unless
    `wanted` says otherwise that is 1 for a parameter, and it is 0 for a coordinate.
    """
    kind, count = isl.dim_type.set, points.dim(isl.dim_type.param)
    names = [model_name(points.get_dim_name(isl.dim_type.param, k) or "") for k in range(count)]
    points = points.flatten().move_dims(kind, 0, isl.dim_type.param, 0, count)
    values = []
    for k in range(points.dim(kind)):
        least = wanted.get(names[k], 1) if k < count else 0
        above = points.lower_bound_val(kind, k, number(least))
        value = extent(points, k)[1] if above.is_empty() else extent(above, k)[0]
        assert value is not None
        points = points.fix_val(kind, k, number(value))
        values.append(value)
    return dict(zip(names, values, strict=False)), tuple(values[count:])


def row_of(aff: isl.Aff) -> Row:
    """An isl expression as a row. It must be an integer wherever it is used."""
    scale = aff.get_denominator_val()
    aff = aff.scale_val(scale)
    return _numerator(aff).floor(scale.to_python())


def _numerator(aff: isl.Aff) -> Row:
    row = Row.number(aff.get_constant_val().to_python())
    for kind in (isl.dim_type.in_, isl.dim_type.param, isl.dim_type.div):
        for position in range(aff.dim(kind)):
            if weight := aff.get_coefficient_val(kind, position).to_python():
                if kind == isl.dim_type.div:
                    term = row_of(aff.get_div(position))
                elif kind == isl.dim_type.param:
                    term = Row.atom(model_name(aff.get_dim_name(kind, position) or ""))
                else:
                    term = Row.atom(position)
                row += term * weight
    return row


def domain_of(points: isl.Set) -> Domain:
    """An isl set as a domain, its existential variables turned into floors."""
    parts: dict[Conjunction, None] = {}
    for part in points.compute_divs().get_basic_sets():
        constraints = [
            Constraint(row_of(constraint.get_aff()), constraint.is_equality())
            for constraint in part.get_constraints()
        ]
        own = Domain.of(*(c for c in constraints if not _only_defines_floor(c)))
        parts |= dict.fromkeys(own.parts)
    return EVERYWHERE if () in parts else Domain(tuple(parts))


def _only_defines_floor(constraint: Constraint) -> bool:
    """Whether the constraint is `n*floor(e/n) <= e` or `e < n*floor(e/n) + n`."""
    row = constraint.row
    return not constraint.is_equality and any(
        row in (remainder, -remainder + (floor.divisor - 1))
        for floor in row.floors()
        for remainder in [floor.numerator - Row.atom(floor) * floor.divisor]
    )
