"""Proof by cases, for a target that chooses between versions by an invariant test.

The test holds on an input or it does not. There, each function does what its specialization does.
So two proofs, one for each pair of specializations, make a proof for the functions.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from recover.check.callees import Lemmas
from recover.check.functions import conjunction
from recover.check.pairs import Program
from recover.check.verdict import Answer, Proved, Unknown
from recover.check.versions import is_harmless, overflow_assumptions
from recover.ir import build, nodes as ir, walk
from recover.ir.calls import reached, stores_outside
from recover.ir.nodes import Expr, Function, Op, Region, Splitting
from recover.ir.passes.inline import inlined, without_regions
from recover.ir.passes.jumps import with_one_status, without_returns
from recover.ir.passes.specialization import REALS, Equation, Invariants, Specialization, outcomes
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
    def has_zero(self) -> bool:
        """Whether all that the condition says is that a real is 0."""
        own, holds = next(outcomes(self.condition, True))
        return holds and isinstance(own, Equation) and own.var.type in REALS and not own.value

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
        may_split, theirs = self._may_split(), {a: b for b, a in self._partners.items()}
        self.tests = _tests(self._target) if may_split else {}
        self.source_tests = [
            walk.renamed_in(test, theirs.__getitem__)
            for test in (_tests(self._source) if may_split else ())
            if theirs.keys() >= {*walk.variables(test)}
        ]
        """The source's own, in the target's terms."""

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

    def in_source(self, test: Expr) -> Expr:
        return walk.renamed_in(test, lambda var: self._partners.get(var, var))

    def branches(self, test: Expr) -> tuple[Branch, Branch]:
        return self._branch(test), self._branch(_opposite(test))

    def _branch(self, test: Expr) -> Branch:
        may, own = self._may_reassociate, self.in_source(test)
        ours = Specialization(self._source, own, True, may, drops_terms=True)
        theirs = Specialization(self._target, test, True, may, drops_terms=False)
        facts = [fact for fact in build.conjuncts(test) if self._is_useful(fact, theirs.function)]
        zeros = {self._partners.get(var, var).name for var in (*ours.zeros, *theirs.zeros)}
        assumptions = (
            Assumption(
                "reassociation", (name,), f"0 * x is 0, x + 0 is x and -0 is 0 where {name} is 0"
            )
            for name in sorted(zeros)
        )
        source = _asserting(ours.function, map(self.in_source, facts))
        target = _asserting(theirs.function, facts)
        sides = Program(self._given[0].module, source), Program(self._given[1].module, target)
        return Branch(test, *sides, tuple(assumptions))

    def _is_useful(self, fact: Expr, target: Function) -> bool:
        """Whether it is affine in sizes that both are given, or in addresses that matter."""
        parts = walk.subexpressions(fact)
        products = (part for part in parts if isinstance(part, Op) and part.operator == "*")
        is_linear = not any(all(map(walk.variables, each.operands)) for each in products)
        nodes = walk.statements(target.body)
        is_masked = any(
            isinstance(v, Op) and v.operator in ("&", "%") for v in walk.subexpressions(fact)
        )
        aligns = is_masked and any(isinstance(n, ir.Evaluate) and n.alignment for n in nodes)
        is_known = all(
            var in self._partners
            and (build.is_integer(var.type) or (aligns and isinstance(var.type, ir.Pointer)))
            for var in walk.variables(fact)
        )
        return is_linear and is_known and not self._is_about_strides(fact)

    def _is_about_strides(self, fact: Expr) -> bool:
        """That they are not all 1 would only clutter what is assumed of them."""
        loops = (node for node in walk.statements(self._source.body) if isinstance(node, ir.Loop))
        bounds = {var for loop in loops for var in walk.variables(loop.test)}
        units = (own for own, holds in outcomes(fact, False) if holds and isinstance(own, Equation))
        strides = {own.var for own in units if own.value == 1}
        return strides >= {*walk.variables(fact)} and bounds.isdisjoint(
            map(self._partners.get, strides)
        )

    def _is_excluded(self, branch: Branch) -> bool:
        """The source's early return at a factor of 0 is a precondition, if terms may be dropped."""
        if not branch.has_zero or not self._may_reassociate:
            return False
        return not walk.has_loops(branch.source.function.body) and bool(_idle(branch.source))

    def check(self, test: Expr, prove: Callable[[Branch], Answer], lemmas: Lemmas) -> Answer:
        """`prove` seeks a proof for a branch. One for any other two functions does not count."""
        if test not in (*self.tests, *self.source_tests):
            return Unknown(Doubt("the certificate is for another test"))
        names = [side.function.name for side in self._given]
        found, proofs = [*overflow_assumptions(test)], list[tuple[Assumption, ...]]()
        for branch in (branches := self.branches(test)):
            try:
                answer = Proved() if _does_nothing(branch) else _for_branch(prove(branch), branch)
            finally:
                lemmas.proved.pop(names[0], None)  # One branch is no proof of the function.
            if isinstance(answer, Unknown) and self._is_excluded(branch):
                rest = _spelled(_opposite(branch.condition))
                message = f"{rest}, as the source returns at once otherwise"
                found.append(Assumption("condition", (), message))
                proofs.append(())
                continue
            if not isinstance(answer, Proved):
                return answer
            proofs.append((*branch.assumptions, *answer.assumptions))
        for branch, own, other in zip(branches, proofs, proofs[::-1], strict=True):
            for each in own:
                is_partial = each.kind == "condition" and each not in other
                joint = " and if" if ", if " in each.message else ", if"
                message = f"{each.message}{joint} {branch.text}"
                found.append(each._replace(message=message) if is_partial else each)
        answer = conjunction([Proved(tuple(found))])
        assert isinstance(answer, Proved)
        answer = replace(answer, subject=self._given)
        if names[0] == names[1]:
            lemmas.proved[names[0]] = answer
        return answer


def _for_branch(answer: Answer, branch: Branch) -> Answer:
    if isinstance(answer, Proved) and not answer.is_about(branch.source, branch.target):
        return Unknown(Doubt("the proof is for other functions"))
    return answer


def _tests(function: Function) -> dict[Expr, ir.If]:
    """The invariant ones that decide whether some loop runs, and that cannot trap."""
    nodes = (node for node in walk.statements(function.body) if isinstance(node, ir.If))
    guards = [node for node in nodes if walk.has_loops((node,))]
    invariants = Invariants(function) if guards else None
    tests = ((invariants and invariants.value(node.test, node), node) for node in guards)
    return {
        test: node
        for test, node in tests
        if test and walk.variables(test) and all(map(is_harmless, walk.subexpressions(test)))
    }


def _idle(program: Program) -> set[Expr | None]:
    """If the function changes nothing: the values that it gives its result, or None for none."""
    function, results = program.function, set[Expr | None]()
    for node in walk.statements(function.body):
        if isinstance(node, ir.Call | ir.Opaque):
            return set()
        if isinstance(node, ir.Assign) and node.place in function.results:
            results.add(node.value)
        elif stores_outside(node):
            return set()
    return results or {None}


def _does_nothing(branch: Branch) -> bool:
    """Whether the target returns at once, where all of the source's terms have been dropped."""
    body, results = branch.target.function.body, _idle(branch.source)
    is_plain = all(
        isinstance(node, ir.Region | ir.Block | ir.Written | ir.Declare)
        or (isinstance(node, ir.Assign) and isinstance(node.place, ir.Var))
        for node in walk.statements(body)
    )
    values = walk.expressions(body)
    is_safe = all(
        isinstance(v, ir.Const)
        or (isinstance(v, ir.Read) and v.place in branch.target.function.arguments)
        for v in values
    )
    is_fixed = len(results) == 1 and all(not r or isinstance(r, ir.Const) for r in results)
    return branch.has_zero and is_plain and is_safe and is_fixed and results == _idle(branch.target)


def _asserting(function: Function, facts: Iterable[Expr]) -> Function:
    """The facts have no place in the file, so no message blames them."""
    return _as_region(function, (*map(ir.Assume, facts), *function.body))


def _flattened(program: Program) -> Function:
    function = program.function
    body = with_one_status(without_returns(without_regions(function.body)), function.results)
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
