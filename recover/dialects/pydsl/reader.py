"""A PyDSL file: its kernels, and what their sequences make of them."""

from recover.dialects.modules import Transformation
from recover.dialects.polymorphous.reader import validator_for
from recover.dialects.polymorphous.validator import Handle, Tagged
from recover.dialects.pydsl.sequence import ROOT, directives_of
from recover.equivalence.kernels import kernel_of
from recover.equivalence.scops import picked
from recover.frontends.pydsl.kernels import Compiled, kernels_in
from recover.frontends.pydsl.reader import read_kernel
from recover.frontends.pydsl.tags import Op
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import Scop
from recover.support.errors import InputError, Location, Text
from recover.support.phrases import listing
from recover.transform.script import Script


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    """A SCoP for each kernel; with a sequence, one that holds both its start and its result."""
    return tuple(
        _transformation(kernel, options).both_sides()
        if kernel.sequence
        else read_kernel(kernel, options)[0]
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
    return _transformation(found[0], options) if found else None


def _transformation(compiled: Compiled, options: ReadOptions) -> Transformation:
    assert compiled.sequence
    scop, model = read_kernel(compiled, options)
    kernel, own = kernel_of(scop), model.region.tag
    assert isinstance(own, Op)
    function = Tagged("", own.tags, Handle(frozenset(model.statements), None))
    owners = {name: name for name in model.statements}
    validator = validator_for(model, owners, kernel.schedule, [function])
    assert validator is not None
    validator.run(ROOT, directives_of(compiled.sequence))
    notes = (*compiled.notes, *validator.notes)
    return Transformation(scop, kernel, Script(validator.steps), notes, validator)
