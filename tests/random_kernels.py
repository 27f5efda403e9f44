"""Random kernels with accesses, and their dependences found by visiting every instance."""

import itertools

from recover.analysis.dependences import Dependences
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop.kernel import Access, Computation, Kernel
from recover.support.errors import StepError
from recover.transform.script import Script
from tests.strategies import ALL_KINDS, execution_order, random_schedule, random_script

RANKS = {"A": 2, "B": 2, "v": 1, "w": 1, "s": 0}


def random_kernel(rng, **options):
    schedule = random_schedule(rng, **{"count": rng.randint(1, 3), **options})
    arrays = rng.choices(list(RANKS), weights=[4, 4, 2, 2, 1], k=3)
    computations = [
        Computation(
            s.name,
            tuple(_access(rng, s, rng.choice(arrays), k == 0) for k in range(rng.randint(1, 3))),
        )
        for s in schedule
    ]
    return Kernel("random", schedule, tuple(computations))


def _access(rng, statement, array, is_write):
    iterators = list(statement.alpha) or [Row()]
    in_order = iterators[-RANKS[array] :] if rng.random() < 0.7 else []
    rows = (in_order + rng.choices(iterators, k=2))[: RANKS[array]]
    subscripts = tuple(_subscript(rng, row) for row in rows)
    guard = Domain.of(Constraint(iterators[0] - 1)) if rng.random() < 0.1 else EVERYWHERE
    return Access(array, subscripts, is_write, guard)


def _subscript(rng, row):
    odd = [None, Row.atom("N") - row, row * 2, row.floor(2)]
    return rng.choice(odd) if rng.random() < 0.1 else row + rng.choice([-1, 0, 0, 0, 1])


def random_legal_script(rng, kernel, length, kinds=ALL_KINDS):
    """A random script whose end is legal, whatever happens on the way."""
    dependences, best = Dependences(kernel), Script()
    for _ in range(4 * length):
        try:
            longer = best + random_script(
                rng, best.apply(kernel.schedule), rng.randint(1, 3), kinds
            )
        except StepError:
            continue
        if len(longer) <= length and dependences.is_legal(longer.apply(kernel.schedule)):
            best = longer
    return best


def conflicts(kernel, first, second, size):
    """The kinds and arrays of dependence that `second` would have on `first`, were it later."""
    sizes = {"N": size}
    accesses = {c.statement: c.accesses for c in kernel.computations}

    def touches(name, point):
        return [
            (a, [None if row is None else row.evaluate(point, sizes) for row in a.subscripts])
            for a in accesses[name]
            if a.guard.contains(point, sizes)
        ]

    return {
        ("anti" if not a.is_write else "output" if b.is_write else "flow", a.array)
        for (a, here), (b, there) in itertools.product(touches(*first), touches(*second))
        if a.array == b.array
        and (a.is_write or b.is_write)
        and all(x is None or y is None or x == y for x, y in zip(here, there, strict=True))
    }


def dependent_pairs(kernel, size):
    order = execution_order(kernel.schedule, size)
    return {
        pair: causes
        for pair in itertools.combinations(order, 2)
        if (causes := conflicts(kernel, *pair, size))
    }


def broken_by_brute_force(kernel, schedule, size):
    """The source, sink, kind and array of each dependence that is broken when N = size."""
    place = {instance: k for k, instance in enumerate(execution_order(schedule, size))}
    return {
        (first[0], second[0], *cause)
        for (first, second), causes in dependent_pairs(kernel, size).items()
        if place[first] > place[second]
        for cause in causes
    }


def date(schedule, instance, size):
    """The 2d+1 vector of an instance."""
    name, point = instance
    [piece] = [s for s in schedule if s.whole == name and s.instances.contains(point, {"N": size})]
    return [row.evaluate(point, {"N": size}) for row in piece.vector]
