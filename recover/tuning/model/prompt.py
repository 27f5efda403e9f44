"""What a language model is told: the steps, the kernel, and examples from the library."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import islice

from recover.analysis.findings import Dependence
from recover.analysis.sizes import spelled
from recover.poly.schedule import Loop
from recover.transform import steps
from recover.tuning.library.entries import Entry
from recover.tuning.library.retrieval import matches
from recover.tuning.planner import Problem

_STEPS: tuple[type[steps.Step], ...] = (
    steps.Interchange, steps.Skew, steps.Shift, steps.Reverse, steps.Split, steps.Fuse,
    steps.Reorder, steps.Tile, steps.Parallel, steps.Vectorize, steps.Unroll,
)  # fmt: skip
_EXAMPLES = 2
_MOST_DEPENDENCES = 40
_RULES = """\
You make loop nests fast by writing scripts of loop transformations.
A statement's schedule is [b0 loop b1 loop b2 ...]. The numbers b0, b1, ... are its path in the tree
of loops, so [0] is the first outermost loop and [0, 1] is the second thing in it. Loops are the
dimensions 1, 3, 5, ... Paths and dimensions are those of the schedule that a step meets.
To unroll and jam, tile by 4, interchange the small loops to the inside, and Unroll them by 4.
Answer with one script in a block between ``` lines, one step to a line. The steps are:
"""


def instructions() -> str:
    return _RULES + "\n".join(map(_manual, _STEPS))


def _manual(step: type[steps.Step]) -> str:
    arguments = ", ".join(field.name for field in fields(step))
    return f"{step.__name__}({arguments}): {' '.join((inspect.getdoc(step) or '').split())}"


def question(problem: Problem, entries: Sequence[Entry]) -> str:
    kernel = problem.kernel
    lines = [line for entry in _examples(problem, entries) for line in _example(entry)]
    lines += ["The loops to make fast:", str(kernel.schedule)]
    lines += (f"{c.statement}: {c.text}" for c in kernel.computations)
    lines += ["Dependences:", *map(_dependence, islice(problem.dependences, _MOST_DEPENDENCES))]
    lines.append(
        f"With {spelled(problem.sizes) or 'these sizes'} and {problem.threads} thread(s), they take"
        f" {milliseconds(problem.source_seconds)}. Write a script that makes them faster."
    )
    return "\n".join(lines)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.2f} ms"


def _examples(problem: Problem, entries: Sequence[Entry]) -> list[Entry]:
    nests = (child for child in problem.kernel.schedule.tree().children if isinstance(child, Loop))
    deepest = sorted(nests, key=lambda nest: -max(s.depth for s in nest.statements))[:1]
    found = (
        match for n in deepest for match in matches(problem.dependences, n.statements, entries)
    )
    return [match.entry for match in islice(found, _EXAMPLES)]


def _example(entry: Entry) -> Iterator[str]:
    yield from ("An example of loops like yours:", str(entry.loops))
    yield from (f"{features.name}: {features.text}" for features in entry.statements)
    yield f"This script made them {f'{entry.gain} times ' if entry.gain else ''}faster:"
    yield from ("```", str(entry.script), "```", "")


def _dependence(dependence: Dependence) -> str:
    def span(low: int | None, high: int | None) -> str:
        ends = ["" if end is None else str(end) for end in (low, high)]
        return ends[0] if ends[0] == ends[1] != "" else "..".join(ends)

    vectors = (f"({', '.join(span(*each) for each in v)})" for v in dependence.distances)
    head = f"{dependence.source} -> {dependence.sink}, {dependence.kind} on {dependence.array}"
    return f"{head}, at distances {' '.join(vectors)}"
