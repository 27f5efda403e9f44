"""What all rewrites need. None asks whether it is legal: the oracle finds that out.

A rewrite changes the program in place, or raises IndexError if it has nothing to work on.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random

from fuzz.rewrites.programs import Block, Loop, Node, Program, declared

Site = tuple[list[Node], int]

SLIPS = [
    (r" \+ ", " - "), (r" - ", " + "), (r" \* ", " + "), (r" \+= ", " = "), (r" > ", " >= "),
    (r" < ", " <= "), (r"\b2\b", "3"), (r"\b1\b", "2"), (r"\b0\b", "1"), (r"\b5\b", "6"),
    (r"\bx\b", "z"), (r"\bB\b", "A"), (r"\bn\b(?!\]\[)", "m"), (r"\[i\]", "[i + 1]"),
    (r"\(unsigned char\)", "(signed char)"), (r" \|\| ", " && "), (r"\b4\b", "2"),
    (r"return (?=[^;])", "return -"),
]  # fmt: skip


def sites(body: list[Node]) -> Iterator[Site]:
    for index, node in enumerate(body):
        yield body, index
        if not isinstance(node, str):
            yield from sites(node.body)


def substituted(body: list[Node], old: str, new: str) -> list[Node]:
    """A copy, with `new` for each match of the pattern `old`."""

    def copy(node: Node) -> Node:
        if isinstance(node, str):
            return re.sub(old, new, node)
        if isinstance(node, Block):
            return Block(substituted(node.body, old, new), re.sub(old, new, node.test))
        lower, upper = re.sub(old, new, node.lower), re.sub(old, new, node.upper)
        return replace(node, lower=lower, upper=upper, body=substituted(node.body, old, new))

    return [copy(node) for node in body]


def scoped(body: list[Node]) -> list[Node]:
    return [Block(body)] if any(map(declared, body)) else body


def at(loop: Loop, value: str) -> list[Node]:
    """The loop's body, for this value of its counter."""
    return scoped(substituted(loop.body, rf"\b{loop.counter}\b", value))


def words(node: object) -> set[str]:
    return set(re.findall(r"\w+", str(node)))


class Editor:
    def __init__(self, program: Program, rng: Random) -> None:
        self.program, self.rng = program, rng
        self.kernel = program.functions[-1]

    def name(self, stem: str) -> str:
        self.program.names += 1
        return f"{stem}{self.program.names}"

    def sites(self, wanted: Callable[[Node], object]) -> list[Site]:
        used = (each for each in self.program.functions if "reference" not in each.head)
        return [(body, k) for each in used for body, k in sites(each.body) if wanted(body[k])]

    def loop(self, wanted: Callable[[Loop], object] = bool) -> tuple[list[Node], int, Loop]:
        def is_plain(node: Node) -> object:
            is_loop = isinstance(node, Loop) and node.lower and node.step == 1
            return is_loop and not node.is_reversed and wanted(node)

        body, index = self.rng.choice(self.sites(is_plain))
        return body, index, body[index]

    def slipped(self, text: str) -> str:
        spots = [(spot, new) for old, new in SLIPS for spot in re.finditer(old, text)]
        spot, new = self.rng.choice(spots)
        return text[: spot.start()] + new + text[spot.end() :]
