"""A script as Clay's calls.

Clay picks statements by a prefix of their β, counts loops from 1, and *subtracts* where our steps
add. It changes a scattering relation by substituting in its columns, so the few steps that would
leave that relation with another meaning than our rows are refused.
"""

from collections.abc import Iterable, Iterator, Sequence

from recover.dialects.clay.state import LoopNames, Made, NoCallError, Relations, Unions
from recover.poly.row import Row
from recover.poly.schedule import Path, Schedule, Statement
from recover.support.errors import CheckFailedError
from recover.transform import steps
from recover.transform.script import Script
from recover.transform.steps import Step
from recover.transform.steps.base import select
from recover.transform.steps.rows import RowStep, dimension_of

_LARGEST_INT = 2**31 - 1


def export(source: Schedule, script: Script, longest_name: int = 1) -> str:
    """For an OpenScop file that has the source's β's and parameters, and such `<scatnames>`."""
    lines = [f"# parameters: {', '.join(source.parameters)}"] if source.parameters else []
    translator = _Translator(source, longest_name)
    state = next(script.trace(source))
    for number, step in enumerate(script, 1):
        try:
            lines.append(f"# {number}. {step}")
            for taken in translator.relations.as_clay_takes(step, state):
                lines += translator.calls(taken, state)
                state = taken.apply(state)
        except NoCallError as why:
            raise CheckFailedError(
                f"step {number}, {step}, cannot be expressed in Clay: {why};"
                " --to transform --ops recover takes every script"
            ) from None
    return "".join(f"{line}\n" for line in lines)


class _Translator:
    def __init__(self, source: Schedule, longest_name: int) -> None:
        self._parameters = source.parameters
        # Statements whose relation in Clay defines one loop in terms of another.
        self._entangled = {s.whole for s in source if any(row.floors() for row in s.alpha)}
        self.relations, self._unions = Relations(source), Unions(source)
        self._names = LoopNames(max(s.depth for s in source), longest_name)

    def calls(self, step: Step, before: Schedule) -> Iterator[str]:
        match step:
            case steps.Reorder():
                yield _call("reorder", step.beta, step.places)
            case steps.Fuse():
                self._unions.need_last_child(before, tuple(step.beta))
                yield _call("fuse", step.beta)
            case steps.Split():
                *loop, first = step.beta
                yield _call("split", [*loop, first - 1], len(loop))
            case steps.Embed():
                for statement in select(before, step.statements):
                    self.relations.loops[statement.name].append(Made.EMBEDDED)
                    yield _call("embed", statement.beta)
            case steps.Unembed():
                for statement in select(before, step.statements):
                    self.relations.loops[statement.name].pop()
                    yield _call("unembed", statement.beta)
            case RowStep():
                yield from self._row_calls(step, before, select(before, step.statements))
            case steps.Stripmine():
                yield from self._stripmine(step, before)
            case steps.Tile():
                yield from self._each(_as_stripmines(step, before), before)
            case steps.Untile():
                yield from self._untile(step, before)
            case steps.IndexSetSplit():
                for statement in select(before, step.statements):
                    single = steps.IndexSetSplit([statement.name], step.condition)
                    yield from self._cut(single, before)
                    before = single.apply(before)
            case steps.Collapse():
                kept = set(before.names)
                for name in [name for name in step.apply(before).names if name not in kept]:
                    yield from self._join(name, before)
                    before = steps.Collapse([name]).apply(before)
            case _:
                raise NoCallError("it has no such call")

    def _each(self, simpler: Iterable[Step], before: Schedule) -> Iterator[str]:
        for step in simpler:
            yield from self.calls(step, before)
            before = step.apply(before)

    def _stripmine(self, step: steps.Stripmine, before: Schedule) -> Iterator[str]:
        members, depth = before.beneath(tuple(step.beta)), len(step.beta)
        self._entangled.update(s.whole for s in members)
        self.relations.stripmine(members, depth - 1)
        # The loop needs a name. `embed` adds none, but this does.
        while len(self._names) < depth:
            yield from (
                _call("stripmine", step.beta[:1], 1, 2),
                _call("linearize", step.beta[:1], 1),
            )
            self._names.stripmine(1)
        yield _call("stripmine", step.beta, depth, step.size)
        self._names.stripmine(depth)

    def _row_calls(self, step: RowStep, before: Schedule, chosen: list[Statement]) -> Iterator[str]:
        depth = step.level + 1
        other = step.other // 2 + 1 if isinstance(step, steps.Interchange | steps.Skew) else depth
        change = self.relations.swap if isinstance(step, steps.Interchange) else self.relations.use
        change(chosen, depth - 1, other - 1)

        def on(
            statements: list[Statement], name: str, *arguments: int | Sequence[int]
        ) -> list[str]:
            prefixes = _prefixes(before, statements, max(depth, other))
            return [_call(name, prefix, depth, *arguments) for prefix in prefixes]

        if isinstance(step, steps.Grain | steps.Densify):
            _need_no_floor((s.alpha[step.level] for s in chosen), "it cannot scale a tile loop")
        match step:
            case steps.Reverse():
                # Given a prefix, Clay checks the depth of statements that are not beneath it.
                yield from (_call("reverse", s.beta, depth) for s in chosen)
            case steps.Grain():
                self.relations.grain(chosen)
                yield from on(chosen, "grain", step.factor)
            case steps.Densify():
                for statement in chosen:
                    yield from self._densify(statement, depth, step.factor)
            case steps.Shift():
                offset = Row.of(dict(zip(before.parameters, step.weights, strict=False)))
                yield from on(chosen, "shift", *self._shift_by(offset + step.amount))
            case steps.Interchange():
                yield from on(chosen, "interchange", other, 0)
            case steps.Reshape() if step.factor:
                yield from on(chosen, "reshape", step.iterator + 1, -step.factor)
            case steps.Skew() if step.factor:
                self._entangled.update(s.whole for s in chosen)
                yield from on([s for s in chosen if s.iterators], "skew", other, -step.factor)
                for s in (s for s in chosen if not s.iterators):
                    _need_no_floor([s.alpha[other - 1]], f"it cannot skew {s.name} by a tile loop")
                    yield from on([s], "shift", *self._shift_by(s.alpha[other - 1] * step.factor))

    def _densify(self, statement: Statement, depth: int, factor: int) -> Iterator[str]:
        """Clay's `densify` divides by the gcd that it finds in the relation, and never by 0."""
        row, beta = statement.alpha[depth - 1], statement.beta
        if statement.whole in self._entangled:
            change = row.divided(factor) - row
            for k in range(len(statement.iterators)):
                if weight := change.weight(k):
                    yield _call("reshape", beta, depth, k + 1, -weight)
                    change -= Row.atom(k) * weight
            if change:
                yield _call("shift", beta, depth, *self._shift_by(change))
        elif row:
            yield _call("densify", beta, depth)
            if row.content > factor:
                self.relations.grain([statement])
                yield _call("grain", beta, depth, row.content // factor)

    def _shift_by(self, offset: Row) -> tuple[list[int], int]:
        weights = [-weight for weight in self._parameter_weights(offset)]
        return weights if any(weights) else [], -offset.constant

    def _parameter_weights(self, row: Row) -> list[int]:
        for atom in row.atoms():
            if isinstance(atom, str) and atom not in self._parameters:
                raise NoCallError(f"{atom} is not a parameter of the source")
        return [row.weight(name) for name in self._parameters]

    def _untile(self, step: steps.Untile, before: Schedule) -> Iterator[str]:
        level, members = len(step.beta) - 1, before.beneath(tuple(step.beta))
        for s in members:
            tiles = s.alpha[level : level + step.count]
            others = s.alpha[:level] + s.alpha[level + step.count :]
            if (
                not all(row.varies for row in tiles)
                and Made.TILE in self.relations.loops[s.name][level + step.count :]
            ):
                raise NoCallError(f"it cannot tell which loop of {s.name} this is the tile loop of")
            if _floored(tiles) & _floored(others):
                raise NoCallError(f"another loop of {s.name} may be defined by a tile loop")
        for k in reversed(range(step.count)):
            loop, swap = (*step.beta, *[0] * k), _swap(members, level + k + 1, k)
            yield from self._each(swap, before)
            yield _call("linearize", loop, len(loop))
            self.relations.linearize(members, len(loop) - 1)
            self._names.linearize(len(loop), before.beneath(loop))
            before = Script([*swap, steps.Untile(loop, 1)]).apply(before)
            yield from self._each(swap := _swap(members, level + k, k), before)
            before = Script(swap).apply(before)

    def _cut(self, step: steps.IndexSetSplit, before: Schedule) -> Iterator[str]:
        """`iss` cuts all statements of a loop, so one that has neighbours borrows a loop."""
        [s] = select(before, step.statements)
        pieces = [f"{s.name}.0", f"{s.name}.1"]
        if not s.iterators:
            raise NoCallError(f"it cannot cut {s.name}, which has no iterator")
        if not s.depth or len(before.beneath(s.beta[:-1])) > 1:
            apart = [steps.Split((*s.beta, 1)), steps.Unembed(pieces)]
            yield from self._each([steps.Embed([s.name]), step, *apart], before)
            return
        # The part that meets the inequality stays first in the union, and goes second in the loop.
        condition, loop = _inequality(step.apply(before)[pieces[0]]), s.beta[:-1]
        inputs = [condition.weight(k) for k in range(len(s.iterators))]
        parts = [[0], inputs, self._parameter_weights(condition), [condition.constant]]
        self._unions.need_last_child(before, loop)
        self._unions.cut(s)
        self.relations.loops |= {piece: [*self.relations.loops[s.name]] for piece in pieces}
        yield f"iss([{_numbers(loop)}], {{{'|'.join(map(_numbers, parts))}}});"
        yield _call("reorder", loop, [1, 0])

    def _join(self, name: str, before: Schedule) -> Iterator[str]:
        first = before[f"{name}.0"]
        _inequality(first)
        if first.depth and len(before.beneath(first.beta[:-1])) == 2:
            self._unions.need_last_child(before, first.beta[:-1])
            self._unions.join(name)
            self.relations.loops[name] = self.relations.loops[first.name]
            yield _call("collapse", first.beta[:-1])
            return
        together = [steps.Embed([first.name, f"{name}.1"]), steps.Fuse(first.beta)]
        yield from self._each([*together, steps.Collapse([name]), steps.Unembed([name])], before)


def _as_stripmines(tile: steps.Tile, before: Schedule) -> Iterator[Step]:
    """Each row in turn is swapped to the front of the point loops, strip-mined and swapped back."""
    level, members = len(tile.beta) - 1, before.beneath(tuple(tile.beta))
    for k, size in enumerate(tile.sizes):
        yield from _swap(members, level + k, k)
        yield steps.Stripmine((*tile.beta, *[0] * k), size)
        yield from _swap(members, level + k + 1, k)


def _swap(members: Sequence[Statement], level: int, distance: int) -> list[Step]:
    dimensions = dimension_of(level), dimension_of(level + distance)
    return [steps.Interchange([s.name for s in members], *dimensions)] if distance else []


def _prefixes(schedule: Schedule, chosen: Sequence[Statement], depth: int) -> list[Path]:
    """The fewest β prefixes, none shorter than `depth`, that pick just these statements."""
    names = {s.name for s in chosen}
    shared = {s.beta[:end] for s in schedule if s.name not in names for end in range(s.depth + 1)}
    own = (
        next(s.beta[:end] for end in range(depth, s.depth + 2) if s.beta[:end] not in shared)
        for s in chosen
    )
    return sorted(set(own))


def _inequality(piece: Statement) -> Row:
    """The row that is at least 0 just where a piece's last cut holds."""
    match piece.cuts[-1].parts:
        case [[constraint]] if not constraint.is_equality and not constraint.row.floors():
            return constraint.row
    raise NoCallError("it cuts a statement only by one affine inequality")


def _floored(rows: Iterable[Row]) -> set[int]:
    """The iterators that stand within floors."""
    floors = (floor for row in rows for floor in row.floors())
    return {atom for floor in floors for atom in floor.numerator.atoms() if isinstance(atom, int)}


def _need_no_floor(rows: Iterable[Row], why: str) -> None:
    if any(row.floors() for row in rows):
        raise NoCallError(why)


def _numbers(values: Sequence[int]) -> str:
    if any(abs(value) > _LARGEST_INT for value in values):
        raise NoCallError("its numbers have 32 bits")
    return ",".join(map(str, values))


def _call(name: str, *arguments: int | Sequence[int]) -> str:
    words = (_numbers([a]) if isinstance(a, int) else f"[{_numbers(a)}]" for a in arguments)
    return f"{name}({', '.join(words)});"
