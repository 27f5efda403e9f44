"""Why a program is not the source's statements in some order."""

from typing import NamedTuple

from recover.model.errors import CheckFailedError, InputError, Location

Sizes = tuple[tuple[str, int], ...]


class Mismatch(NamedTuple):
    """A witness that a target does other work, at the sizes `parameters`.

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


class MismatchError(CheckFailedError):
    """The target is wrong."""

    def __init__(self, mismatch: Mismatch) -> None:
        sizes = ", ".join(f"{name} = {value}" for name, value in mismatch.parameters)
        super().__init__(mismatch.message + f", when {sizes}" * bool(sizes), mismatch.location)
        self.args, self.mismatch = (mismatch,), mismatch


class UnmatchedError(InputError):
    """There is no proof, and no witness yet. The two may differ at the `suspects`."""

    def __init__(
        self, cause: str, location: Location | None = None, suspects: tuple[Sizes, ...] = ()
    ) -> None:
        super().__init__(cause, location)
        self.args, self.suspects = (cause, location, suspects), suspects
