"""Names of statements, iterators and parameters, as readers find and make them."""

import re
from collections.abc import Container, Iterable, Sequence

_LETTER = r"A-Za-z_$\xc0-\xd6\xd8-\xf6\xf8-\u02af\u0386-\u1cff\u1e00-\u1fff\u3041-\ud7a3"
NAME = rf"[{_LETTER}][{_LETTER}0-9]*+"
"""What a program may call a variable. Signs such as `²` and `×` are no part of it."""
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def is_identifier(name: str) -> bool:
    return _IDENTIFIER.fullmatch(name) is not None


def is_variable(name: str) -> bool:
    return re.fullmatch(NAME, name) is not None


def bare_or_quoted(name: str) -> str:
    """An array's name as a script has it: `B`, but `"m->data"`."""
    return name if is_identifier(name) else f'"{name}"'


def fresh(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def completed(names: Sequence[str | None], taken: Sequence[str], stem: str) -> tuple[str, ...]:
    """The names, with one such as `i1` made up for each that is missing."""
    used = {*filter(None, names), *taken}
    return tuple(name or fresh(f"{stem}{k}", used) for k, name in enumerate(names))


def identifiers(names: Iterable[str]) -> dict[str, str]:
    """A distinct identifier for each name, which is the name itself if it is one."""
    spelled = {name: name for name in names}
    taken = set(spelled)
    for name in spelled:
        if not is_identifier(name):
            spelled[name] = fresh("_" + re.sub(r"\W", "_", name, flags=re.ASCII), taken)
            taken.add(spelled[name])
    return spelled


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts S2 before S10."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(p.lstrip("0")), p.lstrip("0")) if p.isdigit() else (0, p) for p in parts]
