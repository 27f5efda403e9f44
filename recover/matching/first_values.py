"""What a program has done to its variables by the time that the loops start.

A proof holds for any data. A witness must be data that the loops can really meet, and a target is
free to use that a sum starts at 0, or that a guard above has turned odd sizes away.
"""

import re
from collections.abc import Collection, Iterator
from itertools import takewhile

from recover.evaluation.arithmetic import NoValueError, Number
from recover.formats.c.literals import literal
from recover.formats.c.preprocessor import SCOP
from recover.model.origin import Interface, Origin, Words

_DECLARATION = re.compile(r"(?:\w+ )+(?:\* )*\w+ (?:[\w\[\],*+-]+ )*;|[{};]")
_SETTING = re.compile(r"(?:\w+ )*(\w+) = (- )?(\S+) ;")
_CONTROL = frozenset(["if", "else", "for", "while", "do", "switch", "goto", "return", ":"])


def first_values(origin: Origin, used: Collection[str]) -> dict[str, Number | None]:
    """The `used` variables that do not start with just any value, and theirs if it is known."""
    assert origin.interface
    if origin.notation != "c":
        return dict(_of_globals(origin.interface, used))
    found = dict(_of_the_file(origin.interface, used))
    lines = (words for words, _ in origin.interface.code)
    for words in takewhile(lambda words: SCOP not in words, lines):
        if _CONTROL.intersection(words):
            raise NoValueError("the code before the loops may rule out some sizes or data")
        if _DECLARATION.fullmatch(" ".join(words)):
            continue
        if (setting := _setting(words)) and setting[0] not in origin.interface.arguments:
            found[setting[0]] = setting[1]
        elif {*used, *origin.interface.arguments}.intersection(words):
            raise NoValueError("the code before the loops may rule out some sizes or data")
        else:  # A call may set what is global.
            own = {*origin.interface.arguments, *origin.interface.temporaries}
            found |= dict.fromkeys(name for name in used if name not in own)
    return {name: value for name, value in found.items() if name in used}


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


def _of_globals(interface: Interface, used: Collection[str]) -> Iterator[tuple[str, None]]:
    if interface.code:
        raise NoValueError("the code around the loops may rule out some sizes or data")
    yield from ((name, None) for name in used if name not in interface.arguments)
