"""The regions of a function that cannot be read as one: its nests, and what lies between them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from recover.frontends.c.regions import Item, Region, has_loop, is_declaration
from recover.frontends.c.syntax import Syntax
from recover.support.errors import InputError

_LOOP_WORDS = ("for", "while", "do")


class Refused(NamedTuple):
    """A nest that cannot be read. It keeps its number, so that no other is taken for it."""

    error: InputError


class Splitter:
    """`read` raises an `InputError` for a region that cannot be read."""

    def __init__(self, syntax: Syntax, whole: Region, read: Callable[[Region], object]) -> None:
        self._syntax, self._whole, self._read = syntax, whole, read

    def parts(self) -> list[Region | Refused]:
        assert self._whole.function
        body = self._whole.function.body
        outer = tuple(item for item in self._whole.visible if item.tokens.start < body.start)
        found = [*self._block(body, outer, False)]
        siblings = tuple(part.tokens for part in found if isinstance(part, Region))
        return [replace(p, siblings=siblings) if isinstance(p, Region) else p for p in found]

    def _block(
        self, span: range, outer: tuple[Item, ...], is_body: bool
    ) -> Iterator[Region | Refused]:
        """Each region grows by the next nest, if it can be read with all that lies before that."""
        visible, growing = outer, None
        for statement in self._statements(span):
            words = self._syntax.words(statement)
            if has_loop(self._syntax.unit, statement):
                longer = growing and replace(
                    growing, tokens=range(growing.tokens.start, statement.stop)
                )
                if longer and not self._error(longer):
                    growing = longer
                    continue
                yield from [growing] if growing else []
                growing = Region(statement, self._whole.function, visible, is_body)
                if error := self._error(growing):
                    yield from self._within(statement, visible, error)
                    growing = None
            elif is_declaration([*filter(None, words)]):
                yield from [growing] if growing else []
                visible, growing = (*visible, Item(statement)), None
        yield from [growing] if growing else []

    def _statements(self, span: range) -> Iterator[range]:
        start = span.start
        while start < span.stop:
            end = max(self._syntax.statement_end(start), start + 1)
            yield range(start, end)
            start = end

    def _error(self, region: Region) -> InputError | None:
        try:
            self._read(region)
        except InputError as error:
            return error
        return None

    def _within(
        self, statement: range, visible: tuple[Item, ...], error: InputError
    ) -> Iterator[Region | Refused]:
        """An inner loop is never read in its nest's place: `[0]` would mean another loop."""
        syntax, start = self._syntax, statement.start
        word = syntax.unit.tokens[start].text
        if word == "{":
            yield from self._block(range(start + 1, statement.stop - 1), visible, False)
        elif word in ("if", "switch"):
            first = syntax.closing(start + 1) + 1
            end = syntax.statement_end(first)
            for arm in (range(first, end), range(end + 1, statement.stop)):
                yield from self._block(arm, visible, True)
        elif (
            word in _LOOP_WORDS
            and has_loop(syntax.unit, range(start + 1, statement.stop))
            and word != "do"
        ):
            hint = "; to read inner loops alone, put '#pragma scop' round them"
            yield Refused(type(error)(error.cause + hint, error.location))
        else:
            yield Refused(error)
