"""Which names a file declares, and where.

This works on tokens, so that only the declarations that are used are ever parsed. Whatever else the
file and its headers hold, compiler extensions included, cannot get in the way.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from recover.frontends.c.preprocessing.preprocessor import SCOP
from recover.frontends.c.preprocessing.source import TAGS, Source
from recover.frontends.c.tokens import KEYWORDS

_STATEMENT_WORDS = frozenset(["for", "if", "else", "while", "do", "switch"])
_AFTER_A_NAME = frozenset(["(", ")", "[", "=", ",", ";", ":", "__attribute__", "__asm__"])


class Definition(NamedTuple):
    """A function's tokens."""

    name: str
    head: range
    body: range
    """Those between its braces."""


class FileIndex:
    """The declarations at file scope. A declaration's range leaves out its `;`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.declarations: dict[str, list[range]] = defaultdict(list)
        self.type_names: set[str] = set()
        self.tagged: dict[str, int] = {}
        """For an enumerator, or a tag as in `struct s`, the keyword that opens its definition."""
        self.definitions: dict[str, Definition] = {}
        self.bare_regions: list[range] = []
        """The statements outside all functions that hold a `#pragma scop`."""
        self._read()

    def _read(self) -> None:
        source, words = self.source, self.source.words
        start = at = 0
        earlier: list[range] = []
        while at < len(words):
            word, following = words[at], source.after(at)
            if word in TAGS:
                following = source.tagged(at)[2]
                self._add_tags(range(at, following))
            elif word == ";":
                earlier.append(range(start, at))
                self._add(earlier[-1])
                start = following
            elif word == SCOP or (at == start and word in _STATEMENT_WORDS):
                start = following = max(source.statement_end(at), following)
                if SCOP in words[at:following]:
                    self.bare_regions.append(range(at, following))
            elif word == "{" and "=" not in (words[k] for k in source.outermost(range(start, at))):
                self._define(range(start, at), earlier)
                start, earlier = following, []
            at = following

    def _define(self, head: range, earlier: list[range]) -> None:
        source, body = self.source, self.source.inside(head.stop)
        names = [*declared_names(source, head)][-1:]
        if not head:  # In the old style, declarations of the arguments stand before the brace.
            for part in reversed(earlier):
                first = [*declared_names(source, part)][:1]
                if first and source.word(first[0] + 1) == "(":
                    head, names = range(part.start, head.stop), first
                    break
        if names:
            name = source.words[names[0]]
            self.definitions[name] = Definition(name, head, body)
            self.declarations[name].append(head)
        elif SCOP in source.words_in(body):
            self.bare_regions.append(range(head.stop, body.stop + 1))

    def _add(self, declaration: range) -> None:
        names = {self.source.words[at] for at in declared_names(self.source, declaration)}
        for name in names:
            self.declarations[name].append(declaration)
        if "typedef" in self.source.words_in(declaration):
            self.type_names |= names

    def _add_tags(self, tokens: range) -> None:
        source = self.source
        for keyword in (at for at in tokens if source.words[at] in TAGS):
            tag, brace, _ = source.tagged(keyword)
            if brace is not None and tag:
                self.tagged[f"{source.words[keyword]} {tag}"] = keyword
            if brace is not None and source.words[keyword] == "enum":
                for part in filter(None, source.split(source.inside(brace), ",")):
                    self.tagged[source.words[part.start]] = keyword


def declared_names(source: Source, declaration: range) -> Iterator[int]:
    """The tokens that name what a declaration declares, found with no knowledge of its types."""
    at, previous = declaration.start, ""
    while (at := source.attributes_end(at)) < declaration.stop:
        word, following = source.words[at], at + 1
        if word in TAGS:
            following = source.tagged(at)[2]
        elif word in ("=", ":"):
            following = source.split(range(at, declaration.stop), ",")[0].stop
        elif word in ("[", "{") or (word == "(" and not _is_grouping(source, at, previous)):
            following = source.after(at)
        elif word.isidentifier() and word not in KEYWORDS and word not in ("typeof", "_Atomic"):
            after = source.word(following) if following < declaration.stop else ";"
            if after in _AFTER_A_NAME and not _is_grouping(source, following, word):
                yield at
        at, previous = following, word


def _is_grouping(source: Source, at: int, previous: str) -> bool:
    """Whether a parenthesis encloses a declarator, as in `(*p)[n]`, rather than arguments."""
    if source.word(at) != "(" or previous in (")", "typeof", "_Atomic"):
        return False
    is_around_name = source.partner[at] == at + 2 and source.word(at + 3) in ("(", "[")
    follows_name = previous.isidentifier() and previous not in KEYWORDS
    return source.word(at + 1) in ("*", "(") or is_around_name or not follows_name
