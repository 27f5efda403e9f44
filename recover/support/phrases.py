"""Lists of words, as sentences have them."""

from collections.abc import Iterable

_MOST_LISTED = 6


def listing(words: Iterable[str]) -> str:
    """`a`, `a and b`, `a, b and c`, and a count in place of the tail of a long list."""
    items = list(words)
    if len(items) > _MOST_LISTED:
        items[_MOST_LISTED - 2 :] = [f"{len(items) - _MOST_LISTED + 2} more"]
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))
