"""A preprocessed file as words and brackets: where its statements and attributes end."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from recover.frontends.c.preprocessing.preprocessor import ENDSCOP, SCOP, Token, Unit
from recover.frontends.c.preprocessing.spans import Spans
from recover.support.errors import InputError

TAGS = frozenset(["struct", "union", "enum"])
_CLOSERS = {"(": ")", "[": "]", "{": "}", SCOP: ENDSCOP}
_ATTRIBUTE_WORDS = frozenset(["__attribute__", "__declspec", "_Alignas", "__asm__"])
_SPELLINGS = {
    "__inline": "inline", "__inline__": "inline", "__const": "const", "__const__": "const",
    "__restrict": "restrict", "__restrict__": "restrict", "__signed": "signed",
    "__signed__": "signed", "__volatile": "volatile", "__volatile__": "volatile",
    "__thread": "_Thread_local", "thread_local": "_Thread_local", "__attribute": "__attribute__",
    "asm": "__asm__", "__asm": "__asm__", "__typeof": "typeof", "__typeof__": "typeof",
    "__alignof": "_Alignof", "__alignof__": "_Alignof", "__complex__": "_Complex",
}  # fmt: skip


class Attribute(NamedTuple):
    """A GNU or standard attribute, `_Alignas`, or an `asm` label. `name` has no outer `_`."""

    name: str
    arguments: range
    tokens: range


class Source:
    """`words` are the unit's tokens in standard spelling, and `partner` pairs the brackets."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.words = [_SPELLINGS.get(token.text, token.text) for token in unit.tokens]
        self.partner = self._paired()
        self.spans = Spans(unit)
        self.span = self.spans.of
        self.pragmas: dict[int, list[Token]] = defaultdict(list)
        """By the token that they precede. One above `#pragma scop` counts as below it."""
        for at, pragma in unit.pragmas:
            self.pragmas[at + (self.word(at) == SCOP)].append(pragma)

    def word(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ""

    def words_in(self, tokens: range) -> list[str]:
        return self.words[tokens.start : tokens.stop]

    def inside(self, opener: int) -> range:
        return range(opener + 1, self.partner[opener])

    def after(self, at: int) -> int:
        """The token after this one, or after the brackets that it opens."""
        return max(at, self.partner.get(at, at)) + 1

    def outermost(self, tokens: range) -> Iterator[int]:
        """The tokens that are in no brackets, and each opening bracket."""
        at = tokens.start
        while at < tokens.stop:
            yield at
            at = self.after(at)

    def split(self, tokens: range, separator: str) -> list[range]:
        cuts = [at for at in self.outermost(tokens) if self.words[at] == separator]
        starts = [tokens.start, *(cut + 1 for cut in cuts)]
        return [range(*ends) for ends in zip(starts, [*cuts, tokens.stop], strict=True)]

    def statements(self, tokens: range) -> Iterator[range]:
        start = tokens.start
        while start < tokens.stop:
            end = min(max(self.statement_end(start), start + 1), tokens.stop)
            yield range(start, end)
            start = end

    def statement_end(self, start: int) -> int:
        """The token after the statement that starts at this one, with any labels."""
        while (after := self.label_end(start)) is not None:
            start = after
        word = self.word(start)
        if word in ("{", SCOP):
            return self.after(start)
        if word in ("if", "for", "while", "switch") and self.word(start + 1) == "(":
            end = self.statement_end(self.after(start + 1))
            return self.statement_end(end + 1) if (word, self.word(end)) == ("if", "else") else end
        if word == "do":
            return self.statement_end(self.statement_end(start + 1))
        while (word := self.word(start)) not in (";", "}", ")", SCOP, ENDSCOP, ""):
            start = self.after(start)
        return start + (word == ";")

    def label_end(self, start: int) -> int | None:
        """The token after the label or `case` that starts at this one."""
        if self.word(start) != "case":
            is_label = self.word(start + 1) == ":" and self.word(start).isidentifier()
            return start + 2 if is_label else None
        open_tests = 0
        while (word := self.word(start)) not in (";", "}", "") and (word != ":" or open_tests):
            open_tests += (word == "?") - (word == ":")
            start = self.after(start)
        return start + 1 if word == ":" else None

    def has_loop(self, tokens: range) -> bool:
        """The `do … while (0)` of a macro is none."""
        words = self.words_in(tokens)
        tests = (words[k + 2 : k + 4] for k, word in enumerate(words) if word == "while")
        return "for" in words or any(test != ["0", ")"] for test in tests)

    def attributes_end(self, at: int) -> int:
        """The first token from this one on that is in no attribute."""
        while True:
            word, following = self.word(at), self.word(at + 1)
            if word in _ATTRIBUTE_WORDS and following == "(":
                at = self.after(at + 1)
            elif word == following == "[":
                at = self.after(at)
            else:
                return at

    def tagged(self, keyword: int) -> tuple[str, int | None, int]:
        """Of a `struct`, `union` or `enum`: its tag, its opening brace, and the token after it."""
        at = self.attributes_end(keyword + 1)
        tag = self.word(at) if self.word(at).isidentifier() else ""
        at += bool(tag)
        if self.word(at) != "{":
            return tag, None, at
        return tag, at, self.attributes_end(self.after(at))

    def attributes(self, tokens: range) -> Iterator[Attribute]:
        """Those of a declaration, less those of any type that it defines."""
        at = tokens.start
        while at < tokens.stop:
            if self.words[at] in TAGS:
                at = self.tagged(at)[2]
            elif self.attributes_end(at) == at:
                at += 1
            else:
                whole = range(at, self.after(at if self.words[at] == "[" else at + 1))
                yield from self._attributes_in(whole)
                at = whole.stop

    def _attributes_in(self, whole: range) -> Iterator[Attribute]:
        first = self.words[whole.start]
        listed = self.inside(whole.start + 1)
        if first in ("_Alignas", "__asm__"):
            yield Attribute("aligned" if first == "_Alignas" else "asm", listed, whole)
            return
        if first == "__attribute__" and self.word(listed.start) == "(":
            listed = self.inside(listed.start)
        for part in filter(None, self.split(listed, ",")):
            opener = self.partner[part[-1]] if self.words[part[-1]] == ")" else part.stop
            name = self.words[opener - 1].strip("_")
            yield Attribute(name, range(opener + 1, part.stop - 1), part)

    def _paired(self) -> dict[int, int]:
        partner: dict[int, int] = {}
        openers: list[int] = []
        closers = set(_CLOSERS.values())
        for at, word in enumerate(self.words):
            if word in _CLOSERS:
                openers.append(at)
            elif word in closers:
                if not openers or _CLOSERS[self.words[openers[-1]]] != word:
                    raise self._unpaired(openers, at)
                partner[at] = opener = openers.pop()
                partner[opener] = at
        if openers:
            raise self._unpaired(openers, None)
        return partner

    def _unpaired(self, openers: list[int], closer: int | None) -> InputError:
        if closer is not None:
            word = self.words[closer]
            if word == ENDSCOP and SCOP not in (self.words[at] for at in openers):
                return self.unit.error("this '#pragma endscop' has no '#pragma scop'", closer)
            if word != ENDSCOP and word not in (_CLOSERS[self.words[at]] for at in openers):
                return self.unit.error(f"syntax error in C, at or before {word!r}", closer)
        if self.words[openers[-1]] == SCOP:
            cause = "this '#pragma scop' has no '#pragma endscop' in its block"
            return self.unit.error(cause, openers[-1])
        return self.unit.error(f"this '{self.words[openers[-1]]}' is never closed", openers[-1])
