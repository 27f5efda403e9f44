"""The three answers of the checker."""

from dataclasses import dataclass, field

from recover.check.pairs import Program
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.findings import Violation
from recover.poly.scop.mismatch import Mismatch, Sizes, UnmatchedError
from recover.support.errors import InputError, UndecidedError


@dataclass(frozen=True)
class Proved:
    """All obligations are met, wherever the assumptions hold. Only this package makes one."""

    assumptions: tuple[Assumption, ...] = ()
    subject: tuple[Program, Program] | None = field(default=None, compare=False, repr=False)
    """The source and the target, if it is a proof for two whole functions."""

    def is_about(self, source: Program, target: Program) -> bool:
        return self.subject is not None and self.subject[0] is source and self.subject[1] is target


@dataclass(frozen=True)
class Refuted:
    """A witness: dependences that are broken, or a run that ends otherwise.

    `way_out` names an option under which the target would pass, in a sentence.
    """

    violations: tuple[Violation, ...] = ()
    mismatch: Mismatch | None = None
    assumptions: tuple[Assumption, ...] = ()
    way_out: str = ""


@dataclass(frozen=True)
class Unknown:
    """Neither a proof nor a witness.

    The `candidate` is what the polyhedral model has against a program, and is a witness only once
    a run bears it out. `suspects` are further sizes at which to look for one.
    """

    doubt: Doubt
    candidate: Refuted | None = None
    suspects: tuple[Sizes, ...] = ()
    is_past_limit: bool = False
    rejects_certificate: bool = False
    """Whether the statements compute what it says, but not at the instances or in the order."""


Answer = Proved | Refuted | Unknown


def unknown(error: InputError | UndecidedError) -> Unknown:
    return Unknown(
        Doubt(error.cause, error.location),
        suspects=error.suspects if isinstance(error, UnmatchedError) else (),
        is_past_limit=isinstance(error, UndecidedError),
    )
