"""isl's schedule trees, in block or flow style, as isl, Polly, PPCG, AKG and GCC print them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recover.analysis.relations import union
from recover.formats.effects import assumed_of
from recover.formats.isl.nodes import Nodes, Reaching
from recover.formats.isl.text import context_text, entry_text, prefix, simplified, union_text
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.row import Row
from recover.poly.schedule import Loop, Schedule, Statement
from recover.poly.scop.bands import COINCIDENT, PERMUTABLE, SET, Band, Claim
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import Scop, Stage
from recover.support import limits
from recover.support.errors import InputError, LimitError, Location, Span, Text
from recover.support.phrases import listing

_ROOT = re.compile(
    r"""^[^\S\n]*+(?:\w*Schedule\w*\(["']*?)?(?P<root>(?:\{\s*+)?"?domain"?\s*+:)""", re.MULTILINE
)
_TOKEN = re.compile(
    r"""(?:\s+|\\\n|\#[^\n]*|//[^\n]*)*+
    (?: "?(?P<key>\w++)"?[^\S\n]*+:
      | (?P<string>"[^"]*+"(?:\s*+"(?!\w++"\s*+:)[^"]*+")*+)
      | (?P<other>\w+|\S|\Z))""",
    re.VERBOSE,
)
_NODES = ("schedule", "filter", "context", "contraction", "mark", "guard")
_STRAY = re.compile(
    rf"""(?:\A|\n)[^\S\n]*+(?P<stray>(?:-[^\S\n]*+)?"?
         (?:{"|".join(_NODES)}|child|sequence|set|permutable|coincident|extension)"?[^\S\n]*+:)""",
    re.VERBOSE,
)
_POLLY_TITLE = re.compile(r"(?:for region: '([^'\n]*)' )?in function '([^'\n]*)'")
_POLLY_UNCHANGED = re.compile(r"Calculated schedule:\s*+(n/a)")


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    """Each tree is a SCoP. Whatever a tool prints between trees is passed over."""
    scops, at = [], 0
    while root := _ROOT.search(text.content, at):
        _refuse_stray_nodes(text, at, root.start())
        titles = _POLLY_TITLE.findall(text.content, at, root.start())
        scop, at = read_tree(text, root.start("root"))
        region, function = titles[-1] if titles else ("", "")
        scops.append(replace(scop, name=function, region=region.replace("%", "")))
    if not scops:
        if (unchanged := _POLLY_UNCHANGED.search(text.content)) is not None:
            cause = "Polly left this SCoP as it was, and printed no schedule"
            raise text.error(cause, unchanged.start(1))
        raise text.error("a schedule tree begins with 'domain:', at the start of a line", 0)
    _refuse_stray_nodes(text, at, len(text.content))
    return tuple(scops)


def read_tree(text: Text, start: int) -> tuple[Scop, int]:
    """The tree that begins at an offset, and where it ends."""
    parser = _Parser(text, start)
    parser.tree()
    stages, context = (Stage("", parser.nodes.flat(), (*parser.claims,)),), parser.nodes.context
    scop = Scop("", stages, context=context, assumptions=assumed_of((), context))
    dropped = {
        "the tree's {}": [f"'{key}'" for key in parser.left_out],
        "the statements that extension nodes add ({})": [*parser.nodes.added],
        "the mapping to {}": [*parser.nodes.thread_ids],
    }
    notes = (
        f"{text.name}: dropped {what.format(listing(names))}, unchecked"
        for what, names in dropped.items()
        if names
    )
    return replace(scop, notes=tuple(notes)), parser.end


def _refuse_stray_nodes(text: Text, start: int, end: int) -> None:
    if stray := _STRAY.search(text.content[start:end]):
        cause = "this is outside the tree; is a key misspelt above it, or a 'child:' missing?"
        raise text.error(cause, start + stray.start("stray"))


class _Parser:
    """Follows the keys of a tree. Their order is fixed, so indentation only places each `-`."""

    def __init__(self, text: Text, start: int) -> None:
        self._text = text
        self._indents: list[str] = []
        self._depth = 0
        self._kind, self._word, self._start, self._stop = "", "", start, start
        self.end = start
        self.nodes = Nodes()
        self.left_out: dict[str, None] = {}
        """The keys that change no order, and that a schedule has no place for."""
        self.claims: list[Claim] = []
        self._branches: list[tuple[int, int]] = []
        self._take()

    def tree(self) -> None:
        braced = self._accept("other", "{")
        self._expect("key", "domain")
        self._rest(self.nodes.domain(self._string()), braced)

    def _node(self, reaching: Reaching) -> None:
        self._depth += 1
        if self._depth > limits.TREE_DEPTH:
            cause = f"the tree is deeper than the limit, {limits.TREE_DEPTH}"
            raise LimitError(cause, self._text.locate(self._start))
        braced = self._accept("other", "{")
        key, span = self._word, Span(self._text, self._start, self._stop)
        if self._accept("key", "sequence", "set"):
            if key == SET and reaching:
                band = Band(_row_count(reaching), 1, (*self._branches,))
                self.claims.append(Claim(SET, band, 0, span.locate()))
            self.nodes.need_all(reaching, self._children(reaching), span)
        elif key == "leaf":
            self._take()
            self.nodes.leaf(reaching)
        else:
            passing, start = self._apply(reaching), _row_count(reaching)
            self._rest(passing, band=Band(start, _row_count(passing) - start, (*self._branches,)))
        if braced:
            self._expect("other", "}")
        self._depth -= 1

    def _apply(self, reaching: Reaching) -> Reaching:
        """What reaches the child of the node at the cursor."""
        key = self._word
        if not self._accept("key", *_NODES, "extension"):
            raise self._unexpected("a node, such as 'schedule:', 'sequence:' or 'filter:'")
        value = self._string()
        if key == "schedule":
            return self.nodes.band(reaching, value)
        if key == "filter":
            return self.nodes.filter(reaching, value)
        if key == "context":
            self.nodes.assume(value, at_root=self._depth == 1)
        if key == "contraction":
            self._expect("key", "expansion")
            return self.nodes.expand(reaching, value, self._string())
        if key == "extension":
            self.nodes.extend(value)
        if key in ("mark", "guard"):
            self.left_out[key] = None
        return reaching

    def _rest(self, reaching: Reaching, braced: bool = False, band: Band | None = None) -> None:
        """A node's attributes, none of which changes the order, and its child."""
        flags: dict[str, tuple[list[bool], Location]] = {}
        while self._accept("other", ",") or self._attribute(flags):
            pass
        if band and band.size > 0:
            self.claims += _claims(band, flags)
        if self._accept("key", "child"):
            self._node(reaching)
        else:
            self.nodes.leaf(reaching)
        if braced:
            self._expect("other", "}")

    def _attribute(self, flags: dict[str, tuple[list[bool], Location]]) -> bool:
        key, span = self._word, Span(self._text, self._start, self._stop)
        if self._accept("key", "options"):
            self.left_out[key] = None
            self._string()
            return True
        if not self._accept("key", PERMUTABLE, COINCIDENT):
            return False
        if key in flags:
            raise InputError(f"this band has '{key}' twice", span.locate())
        values = []
        if self._accept("other", "["):
            while not self._accept("other", "]"):
                values.append(self._flag())
                self._accept("other", ",")
        elif self._word == "-":
            while self._is_flag_item():
                self._take()
                values.append(self._flag())
        else:
            values.append(self._flag())
        flags[key] = values, span.locate()
        return True

    def _flag(self) -> bool:
        word = self._word.strip('"')
        if word not in ("0", "1"):
            raise self._unexpected("0 or 1")
        self._take()
        return word == "1"

    def _is_flag_item(self) -> bool:
        return self._word == "-" and self._text.content[self._stop : self._stop + 2] in (" 0", " 1")

    def _children(self, reaching: Reaching) -> set[str]:
        """Read the filters of a sequence, and tell which statements they let through."""
        seen: set[str] = set()
        for place, _ in enumerate(self._items()):
            braced = self._accept("other", "{")
            self._expect("key", "filter")
            passing = self.nodes.filter(reaching, self._string(), place)
            seen.update(passing)
            self._branches.append((_row_count(reaching), place))
            self._rest(passing, braced)
            self._branches.pop()
        return seen

    def _items(self) -> Iterator[None]:
        if self._accept("other", "["):
            while not self._accept("other", "]"):
                yield
                self._accept("other", ",")
            return
        if self._word != "-" or self._indent() in self._indents:
            raise self._unexpected(
                "'[', or a '-' indented further than that of the sequence around"
            )
        self._indents.append(own := self._indent())
        while self._word == "-" and self._indent() == own:
            self._take()
            yield
        self._indents.pop()
        if self._word == "-" and self._indents and self._indent() not in self._indents:
            raise self._text.error("this '-' lines up with no sequence above it", self._start)

    def _indent(self) -> str:
        return self._text.content[self.end : self._start].rpartition("\n")[2]

    def _take(self) -> None:
        self.end = self._stop
        match = _TOKEN.match(self._text.content, self._stop)
        assert match and match.lastgroup
        self._kind, self._word = match.lastgroup, match[match.lastgroup]
        self._start, self._stop = match.start(match.lastgroup), match.end()

    def _accept(self, kind: str, *words: str) -> bool:
        found = self._kind == kind and self._word in words
        if found:
            self._take()
        return found

    def _expect(self, kind: str, word: str) -> None:
        self._accept("other", ",")
        if not self._accept(kind, word):
            raise self._unexpected(f"'{word}:'" if kind == "key" else repr(word))

    def _string(self) -> Span:
        if self._kind != "string":
            raise self._unexpected("a value in double quotes")
        span = Span(self._text, self._start + 1, self._stop - 1)
        self._take()
        return span

    def _unexpected(self, wanted: str) -> InputError:
        if not self._word:
            return self._text.error(f"expected {wanted}, but the text ends", self.end, self.end)
        cause = f"expected {wanted}, found {self._word[:40]!r}"
        return self._text.error(cause, self._start, self._stop)


def _row_count(reaching: Reaching) -> int:
    return next((len(piece.rows) for pieces in reaching.values() for piece in pieces), 0)


def _claims(band: Band, flags: dict[str, tuple[list[bool], Location]]) -> Iterator[Claim]:
    if PERMUTABLE in flags and any(flags[PERMUTABLE][0]) and band.size > 1:
        band = band._replace(is_permutable=True)
        yield from (Claim(PERMUTABLE, band, k, flags[PERMUTABLE][1]) for k in range(band.size))
    if COINCIDENT in flags:
        values, place = flags[COINCIDENT]
        if len(values) != band.size:
            cause = f"'coincident' needs one flag for each member, and this band has {band.size}"
            raise InputError(cause, place)
        yield from (Claim(COINCIDENT, band, k, place) for k, is_so in enumerate(values) if is_so)


def write(kernel: Kernel, schedule: Schedule) -> str:
    return "\n".join(_Writer(kernel, schedule).lines()) + "\n"


class _Writer:
    """Block style. Perfectly nested loops share a band."""

    def __init__(self, kernel: Kernel, schedule: Schedule) -> None:
        self._schedule = schedule
        self._context = kernel.context
        self._parameters = schedule.parameters
        self._wholes = {s.name: s for s in simplified(schedule)}
        self._guards = {s.name + p.label: p.guard for s in self._wholes.values() for p in s.pieces}

    def lines(self) -> list[str]:
        domains = [
            entry_text(s, self._parameters, s.domain or EVERYWHERE) for s in self._wholes.values()
        ]
        body = self._body(self._schedule.tree())
        if self._context != EVERYWHERE:
            # A context node is about the outer bands too, of which there are none here.
            context = context_text(self._parameters, self._context).replace("{ ", "{ []", 1)
            body = _with_child([f'context: "{context}"'], body)
        return _with_child([f'domain: "{union_text(self._parameters, domains)}"'], body)

    def _union(self, statements: Sequence[Statement], level: int | None = None) -> list[str]:
        """The statements as a set, or as a map to their row at `level`."""
        alike: dict[tuple[str, Row | None], list[Domain]] = {}
        for s in statements:
            row = None if level is None else s.alpha[level]
            alike.setdefault((s.whole, row), []).append(self._guards[s.name])
        entries = []
        for (name, row), guards in alike.items():
            whole = self._wholes[name]
            guard = EVERYWHERE if len(guards) == len(whole.pieces) else union(guards)
            entries.append(
                entry_text(whole, self._parameters, guard, None if row is None else [row])
            )
        return entries

    def _body(self, loop: Loop) -> list[str]:
        if len(loop.children) == 1:
            return self._node(loop.children[0])
        lines = ["sequence:"]
        for child in loop.children:
            statements = child.statements if isinstance(child, Loop) else [child]
            passing = union_text(self._parameters, self._union(statements))
            first, *rest = _with_child([f'filter: "{passing}"'], self._node(child))
            lines += [f"- {first}", *(f"  {line}" for line in rest)]
        return lines

    def _node(self, node: Loop | Statement) -> list[str]:
        if isinstance(node, Statement):
            return []
        outermost = node.level
        while len(node.children) == 1 and isinstance(node.children[0], Loop):
            node = node.children[0]
        levels = range(outermost, node.level + 1)
        members = ", ".join(union_text((), self._union(node.statements, k)) for k in levels)
        return _with_child([f'schedule: "{prefix(self._parameters)}[{members}]"'], self._body(node))


def _with_child(node: list[str], child: list[str]) -> list[str]:
    return [*node, "child:", *(f"  {line}" for line in child)] if child else node
