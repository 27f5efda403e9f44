"""New loops in the place of old ones, with all the rest of the file as it was."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from recover.codegen.mlir.emitter import Emitter
from recover.codegen.mlir.loop_writer import write_function, write_stretch
from recover.codegen.mlir.signature import with_copies
from recover.codegen.mlir.stretch import Stretch
from recover.frontends.mlir.ops import Op
from recover.frontends.mlir.text import (
    block_end,
    code_end,
    comments_in,
    region_of,
    respelled,
    sequences_in,
)
from recover.frontends.mlir.vocabulary import symbol
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.origin import Origin
from recover.support.cleaning import LINE_END, AsGiven
from recover.support.names import fresh

_NAME = re.compile(r"[%@][\w$.-]+")


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


class Splicer:
    """The comments within the old loops come to stand above the new ones."""

    def __init__(self, origin: Origin, stretch: Stretch, kernel: Kernel) -> None:
        self._text, self._given = origin.text, AsGiven(origin.text, origin.as_given)
        self._stretch, self._kernel, self._start = stretch, kernel, origin.start
        self._signature = with_copies(stretch.signature, kernel)

    def file(self, schedule: Schedule) -> str:
        edits = list((self._function if self._stretch.payload.is_whole else self._part)(schedule))
        edits += (_Edit(*span, " ") for span in sequences_in(self._text))
        whole, done = "", 0
        for start, end, text in sorted(edits):
            if start >= done:
                whole, done = whole + self._given[done:start] + text, end
        whole = LINE_END.sub("\n", whole + self._given[done:]).removeprefix("\ufeff")
        return re.sub(r"\n(?:[ \t]*\n)*[ \t]+\n", "\n", whole).strip() + "\n"

    def _function(self, schedule: Schedule) -> Iterator[_Edit]:
        out, start = Emitter(), self._start
        write_function(out, self._kernel, schedule, signature=self._signature)
        yield self._replacing(start, region_of(self._text, start)[2], out)

    def _replacing(self, start: int, end: int, out: Emitter, kept: Sequence[Op] = ()) -> _Edit:
        content = self._text.content
        indent = re.sub(r"\S", " ", content[content.rfind("\n", 0, start) + 1 : start])
        spans = [*comments_in(self._text, start, end), *((op.start, self._end(op)) for op in kept)]
        lines = [*(self._given[a:b] for a, b in spans), *out.text().rstrip().split("\n")]
        return _Edit(start, end, f"\n{indent}".join(lines))

    def _end(self, op: Op) -> int:
        """An op reaches up to the next, unless that is a terminator which the text leaves out."""
        assert op.parent
        ops = op.parent.ops
        following = ops[ops.index(op) + 1].start
        end = following if following > op.start else block_end(self._text, op.start)
        return code_end(self._text, op.start, end)

    def _part(self, schedule: Schedule) -> Iterator[_Edit]:
        stretch, function = self._stretch, self._stretch.function
        start, end = self._start, self._end(stretch.ops[-1])
        content = self._text.content
        names = set(_NAME.findall(content))
        before, after = stretch.kept()
        gone = {v for op in stretch.ops if op not in (*before, *after) for v in op.results}
        values = (
            v
            for b in stretch.around
            for v in (*b.arguments, *(r for o in b.ops for r in o.results))
        )
        out = Emitter({v.spelling.partition("#")[0] for v in values if v not in gone}, names)
        # Each result of a group, such as `%sum#1`, now has an op and a name of its own.
        results = [
            out.name(v.spelling[1:], names) if "#" in v.spelling else v.spelling
            for v in stretch.outputs
        ]
        for name in results:
            out.reserve(name)
        arguments = [value.spelling for value in stretch.inputs]
        if self._has_symbols():
            write_stretch(out, self._kernel, schedule, self._signature, arguments, results)
        else:
            name = fresh(f"@{self._signature.name}_loops", names)[1:]
            own, signature = Emitter(), replace(self._signature, name=name, is_private=True)
            write_function(own, self._kernel, schedule, signature=signature)
            edit = self._replacing(function.start, function.start, own)
            yield edit._replace(
                text=edit.text + "\n" + re.findall(r"[ \t]*\Z", content[: function.start])[0]
            )
            given, returned = (
                ", ".join(v.type for v in vs) for vs in (stretch.inputs, stretch.outputs)
            )
            call = f"func.call {symbol(name)}({', '.join(arguments)}) : ({given}) -> ({returned})"
            out.line(f"{', '.join(results)} = {call}" if results else call)
        for op in after:
            text = self._given[op.start : self._end(op)]
            for value, name in zip(stretch.outputs, results, strict=True):
                text = respelled(text, value.spelling, name)
            out.line(text)
        yield self._replacing(start, end, out, before)
        yield from self._renaming(end, results)

    def _has_symbols(self) -> bool:
        """Whether the sizes are symbols here, as affine loops need. Within other loops few are."""
        top, slots = self._stretch.function.blocks, self._signature.slots
        outermost = {v for b in top for v in (*b.arguments, *(r for o in b.ops for r in o.results))}
        sizes = [
            v for v, slot in zip(self._stretch.inputs, slots, strict=False) if slot.is_parameter
        ]
        # An `alloca` within a loop would also grow the stack with every iteration.
        has_locals = any(slot.kind != "argument" and not slot.is_global for slot in slots)
        is_simple = all(value.type == "index" and value in outermost for value in sizes)
        return self._stretch.ops[0].parent in top or (is_simple and not has_locals)

    def _renaming(self, start: int, results: list[str]) -> Iterator[_Edit]:
        end = block_end(self._text, start)
        for use in re.compile(r"%[\w$.-]+(?:#\d+)?").finditer(self._text.content, start, end):
            for value, name in zip(self._stretch.outputs, results, strict=True):
                if name != value.spelling and respelled(use[0], value.spelling, name) == name:
                    yield _Edit(*use.span(), name)
