"""What every reader returns."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.flat import FlatSchedule
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.bands import SET, Claim
from recover.poly.scop.kernel import Array, Computation, Kernel
from recover.poly.scop.origin import Origin
from recover.poly.scop.variables import Variables
from recover.poly.size import TOO_MANY_STATEMENTS
from recover.support import limits
from recover.support.errors import InputError, LimitError, RecoverError, Span
from recover.support.phrases import listing

ISL_OBJECT = "<islpy object>"
"""The name of the text that islpy prints for one of its objects."""


class Stage(NamedTuple):
    """One of the schedules that a file gives for a SCoP, such as Pluto's "After tiling"."""

    title: str
    flat: FlatSchedule
    claims: tuple[Claim, ...] = ()

    def unchecked(self, reason: str) -> Iterator[str]:
        """A note on the claims of its bands, if there are any."""
        if kinds := dict.fromkeys(f"'{own.kind}'" for own in self.claims if own.kind != SET):
            file = self.claims[0].place.file
            yield f"{file}: did not check the tree's {listing(kinds)}, {reason}"


@dataclass(frozen=True, slots=True)
class Scop:
    """A static control part as one file gives it. The last stage is the scheduler's result.

    `holds_source` says that the first stage is the original schedule, as in GCC's dump.
    """

    name: str
    stages: tuple[Stage, ...]
    holds_source: bool = False
    computations: tuple[Computation, ...] = ()
    arrays: tuple[Array, ...] = ()
    context: Domain = EVERYWHERE
    origin: Origin | None = None
    notes: tuple[str, ...] = ()
    """What the reader had to assume or mend."""
    region: str = ""
    """Polly's name for the blocks that the SCoP spans, as `for.cond => for.end`."""
    assumptions: tuple[Assumption, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    """What the reader left out, and a verdict on this very file would have to take in."""
    number: int = 0
    """Its place among the file's SCoPs, from 1, where those that cannot be read count too."""
    may_reassociate: bool = False
    """Whether the caller takes results that differ by rounding for the same."""
    variables: Variables | None = None
    """Only a program has these."""

    def kernel(self, schedule: Schedule) -> Kernel:
        """The SCoP as a source, given the normal form of its schedule."""
        used = [atom for atom in self.context.atoms() if isinstance(atom, str)]
        schedule = replace(schedule, parameters=tuple(dict.fromkeys((*schedule.parameters, *used))))
        loops = self.variables.concurrent if self.variables else ()
        kept = [Doubt("no mark says lastprivate", own.pragma) for own in loops if own.lastprivate]
        if kept:
            schedule = schedule.sequential()
        left_out = (f"{d}, so the loops are read as sequential" for d in (*self.doubts, *kept[:1]))
        unchecked = self.stages[0 if self.holds_source else -1].unchecked("as this is the source")
        return Kernel(
            name=self.name,
            schedule=schedule,
            computations=self.computations,
            arrays=self.arrays,
            context=self.context,
            origin=self.origin,
            assumptions=self.assumptions,
            notes=(*self.notes, *left_out, *unchecked),
            variables=self.variables,
        )


@contextmanager
def blame(span: Span) -> Iterator[None]:
    """Give this place to any error raised within that has none."""
    try:
        yield
    except RecoverError as error:
        if error.location is None:
            raise type(error)(error.cause, span.locate()) from None
        raise


def check_statement_count(count: int, span: Span | None) -> None:
    if not count:
        raise InputError("there is no statement in it", span.locate() if span else None)
    if count > limits.STATEMENTS:
        raise LimitError(TOO_MANY_STATEMENTS, span.locate() if span else None)
