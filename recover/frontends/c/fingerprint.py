"""What two programs must have alike around their loops: the function's other code, and all that
this or the region refers to."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property

from recover.frontends.c.declarations import Declarations, Variable
from recover.frontends.c.preprocessor import ENDSCOP, SCOP
from recover.frontends.c.regions import Outline, Region, Walker, is_declaration
from recover.frontends.c.tokens import KEYWORDS, scan
from recover.frontends.c.trees import Node, spelled
from recover.poly.scop.origin import Words

_LINKAGE = ("", "extern", "inline", "static")


class Fingerprint:
    def __init__(self, declarations: Declarations, region: Region) -> None:
        self._declarations, self._syntax, self._region = declarations, declarations.syntax, region
        statements = [*self._statements()]
        head = self._syntax.words(region.function.head) if region.function else []
        mentions = Counter(word for words, _ in statements for word in words)
        kept = ((self._needed(words, mentions), line) for words, line in statements)
        self.code = tuple((words, line) for words, line in kept if words)
        """The function's statements outside all regions, each with its line."""
        result = head[: head.index(region.function.name)] if region.function else []
        self._result = tuple(word for word in result if word not in _LINKAGE)

    def declarations(self, used: Mapping[str, Variable]) -> Iterator[tuple[str, Words]]:
        """Each variable under its name, and anything else under a phrase for it."""
        yield "the function's result", self._result
        reached = [*self._result, *(word for words, _ in self.code for word in words)]
        for name, variable in used.items():
            # The value of a named size is compared where it is used.
            yield name, _declared_as(variable) if variable.value is None else ("constant",)
        reached += (name for name, variable in used.items() if variable.value is None)
        in_file: list[str] = []
        for name in _each_once(reached):
            found = used.get(name) or self._declarations.local(name)
            if found and found.value is not None:
                yield f"the constant {name}", (str(found.value),)
            elif found:
                yield name, (words := _declared_as(found))
                (in_file if found.home == "file" else reached).extend(words)
            else:
                in_file.append(name)
        for name in _each_once(in_file):
            yield f"the file's {name}", (words := tuple(self._definitions.get(name, ())))
            in_file += words

    def _statements(self) -> Iterator[tuple[Words, int]]:
        region, unit = self._region, self._syntax.unit
        words: list[str] = []
        is_marked = False
        for at in region.function.body if region.function else region.tokens:
            word = unit.tokens[at].text
            is_marked = (is_marked or word == SCOP) and word != ENDSCOP
            if at == region.tokens.start:
                words.append(SCOP)
            is_loops = any(at in tokens for tokens in (region.tokens, *region.siblings))
            if not (is_marked or word == ENDSCOP or is_loops):
                words += (pragma.text for before, pragma in unit.pragmas if before == at)
                words.append(str(self._declarations.macros.get(word, word)))
            if words and words[-1] in (";", "{", "}", SCOP):
                yield tuple(words), unit.tokens[at].line
                words = []

    def _needed(self, words: Words, mentions: Counter[str]) -> Words:
        """A declaration that sets nothing counts only for the names that this code uses."""
        if words[-1] != ";" or "=" in words or "typedef" in words or not is_declaration([*words]):
            return words * (words != (";",))
        names = {word for word in words[1:] if _is_name(word)}
        unused = {",", *(name for name in names if mentions[name] == 1)}
        return tuple(word for word in words if word not in unused) * bool(names - unused)

    @cached_property
    def _definitions(self) -> dict[str, list[str]]:
        """The text at the level of the file that declares each name. Prototypes say nothing."""
        found: dict[str, list[str]] = {}
        walker = Walker(self._syntax.unit, Outline())
        for part, block in walker.parts(range(len(walker.words))):
            head = [*filter(None, self._syntax.words(part))]
            body = walker.words[block.start : block.stop] if block else []
            for name in _declared_names(head, is_definition=block is not None):
                found.setdefault(name, []).extend(w for w in (*head, *body) if w not in _LINKAGE)
        return found


def _is_name(word: str) -> bool:
    return word.isidentifier() and word not in KEYWORDS


def _each_once(words: list[str]) -> Iterator[str]:
    """The names in a list that may grow meanwhile."""
    seen = {SCOP}
    for word in words:
        if _is_name(word) and word not in seen:
            seen.add(word)
            yield word


def _declared_names(words: list[str], is_definition: bool) -> Iterator[str]:
    opened: list[str] = []
    is_value = False
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if word in ("(", "[", "{"):
            opened.append("" if after == "*" or (word == "{" and "enum" in words) else word)
        elif word in (")", "]", "}"):
            del opened[-1:]
        elif word in ("=", ",") and not any(opened):
            is_value = word == "="
        elif _is_name(word) and not (is_value or any(opened)):
            is_tag = before in ("struct", "union", "enum")
            ends = ("{",) if is_tag else ("(",) if is_definition else (*",;=[)}",)
            yield from [word] * (after in ends)


def _declared_as(variable: Variable) -> Words:
    """The first extent of an array moves no element."""
    first: Node | None = getattr(variable.declaration, "init", None)
    parts = [spelled(extent) if extent else "*" for extent in variable.extents[1:]]
    parts += ["=", spelled(first)] if first and variable.home == "file" else []
    parts += sorted(variable.storage & {"_Thread_local"})
    if not variable.is_automatic:
        parts += ["extern" if "extern" in variable.storage or variable.home == "file" else "static"]
    parts += [spelled(variable.declaration)] if variable.declaration and not variable.type else []
    return variable.type or "", *(token[0] for token in scan(" , ".join(parts)))
