"""What generated C must test, so that its loops run only where they were proved."""

from typing import NamedTuple

from recover.analysis.dependences import needs_named_sizes
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.origin import Surroundings


class Guards(NamedTuple):
    """The preprocessor tests `macros`. Where `condition` fails, the old loops run."""

    macros: dict[str, int | str]
    condition: Domain


def guards_for(kernel: Kernel, around: Surroundings, schedule: Schedule) -> Guards:
    values = dict(around.folded_sizes)
    if needs_named_sizes(kernel, schedule):
        values.update(around.named_sizes)
    constants = [
        Constraint(Row.atom(name) - value, is_equality=True)
        for name, value in values.items()
        if name not in around.macros and isinstance(value, int)
    ]
    macros = {name: value for name, value in values.items() if name in around.macros}
    return Guards(macros, around.condition & Domain.of(*constants))
