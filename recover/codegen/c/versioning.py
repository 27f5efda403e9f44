"""Loop versioning: what generated C must test, so that its loops run only where proved."""

from typing import NamedTuple

from recover.analysis.dependences import needs_named_sizes
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.splice import Splice


class Guards(NamedTuple):
    """The preprocessor tests `macros`. Where `condition` fails, the old loops run."""

    macros: dict[str, int | str]
    condition: Domain


def guards_for(kernel: Kernel, splice: Splice, schedule: Schedule) -> Guards:
    values = dict(splice.folded_sizes)
    if needs_named_sizes(kernel, schedule):
        values.update(kernel.named_sizes)
    constants = [
        Constraint(Row.atom(name) - value, is_equality=True)
        for name, value in values.items()
        if name not in splice.macros and isinstance(value, int)
    ]
    macros = {name: value for name, value in values.items() if name in splice.macros}
    return Guards(macros, splice.condition & Domain.of(*constants))
