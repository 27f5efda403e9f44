"""From whatever the caller holds to a script with knobs."""

import os
import re

from recover.api.inputs import load_script, load_text
from recover.model.errors import Text
from recover.model.knob_syntax import read_tunable
from recover.model.knobs import TunableScript
from recover.model.script import Script

TunableInput = TunableScript | Script | Text | str | os.PathLike[str]

_KNOB_OP = re.compile(r"^[^#/\n]*transform\.tune\.knob", re.MULTILINE)
_DECLARATION = re.compile(r"\b(?:knob|require)\b")


def load_tunable(given: TunableInput) -> TunableScript:
    """A script with whatever knobs and constraints it has."""
    if isinstance(given, TunableScript):
        return given
    if isinstance(given, Text | str | os.PathLike):
        given = load_text(given)
        if _DECLARATION.search(given.content):
            return read_knobs(given)
    return TunableScript(load_script(given))


def read_knobs(text: Text) -> TunableScript:
    """The text of a script, or a transform module with knobs."""
    if _KNOB_OP.search(text.content):
        from recover.formats import tune_ops

        return tune_ops.read(text)
    return read_tunable(text)
