"""What is left to say of a target that could not be matched: a witness, or that none was found."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from recover.model.assumptions import Assumption, Doubt
from recover.model.errors import LimitError, Location, UndecidedError
from recover.model.kernel import Kernel
from recover.model.mismatch import Mismatch, MismatchError, UnmatchedError, spelled_sizes
from recover.model.scop import Scop

if TYPE_CHECKING:
    from recover.evaluation.rows import Sizes
    from recover.evaluation.search import Witness

_MOST_NAMED = 3


def refute(
    source: Kernel, target: Scop, failure: UnmatchedError, outside: Sequence[Doubt | Assumption]
) -> NoReturn:
    """`target` has the source's names, and `outside` is what its loops do not show."""
    # A target that is proved needs none of this.
    from recover.evaluation.arithmetic import NoValueError
    from recover.evaluation.machine import Program
    from recover.evaluation.search import Search
    from recover.matching.common_ground import CommonGround

    try:
        ground = CommonGround(source, target, outside)
        ours, theirs = map(Program, ground.flats, (source.computations, target.computations))
        reduces = any(c.reduction for c in (*source.computations, *target.computations))
        space = ground.sizes()
        search = Search(ours, theirs, ground.variables(), space, reduces or target.may_reassociate)
        if witness := search.witness(map(dict, failure.suspects)):
            named = {name for name, _ in source.named_sizes}
            shown = [name for name in witness.sizes if name in space.free or name in named]
            raise MismatchError(_mismatch(witness, shown, target, failure.location))
        if not search.agreeing:
            raise NoValueError(search.hindrance)
        outcome = f"No difference was seen{_at(search.agreeing, space.free)}"
    except NoValueError as error:
        outcome = f"Their results were not compared: {error}"
    except (LimitError, UndecidedError) as error:
        outcome = f"Their results were not compared: {error.cause}"
    cause = f"cannot match the target to the source: {failure.cause}. {outcome}"
    raise UnmatchedError(cause, failure.location, failure.suspects)


def _mismatch(
    witness: "Witness", shown: Sequence[str], target: Scop, suspect: Location | None
) -> Mismatch:
    element, stray, is_slight = witness.difference
    sizes = tuple((name, witness.sizes[name]) for name in shown)
    statements = target.stages[-1].flat.statements
    if stray is not None:
        message = f"the target writes {element}, which is outside the array"
        return Mismatch("differs", str(element), message, sizes, statements[stray].location)
    formulas, position = witness.comparison.parting(element)
    message = f"{element} ends up with another value"
    if is_slight:
        message += ", if only slightly (--reassociate lets rounding pass)"
    location = suspect if position is None else statements[position].location
    return Mismatch("differs", str(element), message, sizes, location, formulas)


def _at(agreeing: Sequence["Sizes"], free: Sequence[str]) -> str:
    if not free:
        return ""
    largest = sorted(agreeing, key=lambda sizes: -sum(sizes[name] for name in free))
    named = (spelled_sizes((name, sizes[name]) for name in free) for sizes in largest[:_MOST_NAMED])
    others = len(largest) - _MOST_NAMED
    return f" at {'; '.join(named)}" + f" or at {others} smaller sizes" * (others > 0)
