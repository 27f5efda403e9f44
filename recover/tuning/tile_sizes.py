"""The planner that makes knobs of the best script's tile sizes, and searches them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from recover.transform.script import Script
from recover.tuning.moves.recipe import LARGEST_JAM
from recover.tuning.planner import Problem, Trials, fastest_first
from recover.tuning.search import proposals, resolved
from recover.tuning.space import Space
from recover.tuning.tiles import with_tile_knobs

_FACTORS = (0.5, 1, 2, 4)
_USUAL_TRIALS = 8


class TileSizes:
    name = "tiles"

    def rounds(self, problem: Problem, trials: Trials) -> Iterator[Sequence[Script]]:
        for best in fastest_first(trials)[:1]:
            tunable = with_tile_knobs(best, problem.kernel.schedule)
            knobs = [replace(knob, options=_around(knob.value)) for knob in tunable.knobs]
            space = Space(knobs, (), problem.sizes)
            costs = {tuple(knob.value for knob in knobs): trials[best].seconds}
            method = resolved("auto", space.count, _USUAL_TRIALS)
            for point in proposals(method, space, costs):
                yield [script := tunable.bind(space.values(point))]
                costs[point] = trials[script].seconds if script in trials else None


def _around(size: int) -> list[int]:
    """The blocks of a jam stay as they are, since marks go with them."""
    options = (int(size * factor) for factor in _FACTORS)
    return (
        [size] if size <= LARGEST_JAM else [option for option in options if option >= LARGEST_JAM]
    )
