"""The macros `min` and `max` repeat their arguments, so each level of a nest doubles its length.

Loop generators nest them deeply. The repeats are kept from the parser and from every later stage.
"""

from typing import Any

from pycparser import c_ast

Node = Any
"""A node of pycparser's tree, whose fields differ from class to class."""

_LEFT, _RIGHT = "__recover_left", "__recover_right"
_ORDERS = ("<", "<=", ">", ">=")
_EFFECTS = frozenset(["++", "--", "{", *(f"{sign}=" for sign in ("", *"+-*/%&|^", "<<", ">>"))])


def without_repeats(written: list[str]) -> list[str]:
    """The arms of each `((a) < (b) ? (a) : (b))` as a mark and blanks."""
    words, openers, starts = [*written], list[int](), dict[int, int]()
    for at, word in enumerate(words):
        if word == "(":
            openers.append(at)
        elif word == ")" and openers:
            starts[at] = openers.pop()
        elif word == "?" and (middle := starts.get(at - 1)) and middle - 2 in starts:
            start = starts[middle - 2]
            left, right = written[start : middle - 1], written[middle:at]
            is_whole = openers[-1:] == [start - 1] and words[middle - 1] in _ORDERS
            arms = slice(at + 1, at + len(left) + len(right) + 3)
            for mark, (one, other) in ((_LEFT, (left, right)), (_RIGHT, (right, left))):
                is_extreme = is_whole and written[arms] == [*one, ":", *other, ")"]
                if is_extreme and _EFFECTS.isdisjoint(left + right):
                    words[arms] = [mark, ":", "0", *[""] * (len(left) + len(right) - 2), ")"]
    return words


def is_extreme(choice: Node) -> bool:
    """Whether a `?:` has lost its arms, which are the operands of its test."""
    return isinstance(choice.iftrue, c_ast.ID) and choice.iftrue.name in (_LEFT, _RIGHT)


def arms_of(choice: Node) -> tuple[Node, Node]:
    if not is_extreme(choice):
        return choice.iftrue, choice.iffalse
    left, right = choice.cond.left, choice.cond.right
    return (left, right) if choice.iftrue.name == _LEFT else (right, left)
