"""C's constants, each with its type."""

import re
from decimal import Decimal
from functools import lru_cache

from recover.poly.scop import c_types
from recover.poly.scop.body import Literal

_ESCAPES = {f"\\{a}": b for a, b in zip("0abtnvfr\\'\"", "\0\a\b\t\n\v\f\r\\'\"", strict=True)}


@lru_cache(maxsize=1024)
def literal(text: str) -> Literal | None:
    """A constant with its type; None for a string, or a number that no type here holds."""
    if re.fullmatch(r"'[ -\[\]-~]'", text):
        return Literal("int", ord(text[1]))
    if text[1:-1] in _ESCAPES and text[0] == "'":
        return Literal("int", ord(_ESCAPES[text[1:-1]]))
    text = text.lower()
    if found := re.fullmatch(r"(0x[0-9a-f]{1,32}|0b[01]+|0[0-7]*|[1-9][0-9]{0,32})([ul]*)", text):
        return _integer(found[1], found[2])
    found = re.fullmatch(r"([0-9.]+(?:e[-+]?[0-9]+)?|0x[0-9a-f.]+p[-+]?[0-9]{1,3})([fl]?)", text)
    if not found:
        return None
    value = float.fromhex(found[1]) if text.startswith("0x") else float(found[1])
    is_near = found[2] == "l" and (text.startswith("0x") or Decimal(found[1]) != value)
    type_ = {"": "double", "f": "float", "l": "long double"}[found[2]]
    return Literal(type_, value, found[1] * is_near)


def _integer(digits: str, suffix: str) -> Literal | None:
    value = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
    signs = ["unsigned "] if "u" in suffix else ["", "unsigned "] if digits[0] == "0" else [""]
    sizes = ("int", "long", "long long")[suffix.count("l") :]
    types = (sign + size for size in sizes for sign in signs)
    return next((Literal(t, value) for t in types if value <= c_types.largest(t)), None)
