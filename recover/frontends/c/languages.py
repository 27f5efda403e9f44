"""Telling C from the languages that look like it."""

import re
from collections.abc import Iterable

from recover.frontends.c.tokens import scan
from recover.support.errors import InputError, Location, Text

_SIGNS = {
    "CUDA": r"\b__(?:global|device|shared)__ \w|<< < \w|\b(?:threadIdx|blockIdx) \. [xyz]\b"
    r"|# ?include ?<(?:cuda|hip/)\w*",
    "C++": r'\btemplate < (?:typename|class|int|>)|\bnamespace (?:\w+ )?[{;]|\bextern "C"'
    r"|\bstd : : \w|\bclass \w+ [{:]|\bconstexpr (?:int|auto)\b|# ?include ?<[a-z_]+>"
    r"|\b(?:static|const|dynamic|reinterpret)_cast <",
}
_FORTRAN = re.compile(
    r"(?im)^[^\S\n]*+(?:subroutine\s+\w+\s*\(.*\)|end\s*(?:do|subroutine|program)\b[\w ]*"
    r"|implicit\s+none)\s*$"
)


def refuse_other_languages(text: Text, words: Iterable[str] | None = None) -> None:
    """`words` are the file's own after preprocessing, if that worked."""
    code = " ".join([found[0] for found in scan(text.content)] if words is None else words)
    names = [name for name, signs in _SIGNS.items() if re.search(signs, code)]
    if "{" not in code and _FORTRAN.search(text.content):
        names = ["Fortran"]
    if names:
        cause = f"this is {names[0]}, which recover does not read; write the function in C"
        raise InputError(cause, Location(text.name))
