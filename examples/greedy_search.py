"""A small search: take legal steps, two at a time, while they free a loop for threads."""

import sys
from collections.abc import Iterator

from recover import Checker, Parallel, Script

KERNEL = """
void relax(int n, double A[n][n]) {
  for (int i = 1; i < n; i++)
    for (int j = 1; j < n; j++)
      A[i][j] = (A[i - 1][j] + A[i][j - 1]) / 2;
}
"""


def neighbours(checker: Checker, script: Script) -> Iterator[Script]:
    for loop in script.apply(checker.kernel.schedule).loops():
        for step in checker.steps_at(loop, script, sizes=()):
            if step.kind in ("Interchange", "Skew", "Split"):
                yield script + Script([step])


def sequential_loops(checker: Checker, script: Script) -> int:
    """How many loops run outside any that could be parallel."""
    loops = script.apply(checker.kernel.schedule).loops()
    free = [x.path for x in loops if checker.is_legal(script + Script([Parallel(x.path)]))]
    return sum(not any(x.path[: len(path)] == path for path in free) for x in loops)


def main(source: str = KERNEL) -> None:
    checker, script = Checker(source), Script()
    while True:
        near = list(neighbours(checker, script))
        further = [other for one in near for other in neighbours(checker, one)]
        best = min([script, *near, *further], key=lambda each: sequential_loops(checker, each))
        if best is script:
            break
        script = best
    print(script)
    print(checker.check(script))


if __name__ == "__main__":
    main(*sys.argv[1:])
