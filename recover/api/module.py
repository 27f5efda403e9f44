"""Running the transform sequence of an MLIR module, or of a PyDSL kernel."""

import os
from dataclasses import replace

from recover.analysis.dependences import Dependences
from recover.api import notations
from recover.api.inputs import DEFAULTS, as_allowed, load_text
from recover.dialects.modules import transformation_in
from recover.equivalence.pair import Pair
from recover.poly.scop.options import ReadOptions
from recover.support.cleaning import cleaned
from recover.support.errors import CheckFailedError, InputError, Location, Text


def load_module(module: str | os.PathLike[str] | Text, options: ReadOptions = DEFAULTS) -> Pair:
    """The payload, and what a sequence of recover's or PolyMorphous's ops makes of it.

    A result that breaks a dependence is repaired by shifts and skews; where none will do, this
    raises `CheckFailedError`.
    """
    text = cleaned(given := load_text(module))
    if (notation := notations.detect(text)) is notations.PYDSL:
        from recover.dialects.pydsl import reader as pydsl

        found = pydsl.transformation_in(given, options)
        cause = "a script is missing: no kernel in here is compiled with a transform_seq"
    else:
        found = transformation_in(text, options) if notation.name == "mlir" else None
        cause = "a script is missing: this is not an MLIR module with a transform sequence"
    if not found:
        raise InputError(cause, Location(text.name))
    kernel = as_allowed(found.kernel, options)
    if not kernel.has_accesses:
        note = "the module has no payload, so legality was not checked"
        return Pair.of(replace(kernel, notes=(note,)), found.script)
    dependences = Dependences(kernel)
    if (legal := found.repaired(dependences)) is None:
        violation = next(dependences.violations(found.script.apply(kernel.schedule)))
        raise CheckFailedError(
            f"the sequence is illegal, and no shift or skew mends it: {violation}"
        )
    legal = legal.marked(dependences)
    origin = kernel.origin and kernel.origin._replace(as_given=given)
    return Pair.of(replace(kernel, origin=origin, notes=legal.notes), legal.script)
