"""Proof by cases, for a target that chooses between versions by an invariant test.

The test holds on an input or it does not. There, each function does what its specialization does.
So two proofs, one for each pair of specializations, make a proof for the functions.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from recover.check.callees import Lemmas
from recover.check.functions import conjunction
from recover.check.pairs import Program
from recover.check.verdict import Answer, Proved, Unknown
from recover.check.versions import is_harmless, overflow_assumptions
from recover.ir import build, nodes as ir, walk
from recover.ir.calls import reached
from recover.ir.nodes import Expr, Function, Op, Region, Splitting
from recover.ir.passes.inline import inlined, without_regions
from recover.ir.passes.jumps import without_returns
from recover.ir.passes.specialization import Invariants, Specialization
from recover.ir.printer import as_c
from recover.poly.scop.assumptions import Assumption, Doubt

_OPPOSITES = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}


class Branch(NamedTuple):
    """Both functions for the inputs that meet the `condition`, which is in the target's terms."""

    condition: Expr
    source: Program
    target: Program
    assumptions: tuple[Assumption, ...]

    @property
    def text(self) -> str:
        return " && ".join(_spelled(test) for test in build.conjuncts(self.condition))


class Dispatch:
    """Two functions with their helpers inlined, and the target's invariant `tests`."""

    def __init__(self, source: Program, target: Program, may_reassociate: bool) -> None:
        self._given, self._may_reassociate = (source, target), may_reassociate
        self._source, self._target = map(_flattened, self._given)
        pairs = zip(target.function.arguments, source.function.arguments, strict=False)
        self._partners = {other: own for other, own in pairs if other.type == own.type}
        self.tests = [*dict.fromkeys(self._tests())] if self._may_split() else []

    def _may_split(self) -> bool:
        """Arguments must go by position, and no call may need the proof that is under way."""
        source, target = self._given
        if source.module.language != target.module.language:
            return False
        return all(
            side.function.name and side.function.name not in walk.callees(each.body)
            for side in self._given
            for each in reached(*side)
        )

    def _tests(self) -> Iterator[Expr]:
        invariants = Invariants(self._target)
        for node in walk.statements(self._target.body):
            if isinstance(node, ir.If) and walk.has_loops((node,)):
                test = invariants.value(node.test, node)
                if (
                    test
                    and walk.variables(test)
                    and all(map(is_harmless, walk.subexpressions(test)))
                ):
                    yield test

    def in_source(self, test: Expr) -> Expr:
        return walk.renamed_in(test, lambda var: self._partners.get(var, var))

    def branches(self, test: Expr) -> tuple[Branch, Branch]:
        return self._branch(test), self._branch(_opposite(test))

    def _branch(self, test: Expr) -> Branch:
        may, own = self._may_reassociate, self.in_source(test)
        ours = Specialization(self._source, own, True, may, drops_terms=True)
        theirs = Specialization(self._target, test, True, may, drops_terms=False)
        facts = [*filter(self._is_useful, build.conjuncts(test))]
        zeros = {self._partners.get(var, var).name for var in (*ours.zeros, *theirs.zeros)}
        assumptions = (
            Assumption("reassociation", (name,), f"0 * x is 0 and x + 0 is x where {name} is 0")
            for name in sorted(zeros)
        )
        source = _asserting(ours.function, map(self.in_source, facts))
        target = _asserting(theirs.function, facts)
        sides = Program(self._given[0].module, source), Program(self._given[1].module, target)
        return Branch(test, *sides, tuple(assumptions))

    def _is_useful(self, fact: Expr) -> bool:
        """Whether it is affine in sizes that both functions are given."""
        parts = walk.subexpressions(fact)
        products = (part for part in parts if isinstance(part, Op) and part.operator == "*")
        is_linear = not any(all(map(walk.variables, each.operands)) for each in products)
        used = walk.variables(fact)
        return is_linear and all(v in self._partners and build.is_integer(v.type) for v in used)

    def check(self, test: Expr, prove: Callable[[Branch], Answer], lemmas: Lemmas) -> Answer:
        """`prove` gives the checker's answer on the two functions of a branch."""
        if test not in self.tests:
            return Unknown(Doubt("the certificate is for another test"))
        names, proofs = [side.function.name for side in self._given], []
        for branch in (branches := self.branches(test)):
            try:
                answer = prove(branch)
            finally:
                lemmas.proved.pop(names[0], None)  # One branch is no proof of the function.
            if not isinstance(answer, Proved):
                return answer
            proofs.append((*branch.assumptions, *answer.assumptions))
        found = [*overflow_assumptions(test)]
        for branch, own, other in zip(branches, proofs, proofs[::-1], strict=True):
            for each in own:
                is_partial = each.kind == "condition" and each not in other
                message = f"{each.message}, if {branch.text}"
                found.append(each._replace(message=message) if is_partial else each)
        answer = conjunction([Proved(tuple(found))])
        if names[0] == names[1] and isinstance(answer, Proved):
            lemmas.proved[names[0]] = answer
        return answer


def _asserting(function: Function, facts: Iterable[Expr]) -> Function:
    head = (ir.Assume(fact, span=function.span) for fact in facts)
    return _as_region(function, (*head, *function.body))


def _flattened(program: Program) -> Function:
    function = program.function
    body = without_returns(without_regions(function.body))
    function = inlined(program.module, _as_region(function, body))
    return replace(function, body=without_regions(function.body))


def _as_region(function: Function, body: ir.Body) -> Function:
    return replace(function, body=(Region(body, Splitting.ANYWHERE, span=function.span),))


def _opposite(test: Expr) -> Expr:
    if isinstance(test, Op) and test.operator == "!":
        return test.operands[0]
    if isinstance(test, Op) and test.operator in ("==", "!="):
        return replace(test, operator=_OPPOSITES[test.operator], alias=None)
    return build.negation(test)


def _spelled(test: Expr) -> str:
    match test:
        case Op(operator="!", operands=(Op(operands=(left, *_)) as inner,)):
            if inner.operator in ("!", "==", "!="):
                return _spelled(_opposite(inner))
            if inner.operator in _OPPOSITES and build.is_integer(left.type):
                test = replace(inner, operator=_OPPOSITES[inner.operator])
    text = as_c(test)
    return f"({text})" if isinstance(test, Op) and test.operator == "||" else text
