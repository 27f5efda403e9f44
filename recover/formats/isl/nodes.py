"""What each node of a schedule tree does to the statements that reach it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import product

from recover.analysis.relations import (
    beyond,
    disjoint,
    without_unknowns,
    workspace_for,
)
from recover.formats.isl import syntax
from recover.formats.isl.entries import IslEntry, points
from recover.formats.isl.maps import UNNAMED, statement_pieces
from recover.formats.isl.remainders import without_cases
from recover.formats.isl.syntax import IslTokens
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.flat import FlatSchedule, FlatStatement, Piece
from recover.poly.row import Row
from recover.poly.scop.reading import blame, check_statement_count
from recover.poly.workspace import anonymous
from recover.support import limits
from recover.support.errors import InputError, LimitError, Span
from recover.support.names import natural_order

Reaching = Mapping[str, list[Piece]]
"""For each statement that reaches a node, its rows so far and where they hold."""

_POLLYS_COPY = re.compile(r"\bCopyStmt_\d++(?=\[)")
"""Polly adds these by extension nodes, and then moves them into the domain."""


class Nodes:
    """One tree's statements. Rows are kept as written, never intersected with the domain."""

    def __init__(self) -> None:
        self.context = EVERYWHERE
        self.added: dict[str, None] = {}
        """The statements that extension nodes add, such as copies. They are left out."""
        self.thread_ids: dict[str, None] = {}
        """The parameters that inner context nodes bring in, as PPCG's do for blocks and threads."""
        self._parameters: dict[str, None] = {}
        self._statements: dict[str, FlatStatement] = {}
        self._leaves: dict[str, list[Piece]] = {}

    def flat(self) -> FlatSchedule:
        statements = []
        for name in sorted(self._leaves, key=natural_order):
            statement, pieces = self._statements[name], self._leaves[name]
            if pieces[1:] and statement.span:
                with blame(statement.span):
                    pieces = list(disjoint(_size(statement), pieces))
            domain = None if statement.domain == EVERYWHERE else statement.domain
            statements.append(replace(statement, pieces=tuple(pieces), domain=domain))
        return FlatSchedule(tuple(self._parameters), tuple(statements))

    def domain(self, value: Span) -> Reaching:
        copies = _POLLYS_COPY.findall(value.text.content, value.start, value.end or 0)
        self.added.update(dict.fromkeys(copies))
        by_name = self._grouped(self._entries(value), maps=False)
        check_statement_count(len(by_name), value)
        for name, entries in by_name.items():
            first = entries[0]
            domain = points(entries, len(first.iterators))
            self._statements[name] = FlatStatement(
                name, first.iterators, (), domain, span=first.span
            )
        return {name: [Piece(())] for name in by_name}

    def assume(self, value: Span, at_root: bool) -> None:
        """A context holds for the whole SCoP only at the root."""
        if at_root:
            with blame(value):
                self.context &= points(self._entries(value), 0)
        else:
            declared = syntax.whole(value)[0]
            self.thread_ids.update(dict.fromkeys(n for n in declared if n not in self._parameters))

    def extend(self, value: Span) -> None:
        names = syntax.range_names(value)
        if known := next((name for name in names if name in self._statements), None):
            cause = f"this extension node adds instances of {known}, which is in the domain too"
            raise InputError(cause, value.locate())
        self.added.update(dict.fromkeys(names))

    def filter(self, reaching: Reaching, value: Span, place: int | None = None) -> Reaching:
        """`place` is the filter's position if it is a child of a sequence."""
        rows = () if place is None else (Row.number(place),)
        passing = {}
        for name, entries in self._grouped(self._entries(value), maps=False).items():
            if name in reaching:
                guard = self._for_any_thread(entries, _size(self._statements[name]))
                if pieces := self._extended(name, reaching[name], [Piece(rows, guard)], value):
                    passing[name] = pieces
        if place is None:
            self.need_all(reaching, passing.keys(), value)
        return passing

    def band(self, reaching: Reaching, value: Span) -> Reaching:
        extended = dict(reaching)
        for number, member in enumerate(self._members(value), 1):
            for name in reaching:
                if name not in member:
                    raise InputError(f"row {number} of this band leaves out {name}", value.locate())
                statement = self._statements[name]
                pieces = statement_pieces(member[name], _size(statement), _domain(statement))
                if any(len(piece.rows) != 1 for piece in pieces):
                    raise member[name][0].error("each member of a band is a single row")
                with blame(value):
                    pieces = without_cases(_size(statement), pieces)
                extended[name] = self._extended(name, extended[name], pieces, value)
        return extended

    def expand(self, reaching: Reaching, contraction: Span, expansion: Span) -> Reaching:
        """Put a group's statements in its place, as beneath the groups that PPCG forms."""
        contracted = self._grouped(self._entries(contraction), maps=True)
        expanded: dict[str, list[Piece]] = {}
        for entry in self._entries(expansion):
            if entry.name not in reaching:
                continue
            ways = [way for way in contracted.get(entry.target, ()) if way.target == entry.name]
            if not ways:
                raise entry.error(f"the contraction does not lead back to {entry.name}")
            group = self._statements[entry.name]
            if entry.target == entry.name:
                expanded[entry.name] = reaching[entry.name]
                continue
            entry.need_iterators(_size(group))
            with blame(entry.span):
                member = self._member_of(group, entry, ways[0])
                for way in statement_pieces(ways, _size(member)):
                    if len(way.rows) != _size(group):
                        raise ways[0].error(f"{group.name} has {_size(group)} iterators")
                    at = replace(group, pieces=tuple(reaching[group.name]))
                    inherited = at.substitute(dict(enumerate(way.rows))).pieces
                    pieces = self._extended(
                        member.name, inherited, [Piece((), way.guard)], expansion
                    )
                    expanded.setdefault(member.name, []).extend(pieces)
        if not expanded:
            raise InputError("this expansion leaves out every statement", expansion.locate())
        return expanded

    def leaf(self, reaching: Reaching) -> None:
        for name, pieces in reaching.items():
            self._leaves.setdefault(name, []).extend(pieces)

    def need_all(self, reaching: Reaching, passing: Iterable[str], span: Span) -> None:
        """isl would drop such a statement without a word."""
        for name in sorted(reaching.keys() - passing):
            if any(self._has_points(name, piece.guard) for piece in reaching[name]):
                raise InputError(
                    f"no filter here lets {name} through, so it never runs", span.locate()
                )

    def _for_any_thread(self, entries: list[IslEntry], size: int) -> Domain:
        """The instances that some thread runs."""
        unknowns: dict[int | str, Row] = {
            name: Row.atom(limits.VARIABLES + k) for k, name in enumerate(self.thread_ids)
        }
        return points(
            [entry.substitute(unknowns) for entry in entries] if unknowns else entries, size
        )

    def _member_of(self, group: FlatStatement, entry: IslEntry, way: IslEntry) -> FlatStatement:
        """The statement that an entry of an expansion leads to, with the instances it reaches."""
        size = len(way.iterators)
        if entry.outputs is None or len(entry.outputs) != size:
            raise entry.error(f"{entry.target} has {size} iterators in the contraction")
        shift: dict[int | str, Row] = {k: Row.atom(k + size) for k in range(limits.VARIABLES)}
        ties = [
            Constraint(row.substitute(shift) - Row.atom(k), is_equality=True)
            for k, row in enumerate(entry.outputs)
        ]
        condition = (entry.condition & _domain(group)).substitute(shift) & Domain.of(*ties)
        domain = without_unknowns(size, condition)
        if earlier := self._statements.get(entry.target):
            way.need_iterators(_size(earlier))
            domain |= _domain(earlier)
        member = FlatStatement(entry.target or UNNAMED, way.iterators, (), domain, span=way.span)
        self._statements[member.name] = member
        return member

    def _extended(
        self, name: str, pieces: Iterable[Piece], further: Iterable[Piece], span: Span
    ) -> list[Piece]:
        """Each piece with the rows of each further one, where both hold."""
        domain = _domain(self._statements[name])
        extended = []
        with blame(span):
            for piece, more in product(pieces, further):
                guard = beyond(more.guard, domain)
                both = piece.guard if guard in (EVERYWHERE, piece.guard) else piece.guard & guard
                if both in (piece.guard, guard) or self._has_points(name, both):
                    extended.append(Piece(piece.rows + more.rows, both))
                if len(extended) > limits.DOMAIN_PARTS:
                    raise LimitError(
                        f"{name} has more pieces than the limit, {limits.DOMAIN_PARTS}"
                    )
                if len(piece.rows) >= limits.FLAT_ROWS:
                    raise LimitError(f"{name} has more rows than the limit, {limits.FLAT_ROWS}")
        return extended

    def _has_points(self, name: str, guard: Domain) -> bool:
        statement = self._statements[name]
        both = _domain(statement) & guard
        workspace = workspace_for((), [both])
        with workspace.query(f"which instances of {name} a node holds"):
            return not workspace.set("S", anonymous(_size(statement)), both).is_empty()

    def _entries(self, value: Span) -> list[IslEntry]:
        declared, entries = syntax.whole(value, self.added)
        self._declare(declared)
        return entries

    def _declare(self, names: Iterable[str]) -> None:
        self._parameters.update(dict.fromkeys(n for n in names if n not in self.thread_ids))

    def _members(self, value: Span) -> Iterator[dict[str, list[IslEntry]]]:
        """The rows of a band: `[N] -> name[{ S[i] -> [(i)]; … }, …]`, perhaps with `: domain`."""
        tokens = IslTokens(value.text, value.start, value.end)
        declared = syntax.parameters(tokens)
        self._declare(declared.names)
        restricted = tokens.accept("(")
        if tokens.next.kind == "name":
            tokens.take()
        tokens.expect("[")
        while not tokens.accept("]"):
            own = syntax.parameters(tokens)
            self._declare(own.names)
            entries = syntax.entries(tokens, own if own.names else declared, self.added)
            yield self._grouped(entries, maps=True)
            if not tokens.accept(",") and tokens.next.text != "]":
                raise tokens.unexpected("',' or ']'")
        if restricted:
            tokens.expect(":")
            list(syntax.entries(tokens, declared, self.added))  # Only a band without rows has this.
            tokens.expect(")")
        if tokens.next.kind != "end":
            raise tokens.unexpected("the end of the band")

    @staticmethod
    def _grouped(entries: Iterable[IslEntry], maps: bool) -> dict[str, list[IslEntry]]:
        by_name: dict[str, list[IslEntry]] = {}
        for entry in entries:
            if maps == (entry.outputs is None):
                raise entry.error(
                    f"expected a {'map, found a set' if maps else 'set, found a map'}"
                )
            by_name.setdefault(entry.name or UNNAMED, []).append(entry)
        return by_name


def _size(statement: FlatStatement) -> int:
    return len(statement.iterators or ())


def _domain(statement: FlatStatement) -> Domain:
    return statement.domain or EVERYWHERE
