"""Obligations 4 and 5 for the claims of a schedule tree.

Take the dependences between the instances that reach a band, less those that the nodes above it
carry. The band is permutable if none has a negative distance in any member, and a member is
coincident if all have the distance 0 in it. Given a legal schedule, that is so just if it stays
legal with the member moved to the front of the band, and there marked parallel if coincident.
The members of a band that is not permutable stay where they are.
"""

from dataclasses import replace

from recover.check.memory.dependences import DependenceTest
from recover.check.schedules import check_schedule
from recover.check.verdict import Answer, Proved, Refuted, Unknown
from recover.poly.flat import FlatSchedule, Piece
from recover.poly.marks import PARALLEL, Mark
from recover.poly.normal_form import normalize
from recover.poly.schedule import Schedule, Statement
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.bands import COINCIDENT, PERMUTABLE, Claim
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.reading import Stage


def check_claims(
    kernel: Kernel, tree: Stage, order: Proved, most: int = 1, test: DependenceTest | None = None
) -> Answer:
    """Proved if every claim holds, of a tree whose `order` is proved legal."""
    if kernel.has_accesses and (test is None or test.kernel is not kernel):
        test = DependenceTest(kernel)
    assumptions, doubted = order.assumptions, None
    for claim in tree.claims:
        schedule = _relying_on(tree.flat, claim)
        answer = check_schedule(kernel, schedule, most, test)
        if isinstance(answer, Refuted):
            found = (
                replace(
                    v,
                    loop=None,
                    mark="",
                    pragma=claim.place,
                    claim=claim.kind,
                    claim_text=claim.text,
                )
                for v in answer.violations
            )
            return replace(answer, violations=tuple(found))
        if isinstance(answer, Unknown):
            doubted = doubted or answer
            continue
        assumptions += answer.assumptions
        if test and claim.kind == PERMUTABLE and next(test.broken(schedule), None):
            doubted = doubted or _doubt_about_tiles(test, tree.flat, claim)
    return doubted or Proved(tuple(dict.fromkeys(assumptions)))


def _relying_on(flat: FlatSchedule, claim: Claim, sign: int = 1) -> Schedule:
    """The schedule that does what a claim allows. With the `sign` -1 the member runs backwards."""
    band, own = claim.band, claim.band.start + claim.member
    front = band.start if band.is_permutable else own
    marks = frozenset(() if claim.kind == PERMUTABLE else [Mark(front, PARALLEL)])

    def changed(piece: Piece) -> Piece:
        rows = piece.rows
        moved = (*rows[:front], rows[own] * sign, *rows[front:own], *rows[own + 1 :])
        return replace(piece, rows=moved, marks=marks)

    statements, pieces = [], []
    for s in flat.statements:
        for piece in s.pieces:
            # The guards are disjoint, so each piece is the first side of a cut of its own.
            name, cuts = (f"{s.name}.0", (piece.guard,)) if s.pieces[1:] else (s.name, ())
            statements.append(Statement(name, s.iterators or (), (), (), s.domain, cuts))
            pieces.append(changed(piece) if band.holds(piece) else piece)
    return normalize(flat.parameters, statements, pieces)


def _doubt_about_tiles(test: DependenceTest, flat: FlatSchedule, claim: Claim) -> Unknown | None:
    """A band may reorder the live ranges of a scratch variable, if each stays in one iteration.

    Otherwise tiles could interleave them, though no interchange does. They stay in one iteration
    if they are intact with any member reversed, the variable's last value aside.
    """
    from recover.check.memory.live_ranges import LiveRanges

    marked = _relying_on(flat, claim._replace(kind=COINCIDENT))
    if not (variables := test.kernel.variables) or not any(
        test.open_at(a, b, mark.level).backward((a.alpha[mark.level], b.alpha[mark.level]))
        for a, b, mark in test.races(marked)
    ):
        return None
    faults = test.variant(_without_live_ranges).faults(_relying_on(flat, claim))
    arrays = {fault.cause[1] for fault in faults}
    kernel = replace(test.kernel, variables=variables._replace(dead=variables.dead | arrays))
    turned = [_relying_on(flat, claim._replace(member=k), -1) for k in range(claim.band.size)]
    for array in sorted(arrays):
        with test.workspace.query(f"whether each value of {array} stays in one iteration"):
            if not all(map(LiveRanges(test.workspace, kernel, array).are_intact, turned)):
                cause = f"tiles of this permutable band may mix up the values of {array}"
                return Unknown(Doubt(cause, claim.place))
    return None


def _without_live_ranges(kernel: Kernel) -> Kernel:
    return replace(kernel, variables=None)
