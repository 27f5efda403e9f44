"""Replaying a script on a source, and writing the result."""

import os

from recover.api.inputs import DEFAULTS, Input, load_kernel, load_script
from recover.formats import notations
from recover.formats.scop import ReadOptions
from recover.model.errors import Text
from recover.model.script import Script


def apply(
    source: Input,
    script: Script | str | os.PathLike[str] | Text,
    *,
    to: str = "text",
    options: ReadOptions = DEFAULTS,
) -> str:
    """The source after the script, in the notation `to`."""
    kernel = load_kernel(source, options)
    return notations.write(kernel, load_script(script).apply(kernel.schedule), to)
