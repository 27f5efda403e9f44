"""Why no proof by values was found, and at which sizes to look for a witness."""

import islpy as isl

from recover.check.context import example
from recover.check.instances import RejectedError
from recover.check.pairs import ScopPair
from recover.check.values.assignments import Assignment
from recover.check.values.graph import Nodes
from recover.check.verdict import Unknown
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.reading import Scop
from recover.support.errors import Location


class LeftOverError(RejectedError):
    """At these sizes, one of two sums has a term that the other may lack."""

    def __init__(self, sizes: isl.Set) -> None:
        super().__init__("a summand is left over")
        self.sizes = sizes


class FailedClaimError(RejectedError):
    """Two values should be equal, and may not be at some of these sets of sizes."""

    def __init__(self, nodes: Nodes, suspects: list[isl.Set]) -> None:
        super().__init__("two values differ")
        self.nodes, self.suspects = nodes, suspects

    def unknown(self, pair: ScopPair) -> Unknown:
        """Use it in a query."""
        own, other = (node.assignment for node in self.nodes)
        ours, theirs = _place(pair.source, own), _place(pair.target, other)
        if ours and theirs:
            cause = f"this gives the value of line {ours.line} of the source"
        elif ours:
            cause = f"the target computes this, where it reads {other.element.array}"
        elif theirs:
            cause = f"this gives a value that the source just takes from {own.element.array}"
        else:
            cause = f"both leave the same elements of {own.element.array} in the same places"
        doubt = Doubt(f"cannot show that {cause}", theirs or ours)
        return Unknown(doubt, suspects=tuple(map(example, self.suspects)))


def _place(scop: Scop, own: Assignment) -> Location | None:
    statements = scop.stages[-1].flat.statements
    return next((s.location for s in statements if s.name == own.statement), None)
