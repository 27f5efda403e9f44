"""A schedule for tiles whose size is no number: that of the same loops with a number for it."""

from dataclasses import replace

from recover.check.alignment import Part
from recover.equivalence.programs import propose
from recover.equivalence.proposal import Proposal
from recover.ir.extract.model import Strip
from recover.ir.printer import quoted
from recover.poly.flat import FlatSchedule, FlatStatement
from recover.poly.piecewise import equal
from recover.poly.row import ZERO, Row

_SAMPLES = (64, 32, 16, 8, 4, 2)


def sample_sizes(parts: list[Part]) -> dict[str, int]:
    """A number for each size. They fall inwards, so that inner tiles fit into outer ones."""
    strips = (strip for part in parts for strip in part.both.target.strips)
    names = [*dict.fromkeys(map(_name, sorted(strips, key=lambda strip: strip.level)))]
    numbers = _SAMPLES if names[1:] else _SAMPLES[1:]
    return {name: numbers[k] if numbers[k:] else 64 + k for k, name in enumerate(names)}


def _name(strip: Strip) -> str:
    return quoted(strip.size)[1:-1]


def with_tiles(proposal: Proposal, part: Part, sizes: dict[str, int]) -> Proposal:
    """The proof has one tile for all, which is not what a script is to say."""
    strips, pair = part.both.target.strips, part.pair

    def tiled(s: FlatStatement) -> FlatStatement:
        for strip in strips:
            if s.domain and (row := strip.positions.get(s.name)):
                number = row.substitute(part.both.values).floor(sizes[_name(strip)])
                domain = s.domain.substitute({strip.level: ZERO})
                s = replace(s, domain=domain & equal(Row.atom(strip.level), number))
        return s

    def ordered() -> Proposal:
        (stage,) = pair.target.stages
        flat = FlatSchedule(stage.flat.parameters, tuple(map(tiled, stage.flat.statements)))
        target = replace(pair.target, stages=(stage._replace(flat=flat),))
        found = propose(pair._replace(target=target))
        return found.ordered() if isinstance(found, Proposal) else proposal._replace(schedule=None)

    return proposal._replace(find_order=ordered) if strips else proposal
