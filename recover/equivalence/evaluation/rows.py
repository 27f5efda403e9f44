"""Rows as functions of an instance, quick to call once the sizes are known."""

from collections.abc import Callable, Mapping, Sequence

from recover.poly.row import Row

Point = tuple[int, ...]
Sizes = Mapping[str, int]


def value_of(row: Row, sizes: Sizes) -> Callable[[Point], int]:
    if any(floor.numerator.varies for floor in row.floors()):
        return lambda point: row.evaluate(point, sizes)
    terms = [(atom, weight) for atom, weight in row.terms if isinstance(atom, int)]
    rest = Row(row.terms[len(terms) :], row.constant).evaluate((), sizes)
    match terms:
        case []:
            return lambda _: rest
        case [(i, a)]:
            return lambda point: a * point[i] + rest
        case [(i, a), (j, b)]:
            return lambda point: a * point[i] + b * point[j] + rest
    return lambda point: sum([weight * point[k] for k, weight in terms], rest)


def vector_of(rows: Sequence[Row], sizes: Sizes) -> Callable[[Point], Point]:
    return gathered([value_of(row, sizes) for row in rows])


def gathered(entries: Sequence[Callable[[Point], int]]) -> Callable[[Point], Point]:
    match entries:
        case []:
            return lambda _: ()
        case [a]:
            return lambda point: (a(point),)
        case [a, b]:
            return lambda point: (a(point), b(point))
        case [a, b, c]:
            return lambda point: (a(point), b(point), c(point))
    return lambda point: tuple([entry(point) for entry in entries])
