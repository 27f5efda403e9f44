"""Obligation 6, for index arithmetic: the models take it for exact, so it must not overflow."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from recover.check.context import Context, as_points
from recover.check.correspondence import Correspondence
from recover.ir import build, ranges, walk
from recover.ir.extract.model import Model
from recover.ir.nodes import Body, Deref, Element, Expr, For, Member, Pointer, Read, Var
from recover.ir.printer import as_c, quoted
from recover.ir.ranges import Site
from recover.poly.scop.assumptions import Assumption
from recover.poly.scop.mismatch import UnmatchedError, spelled_sizes
from recover.poly.workspace import extent, nearest_point

_SMALL = 8
_ADDRESSES = (0, 2**64 - 1)
_Bounds = Mapping[str, tuple[int | None, int | None]]


def index_assumptions(both: Correspondence, context: Context) -> Iterator[Assumption]:
    """What neither intervals nor the source's own arithmetic rule out, each by one example."""
    workspace = both.workspace
    with workspace.query("how large the sizes can be"):
        points = workspace.set("", (), context.at_named_sizes)
        small = nearest_point(points, dict.fromkeys(workspace.parameters, _SMALL))[0]
        points = as_points(points.params())
        bounds = {name: extent(points, k) for k, name in enumerate(small)}
    source, theirs = _Computed(both, bounds), _sites(both.target, bounds, both.names)
    is_new = source.lacks
    risky = next((s.value for s in theirs if s.may_be_undefined and is_new(s)), None)
    at_small = {name: (k, k) for name, k in small.items()}
    loads = [s for s in theirs if (_pointer(s.value) or _may_stray(s)) and is_new(s)]
    is_suspect = risky or any(map(_may_stray, loads))
    sample = _sites(both.target, at_small, both.names, (_SMALL, _SMALL)) if is_suspect else []
    sure = [s for s in sample if all(ranges.is_bounded(g) for g in s.guards if isinstance(g, For))]
    for load in (s.value for s in sure if _may_stray(s) and is_new(s)):
        cause = f"{_quoted(load)} may lie outside its array"
        raise UnmatchedError(cause, load.span and load.span.locate(), (tuple(small.items()),))
    if value := next((s.value for s in sure if s.may_be_undefined and is_new(s)), None):
        sizes = tuple(small.items())
        when = f" already when {spelled_sizes(sizes)}" if sizes else ""
        cause = f"{_quoted(value)} may overflow{when}; give it a wider type"
        raise UnmatchedError(cause, value.span and value.span.locate(), (sizes,))
    for text in dict.fromkeys(_quoted(s.value) for s in loads):
        message = f"{text} can be read even where the source does not read it"
        yield Assumption("condition", (), message)
    value = risky or _wrapping(both.target, theirs)
    if not value and both.source.unwrapped:
        value = _wrapping(both.source, source.sites)
    if value:
        message = f"index arithmetic such as {_quoted(value)} does not overflow"
        yield Assumption("no-wrap", (), message)


class _Computed:
    """What the source computes, with each counter named after its loop's head."""

    def __init__(self, both: Correspondence, bounds: _Bounds) -> None:
        self._both, self._bounds = both, bounds
        self._heads: dict[str, str] = {}

    @cached_property
    def sites(self) -> list[Site]:
        return _sites(self._both.source, self._bounds, {})

    def lacks(self, site: Site) -> bool:
        """Whether the source may not compute the same value wherever the target does."""
        text, guards = _key(site, self._theirs)
        return not any(own == text and within <= guards for own, within in self._ours)

    @cached_property
    def _ours(self) -> set[tuple[str, frozenset[str]]]:
        names = self._names(self._both.source, {})
        return {_key(s, names) for s in self.sites if s.may_overflow or _pointer(s.value)}

    @cached_property
    def _theirs(self) -> dict[Var, str]:
        return self._names(self._both.target, self._both.congruence.variables)

    def _names(self, model: Model, partners: Mapping[Var, Var]) -> dict[Var, str]:
        names = {var: f"v{id(partners.get(var, var))}" for var in walk.variables(model.body)}
        self._name_counters(model.body, names, ())
        return names

    def _name_counters(self, body: Body, names: dict[Var, str], outer: tuple[str, ...]) -> None:
        """Nested loops with one head still get two names."""
        for node in body:
            heads = outer
            if isinstance(node, For):
                names[node.counter] = "counter"
                parts = as_c(node.first, names), as_c(node.test, names), node.step
                heads = (*outer, head := f"{node.counter.type} {parts}")
                key = f"{head} {outer.count(head)}"
                names[node.counter] = self._heads.setdefault(key, f"c{len(self._heads)}")
            for inner in walk.bodies(node):
                self._name_counters(inner, names, heads)


def _key(site: Site, names: Mapping[Var, str]) -> tuple[str, frozenset[str]]:
    """A load that stays within its array goes by the pointer that it needs."""
    guards = (names[g.counter] if isinstance(g, For) else as_c(g, names) for g in site.guards)
    value = site.value if _may_stray(site) else _pointer(site.value) or site.value
    return f"{as_c(value.type, names)}: {as_c(value, names)}", frozenset(guards)


def _sites(
    model: Model, bounds: _Bounds, names: Mapping[str, str], others: ranges.Interval | None = None
) -> list[Site]:
    """`others` bounds the integers that are only a part of some parameter's formula."""
    parts = walk.subexpressions(*model.parameters.values(), *model.dropped)
    reads = [part for part in parts if isinstance(part, Read)]
    known = {read.place: ranges.type_range(read) for read in reads if build.is_integer(read.type)}
    known = dict.fromkeys(known, others) if others else known
    # A pointer that is loaded to be compared with NULL is a parameter too.
    known |= {read.place: _ADDRESSES for read in reads if isinstance(read.type, Pointer)}
    for name, value in model.parameters.items():
        if isinstance(value, Read) and value.place in known and build.is_integer(value.type):
            (least, most), (low, high) = ranges.type_range(value), bounds[names.get(name, name)]
            least = least if low is None else max(low, least)
            known[value.place] = least, most if high is None else min(high, most)
    return list(ranges.sites(model.body, known))


def _pointer(value: Expr) -> Expr | None:
    place = value.place if isinstance(value, Read) else None
    while isinstance(place, Member | Element):
        place = place.record if isinstance(place, Member) else place.array
    return place.pointer if isinstance(place, Deref) else None


def _may_stray(site: Site) -> bool:
    return site.may_overflow and isinstance(site.value, Read)


def _wrapping(model: Model, sites: list[Site]) -> Expr | None:
    if not model.unwrapped:
        return None
    safe = {s.value for s in sites} - {s.value for s in sites if s.may_overflow}
    return next((value for value in model.unwrapped if value not in safe), None)


def _quoted(value: Expr) -> str:
    return quoted(replace(value, alias=None))
