"""The answer to "is it legal?"."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from recover.poly.scop.assumptions import Assumption, Doubt
from recover.support.errors import UndecidedError
from recover.support.notebook import as_text

if TYPE_CHECKING:
    from recover.poly.scop.findings import Violation


class Legality(NamedTuple):
    """`legal` is None if there is neither a proof nor a witness, and `doubt` may then say why."""

    legal: bool | None = None
    violations: tuple[Violation, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    doubt: Doubt | None = None
    is_past_limit: bool = False
    """Whether isl gave up."""
    way_out: str = ""
    """The option under which an illegal schedule would be legal, in a sentence."""

    def _repr_pretty_(self, printer: object, is_cycle: bool) -> None:
        as_text(self, printer, is_cycle)

    @property
    def word(self) -> str:
        if self.legal is None:
            return "undecided" if self.is_past_limit else "unknown"
        return "legal" if self.legal else "illegal"

    @property
    def witness(self) -> str:
        return "; ".join(filter(None, (*map(str, self.violations[:1]), self.way_out)))

    def __bool__(self) -> bool:
        """True only with a proof."""
        return self.legal is True

    def __str__(self) -> str:
        if self.legal and self.assumptions:
            return f"legal, assuming that {'; that '.join(map(str, self.assumptions))}"
        return ": ".join(map(str, filter(None, (self.word, self.witness or self.doubt))))

    def settled(self) -> Legality:
        """For a command that cannot go on without a verdict."""
        if self.doubt:
            raise UndecidedError(f"no verdict: {self.doubt.cause}", self.doubt.location)
        return self
