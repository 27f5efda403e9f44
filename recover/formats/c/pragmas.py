"""The pragmas of a region, as marks on its loops."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from pycparser import c_ast

from recover.formats.c.nest import Nest, Placed, PlacedLoop
from recover.formats.c.preprocessor import Token
from recover.formats.c.regions import Region
from recover.formats.c.spelling import span_of
from recover.formats.c.syntax import Syntax
from recover.formats.c.tokens import scan
from recover.formats.c.trees import assigned_names, names_used
from recover.model.assumptions import Doubt
from recover.model.errors import Location
from recover.model.marks import PARALLEL, UNROLL, VECTORIZE, Mark, Marks
from recover.model.origin import Local
from recover.model.row import Row

_OPENMP = re.compile(r"omp\s+(parallel\s+for\b)?\s*(simd\b)?(.*)")
_IGNORE_DEPENDENCES = re.compile(r"(?:GCC\s+)?ivdep$|clang\s+loop\b.*\bassume_safety\b")
_UNROLL = re.compile(
    r"(?:(?:GCC\s+)?unroll|omp\s+unroll\s+partial|clang\s+loop\s+unroll_count)"
    r"\s*\(?\s*([0-9]{1,9})\s*\)?$"
)
_CONCURRENT = re.compile(r"(?:omp|acc)\s+(?!unroll\b)")
_CLAUSE = re.compile(r"(\w+)\s*(?:\(((?:[^()]|\([^()]*\))*)\))?")
_SERIAL = re.compile(r"num_threads\s*\(\s*1\s*\)|if\s*\(\s*0\s*\)")
_PRIVATE = ("private", "firstprivate", "lastprivate")
_TUNING = ("schedule", "num_threads", "if", "proc_bind", "simdlen", "order")


class _UnreadError(Exception):
    """A pragma means more than a mark can say."""


@dataclass(slots=True)
class Pragmas:
    """If any pragma on threads or lanes cannot be read, none is, and `doubts` says why."""

    syntax: Syntax
    nest: Nest
    written: Mapping[str, Collection[str]]
    """What each statement writes."""
    thread_local: Collection[str]
    dead: Collection[str]
    """The variables that nothing reads after the region."""
    private: list[Local] = field(default_factory=list)
    """Those of which a clause gives each thread or lane its own."""
    doubts: list[Doubt] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    """Notes on what is harmless to leave out."""
    obstacle: Doubt | None = None
    under_openmp: list[PlacedLoop] = field(default_factory=list)
    _marks: dict[tuple[Row, ...], set[Mark]] = field(default_factory=dict)

    def read(self, region: Region) -> None:
        loops = {self.syntax.position(loop.node): loop for loop in self.nest.loops}
        first, unit = region.tokens.start, self.syntax.unit
        span = range(first - region.is_marked, region.tokens.stop + 1)
        own = [(max(at, first), pragma) for at, pragma in unit.pragmas if at in span]
        for at, pragma in own:
            try:
                self._read(pragma, loops.get(at))
            except _UnreadError as why:
                self.doubts.append(Doubt(f"cannot follow this pragma: {why}", self._place(pragma)))
        self.doubts += islice(self._switched_off(region, {pragma.line for _, pragma in own}), 1)
        shares = [p for _, p in own if re.match(r"omp\s+(?!simd|unroll)", p.text)]
        if shares and not any(re.match(r"omp\s+(?:parallel|target)", p.text) for p in shares):
            cause = "this pragma is for threads that start outside the region"
            self.obstacle = Doubt(cause, self._place(shares[0]))

    def marks_of(self, statement: Placed) -> Marks:
        vector = statement.vector
        marks = (m for end in range(len(vector)) for m in self._marks.get(vector[:end], ()))
        return frozenset(mark for mark in marks if not (self.doubts and mark.is_concurrent))

    def _place(self, pragma: Token) -> Location:
        return self.syntax.unit.line_of(pragma)

    def _switched_off(self, region: Region, lines: set[int]) -> Iterator[Doubt]:
        """Under `#ifdef _OPENMP`, a pragma is there for the user's compiler but not for us."""
        unit, text = self.syntax.unit, self.syntax.unit.text
        body = region.function.body if region.function else region.tokens
        first, last = (
            unit.tokens[min(k, len(unit.tokens) - 1)].line for k in (body.start - 1, body.stop)
        )
        for pragma in unit.hidden_pragmas:
            if first <= pragma.line <= last:
                yield Doubt("an #if hides this pragma; -D_OPENMP may show it", self._place(pragma))
        for token in scan(text.content, *span_of(self.syntax.unit, region) or (0, 0)):
            if re.match(r"#\s*pragma\s+omp\b", token[0]):
                place = text.locate(token.start())
                if lines.isdisjoint(range(place.line, place.line + token[0].count("\n") + 1)):
                    yield Doubt("an #if hides this pragma; -D_OPENMP may show it", place)

    def _read(self, pragma: Token, loop: PlacedLoop | None) -> None:
        openmp = _OPENMP.match(pragma.text)
        if loop and openmp and (openmp[1] or openmp[2]):
            kinds = [kind for kind, word in ((PARALLEL, openmp[1]), (VECTORIZE, openmp[2])) if word]
            self.under_openmp.append(loop)
            self._concurrent(loop, kinds, self._clauses(pragma, openmp[3]))
        elif loop and _IGNORE_DEPENDENCES.match(pragma.text):
            self._concurrent(loop, [VECTORIZE], {})
        elif loop and (unroll := _UNROLL.match(pragma.text)) and int(unroll[1]) > 1:
            self._mark(loop, UNROLL, int(unroll[1]))
        elif _CONCURRENT.match(pragma.text):
            raise _UnreadError("only 'omp parallel for' and 'omp simd' are read")
        else:
            self.dropped.append(f"{self._place(pragma)}: dropped '#pragma {pragma.text}'")

    def _clauses(self, pragma: Token, text: str) -> dict[str, set[str]]:
        """The words within each clause."""
        clauses: dict[str, set[str]] = {}
        for clause in _CLAUSE.finditer(text):
            name, words = clause[1], set(re.findall(r"\w+", clause[2] or ""))
            if name in _TUNING and not _SERIAL.fullmatch(clause[0]):
                self.dropped.append(f"{self._place(pragma)}: dropped the clause {clause[0]}")
            elif not (
                name in (*_PRIVATE, "shared")
                or (name == "default" and words <= {"shared", "none"})
                or (name == "collapse" and re.fullmatch(r"\s*[0-9]{1,2}\s*", clause[2] or ""))
            ):
                raise _UnreadError(f"its clause {clause[0].strip()} is not read")
            clauses.setdefault(name, set()).update(words)
        return clauses

    def _concurrent(
        self, loop: PlacedLoop, kinds: list[str], clauses: Mapping[str, set[str]]
    ) -> None:
        inner = [other for other in self.nest.loops if loop.holds(other)]
        collapsed = [loop, *inner][: max(int(min(clauses.get("collapse", ["1"]))), 1)]
        private = {name for clause in _PRIVATE for name in clauses.get(clause, ())}
        if not all(isinstance(each.node, c_ast.For) for each in collapsed):
            raise _UnreadError("it is not on a 'for' loop")
        self._check_indices(loop, collapsed, private, PARALLEL in kinds)
        own = self._scratch(loop, collapsed[-1], clauses.get("private", set()))
        if copies := self._copies(loop, private - own, clauses.get("firstprivate", set())):
            raise _UnreadError(f"each thread or lane has its own {min(copies)}")
        for each in collapsed:
            # Where threads take all the collapsed loops, lanes are left the innermost.
            for kind in kinds if each is collapsed[-1] else kinds[:1]:
                self._mark(each, kind)

    def _check_indices(
        self, loop: PlacedLoop, collapsed: list[PlacedLoop], private: set[str], has_threads: bool
    ) -> None:
        """An index or a pointer is read as if its loops ran in order, and in one thread."""
        own = {name for each in collapsed for name in assigned_names(each.node.next)}
        counters = {other.counter for other in self.nest.loops if loop.holds(other)}
        for each in collapsed:
            if carried := each.walkers - own or (
                len(assigned_names(each.node.next)) > 1 and each.walkers
            ):
                raise _UnreadError(f"each iteration takes {min(carried)} from the one before")
        for name in loop.shared:
            if name in loop.outlived:
                raise _UnreadError(f"{name} is read after the loop, which OpenMP changes")
            if name not in own | private and (has_threads or name not in counters):
                what = "counter" if name in counters else "variable"
                raise _UnreadError(f"its threads share the {what} {name}")

    def _scratch(self, loop: PlacedLoop, innermost: PlacedLoop, listed: set[str]) -> set[str]:
        """The private variables that are as good as declared in the loop."""
        inside = frozenset(s.name for s in self.nest.statements if loop.holds(s))
        elsewhere = {
            name
            for s in self.nest.statements
            if s.name not in inside
            for name in names_used(s.node)
            if not self._sets_first(s, name)
        }
        own = listed.intersection(self.dead) - elsewhere
        depth = len(innermost.head.body.iterators)
        self.private += (Local(name, depth, inside) for name in sorted(own))
        return own

    def _sets_first(self, statement: Placed, name: str) -> bool:
        """Whether the statement is in another loop that lists the variable as private."""
        lists = (
            (self.syntax.position(loop.node), loop)
            for loop in self.nest.loops
            if loop.holds(statement)
        )
        texts = (p.text for at, _ in lists for own, p in self.syntax.unit.pragmas if own == at)
        return any(re.search(rf"\bprivate\s*\([^)]*\b{re.escape(name)}\b", text) for text in texts)

    def _copies(self, loop: PlacedLoop, private: set[str], initialized: set[str]) -> set[str]:
        """The variables, counters aside, that are not one and the same in all iterations."""
        statements = filter(loop.holds, self.nest.statements)
        written = {name for s in statements for name in self.written[s.name]}
        own = {*(private - initialized), *(private & written), *self.thread_local}
        return own.intersection(names_used(loop.node)) - loop.shared.keys() | (own & written)

    def _mark(self, loop: PlacedLoop, kind: str, factor: int = 1) -> None:
        self._marks.setdefault(loop.vector, set()).add(Mark(len(loop.vector) - 1, kind, factor))
