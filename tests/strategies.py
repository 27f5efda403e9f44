"""Random schedules and scripts, for the property tests and the benchmarks."""

import itertools
from dataclasses import replace

from hypothesis import strategies as st

import recover
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.support.errors import StepError
from recover.transform.steps import REORDERINGS

ALL_KINDS = tuple(primitive.__name__ for primitive in REORDERINGS)
TILE_KINDS = ("Tile", "Stripmine", "Untile")
PIECE_KINDS = ("IndexSetSplit", "Collapse")
TREE_KINDS = ("Reorder", "Split", "Fuse")
AFFINE_KINDS = tuple(kind for kind in ALL_KINDS if kind not in TILE_KINDS + PIECE_KINDS)


def random_schedule(rng, count=None, depth=3, with_domains=True):
    """A program as someone might write it: `count` statements in nests of rectangular or
    triangular loops, each with its original schedule."""
    statements = []
    path = (-1,)
    for number in range(count or rng.randint(1, 5)):
        own_depth = rng.randint(0 if rng.random() < 0.1 else 1, depth)
        shared = rng.randint(0, min(len(path) - 1, own_depth))
        path = (*path[:shared], path[shared] + 1, *[0] * (own_depth - shared))
        rows = tuple(map(Row.atom, range(own_depth)))
        statements.append(Statement(f"S{number}", tuple("ijklmn"[:own_depth]), rows, path))
    if with_domains:
        statements = [replace(s, domain=_random_domain(rng, s.alpha)) for s in statements]
    return Schedule(("N",), tuple(statements))


def _random_domain(rng, iterators):
    constraints = []
    for level, iterator in enumerate(iterators):
        last = iterators[level - 1] if level and rng.random() < 0.25 else Row.atom("N") - 1
        constraints += [Constraint(iterator), Constraint(last - iterator)]
    return Domain.of(*constraints)


def random_step(rng, schedule, kind):
    """A step of that kind with arguments drawn from the schedule. It may well not apply."""
    statement = rng.choice(schedule.statements)
    level = rng.randrange(max(statement.depth, 1))
    loop, dimension = statement.beta[: level + 1], 2 * level + 1
    other = 2 * rng.randrange(max(statement.depth, 1)) + 1
    factor = rng.choice([-2, -1, 1, 1, 2, 3])
    names = _random_names(rng, schedule, statement)
    match kind:
        case "Reorder":
            parent = statement.beta[: rng.randint(0, statement.depth)]
            count = schedule.beneath(parent)[-1].beta[len(parent)] + 1
            arguments = parent, rng.sample(range(count), count)
        case "Split":
            arguments = (statement.beta[: level + 2],)
        case "Fuse" | "Parallel" | "Unparallel" | "Vectorize" | "Unvectorize":
            arguments = (loop,)
        case "Pack" | "Unpack":
            arguments = loop, rng.choice(["X", "m->data"])
        case "Unroll":
            arguments = loop, rng.randint(1, 3)
        case "Embed" | "Unembed":
            arguments = (names,)
        case "Reverse":
            arguments = names, dimension
        case "Grain" | "Densify":
            arguments = names, dimension, rng.randint(2, 3)
        case "Shift":
            arguments = names, dimension, factor, [rng.choice([-1, 1])] * (rng.random() < 0.25)
        case "Interchange":
            arguments = names, dimension, other
        case "Skew":
            arguments = names, dimension, other, factor
        case "Reshape":
            arguments = names, dimension, rng.randrange(max(len(statement.iterators), 1)), factor
        case "Tile":
            arguments = loop, [rng.choice([4, 8, 32]) for _ in range(rng.randint(2, 3))]
        case "Stripmine":
            arguments = loop, rng.choice([4, 8, 32])
        case "Untile":
            arguments = loop, rng.randint(1, 3)
        case "IndexSetSplit":
            arguments = names, f"{rng.choice([*statement.iterators, 'N'])} <= {rng.randint(1, 3)}"
        case "Collapse":
            arguments = ([statement.name.rpartition(".")[0]],)
    return getattr(recover, kind)(*arguments)


def _random_names(rng, schedule, statement):
    """One statement, all of one of its loops, or an odd few."""
    draw = rng.random()
    if draw < 0.4:
        return [statement.name]
    if draw < 0.8:
        loop = statement.beta[: rng.randint(1, max(statement.depth, 1))]
        return [s.name for s in schedule.beneath(loop)]
    chosen = {statement.name, *rng.choices(schedule.names, k=rng.randint(1, 3))}
    return [name for name in schedule.names if name in chosen]


def random_script(rng, schedule, length, kinds=ALL_KINDS):
    """Up to `length` steps that apply in turn, each of which changes the schedule."""
    steps = []
    for _ in range(40 * length):
        if len(steps) == length:
            break
        try:
            step = random_step(rng, schedule, rng.choice(kinds))
            after = step.apply(schedule)
        except StepError:
            continue
        if after != schedule:
            steps.append(step)
            schedule = after
    return recover.Script(steps)


def schedules(**options):
    return st.randoms(use_true_random=True).map(lambda rng: random_schedule(rng, **options))


@st.composite
def scripted(draw, kinds=ALL_KINDS, most_steps=5, **options):
    """A schedule, and a script that applies to it."""
    rng = draw(st.randoms(use_true_random=True))
    schedule = random_schedule(rng, **options)
    return schedule, random_script(rng, schedule, draw(st.integers(1, most_steps)), kinds)


def execution_order(schedule, size):
    """Every instance for N = size, in the order in which it runs: the tests' own oracle."""
    sizes = dict.fromkeys(schedule.parameters, size)
    dated = [
        ([row.evaluate(point, sizes) for row in s.vector], s.whole, point)
        for s in schedule
        for instances in [s.instances]
        for point in itertools.product(range(size), repeat=len(s.iterators))
        if instances.contains(point, sizes)
    ]
    return [(name, point) for _, name, point in sorted(dated)]
