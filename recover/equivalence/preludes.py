"""What a program has done by the time that its loops start.

A proof holds for any data. A witness must be data that the loops can really meet, and a target is
free to use that a sum starts at 0, or that a guard above has turned odd sizes away.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from recover.equivalence.evaluation.arithmetic import NoValueError, Number
from recover.frontends.c.literals import literal
from recover.frontends.c.preprocessor import SCOP
from recover.poly.scop.origin import Interface, Origin, Words

_DECLARATION = re.compile(r"(?:\w+ )+(?:\* )*\w+ (?:[\w\[\],*+-]+ )*;|[{;]")
_SETTING = re.compile(r"(?:\w+ )*(\w+) = (- )?(\S+) ;")
_GUARD = re.compile(r"if \( (.*) \) (?:return ;|\{ return ; \})")
_CONTROL = frozenset(["if", "else", "for", "while", "do", "switch", "goto", "return", ":", "}"])
_UNFOLLOWED = "the code before the loops may rule out some sizes or data"


class Prelude(NamedTuple):
    first_values: dict[str, Number | None]
    """The variables that do not start with just any value, and theirs if it is known."""
    guards: tuple[str, ...] = ()
    """The conditions under which the function returns before the loops."""


def prelude_of(origin: Origin, used: Collection[str]) -> Prelude:
    """As far as it bears on the `used` variables."""
    interface = origin.interface
    assert interface
    if origin.notation != "c":
        if interface.code:
            raise NoValueError(_UNFOLLOWED)
        own = {*dict(interface.declarations)} - {*interface.arguments}
        return Prelude(dict.fromkeys(own.intersection(used)))
    found, guards = dict(_of_the_file(interface, used)), []
    for words in _before(interface):
        if guard := _GUARD.fullmatch(" ".join(words)):
            guards.append(guard[1])
        elif _CONTROL.intersection(words):
            raise NoValueError(_UNFOLLOWED)
        elif (setting := _setting(words)) and setting[0] not in interface.arguments:
            found[setting[0]] = setting[1]
        elif not _DECLARATION.fullmatch(" ".join(words)):
            if {*used, *interface.arguments}.intersection(words):
                raise NoValueError(_UNFOLLOWED)
            own = {*interface.arguments, *interface.temporaries}
            found |= dict.fromkeys(name for name in used if name not in own)  # A call may set them.
    return Prelude({name: value for name, value in found.items() if name in used}, tuple(guards))


def code_after(interface: Interface) -> list[Words]:
    lines = [words for words, _ in interface.code]
    return lines[_start(lines) + 1 :]


def _before(interface: Interface) -> Iterator[Words]:
    """The statements, with a block that only returns as part of its `if`."""
    lines = [words for words, _ in interface.code]
    lines = lines[: _start(lines) + 1]
    while lines:
        count = 3 if lines[1:3] == [("return", ";"), ("}",)] else 1
        if words := tuple(word for line in lines[:count] for word in line if word != SCOP):
            yield words
        del lines[:count]


def _start(lines: list[Words]) -> int:
    return next((k for k, words in enumerate(lines) if SCOP in words), len(lines))


def _of_the_file(
    interface: Interface, used: Collection[str]
) -> Iterator[tuple[str, Number | None]]:
    for name, words in interface.declarations:
        if name in used and "=" in words:
            after = [word for word in words[words.index("=") + 1 :] if word not in (",", "extern")]
            setting = _setting((name, "=", *after, ";"))
            yield name, setting and setting[1]


def _setting(words: Words) -> tuple[str, Number] | None:
    """The variable and the value of a statement such as `double sum = 0;`."""
    found = _SETTING.fullmatch(" ".join(words))
    number = literal(found[3]) if found else None
    if found is None or number is None or (found[2] and number.type.startswith("unsigned")):
        return None
    return found[1], -number.value if found[2] else number.value
