"""The pragmas of a region, as marks on its loops."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

from recover.frontends.c.data_sharing import DataSharing, Variables
from recover.frontends.c.directives import Directive, UnreadError, directive_of, lock_of
from recover.frontends.c.nest import Nest, Placed, PlacedLoop
from recover.frontends.c.preprocessor import Token
from recover.frontends.c.regions import Region
from recover.frontends.c.spelling import span_of
from recover.frontends.c.syntax import Syntax
from recover.frontends.c.tokens import scan
from recover.frontends.c.trees import Node
from recover.poly.marks import PARALLEL, UNROLL, VECTORIZE, Mark, Marks
from recover.poly.row import Row
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.kernel import Computation
from recover.poly.scop.origin import Local, MarkedLoop
from recover.support.errors import Location

_IGNORE_DEPENDENCES = re.compile(r"(?:GCC\s+)?ivdep$|clang\s+loop\b.*\bassume_safety\b")
_UNROLL = re.compile(
    r"(?:(?:GCC\s+)?unroll|omp\s+unroll\s+partial|clang\s+loop\s+unroll_count)"
    r"\s*\(?\s*([0-9]{1,9})\s*\)?$"
)
_CONCURRENT = re.compile(r"(?:omp|acc)\s+(?!unroll\b)")
_KINDS = {"for": PARALLEL, "simd": VECTORIZE}


@dataclass(slots=True)
class Pragmas:
    """If any pragma on threads or lanes cannot be read, none is, and `doubts` says why."""

    syntax: Syntax
    nest: Nest
    variables: Variables
    private: list[Local] = field(default_factory=list)
    """The variables of which a clause gives each thread or lane its own."""
    marked: list[MarkedLoop] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    """Notes on what is harmless to leave out."""
    obstacle: Doubt | None = None
    under_openmp: list[PlacedLoop] = field(default_factory=list)
    _loops: dict[int, PlacedLoop] = field(default_factory=dict)
    """By their first tokens."""
    _concurrent: list[tuple[Token, PlacedLoop, Directive]] = field(default_factory=list)
    _teams: list[tuple[Token, range, Directive]] = field(default_factory=list)
    """Each `omp parallel` that is apart from its loops, with the tokens under it."""
    _locks: dict[str, str] = field(default_factory=dict)
    """By statement."""
    _marks: dict[tuple[Row, ...], set[Mark]] = field(default_factory=dict)

    def read(self, region: Region) -> None:
        self._loops = {self.syntax.position(loop.node): loop for loop in self.nest.loops}
        first, unit = region.tokens.start, self.syntax.unit
        span = range(first - region.is_marked, region.tokens.stop + 1)
        own = [(max(at, first), pragma) for at, pragma in unit.pragmas if at in span]
        for at, pragma in own:
            with self._doubting(pragma):
                self._read(pragma, at, region)
        for pragma, tokens, team in self._teams:
            with self._doubting(pragma):
                self._read_team(tokens, team)
        directives = {loop.node: d for _, loop, d in self._concurrent if d.construct}
        for pragma, loop, directive in self._concurrent:
            with self._doubting(pragma):
                self._read_loop(pragma, loop, directive, directives)
        self.doubts += islice(self._switched_off(region, {pragma.line for _, pragma in own}), 1)
        if self.doubts:
            self.marked.clear()
        shares = [p for _, p in own if re.match(r"omp\s+(?!simd|unroll)", p.text)]
        if shares and not any(re.match(r"omp\s+(?:parallel|target)", p.text) for p in shares):
            cause = "this pragma is for threads that start outside the region"
            self.obstacle = Doubt(cause, self._place(shares[0]))

    def marks_of(self, statement: Placed) -> Marks:
        vector = statement.vector
        marks = (m for end in range(len(vector)) for m in self._marks.get(vector[:end], ()))
        return frozenset(mark for mark in marks if not (self.doubts and mark.is_concurrent))

    def with_reassociation(self, computation: Computation) -> Computation:
        """A file whose threads fold values into a variable lets these come in any order."""
        around = (loop for loop in self.marked if computation.statement in loop.statements)
        folded = {name for loop in around for name in loop.folded}
        if folded.isdisjoint(access.array for access in computation.accesses or ()):
            return computation
        from recover.check.memory.reductions import reassociated

        return reassociated([computation])[0]

    def _place(self, pragma: Token) -> Location:
        return self.syntax.unit.line_of(pragma)

    @contextmanager
    def _doubting(self, pragma: Token) -> Iterator[None]:
        try:
            yield
        except UnreadError as why:
            self.doubts.append(Doubt(f"cannot follow this pragma: {why}", self._place(pragma)))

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

    def _read(self, pragma: Token, at: int, region: Region) -> None:
        loop, place = self._loops.get(at), self._place(pragma)
        if loop and re.match(r"omp\s.*\b(?:for|simd)\b", pragma.text):
            self.under_openmp.append(loop)
        if directive := directive_of(pragma.text):
            self.dropped += (f"{place}: dropped the clause {each}" for each in directive.tuning)
        if directive and directive.construct == ("parallel",):
            self._teams.append((pragma, self._under(at, region), directive))
        elif loop and (directive or _IGNORE_DEPENDENCES.match(pragma.text)):
            self._concurrent.append((pragma, loop, directive or Directive()))
        elif loop and (unroll := _UNROLL.match(pragma.text)) and int(unroll[1]) > 1:
            self._mark(loop.vector, UNROLL, int(unroll[1]))
        elif lock := lock_of(pragma.text):
            self._read_lock(lock, self._under(at, region))
        elif _CONCURRENT.match(pragma.text):
            raise UnreadError("only 'parallel', 'for', 'simd', 'atomic' and 'critical' are read")
        else:
            self.dropped.append(f"{place}: dropped '#pragma {pragma.text}'")

    def _under(self, at: int, region: Region) -> range:
        """The tokens of the statement that a pragma stands above."""
        if (end := self.syntax.statement_end(at)) > region.tokens.stop:
            raise UnreadError("it reaches past the region")
        return range(at, end)

    def _statements_in(self, tokens: range) -> list[Placed]:
        return [s for s in self.nest.statements if self.syntax.position(s.position) in tokens]

    def _read_lock(self, lock: str, tokens: range) -> None:
        statements = self._statements_in(tokens)
        is_whole = statements and not any(s.guards or s.name in self._locks for s in statements)
        if not is_whole or any(at in tokens for at in self._loops):
            raise UnreadError("a lock is read only around whole statements, with no loop")
        if not any(
            loop.holds(statements[0]) for _, loop, d in self._concurrent if "for" in d.construct
        ):
            raise UnreadError("it is in no parallel loop")
        self._locks |= {s.name: lock for s in statements}

    def _read_team(self, tokens: range, team: Directive) -> None:
        """Threads that only share loops, and wait after each, might as well start for each."""
        within = [
            (loop, directive)
            for _, loop, directive in self._concurrent
            if self.syntax.position(loop.node) in tokens and "for" in directive.construct
        ]
        loops = [loop for loop, _ in within]
        is_flat = not any(a.holds(b) for a in loops for b in loops)
        if not (loops and is_flat and self._only_shares(tokens, loops)):
            raise UnreadError("its threads do more than share loops by 'omp for'")
        repeated = [o for at, o in self._loops.items() if at in tokens and o.holds(loops[-1])]
        if not all(directive.waits for _, directive in within[: None if repeated else -1]):
            raise UnreadError("with nowait, its threads may be in two loops at once")
        if team.reductions and (repeated or loops[1:] or within[0][1].reductions):
            raise UnreadError("its reduction spans more than one loop")
        for _, directive in within:
            if "parallel" in directive.construct:
                raise UnreadError("each of its threads runs all of a 'parallel for'")
            directive.take_from(team)
            directive.reductions |= team.reductions
            directive.construct = ("parallel", *directive.construct)

    def _only_shares(self, tokens: range, shared: Sequence[PlacedLoop]) -> bool:
        """Whether these tokens are such loops, in blocks and in loops that declare a counter."""
        syntax, at = self.syntax, tokens.start
        while at < tokens.stop:
            end, loop = syntax.statement_end(at), self._loops.get(at)
            if syntax.unit.tokens[at].text == "{":
                if not self._only_shares(range(at + 1, end - 1), shared):
                    return False
            elif not any(loop is each for each in shared):
                if not loop or loop.counter in loop.shared or loop.walkers:
                    return False
                body = syntax.closing(at + 1) + 1
                head = set(syntax.words(range(at, body)))
                is_plain = "for" in head and head.isdisjoint(loop.shared)
                if not is_plain or self._statements_in(range(at, body)):
                    return False
                if not self._only_shares(range(body, end), shared):
                    return False
            at = end
        return True

    def _read_loop(
        self, pragma: Token, loop: PlacedLoop, directive: Directive, all_: dict[Node, Directive]
    ) -> None:
        if directive.construct[:1] == ("for",):
            raise UnreadError("no 'omp parallel' that is read starts its threads")
        kinds = [_KINDS[word] for word in directive.construct if word in _KINDS] or [VECTORIZE]
        sharing = DataSharing(self.nest, self.variables, loop, directive, all_, self._locks)
        self.private += sharing.locals
        for marked in sharing.marked(kinds, self._place(pragma)):
            self.marked.append(marked)
            self._mark(sharing.collapsed[-1].vector[: marked.position + 1], marked.kind)

    def _mark(self, vector: tuple[Row, ...], kind: str, factor: int = 1) -> None:
        self._marks.setdefault(vector, set()).add(Mark(len(vector) - 1, kind, factor))
