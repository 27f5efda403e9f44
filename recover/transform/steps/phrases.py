"""Words for statements and loops, from which steps build their sentences."""

from collections.abc import Iterable, Sequence

from recover.poly.schedule import Statement
from recover.support.phrases import listing

_LONGEST_NAME = 30


def names(statements: Iterable[Statement]) -> str:
    return listing(statement.name for statement in statements)


def loop_name(statements: Sequence[Statement], level: int) -> str:
    """A loop goes by its rows: `i`, `2*t+i`, or `i|j` where its statements disagree."""
    rows = [(s.alpha[level], s.iterators) for s in statements]
    rows = [pair for pair in rows if pair[0].varies] or rows
    texts = list(dict.fromkeys(row.text(iterators) for row, iterators in rows))
    if len({(row - row.constant).text(iterators) for row, iterators in rows}) == 1:
        return min(texts, key=len)
    both = "|".join(texts)
    return both if len(texts) == 2 and len(both) <= _LONGEST_NAME else f"{texts[0]}|…"


def loop(statements: Sequence[Statement], level: int) -> str:
    """`loop i`, or `the run-once loop` for one whose rows are constants."""
    if any(statement.alpha[level].varies for statement in statements):
        return f"loop {loop_name(statements, level)}"
    return "the run-once loop"


def loop_of(statements: Sequence[Statement], level: int) -> str:
    return f"{loop(statements, level)} of {names(statements)}"
