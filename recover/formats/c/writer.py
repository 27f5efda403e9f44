"""The user's C file with new loops in the place of its region."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from recover.codegen import loops
from recover.codegen.c_loops import LoopWriter, fresh_name, helper_definitions
from recover.codegen.c_tokens import names_in, one_line
from recover.codegen.c_values import HELPERS, Code, Speller, cast
from recover.codegen.sizes import spelled
from recover.formats.c.layout import index_type, wrapped
from recover.model import c_types
from recover.model.errors import InputError
from recover.model.kernel import Kernel, Origin
from recover.model.schedule import Path, Schedule, Statement

_BYTE_ORDER_MARK = "\ufeff"
_LINE_END = r"\r\r\n|\r\n|\r|\n"
_LINE = re.compile(rf"[^\r\n]*+(?:{_LINE_END})|[^\r\n]++")


def with_region_replaced(
    kernel: Kernel, origin: Origin, schedule: Schedule, parallel: Collection[Path]
) -> str:
    around, content = origin.surroundings, origin.text.content
    if around.obstacle:
        cause, location = around.obstacle
        raise InputError(f"cannot replace the region: {cause}", location)
    if new := [name for name in schedule.parameters if name not in dict(around.parameter_types)]:
        raise InputError(f"the schedule uses {new[0]}, which is no parameter of the C kernel")
    # No context: the new loops then hold wherever the old ones did, whatever was assumed.
    region = _Region(kernel, origin, loops.generate(schedule))
    margin, indent = _indentation(content[origin.start : origin.end])
    body = wrapped(margin + line for line in region.lines(parallel, indent))

    # Directives go outside the pragmas, so that the result can be transformed in its turn.
    before, after = content[: origin.start], content[origin.end :]
    opening = re.search(r"[ \t]*#\s*pragma\s+scop\b.*\Z", before)
    closing = re.match(r"#.*", after) if opening else None
    lines = [
        before[: opening.start()].removesuffix("\n") if opening else before,
        *region.prologue(),
        *([opening[0]] if opening else []),
        *body,
        *([_margin_before(content, origin.end) + closing[0]] if closing else []),
        *region.epilogue(),
    ]
    rest = after[closing.end() :] if closing else after
    text = "\n".join(lines[not before[: opening.start()] if opening else 0 :])
    return _as_given(origin, text + ("\n" if rest.partition("\n")[0].strip() else "") + rest)


def _as_given(origin: Origin, rewritten: str) -> str:
    """The lines around the change as the user has them, and the new ones with like ends."""
    if origin.as_given is None:
        return rewritten
    mark = _BYTE_ORDER_MARK * origin.as_given.startswith(_BYTE_ORDER_MARK)
    given = _LINE.findall(origin.as_given.removeprefix(mark))
    old, new = _LINE.findall(origin.text.content), _LINE.findall(rewritten)
    above = _common_start(old, new)
    below = _common_start(old[above:][::-1], new[above:][::-1])
    ending = re.search(_LINE_END, origin.as_given)
    middle = "".join(new[above : len(new) - below]).replace("\n", ending[0] if ending else "\n")
    return "".join([mark, *given[:above], middle, *given[len(old) - below :]])


def _common_start(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(str.__eq__, first, second)))


def _margin_before(content: str, offset: int | None) -> str:
    line = content[:offset].rpartition("\n")[2]
    return "" if line.strip() else line


def _indentation(region: str) -> tuple[str, str]:
    """The margin of the old loops, and what they add to it at each level."""
    margins = re.findall(r"(?m)^([ \t]*)[^\s#]", region.partition("\n")[2]) or ["  "]
    deeper = (m.removeprefix(margins[0]) for m in margins if m.startswith(margins[0]))
    return margins[0], next(filter(None, deeper), "  ")


class _Region:
    def __init__(self, kernel: Kernel, origin: Origin, nodes: Sequence[loops.Node]) -> None:
        self.nodes, self.around = nodes, origin.surroundings
        self.computations = {c.statement: c for c in kernel.computations}
        self.iterator_types = dict(self.around.iterator_types)
        types = dict(self.around.parameter_types)
        counters = [type_ for each in self.iterator_types.values() for type_ in each]
        self.index_type = index_type(nodes, types, counters)
        casts: dict[int | str, Code] = {
            name: cast(self.index_type, Code(name))
            for name, type_ in types.items()
            if c_types.promoted(type_) not in (self.index_type, "long long")
        }
        variables: dict[int | str, Code] = {
            name: casts[name] if c_types.is_unsigned(c_types.promoted(type_)) else Code(name)
            for name, type_ in types.items()
        }
        in_file = names_in(origin.text.content) | self.around.taken_names
        helpers = {name: fresh_name(name, in_file) for name in HELPERS}
        self.speller = Speller(variables, helpers, casts)

    def lines(self, parallel: Collection[Path], indent: str) -> Iterator[str]:
        around = self.around
        taken = around.taken_names | set(self.speller.helpers.values())
        writer = LoopWriter(
            self.speller, self._statement, self.index_type, taken, parallel, True, indent
        )
        lines = [*around.declared_within, *writer.lines(self.nodes)]
        yield from around.declared
        if around.declared_within or around.needs_braces:
            yield from ("{", *(indent + line for line in lines), "}")
        else:
            yield from lines

    def prologue(self) -> Iterator[str]:
        if folded := self.around.folded_macros:
            yield f"#if {' || '.join(f'{name} != {value}' for name, value in folded)}"
            yield f'#error "these loops were made for {spelled(dict(folded))}"'
            yield "#endif"
        yield from helper_definitions(self.speller)

    def epilogue(self) -> list[str]:
        used = (name for name in HELPERS if name in self.speller.used_helpers)
        return [f"#undef {self.speller.helpers[name]}" for name in used]

    def _statement(self, statement: Statement, iterators: Sequence[Code]) -> list[str]:
        computation = self.computations[statement.whole]
        # In arithmetic, unlike in a subscript, the type of a counter can change the result.
        as_values = {atom for row in computation.index_rows() for atom in row.atoms()}
        types = self.iterator_types[statement.whole]
        values = {
            name: (self._typed(code, types[k]) if k in as_values else code).as_sum()
            for k, (name, code) in enumerate(zip(statement.iterators, iterators, strict=True))
        }
        return [one_line(computation.text or "", values)]

    def _typed(self, code: Code, type_: str) -> Code:
        is_counter = code.text.isidentifier() and code.text not in self.speller.variables
        has_type = type_ == self.index_type and (is_counter or type_ == "int")
        return code if has_type else cast(type_, code)
