"""What is left to say of a target that could not be matched."""

from collections.abc import Sequence
from typing import NoReturn

from recover.model.assumptions import Assumption, Doubt
from recover.model.kernel import Kernel
from recover.model.mismatch import UnmatchedError
from recover.model.scop import Scop


def refute(
    source: Kernel, target: Scop, failure: UnmatchedError, outside: Sequence[Doubt | Assumption]
) -> NoReturn:
    """`target` has the source's names, and `outside` is what its loops do not show."""
    cause = f"cannot match the target to the source: {failure.cause}"
    raise UnmatchedError(cause, failure.location, failure.suspects)
