"""One kernel as a SCoP: a statement for each store, with the values that feed it.

A load joins the statement that uses it, unless its array may be written in between. Then the
value is kept in a scalar, by a statement of its own.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from recover.analysis.copies import computation_of
from recover.frontends.pydsl.kernels import Compiled
from recover.frontends.pydsl.library import TRANSFORM
from recover.frontends.pydsl.nests import Nests, Site
from recover.frontends.pydsl.tags import tags_of
from recover.frontends.pydsl.variables import Tags
from recover.poly.flat import FlatSchedule, FlatStatement, Piece
from recover.poly.row import Row
from recover.poly.scop.kernel import no_overlap
from recover.poly.scop.origin import Origin, Surroundings
from recover.poly.scop.reading import Scop, Stage, check_statement_count
from recover.support.errors import Span


@dataclass(frozen=True, slots=True)
class Payload:
    """`sites` are by statement. `tags` are by place, and `own_tags` the function's."""

    scop: Scop
    sites: dict[str, Site]
    tags: dict[int, Tags]
    own_tags: Tags


def read_kernel(kernel: Compiled) -> Payload:
    function, kept = kernel.function, set[Span]()
    while stale := set(_stale((nests := Nests(function, kept)).sites)):
        kept |= stale
    source, frame = function.names.source, nests.frame
    check_statement_count(len(nests.sites), source.span(function.node))
    sites = {f"S{k}": site for k, site in enumerate(nests.sites, 1)}
    flat = FlatSchedule(tuple(frame.parameters), tuple(map(_statement, sites, nests.sites)))
    computations = tuple(
        replace(computation_of(name, [site.body]), wraps=True) for name, site in sites.items()
    )
    interface = frame.interface(computations, function.node.body[-1].lineno)
    start = source.span(function.node).start
    scop = Scop(
        function.node.name,
        (Stage("", flat),),
        computations=computations,
        arrays=tuple(frame.arrays.values()),
        origin=Origin(
            "pydsl", source.text, start, None, Surroundings(lines=flat.lines()), interface
        ),
        notes=kernel.notes,
        assumptions=no_overlap(computations, frame.memrefs),
    )
    own: dict[str, bool | int | str] = {}
    for setter in function.decorators(TRANSFORM):
        with source.at(setter):
            own |= tags_of(setter, frame)
    return Payload(scop, sites, nests.tags, own)


def _statement(name: str, site: Site) -> FlatStatement:
    scope = site.scope
    loops = (row for k, at in enumerate(scope.loops) for row in (Row.number(at), Row.atom(k)))
    piece = Piece((*loops, Row.number(site.place)))
    return FlatStatement(name, scope.iterators, (piece,), scope.domain, span=site.span)


def _stale(sites: list[Site]) -> Iterator[Span]:
    """The expressions that load from an array which may change before their value is used."""
    places, loops = defaultdict[str, list[int]](list), defaultdict[str, set[int]](set)
    for site in sites:
        places[site.array].append(site.place)
        loops[site.array].update(site.scope.loops)
    for site in sites:
        for load in site.sources:
            entered = site.scope.loops[load.depth :]
            if any(
                bisect_right(places[array], load.place) < bisect_left(places[array], site.place)
                or loops[array].intersection(entered)
                for array in load.arrays
            ):
                yield load.span
