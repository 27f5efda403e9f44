"""What is known of the arrays in a notation that has accesses, but declares no variables."""

from collections.abc import Iterable, Sequence

from recover.poly.domain import Domain
from recover.poly.scop.assumptions import Assumption, of_condition
from recover.poly.scop.kernel import Array, Computation, no_overlap, ranks_of


def arrays_of(computations: Iterable[Computation]) -> tuple[Array, ...]:
    """The arrays that accesses mention, for notations that give neither types nor extents."""
    ranks = ranks_of(computations)
    return tuple(Array(name, None, (None,) * rank) for name, rank in ranks.items())


def assumed_of(computations: Sequence[Computation], context: Domain) -> tuple[Assumption, ...]:
    """For a notation that declares no variables: its arrays are apart, and its context holds."""
    arrays = [name for name, rank in ranks_of(computations).items() if rank]
    stated = of_condition(context.without_type_bounds(), "as the file's context says")
    return (*stated, *no_overlap(computations, arrays))
