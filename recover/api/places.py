"""Where a target that is a program runs the two instances of a violation."""

from collections.abc import Iterable
from dataclasses import replace

from recover.equivalence.premises import Premises
from recover.poly.scop.findings import Violation
from recover.support.clock import time_limit


def located(violations: Iterable[Violation], premises: Premises) -> tuple[Violation, ...]:
    def with_places(violation: Violation) -> Violation:
        sizes = dict(violation.parameters)
        source, sink = (
            known or premises.place_of(instance, sizes)
            for known, instance in zip(
                violation.places, (violation.source, violation.sink), strict=True
            )
        )
        return replace(violation, places=(source, sink))

    with time_limit(None):  # Each of these is quick, and the witness is of little use without.
        return tuple(map(with_places, violations))
