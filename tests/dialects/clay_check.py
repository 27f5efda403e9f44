"""Whether an exported Clay script, interpreted, gives the dates that the script itself gives."""

import random

from tests.dialects.clay_interpreter import Clay, Part

SAMPLES = 16


def instances(statement, parameters):
    """Points all over the space: a Clay script transforms the scattering and ignores the domain."""
    rng = random.Random(statement.whole)

    def draw(names):
        return tuple(rng.randint(-9, 9) * rng.choice([1, 1, 11]) for _ in names)

    return [(draw(statement.iterators), draw(parameters)) for _ in range(SAMPLES)]


def clay_at(schedule):
    parts = []
    for s in schedule:
        dates, lost = {}, set()
        for point, values in instances(s, schedule.parameters):
            sizes = dict(zip(schedule.parameters, values, strict=True))
            dates[point, values] = [row.evaluate(point, sizes) for row in s.alpha]
            if not s.guard.contains(point, sizes):
                lost.add((point, values))
        parts.append(Part(s.whole, len(s.iterators), list(s.beta), dates, frozenset(lost)))
    return Clay(parts)


def clay_agrees(source, script, text):
    """Clay may keep innermost run-once loops that it cannot unembed, which add only zeros."""
    found, wanted = clay_at(source).run(text).result(), clay_at(script.apply(source)).result()
    return found.keys() == wanted.keys() and all(
        own == (*other, *[0] * (len(own) - len(other)))
        for instance in wanted
        for own, other in zip(found[instance], wanted[instance], strict=True)
    )
