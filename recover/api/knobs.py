"""From whatever the caller holds to a script with knobs."""

import os
import re

from recover.api.inputs import load_script, load_text
from recover.model.errors import Text
from recover.model.knob_syntax import read_tunable
from recover.model.knobs import TunableScript
from recover.model.script import Script

TunableInput = TunableScript | Script | Text | str | os.PathLike[str]


def load_tunable(given: TunableInput) -> TunableScript:
    """A script, or a transform module, with whatever knobs and constraints it has."""
    if isinstance(given, TunableScript):
        return given
    if isinstance(given, Text | str | os.PathLike):
        given = load_text(given)
        if re.search(r"^[^#/\n]*transform\.tune\.knob", given.content, re.MULTILINE):
            from recover.formats import tune_ops

            return tune_ops.read(given)
        if "named_sequence" not in given.content and re.search("knob|require", given.content):
            return read_tunable(given)
    return TunableScript(load_script(given))
