"""Obligations 2 and 6 where calls of the C library are read as arrays and loops."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from recover.check.alignment import Part
from recover.check.context import example, parameters
from recover.check.footprints import image
from recover.check.pairs import Program
from recover.check.skeletons import place_of
from recover.ir import walk
from recover.ir.calls import outside_variables, reached
from recover.ir.extract.model import Outline
from recover.ir.nodes import Call, Const, Var
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop.assumptions import Assumption
from recover.poly.scop.mismatch import UnmatchedError, spelled_sizes
from recover.support.errors import InputError
from recover.support.phrases import listing


def library_assumptions(
    source: Program, ours: Outline, theirs: Outline, parts: list[Part]
) -> Iterator[Assumption]:
    """Allocations succeed, sizes do not overflow, and nothing else needs a static array."""
    if ours.library.is_for_target:
        raise UnmatchedError("the source is read as only a target may be")
    for side in (ours, theirs):
        _need_one_scop(side)
    if theirs.library.copies or theirs.library.buffers:
        for part in parts:
            _need_natural_counts(part)
            _need_natural_sizes(part, {b.var for b in theirs.library.buffers if b.must_succeed})
    buffers = *theirs.library.buffers, *ours.library.buffers
    if names := _names(buffer.var for buffer in buffers if not buffer.is_on_stack):
        yield Assumption("condition", names, f"there is memory for {listing(names)}")
    if names := _names(buffer.var for buffer in theirs.library.buffers if buffer.is_on_stack):
        message = f"the stack has room for all that alloca takes for {listing(names)}"
        yield Assumption("condition", names, message)
    if names := _names(buffer.var for buffer in theirs.library.buffers if buffer.may_leak):
        message = f"it does no harm that the target may never free {listing(names)}"
        yield Assumption("condition", names, message)
    if statics := [static for static, _ in theirs.library.statics]:
        _need_no_namesake(source, statics, theirs.function.name)
    if names := _names(static for static in statics if not static.is_thread_local):
        message = f"no other thread uses the static {listing(names)} during the call"
        yield Assumption("condition", names, message)
    names = _names(buffer.var for buffer in buffers if buffer.may_overflow)
    calls = map(_name, (*theirs.library.overflowing, *ours.library.overflowing))
    if sized := [*names, *dict.fromkeys(f"each {name}" for name in calls)]:
        yield Assumption("no-wrap", names, f"the size of {listing(sized)} does not overflow")


def _names(variables: Iterator[Var]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(var.name for var in variables))


def _name(call: Call) -> str:
    return call.callee.removeprefix("__builtin_")


def _need_one_scop(side: Outline) -> None:
    """Only there are the bounds of an array checked, and that it is set before it is read."""
    library = side.library
    for var in chain((b.var for b in library.buffers), (local for _, local in library.statics)):
        users = [model for model in side.models if var in walk.variables(model.region.body)]
        if not users or any(var not in m.declared or var in m.live_out for m in users):
            cause = f"not all of the code that uses {var.name} can be read as one SCoP"
            raise UnmatchedError(cause, place_of(var))


def _need_natural_counts(part: Part) -> None:
    """That a count such as `n - m` is not negative may be assumed only against negative sizes."""
    both, workspace = part.both, part.both.workspace
    source, target = both.source, both.target
    needed = target.no_wrapping.without_type_bounds().substitute(both.values)
    facts = target.facts.substitute(both.values)
    with workspace.query("whether a count can be negative"):
        given = parameters(workspace, source.facts & source.condition)
        given &= parameters(workspace, facts) & parameters(workspace, source.in_rows())
        for name in workspace.parameters:
            usual = Constraint(Row.atom(name))
            if isinstance(value := source.parameters.get(name), Const):
                usual = Constraint(Row.atom(name) - int(value.value), is_equality=True)
            if not (narrower := given & parameters(workspace, Domain.of(usual))).is_empty():
                given = narrower
        if not (failing := given - parameters(workspace, needed)).is_empty():
            when = spelled_sizes(sizes := example(failing))
            cause = (
                f"a count of the target is negative or wraps around when {when};"
                " test for that first, or rule it out with --assume"
            )
            raise UnmatchedError(cause, place_of(target.region), (sizes,))


def _need_natural_sizes(part: Part, needed: set[Var]) -> None:
    """An allocation of `n - 2` elements is sure to fail at `n = 1`, which the target notices."""
    both, workspace = part.both, part.both.workspace
    positive = [Constraint(Row.atom(name) - 1) for name in workspace.parameters]
    for own in (own for own in both.target.extents if own.var in needed):
        if own.row is None:
            continue
        where = (own.domain & Domain.of(Constraint(-own.row - 1))).substitute(both.values)
        with workspace.query("whether an allocation must fail"):
            failing = image(
                workspace, own.depth, (), where & part.context.domain & Domain.of(*positive)
            )
            if not failing.is_empty():
                when = spelled_sizes(sizes := example(failing))
                cause = f"the size of {own.var.name} is negative when {when}; test for that first"
                raise UnmatchedError(cause, place_of(own.var), (sizes,))


def _need_no_namesake(source: Program, statics: list[Var], target: str) -> None:
    """A function that is the same in both files could read what the target leaves there."""
    module, used = source.module, outside_variables(reached(*source))
    are_private = all(static.owner == target for static in statics)
    for name in () if are_private else module.functions:
        with suppress(InputError):
            if name in module.own or not name.startswith("_"):
                used += outside_variables(reached(module, module.functions[name]))
    for var in used:  # It grows by what their first values point to.
        values = (value for _, value in var.initial or ())
        used += [own for value in values for own in walk.variables(value) if own not in used]
    for static in statics:
        if any(var.outlives_call and var.name == static.name for var in used):
            cause = f"the source has {static.name} too, so it may keep values for later calls"
            raise UnmatchedError(cause, place_of(static))
