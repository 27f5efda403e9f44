"""What is left to say of a target that has no proof: a witness, or that none was found."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from recover.poly.flat import FlatSchedule
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.kernel import Kernel, accesses_of
from recover.poly.scop.mismatch import Mismatch, MismatchError, Sizes, UnmatchedError, spelled_sizes
from recover.poly.scop.reading import Scop
from recover.support import clock
from recover.support.errors import LimitError, Location, RecoverError, UndecidedError

if TYPE_CHECKING:
    from recover.equivalence.common_ground import CommonGround
    from recover.equivalence.evaluation import rows
    from recover.equivalence.evaluation.search import Search, Witness

_MOST_NAMED = 3


class Programs(NamedTuple):
    """`target` has been given the source's `names`, and `outside` is what its loops do not show."""

    source: Kernel
    target: Scop
    names: tuple[tuple[str, str], ...]
    outside: tuple[Doubt | Assumption, ...]

    def is_refuted_by(self, counted: Mismatch) -> bool:
        """Other code may make up for an instance, and one that sets a temporary may be idle.

        One that is repeated may store the same value again, as where fusion recomputes.
        """
        statement = counted.subject.partition("(")[0]
        own = (c for c in self.source.computations if c.statement == statement)
        written = {access.array for access in accesses_of(own) if access.is_write}
        is_idle = written <= self.source.dead
        if is_idle or any(isinstance(finding, Doubt) for finding in self.outside):
            return False
        sizes = dict(counted.parameters)
        return counted.reason != "repeated" or not self._shows(lambda s: s.agrees_at(sizes))

    def differ_at_once(self) -> bool:
        return self._shows(lambda search: search.differs_at_once())

    def _shows(self, question: Callable[[Search], bool]) -> bool:
        from recover.equivalence.evaluation.arithmetic import NoValueError

        try:
            with clock.overtime():
                return question(self._search(self._ground(), frees_named=False))
        except (NoValueError, LimitError, UndecidedError):
            return False

    def _ground(self) -> CommonGround:
        from recover.equivalence.common_ground import CommonGround

        return CommonGround(self.source, self.target, dict(self.names), self.outside)

    def _search(self, ground: CommonGround, frees_named: bool) -> Search:
        from recover.equivalence.evaluation.search import Search

        reduces = any(c.reduction for c in (*self.source.computations, *self.target.computations))
        programs = [*ground.programs()]
        space = ground.sizes.space(ground.first_values, frees_named)
        return Search(programs, space, reduces or self.target.may_reassociate)

    def explained(self, doubt: Doubt, suspects: Iterable[Sizes] = ()) -> Doubt:
        """The doubt, with what evaluating both has shown. If that is a witness, it is raised."""
        from recover.equivalence.evaluation.arithmetic import (
            NoValueError,  # A proof needs none of this.
        )

        try:
            with clock.overtime():
                seen = self._compared([*map(dict, suspects)], doubt.location)
        except (NoValueError, LimitError, UndecidedError) as error:
            hindrance = getattr(error, "cause", str(error))
            seen = "Their results were not compared" + f": {hindrance}" * (hindrance != doubt.cause)
        return Doubt(f"{doubt.cause}. {seen}", doubt.location)

    def _compared(self, suspects: Sequence[rows.Sizes], place: Location | None) -> str:
        from recover.equivalence.evaluation.arithmetic import NoValueError

        ground, named = self._ground(), dict(self.source.named_sizes)
        search = self._search(ground, frees_named=False)
        shown = [name for name in ground.sizes.names if name in search.space.free or name in named]
        if witness := search.witness(suspects):
            raise MismatchError(self._mismatch(witness, shown, place))
        if search.agreeing:
            return f"No difference was seen{_at(search.agreeing, shown)}"
        # The file may rely on their values, so what shows at others is only a hint.
        if named and (witness := self._search(ground, frees_named=True).witness(())):
            return f"At other sizes than the file's, {self._mismatch(witness, shown, place)}"
        raise NoValueError(search.hindrance)

    def _mismatch(self, witness: Witness, shown: Sequence[str], place: Location | None) -> Mismatch:
        element, stray, _ = witness.difference
        sizes = tuple((name, witness.sizes[name]) for name in shown)
        statements = self.target.stages[-1].flat.statements
        if stray is not None:
            message = f"the target writes {element}, which is outside the array"
            return Mismatch("differs", str(element), message, sizes, statements[stray].location)
        parting = witness.comparison.parting(element)
        message = f"{element} ends up with another value"
        if parting.is_rounding:
            message += ", by no more than rounding, which --reassociate lets pass"
        own, other = parting.positions
        location = self._copy_of(own) or place if other is None else statements[other].location
        return Mismatch("differs", str(element), message, sizes, location, parting.formulas)

    def _copy_of(self, position: int | None) -> Location | None:
        """A statement of the target that looks like the source's, and should have run."""
        from recover.equivalence.work import Work, pairings

        if position is None:
            return None
        name = FlatSchedule.of(self.source.schedule).statements[position].name
        [own] = (Work.of(c) for c in self.source.computations if c.statement == name)
        others = {c.statement: Work.of(c) for c in self.target.computations}
        for s in self.target.stages[-1].flat.statements:
            if any(pairings(others[s.name], len(s.iterators or ()), own)):
                return s.location
        return None


class UnprovedError(UnmatchedError):
    """The `programs` could not be matched, and have yet to be evaluated.

    A `MismatchError` as the `failure` is one that need not change any result.
    """

    def __init__(self, failure: RecoverError, programs: Programs) -> None:
        super().__init__(failure.cause, failure.location, getattr(failure, "suspects", ()))
        self._failure, self._programs = failure, programs

    def explained(self) -> RecoverError:
        counted = self._failure.mismatch if isinstance(self._failure, MismatchError) else None
        suspects = (counted.parameters,) if counted else self.suspects
        doubt = Doubt(
            f"cannot match the target to the source: {counted or self.cause}", self.location
        )
        try:
            return UnmatchedError(*self._programs.explained(doubt, suspects), suspects)
        except MismatchError as error:
            is_borne_out = counted and dict(counted.parameters) == dict(error.mismatch.parameters)
            return self._failure if is_borne_out else error


def _at(agreeing: Sequence[rows.Sizes], shown: Sequence[str]) -> str:
    if not shown:
        return ""
    largest = sorted(agreeing, key=lambda sizes: -sum(sizes[name] for name in shown))
    named = (spelled_sizes((name, own[name]) for name in shown) for own in largest[:_MOST_NAMED])
    others = len(largest) - _MOST_NAMED
    return f" at {'; '.join(named)}" + f"; or at {others} smaller sizes" * (others > 0)
