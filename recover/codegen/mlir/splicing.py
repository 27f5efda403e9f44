"""New loops in the place of old ones, with all the rest of the file as it was."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from recover.codegen.mlir.emitter import Emitter
from recover.codegen.mlir.loop_writer import write_function, write_stretch
from recover.frontends.mlir.ops import Block, Op
from recover.frontends.mlir.regions import Region
from recover.frontends.mlir.signature import Signature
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

    def __init__(self, origin: Origin, region: Region, signature: Signature) -> None:
        self._text, self._given = origin.text, AsGiven(origin.text, origin.as_given)
        self._region, self._host, self._signature = region, region.host, signature

    def file(self, kernel: Kernel, schedule: Schedule) -> str:
        edits = list((self._stretch if self._region.ops else self._function)(kernel, schedule))
        edits += (_Edit(*span, " ") for span in sequences_in(self._text))
        whole, done = "", 0
        for start, end, text in sorted(edits):
            if start >= done:
                whole, done = whole + self._given[done:start] + text, end
        whole = LINE_END.sub("\n", whole + self._given[done:]).removeprefix("\ufeff")
        return re.sub(r"\n(?:[ \t]*\n)*[ \t]+\n", "\n", whole).strip() + "\n"

    def _function(self, kernel: Kernel, schedule: Schedule) -> Iterator[_Edit]:
        out, start = Emitter(), self._region.start
        write_function(out, kernel, schedule, signature=self._signature)
        yield self._replacing(start, region_of(self._text, start)[2], out)

    def _replacing(self, start: int, end: int, out: Emitter, kept: Sequence[Op] = ()) -> _Edit:
        content = self._text.content
        indent = re.sub(r"\S", " ", content[content.rfind("\n", 0, start) + 1 : start])
        spans = [*comments_in(self._text, start, end), *((op.start, self._end(op)) for op in kept)]
        lines = [*(self._given[a:b] for a, b in spans), *out.text().rstrip().split("\n")]
        return _Edit(start, end, f"\n{indent}".join(lines))

    def _end(self, op: Op) -> int:
        """An op reaches up to the next, unless that is a terminator which the text leaves out."""
        ops = self._host.blocks[op].ops
        following = ops[ops.index(op) + 1].start
        end = following if following > op.start else block_end(self._text, op.start)
        return code_end(self._text, op.start, end)

    def _stretch(self, kernel: Kernel, schedule: Schedule) -> Iterator[_Edit]:
        region, function = self._region, self._host.function
        start, end = region.start, self._end(region.ops[-1])
        content = self._text.content
        names = set(_NAME.findall(content))
        gone = {
            v for op in (*region.ops, *region.buffers) if op not in region.kept for v in op.results
        }
        around = (b for own in self._host.around(region.ops[0]) for b in self._beside(own))
        values = (v for b in around for v in (*b.arguments, *(r for o in b.ops for r in o.results)))
        out = Emitter({v.spelling.partition("#")[0] for v in values if v not in gone}, names)
        # Each result of a group, such as `%sum#1`, now has an op and a name of its own.
        results = [
            out.name(v.spelling[1:], names) if "#" in v.spelling else v.spelling
            for v in region.outputs
        ]
        for name in results:
            out.reserve(name)
        arguments = [value.spelling for value in region.inputs]
        if self._has_symbols():
            write_stretch(out, kernel, schedule, self._signature, arguments, results)
        else:
            name = fresh(f"@{self._signature.name}_loops", names)[1:]
            own, signature = Emitter(), replace(self._signature, name=name, is_private=True)
            write_function(own, kernel, schedule, signature=signature)
            edit = self._replacing(function.start, function.start, own)
            yield edit._replace(
                text=edit.text + "\n" + re.findall(r"[ \t]*\Z", content[: function.start])[0]
            )
            given, returned = (
                ", ".join(v.type for v in vs) for vs in (region.inputs, region.outputs)
            )
            call = f"func.call {symbol(name)}({', '.join(arguments)}) : ({given}) -> ({returned})"
            out.line(f"{', '.join(results)} = {call}" if results else call)
        yield self._replacing(start, end, out, region.kept)
        yield from (_Edit(op.start, self._end(op), " ") for op in region.buffers)
        yield from self._renaming(end, results)

    def _beside(self, block: Block) -> list[Block]:
        """Names are shared among all the blocks of a function's body."""
        function = self._host.function
        return function.blocks if block in function.blocks else [block]

    def _has_symbols(self) -> bool:
        """Whether the sizes are symbols here, as affine loops need. Within other loops few are."""
        blocks, top = self._host.blocks, self._host.function.blocks
        slots = [slot for slot in self._signature.slots if slot.kind == "argument"]
        own = [slot for slot in self._signature.slots if slot.kind != "argument"]
        sizes = [v for v, slot in zip(self._region.inputs, slots, strict=True) if slot.is_parameter]
        # An `alloca` within a loop would also grow the stack with every iteration.
        is_simple = all(value.type == "index" and blocks[value] in top for value in sizes)
        return blocks[self._region.ops[0]] in top or (is_simple and all(s.is_global for s in own))

    def _renaming(self, start: int, results: list[str]) -> Iterator[_Edit]:
        end = block_end(self._text, start)
        for use in re.compile(r"%[\w$.-]+(?:#\d+)?").finditer(self._text.content, start, end):
            for value, name in zip(self._region.outputs, results, strict=True):
                if name != value.spelling and respelled(use[0], value.spelling, name) == name:
                    yield _Edit(*use.span(), name)
