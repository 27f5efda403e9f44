"""Finding the static control parts of a file, and the declarations that each can see.

This works on tokens, so that only those parts are ever parsed. Whatever else the file and its
headers hold, compiler extensions included, cannot get in the way.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from recover.frontends.c.preprocessor import ENDSCOP, SCOP, Unit
from recover.frontends.c.tokens import KEYWORDS
from recover.support.errors import InputError, Location

_STATEMENT_WORDS = frozenset(["for", "if", "else", "while", "do", "switch", "return", "goto"])
_ATTRIBUTES = frozenset(["__attribute__", "__declspec", "_Alignas"])


@dataclass(frozen=True, slots=True)
class Item:
    """Tokens that may declare something: up to a `;`, or the head of a function or a block."""

    tokens: range
    is_signature: bool = False


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    head: range
    body: range
    """The tokens between its braces."""


@dataclass(frozen=True, slots=True)
class Region:
    tokens: range
    function: Function | None
    visible: tuple[Item, ...]
    """Outermost first, then in the order of the text."""
    is_whole_body: bool = False
    """Whether it is the body of a loop or an `if` that has no braces."""
    is_marked: bool = False
    """Whether it stands between pragmas."""
    siblings: tuple[range, ...] = ()
    """All regions of a function that has several and no pragmas."""
    may_return: bool = False
    """Whether a plain `return` in it is read, as a jump to its end, which is the function's."""


@dataclass(slots=True)
class Outline:
    functions: list[Function] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)


def outline(unit: Unit) -> Outline:
    """The functions of a file, and its regions between pragmas."""
    found = Outline()
    Walker(unit, found).block(range(len(unit.tokens)), (), None)
    return found


def chosen_regions(unit: Unit, found: Outline, name: str | None) -> list[Region]:
    """The marked regions, or else the body of the function named or of the only one with loops."""
    if name is None and found.regions:
        return found.regions
    own = [f for f in found.functions if unit.is_users(f.body.start - 1)]
    with_loops = [f for f in own if any(unit.tokens[k].text == "for" for k in f.body)]
    with_loops = with_loops or [f for f in own if has_loop(unit, f.body)]
    candidates = with_loops if name is None else [f for f in own if f.name == name]
    if len(candidates) == 1:
        marked = [region for region in found.regions if region.function == candidates[0]]
        return marked or [_body(unit, candidates[0])]
    names = ", ".join(f.name for f in (own if name else with_loops))
    if name is not None:
        cause = f"there is no function {name}" + (f"; the file has {names}" if names else "")
    elif names:
        cause = f"there is no '#pragma scop'; add one, or pick from {names} with --function"
    else:
        cause = "there is no '#pragma scop', and no function with a loop"
    raise InputError(cause, Location(unit.text.name))


def with_opening(unit: Unit, region: Region, line: int) -> Region:
    """A function's body, from the opening declaration or check that reaches this line."""
    assert region.function
    body = region.function.body
    kept = [
        item
        for item in region.visible
        if item.tokens.start not in body or unit.tokens[item.tokens.stop - 1].line < line
    ]
    taken = region.visible[len(kept) :]
    start = taken[0].tokens.start if taken else region.tokens.start
    tokens = range(start, region.tokens.stop)
    after = [token.text for token in unit.tokens[tokens.stop : body.stop]]
    is_last = after in ([], ["return", ";"])
    return replace(region, tokens=tokens, visible=tuple(kept), may_return=is_last)


def has_loop(unit: Unit, span: range) -> bool:
    """The `do … while (0)` of a macro is none."""
    words = [token.text for token in unit.tokens[span.start : span.stop]]
    ends = (words[k + 2 : k + 4] for k, word in enumerate(words) if word == "while")
    return "for" in words or any(end != ["0", ")"] for end in ends)


def _body(unit: Unit, function: Function) -> Region:
    """A function's statements, less its opening declarations and checks, and its last `return`."""
    walker = Walker(unit, Outline())
    outer = [Item(part) for part, _ in walker.parts(range(function.head.start))]
    visible = [*outer, Item(function.head, is_signature=True)]
    start, stop = function.body.start, function.body.stop
    parts = list(walker.parts(function.body))
    for part, block in parts:
        end = part.stop if block is None else block.stop + 1
        words = walker.words[part.start : end]
        if not is_declaration(words) and (
            has_loop(unit, range(start, end)) or not _is_check(words)
        ):
            break
        visible.append(Item(part))
        start = end
    if parts and unit.tokens[parts[-1][0].start].text == "return":
        stop = parts[-1][0].start
    return Region(range(start, stop), function, tuple(visible))


def _is_check(words: list[str]) -> bool:
    """An early `return`, or what `assert` expands to."""
    leaves = words[0] == "if" and "return" in words
    return leaves or any(word.startswith("__assert") for word in words)


def is_declaration(words: list[str]) -> bool:
    if len(words) < 3 or not words[0].isidentifier() or words[0] in _STATEMENT_WORDS:
        return False
    if words[0] in ("struct", "union", "enum"):
        return True
    if words[1:3] == ["(", "*"]:  # `T (*p)[n]`, but not `clear(*p, n)`.
        return words[0] in KEYWORDS or (")", "[") in pairwise(words[:8])
    return words[1].isidentifier() or words[1] == "*"


class Walker:
    def __init__(self, unit: Unit, found: Outline) -> None:
        self.unit = unit
        self.words = [token.text for token in unit.tokens]
        self.found = found

    def block(self, span: range, outer: tuple[Item, ...], function: Function | None) -> None:
        visible = list(outer)
        for part, block in self.parts(span):
            if block is None:
                visible.append(Item(part))
            elif self.words[block.start - 1] == SCOP:
                seen = (*visible, Item(part)) if part else tuple(visible)
                is_body = bool(part) and self.words[part[-1]] in (")", "else", "do")
                self.found.regions.append(Region(block, function, seen, is_body, True))
                visible += (Item(inner) for inner, nested in self.parts(block) if nested is None)
            else:
                head, inner = Item(part), function
                if function is None:
                    inner = Function(self._name(part), part, block)
                    self.found.functions.append(inner)
                    head = replace(head, is_signature=True)
                if {SCOP, ENDSCOP} & set(self.words[block.start : block.stop]):
                    self.block(block, (*visible, head), inner)

    def parts(self, span: range) -> Iterator[tuple[range, range | None]]:
        """Each stretch up to a `;`, and each head with its block or region."""
        start = at = span.start
        while at < span.stop:
            word = self.words[at]
            if word == ENDSCOP:
                raise self.unit.error("this '#pragma endscop' has no '#pragma scop'", at)
            end = self._closing(at, span.stop) if word in ("(", "{", SCOP) else at
            if word == SCOP or (word == "{" and self._opens_block(start, at)):
                yield range(start, at), range(at + 1, end)
                start = end + 1
            elif word == ";":
                yield range(start, at + 1), None
                start = at + 1
            at = end + 1

    def _opens_block(self, start: int, at: int) -> bool:
        """Other braces belong to a declaration: an initializer, a struct or an enum."""
        if at == start or self.words[start] in _STATEMENT_WORDS or self.words[at - 1] == ":":
            return True
        head = self.words[start:at]
        return head[-1] == ")" and "=" not in head and bool(self._name(range(start, at)))

    def _name(self, head: range) -> str:
        """The word before the first parenthesis that is not an attribute's."""
        at = head.start + 1
        while at < head.stop:
            if self.words[at] == "(":
                if self.words[at - 1] not in _ATTRIBUTES:
                    return self.words[at - 1]
                at = self._closing(at, head.stop)
            at += 1
        return ""

    def _closing(self, start: int, stop: int) -> int:
        opener = self.words[start]
        closer = {"(": ")", "{": "}", SCOP: ENDSCOP}[opener]
        depth = 0
        for at in range(start, stop):
            depth += (self.words[at] == opener) - (self.words[at] == closer)
            if depth == 0:
                return at
        if opener == SCOP:
            raise self.unit.error(
                "this '#pragma scop' has no '#pragma endscop' in its block", start
            )
        raise self.unit.error(f"this '{opener}' is never closed", start)
