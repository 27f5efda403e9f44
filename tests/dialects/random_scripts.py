"""Seeded scripts whose every step applies."""

import random

from recover.support.errors import StepError
from recover.transform import steps
from recover.transform.script import Script

EVERY_KIND = tuple(kind.__name__ for kind in steps.REORDERINGS)


def random_script(source, seed, length, kinds=EVERY_KIND, keep=lambda schedule: True):
    """Kinds are drawn first, so that those which seldom apply get their turn."""
    rng, chosen, schedule = random.Random(seed), [], source
    for kind in rng.choices(kinds, k=4 * length):
        for _ in range(12 * (len(chosen) < length)):
            try:
                step = getattr(steps, kind)(*_arguments(kind, schedule, rng))
                after = step.apply(schedule)
            except StepError:
                continue
            if keep(after):
                chosen.append(step)
                schedule = after
                break
    return Script(chosen)


def _arguments(kind, schedule, rng):
    s = rng.choice(schedule.statements)
    path = s.beta[: rng.randint(0, s.depth + 1)]
    pool = rng.choice([schedule.statements, schedule.beneath(path)])
    names = sorted({s.name, *(other.name for other in pool if rng.random() < 0.5)})
    first, second = (2 * rng.randrange(max(s.depth, 1)) + 1 for _ in range(2))
    factor = rng.choice([-2, -1, 1, 3])
    children = len({other.beta[: len(path) + 1] for other in schedule.beneath(path)})
    weights = [rng.choice([0, 0, 0, 1, -1]) for _ in schedule.parameters]
    iterator = rng.choice(s.iterators or ["i"])
    bound = rng.choice(["1", "2", f"{rng.choice(schedule.parameters or [4])} - 2"])
    return {
        "Reorder": (path, rng.sample(range(children), children)),
        "Split": (path,),
        "Fuse": (path,),
        "Embed": (names,),
        "Unembed": (names,),
        "Reverse": (names, first),
        "Grain": (names, first, rng.choice([2, 6])),
        "Densify": (names, first, rng.choice([2, 3])),
        "Shift": (names, first, factor, weights),
        "Interchange": (names, first, second),
        "Skew": (names, first, second, factor),
        "Reshape": (names, first, rng.randrange(3), factor),
        "Tile": (path, rng.choices([2, 3, 4], k=rng.randint(2, 3))),
        "Stripmine": (path, rng.choice([2, 4])),
        "Untile": (path, rng.randint(1, 3)),
        "IndexSetSplit": (names, f"{iterator} {rng.choice(['<=', '>'])} {bound}"),
        "Collapse": ([s.name.rpartition(".")[0] or s.name],),
    }[kind]
