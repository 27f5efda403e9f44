"""What opens a function of C, such as `double b = 2 * a;` or an early return, as statements.

It is no part of the loops. Where two functions open differently, the proof has to take them in.
"""

from dataclasses import replace

from recover.analysis.shape import checked, to_schedule
from recover.equivalence.interfaces import interface_of
from recover.frontends.c.preprocessor import SCOP
from recover.frontends.c.reader import read_with_opening
from recover.poly.flat import FlatSchedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.origin import Words
from recover.poly.scop.reading import Scop, Stage
from recover.support.names import fresh

_Lines = list[tuple[Words, int]]


def with_openings(source: Kernel, target: Scop) -> tuple[Kernel, Scop] | None:
    """Both sides, from the first declaration in which they differ. Statements keep their names."""
    first, second = _unlike_openings(source, target)
    if not (first or second):
        return None
    wider = _read_again(target, second[0][1]) if second else target
    kernel = _named_like(source, _read_again(source, first[0][1])) if first else source
    if not (wider and kernel):
        return None
    return kernel, _in_place_of(target, wider)


def with_early_returns(source: Kernel, target: Scop) -> Scop | None:
    """The target, with the early returns that the source lacks as guards of its loops."""
    lines = (line for words, line in _unlike_openings(source, target)[1] if words[0] == "if")
    wider = (line := next(lines, None)) and _read_again(target, line)
    return _in_place_of(target, wider) if wider else None


def _in_place_of(target: Scop, wider: Scop) -> Scop:
    return replace(wider, name=target.name, may_reassociate=target.may_reassociate)


def _unlike_openings(source: Kernel, target: Scop) -> tuple[_Lines, _Lines]:
    own, other = _opening(source), _opening(target)
    same = (k for k in range(min(len(own), len(other)), -1, -1) if _part_at(own, other, k))
    return own[(common := next(same)) :], other[common:]


def _opening(side: Kernel | Scop) -> _Lines:
    code = [*interface_of(side).code]
    return code[: next((k for k, (words, _) in enumerate(code) if words[-1] == SCOP), 0)]


def _part_at(own: _Lines, other: _Lines, count: int) -> bool:
    """Whether both begin with the same `count` declarations, and then with a new line."""
    is_same = [words for words, _ in own[:count]] == [words for words, _ in other[:count]]
    return is_same and not any(
        0 < count < len(side) and side[count - 1][1] == side[count][1] for side in (own, other)
    )


def _read_again(side: Kernel | Scop, line: int) -> Scop | None:
    assert side.origin
    return side.origin.reading and read_with_opening(side.origin.text, side.origin.reading, line)


def _named_like(source: Kernel, wider: Scop | None) -> Kernel | None:
    """None unless it ends with just the source's statements."""
    own = FlatSchedule.of(source.schedule).statements
    if wider is None or (extra := len(wider.computations) - len(own)) < 0:
        return None
    flat, names = wider.stages[-1].flat, [s.name for s in own]
    names[:0] = (fresh(f"opening{k}", names) for k in range(extra))
    statements = [replace(s, name=name) for s, name in zip(flat.statements, names, strict=True)]
    computations = [replace(c, statement=n) for c, n in zip(wider.computations, names, strict=True)]
    is_alike = [(s.domain, c.body) for s, c in zip(own, source.computations, strict=True)] == [
        (s.domain, c.body) for s, c in zip(statements[extra:], computations[extra:], strict=True)
    ]
    flat = FlatSchedule(flat.parameters, tuple(statements))
    wider = replace(wider, stages=(Stage("", flat),), computations=tuple(computations))
    kernel = wider.kernel(to_schedule(checked(flat)))
    # The source may be meant for any value of its named sizes.
    context = source.context & kernel.for_any_size().context
    return replace(kernel, context=context) if is_alike else None
