"""A PyDSL file: its kernels, and what their sequences make of them."""

from collections import defaultdict
from collections.abc import Iterator

from recover.dialects.modules import Transformation
from recover.dialects.polymorphous.reader import validator_as_written
from recover.dialects.polymorphous.validator import Handle, Tagged
from recover.dialects.pydsl.sequence import ROOT, directives_of
from recover.equivalence.kernels import kernel_of
from recover.equivalence.scops import picked
from recover.frontends.pydsl.kernels import Compiled, kernels_in
from recover.frontends.pydsl.payload import Payload, read_kernel
from recover.poly.scop.reading import ReadOptions, Scop
from recover.support.errors import InputError, Location, Text
from recover.support.phrases import listing
from recover.transform.script import Script


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    """A SCoP for each kernel; with a sequence, one that holds both its start and its result."""
    return tuple(
        _transformation(kernel).both_sides() if kernel.sequence else read_kernel(kernel).scop
        for kernel in kernels_in(text, options)
    )


def transformation_in(text: Text, options: ReadOptions) -> Transformation | None:
    """That of the one kernel with a sequence, if there is any."""
    kernels = kernels_in(text, options)
    chosen = picked([Scop(kernel.function.node.name, ()) for kernel in kernels], options)
    found = [kernels[k] for k in chosen if kernels[k].sequence]
    if len(found) > 1:
        names = listing(kernel.function.node.name for kernel in found)
        raise InputError(f"{names} have sequences; pick one with --function", Location(text.name))
    return _transformation(found[0]) if found else None


def _transformation(compiled: Compiled) -> Transformation:
    assert compiled.sequence
    payload = read_kernel(compiled)
    kernel, sites = kernel_of(payload.scop), payload.sites
    tags = {name: payload.tags[site.place] for name, site in sites.items()}
    depths = [(name, len(site.scope.loops)) for name, site in sites.items()]
    validator = validator_as_written(kernel.schedule, [*_tagged(payload)], tags, depths)
    assert validator is not None
    validator.run(ROOT, directives_of(compiled.sequence))
    notes = (*compiled.notes, *validator.notes)
    return Transformation(payload.scop, kernel, Script(validator.steps), notes, validator)


def _tagged(payload: Payload) -> Iterator[Tagged]:
    """A loop stands for the statements in it, and a value for the first that it feeds."""
    within: dict[int, set[str]] = defaultdict(set)
    levels: dict[int, int] = {}
    tags = dict(payload.tags)
    for name, site in payload.sites.items():
        for level, loop in enumerate(site.scope.loops):
            within[loop].add(name)
            levels[loop] = level
        within[site.place].add(name)
        for value in site.sources:
            within.setdefault(value.place, {name})
            tags[value.place] = value.tags
    yield Tagged("", payload.own_tags, Handle(frozenset(payload.sites), None))
    for place in sorted(within):
        yield Tagged("", tags[place], Handle(frozenset(within[place]), levels.get(place)))
