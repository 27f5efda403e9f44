"""What lining up two sides leaves for the verdict to mind."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from recover.analysis.relations import anonymous
from recover.equivalence.refutation import Programs
from recover.poly.domain import Constraint, Domain
from recover.poly.flat import FlatStatement
from recover.poly.row import Row
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.findings import Instance
from recover.poly.workspace import Workspace, domain_of
from recover.support.errors import Location


class Place(NamedTuple):
    """Where `domain` holds, a `store` of the target runs this `instance`, by default its own."""

    store: FlatStatement
    statement: str
    domain: Domain
    instance: tuple[Row, ...] | None = None

    def instances(self) -> Domain:
        """Those of the source's statement."""
        if self.instance is None:
            return self.domain
        atoms = {*self.domain.atoms(), *(atom for row in self.instance for atom in row.atoms())}
        workspace = Workspace(sorted(atom for atom in atoms if isinstance(atom, str)))
        iterators = anonymous(len(self.store.iterators or ()))
        with workspace.query(f"which instances of {self.statement} a statement of the target runs"):
            return domain_of(workspace.map("", iterators, self.instance, self.domain).range())

    def runs(self, wanted: Instance, sizes: Mapping[str, int]) -> bool:
        count = len(self.store.iterators or ())
        rows = [*map(Row.atom, range(count))] if self.instance is None else self.instance
        gaps = [row - value for row, value in zip(rows, wanted.point, strict=True)]
        gaps += (Row.atom(name) - value for name, value in sizes.items())
        where = self.domain & Domain.of(*(Constraint(gap, is_equality=True) for gap in gaps))
        workspace = Workspace(sorted({atom for atom in where.atoms() if isinstance(atom, str)}))
        with workspace.query(f"where the target runs {wanted}"):
            return not workspace.set("", anonymous(count), where).is_empty()


class Threads(NamedTuple):
    """A marked loop of the target, in the source's names."""

    kind: str
    pragma: Location
    places: frozenset[Location | None]
    """Those of its statements."""
    written: frozenset[str]
    racing: frozenset[str] = frozenset()
    """The variables for which it lacks the clause or lock that another loop has."""
    shared: tuple[tuple[str, frozenset[Location | None]], ...] = ()
    """What two of its iterations write though no access shows it, with statements that they run."""


class Premises(NamedTuple):
    assumptions: tuple[Assumption, ...] = ()
    doubt: Doubt | None = None
    """Why the target may not be the source's statements under another schedule."""
    needs_sizes: bool = False
    """Whether the two line up only at the values of the source's named sizes."""
    private: frozenset[str] = frozenset()
    """The variables of which the target has one for each iteration of some loop."""
    is_inferred: bool = False
    """Whether the target's instances were told by what they do, and not by their names."""
    has_storage: bool = False
    """Whether the target says what memory it uses, and so gets no further copies."""
    is_forwarded: bool = False
    """Whether the target's values were proved on their own, so that its memory may be any."""
    threaded: frozenset[tuple[str, bool]] = frozenset()
    """The variables that a marked loop writes, each with whether that loop declares it."""
    places: tuple[Place, ...] = ()
    """Where the target runs some instances of a statement of the source."""
    threads: tuple[Threads, ...] = ()
    """In the order of the text."""
    folded: frozenset[str] = frozenset()
    """The variables whose updates meet only under a reduction clause or a lock."""
    partly_folded: frozenset[str] = frozenset()
    """Those that have such a clause or lock on some loop, and need one on another."""
    kept: frozenset[str] = frozenset()
    """The variables that are `lastprivate` wherever threads write them."""
    programs: Programs | None = None
    """The two as they were read, to be evaluated if there is no proof."""

    def place_of(self, instance: Instance, sizes: Mapping[str, int]) -> Location | None:
        own = (place for place in self.places if place.statement == instance.statement)
        return next((place.store.location for place in own if place.runs(instance, sizes)), None)

    def is_unshared(self, name: str) -> bool:
        """Whether no two threads or lanes of the target write the same variable of this name."""
        return (name, True) in self.threaded and (name, False) not in self.threaded

    def with_findings(self, findings: Iterable[Assumption | Doubt | None]) -> "Premises":
        found = [*self.assumptions, self.doubt, *findings]
        assumptions = tuple(dict.fromkeys(f for f in found if isinstance(f, Assumption)))
        doubt = next((f for f in found if isinstance(f, Doubt)), None)
        return self._replace(assumptions=assumptions, doubt=doubt)


NO_PREMISES = Premises()
