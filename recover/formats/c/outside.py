"""What the rest of a function says about its region: who else sees a variable, and by what name."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile

from recover.formats.c.declarations import Declarations, Variable
from recover.formats.c.regions import Outline, Region, Walker


class Outside:
    def __init__(self, declarations: Declarations, region: Region) -> None:
        self._declarations, self._unit = declarations, declarations.syntax.unit
        function, own = region.function, region.tokens
        whole = range(function.head.start, function.body.stop) if function else own
        self._body = function.body if function else own
        self._region = own
        self._words = declarations.syntax.words(range(whole.start, own.start))
        self._words += declarations.syntax.words(range(own.stop, whole.stop))
        self._mentions = Counter(self._words)
        self._sources = self._assignments(region)

    def can_see(self, name: str) -> bool:
        """Whether code outside the region may read the variable, or give it a value."""
        variable = self._declarations.variable(name)
        if variable is None:
            return self._mentions[name] > 0
        is_set = variable.home == "argument" or getattr(variable.declaration, "init", None)
        return not variable.is_automatic or bool(is_set) or self._mentions[name] > 1

    def may_read(self, counter: str, is_declared: bool) -> bool:
        """Whether the value that the region leaves in a variable may be used."""
        variable = self._declarations.variable(counter)
        if variable is None:
            return not is_declared or self._mentions[counter] > 0
        mentions = self._mentions[counter]
        if mentions > 1 and variable.home == "block" and not {"goto", "case"} & {*self._mentions}:
            mentions = self._unbound_mentions[counter]
        return not variable.is_automatic or mentions > 1

    def is_exposed(self, name: str, variable: Variable) -> bool:
        """Whether a pointer could lead to the variable."""
        if not variable.is_automatic:
            return True
        if variable.extents:
            return self._mentions[name] > 1
        return ("&", name) in zip(self._words, self._words[1:], strict=False)

    def targets(self, pointer: str) -> set[str]:
        """The variables that a pointer is set from, directly or by way of others."""
        found, waiting = set[str](), [pointer]
        while waiting:
            new = self._sources.get(waiting.pop(), set()) - found
            found |= new
            waiting += new
        return found - {pointer}

    def _assignments(self, region: Region) -> dict[str, set[str]]:
        """For each name on the left of an `=`, the addresses on its right.

        Buffers that trade places, as in `t = a; a = b; b = t`, stay apart. So a pointer counts
        only on the right of a pointer that is set once.
        """
        words = [*self._words]
        for item in region.visible:
            if item.tokens.start < self._body.start and not item.is_signature:
                own = self._declarations.syntax.words(item.tokens)
                words += own if "=" in own else ()
        sides: list[tuple[str, list[str]]] = []
        for at in (k for k, word in enumerate(words) if word == "="):
            sides.append((_declarator(words, at), [*_right_side(words, at + 1)]))
        counts = Counter(name for name, _ in sides)
        sources: dict[str, set[str]] = {}
        for name, right in sides:
            for before, word in zip(["", *right], right, strict=False):
                variable = self._declarations.variable(word) if word.isidentifier() else None
                if variable and (before == "&" or variable.extents):
                    is_steady = counts[name] == 1 and counts[word] <= (variable.home != "argument")
                    if not variable.is_pointer or is_steady:
                        sources.setdefault(name, set()).add(word)
        return sources

    def is_jumped_to(self, label: str) -> bool:
        return self._mentions[label] > 0 and "goto" in self._mentions

    @cached_property
    def _unbound_mentions(self) -> Counter[str]:
        return Counter(self._unbound(Walker(self._unit, Outline()), self._body, frozenset()))

    def _unbound(self, walker: Walker, span: range, bound: frozenset[str]) -> Iterator[str]:
        """The words outside the region, less the counters within other loops that set them."""
        for part, block in walker.parts(span):
            if part.start in self._region and part:
                continue
            holds_region = block is not None and self._region.start in block
            words, inner, depth = walker.words[part.start : part.stop], set(bound), 0
            for at, word in enumerate(words):
                depth += (word == "(") - (word == ")")
                if (word, depth) == ("for", 0) and not holds_region:
                    start = [*takewhile(";".__ne__, words[at + 2 :])]
                    inner.update(start[:1] * (start[1:2] == ["="] and start[0] not in start[1:]))
                yield from [word] * (word not in inner or words[at - 1] == "&")
            if block is not None and block != self._region:
                yield from self._unbound(walker, block, frozenset(inner))


def _declarator(words: list[str], at: int) -> str:
    """The name that is set at an `=`: `p` in `p =`, `(*p)[n] =` and `p[i] =`."""
    depth = 0
    for word in reversed(words[max(at - 64, 0) : at]):
        depth += (word == "]") - (word == "[")
        if not depth and word.isidentifier():
            return word
    return ""


def _right_side(words: list[str], start: int) -> Iterator[str]:
    """Up to the end of the expression, less the arguments of calls, `sizeof` among them."""
    opened: list[bool] = []
    for before, word in zip(words[start - 1 :], words[start:], strict=False):
        if word == ";" or (not opened and word in (",", ")", "}")):
            return
        if word in ("(", "{", "["):
            opened.append(word == "[" or (word == "(" and before.isidentifier()))
        elif word in (")", "}", "]"):
            del opened[-1:]
        elif not any(opened) and before not in ("sizeof", ".", "->"):
            yield word
