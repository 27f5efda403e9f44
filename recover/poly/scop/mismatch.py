"""Why a program is not the source's statements in some order."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from recover.poly.scop.assumptions import Assumption
from recover.support.errors import CheckFailedError, InputError, Location

Sizes = tuple[tuple[str, int], ...]

COMPUTED = "'"
"""In a formula, it follows an element that holds what an earlier statement computed."""


def spelled_sizes(sizes: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in sizes)


def _of_it(sentence: str) -> str:
    return re.sub("^the target ", "it ", sentence)


class Mismatch(NamedTuple):
    """A witness that a target computes something else, at the sizes `parameters`.

    `reason` is `missing`, `repeated` or `differs`, and `subject` the instance or the element, as
    `S2(0, 3)` or `C[0][3]`. `message` is a whole sentence, less the sizes and the place.
    """

    reason: str
    subject: str
    message: str
    parameters: Sizes = ()
    location: Location | None = None
    formulas: tuple[str, ...] = ()
    """For `differs`: the source's and the target's, where they part."""

    @property
    def is_outside_loops(self) -> bool:
        """Whether its subject is an instance with no counters."""
        return self.subject.endswith("()")

    @property
    def fault(self) -> str:
        """The message, for a sentence that has named the target."""
        return _of_it(self.message)

    def __str__(self) -> str:
        sizes = spelled_sizes(self.parameters)
        text = self.message + f", when {sizes}" * bool(sizes)
        if self.formulas:
            text += "; in the source {}, but in the target {}".format(*self.formulas)
        return text


class MismatchError(CheckFailedError):
    """The target is wrong."""

    def __init__(self, mismatch: Mismatch) -> None:
        super().__init__(f"the target is wrong: {_of_it(str(mismatch))}", mismatch.location)
        self.args, self.mismatch = (mismatch,), mismatch


class UnorderedError(InputError):
    """The target is proved to leave the source's values, but no script leads to it."""

    def __init__(
        self,
        location: Location,
        assumptions: tuple[Assumption, ...],
        notes: tuple[str, ...],
        why: str,
    ) -> None:
        cause = "the target computes the same values, as 'verify' proves, but no script was found"
        super().__init__(f"{cause}: {why}", location)
        self.args = location, assumptions, notes, why
        self.assumptions, self.notes, self.why = assumptions, notes, why


class UnmatchedError(InputError):
    """There is no proof, and no witness yet. The two may differ at the `suspects`."""

    def __init__(
        self, cause: str, location: Location | None = None, suspects: tuple[Sizes, ...] = ()
    ) -> None:
        super().__init__(cause, location)
        self.args, self.suspects = (cause, location, suspects), suspects
