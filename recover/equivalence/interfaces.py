"""Two programs can have the same loops and still differ: in their arguments, data or other code."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, zip_longest

from recover.analysis.dataflow import is_set_before_use, leave_alike
from recover.equivalence.renaming import (
    array_renamings,
    as_values,
    parameter_renamings,
    renamed_array,
)
from recover.poly.row import Row
from recover.poly.schedule import Statement
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.kernel import Kernel, ranks_of
from recover.poly.scop.origin import Interface, Local, Words
from recover.poly.scop.reading import Scop
from recover.support.errors import Location
from recover.support.phrases import listing

_PARAMETER_GUESSES = 2


class OtherText(Doubt):
    """The loops are what they were read as, but the text around them is not the source's."""


def interface_of(side: Kernel | Scop) -> Interface:
    assert side.origin and side.origin.interface
    return side.origin.interface


def _interfaces(source: Kernel, target: Scop) -> tuple[Interface | None, Interface, bool]:
    """That of each side, and whether they are in one language."""
    assert target.origin and target.origin.interface
    own = source.origin.interface if source.origin else None
    is_alike = source.origin is not None and source.origin.notation == target.origin.notation
    return own, target.origin.interface, is_alike


def _by_position(source: Kernel, target: Scop) -> dict[str, str]:
    own, other, is_alike = _interfaces(source, target)
    if own is None or not is_alike or len(own.arguments) != len(other.arguments):
        return {}
    return dict(zip(other.arguments, own.arguments, strict=True))


def renamings(source: Kernel, target: Scop) -> Iterator[dict[str, str]]:
    """Ways to give the target's variables the source's names. Arguments go by position."""
    given = _by_position(source, target)
    own = [name for name in source.parameters if name not in given.values()]
    named = dict(target.origin.surroundings.named_sizes) if target.origin else {}
    others = [p for p in target.stages[-1].flat.parameters if p not in given and p not in named]
    guesses = list(islice(parameter_renamings(own, others), _PARAMETER_GUESSES))
    for k, sizes in enumerate(guesses):
        if sizes not in guesses[:k]:
            for names in array_renamings(source, target, given | sizes):
                kept = [name for name in (*others, *named) if name not in names]
                if not set(kept) & set(names.values()):  # Two variables must not become one.
                    yield names


def sizes(source: Kernel, target: Scop, names: Mapping[str, str]) -> dict[int | str, Row]:
    """A named size of the target stays a name only if the source gives it that value too."""
    assert target.origin
    values = as_values({p: names[p] for p in target.stages[-1].flat.parameters if p in names})
    named = set(target.origin.surroundings.named_sizes) - set(source.named_sizes)
    return values | {name: Row.number(value) for name, value in named}


def differences(
    source: Kernel, target: Scop, names: Mapping[str, str], sizes: Mapping[int | str, Row]
) -> Iterator[Doubt | Assumption]:
    """What the loops do not show. `target` is as it was read, to be given `names` and `sizes`."""
    own, other, is_alike = _interfaces(source, target)
    assert target.origin
    file, given = target.origin.text.name, _by_position(source, target)
    used = (*ranks_of(target.computations), *target.stages[-1].flat.parameters)
    # A size that the target derives may have any name, where its derivation can be compared.
    free = other.temporaries.difference(() if is_alike else target.stages[-1].flat.parameters)
    guessed = [
        name
        for name in used
        if name not in given and name not in free and names.get(name, name) != name
    ]
    if guessed:
        pairs = listing(f"{name} is {names[name]}" for name in guessed)
        if is_alike:
            yield Doubt(f"the target would match if {pairs}, but those are apart", Location(file))
        yield Assumption("same-work", tuple(guessed), f"the target's {pairs}")
    if own is None:
        return
    for name in ranks_of(target.computations):
        ours, theirs = names.get(name, name) in own.temporaries, name in other.temporaries
        is_new = names.get(name, name) not in (*ranks_of(source.computations), *own.arguments)
        if not (theirs and is_new) and (theirs > ours or (is_alike and ours != theirs)):
            cause = f"{name} can be seen outside the loops on one side, but not on the other"
            yield Doubt(cause, Location(file))
    if not is_alike:
        yield Assumption("same-work", (), "variables of one name start with the same values")
        return
    if own.arguments != other.arguments and not given:
        yield Assumption("same-work", (), "arguments of one name get the same value")
    same = {*_same_shapes(source, target, names, sizes)}
    for name in unlike_declarations(own, other, names):
        if name not in same:
            yield OtherText(f"{name} has another type, shape or definition here", Location(file))
    yield from _other_code(own, other, names, file)
    yield from (OtherText(*doubt) for doubt in (own.doubt, other.doubt) if doubt)
    for counter in _differing_counters(source, target, names, sizes):
        cause = f"{counter} may be read after the loops, and the two leave other values in it"
        yield OtherText(cause, Location(file))


def unlike_declarations(
    own: Interface, other: Interface, names: Mapping[str, str]
) -> Iterator[str]:
    """In the target's names."""
    declared = dict(own.declarations)
    for name, words in other.declarations:
        words = _respelled(words, names) if name.isidentifier() else words
        if declared.get(names.get(name, name), words) != words:
            yield name


def _same_shapes(
    source: Kernel, target: Scop, names: Mapping[str, str], sizes: Mapping[int | str, Row]
) -> Iterator[str]:
    """`A[i][j]` of `double A[n][m]` is `A[i * m + j]` of `double *A`."""
    own, other, _ = _interfaces(source, target)
    assert own
    ours = {array.name: array for array in source.arrays if array.name in dict(own.contiguous)}
    elsewhere = {word for words, _ in own.code for word in words}
    for array in target.arrays:
        new = renamed_array(array, sizes, names)
        if array.name in dict(other.contiguous) and (old := ours.get(new.name)):
            rows = old.extents[1:]
            is_same = (old.element, rows) == (new.element, new.extents[1:])
            if is_same and None not in rows and old.name not in elsewhere:
                yield array.name


def _other_code(
    own: Interface, other: Interface, names: Mapping[str, str], file: str
) -> Iterator[Doubt]:
    for (ours, _), (theirs, line) in zip_longest(own.code, other.code, fillvalue=((), 0)):
        if ours != _respelled(theirs, names):
            cause = "the code around the loops is not the source's, and only loops are compared"
            yield OtherText(cause, Location(file, line, 1))


def _respelled(words: Words, names: Mapping[str, str]) -> Words:
    return tuple(names.get(word, word) for word in words)


def _differing_counters(
    source: Kernel, target: Scop, names: Mapping[str, str], sizes: Mapping[int | str, Row]
) -> Iterator[str]:
    assert source.origin and target.origin
    exits: dict[str, tuple[list[Statement], list[Statement]]] = defaultdict(lambda: ([], []))
    for s in source.origin.surroundings.exits:
        exits[s.iterators[-1]][0].append(s)
    for s in target.origin.surroundings.exits:
        counter = names.get(s.iterators[-1], s.iterators[-1])
        exits[counter][1].append(replace(s, domain=s.instances.substitute(sizes)))
    return (name for name, sides in exits.items() if not leave_alike(*sides, source.context))


def premises_of(source: Kernel, target: Scop) -> list[Doubt | Assumption]:
    """What the reading of the target rests on, whatever its statements turn out to be."""
    further = (a for a in target.assumptions if a.kind != "no-overlap" or not source.assumptions)
    return [*target.doubts, *_unset_locals(target), *further]


def _unset_locals(target: Scop) -> Iterator[Doubt]:
    """The model has one variable for all iterations, and would hand on what the program loses."""
    assert target.origin and target.origin.interface
    accesses = {c.statement: c.accesses or () for c in target.computations}
    kept = (
        Local(name, loop.position // 2 + 1, loop.statements)
        for loop in target.origin.interface.marked
        for name in sorted(loop.kept)
    )
    for local in (*target.origin.interface.locals, *kept):
        if not is_set_before_use(local, target.stages[0].flat, accesses):
            cause = f"{local.name} may be read before it is set"
            yield Doubt(cause, Location(target.origin.text.name))


def threaded(target: Scop) -> Iterator[tuple[str, bool]]:
    """The variables that a marked loop writes, each with whether that loop declares it."""
    assert target.origin and target.origin.interface
    accesses = {c.statement: c.accesses or () for c in target.computations}
    declared = () if target.holds_source else target.origin.interface.locals
    marked = target.origin.interface.marked
    for s in target.stages[-1].flat.statements:
        levels = {m.level for piece in s.pieces for m in piece.marks if m.is_concurrent}
        for name in {access.array for access in accesses.get(s.name, ()) if access.is_write}:
            depths = [
                own.depth for own in declared if own.name == name and s.name in own.statements
            ]
            open_ = levels - {
                loop.position
                for loop in marked
                if s.name in loop.statements and name in loop.folded
            }
            yield from ((name, level < 2 * min(depths, default=0)) for level in open_)
