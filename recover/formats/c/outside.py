"""What the rest of a function says about its region: who else sees a variable, and by what name."""

from collections import Counter
from collections.abc import Iterator

from recover.formats.c.declarations import Declarations, Variable
from recover.formats.c.preprocessor import ENDSCOP, SCOP
from recover.formats.c.regions import Region, is_declaration
from recover.formats.c.syntax import Node, spelled
from recover.formats.c.tokens import scan
from recover.model.origin import Words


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
        return not variable.is_automatic or self._mentions[counter] > 1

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

    def code(self) -> Iterator[tuple[Words, int]]:
        """The function's statements outside all regions, less declarations that set nothing."""
        tokens, pragmas = self._unit.tokens, self._unit.pragmas
        words: list[str] = []
        is_marked = False
        for at in self._body:
            word = tokens[at].text
            is_marked = (is_marked or word == SCOP) and word != ENDSCOP
            if at == self._region.start:
                words.append(SCOP)
            if not (is_marked or word == ENDSCOP or at in self._region):
                words += (pragma.text for before, pragma in pragmas if before == at)
                words.append(word)
            if words and words[-1] in (";", "{", "}", SCOP):
                if words != [";"] and not (is_declaration(words) and "=" not in words):
                    yield tuple(words), tokens[at].line
                words = []


def declared_as(variable: Variable) -> Words:
    """What two programs must agree on. The first extent of an array moves no element."""
    first: Node | None = getattr(variable.declaration, "init", None)
    parts = [spelled(extent) if extent else "*" for extent in variable.extents[1:]]
    parts += ["=", spelled(first)] if first and variable.home == "file" else []
    parts += sorted(variable.storage & {"_Thread_local"})
    if not variable.is_automatic:
        parts += ["extern" if "extern" in variable.storage or variable.home == "file" else "static"]
    return variable.type or "", *(token[0] for token in scan(" , ".join(parts)))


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
