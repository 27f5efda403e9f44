"""Which test of a target to prove case by case, and how to run a pair in one of the cases."""

from dataclasses import replace
from typing import NamedTuple

from recover.check.dispatch import Branch, Dispatch
from recover.check.pairs import Program
from recover.check.verdict import Answer, Refuted, Unknown
from recover.ir import build, nodes as ir, walk
from recover.ir.calls import reached
from recover.ir.nodes import Expr, Var
from recover.ir.passes.specialization import Equation, outcomes


def may_dispatch(*sides: Program) -> bool:
    """A quick look, since most functions choose nothing."""
    nodes = (n for side in sides for each in reached(*side) for n in walk.statements(each.body))
    return any(isinstance(node, ir.If) for node in nodes)


def choice(dispatch: Dispatch, is_last_resort: bool) -> Expr | None:
    """The first test that chooses between two nests, unless the source makes that choice too.

    As a last resort it may be the source's too, or one of either that a SCoP cannot hold exactly.
    """
    for test, node in dispatch.tests.items():
        ours, theirs = _loops(node.then), _loops(node.otherwise)
        if (
            ours - theirs
            and theirs - ours
            and (is_last_resort or test not in dispatch.source_tests)
        ):
            return test
    for test in (*dispatch.tests, *dispatch.source_tests) if is_last_resort else ():
        if not all(build.is_integer(var.type) for var in walk.variables(test)):
            branches = dispatch.branches(test)
            has_loops = all(walk.has_loops(each.target.function.body) for each in branches)
            if has_loops or any(each.has_zero for each in branches):
                return test
    return None


def _loops(body: ir.Body, blocks: tuple[object, ...] = ()) -> set[object]:
    """The place of each, with the blocks around it, which may be inlined calls."""
    found: set[object] = set()
    for node in body:
        own = (*blocks, node.span) if isinstance(node, ir.Block) else blocks
        found.update([(own, node.span)] if isinstance(node, ir.Loop) else ())
        found.update(*(_loops(inner, own) for inner in walk.bodies(node)))
    return found


class Runs(NamedTuple):
    """Two functions as they are written, and what the inputs of one branch meet."""

    source: Program
    target: Program
    tests: tuple[tuple[Expr, Expr], ...] = ()
    """Each in the source's terms and in the target's."""

    def within(self, dispatch: Dispatch, branch: Branch) -> "Runs":
        shared = {var.name: var for var in self._globals()}
        own = walk.renamed_in(
            dispatch.in_source(branch.condition),
            lambda var: shared.get(var.name, var) if var.storage is ir.Storage.GLOBAL else var,
        )
        return self._replace(tests=(*self.tests, (own, branch.condition)))

    def _globals(self) -> set[Var]:
        used = (var for each in reached(*self.source) for var in walk.variables(each.body))
        return {var for var in used if var.storage is ir.Storage.GLOBAL}

    def steered(self) -> tuple[Program, Program]:
        """The two, with openings that lead their runs into the branch."""
        ours, theirs = ([both[k] for both in self.tests] for k in (0, 1))
        shared, span = self._globals(), self.source.function.span
        given, names = {*self.source.function.arguments, *shared}, {var.name for var in shared}
        facts = (part for test in ours for part in build.conjuncts(test))
        asserted = (ir.Assume(f, span=span) for f in facts if given.issuperset(walk.variables(f)))
        return (
            _opening_with(self.source, (*_settings(ours, names), *asserted)),
            _opening_with(self.target, _settings(theirs, names)),
        )


def _opening_with(program: Program, head: ir.Body) -> Program:
    body = (*head, *program.function.body)
    return Program(program.module, replace(program.function, body=body))


def _settings(tests: list[Expr], shared: set[str]) -> ir.Body:
    """No input is likely to have the one real that a test asks for, and none names a processor.

    The globals that are `shared` are inputs of both functions, so neither may be given its own.
    """
    used = (var for test in tests for var in walk.variables(test) if var.name not in shared)
    values = {var: 1 for var in used if var.outlives_call and var.initial is None}
    for each, holds in (own for test in tests for own in outcomes(test, True)):
        if holds and isinstance(each, Equation) and (each.var in values or _is_real(each.var)):
            values[each.var] = each.value
    return tuple(
        ir.Assign(var, ir.Const(var.type, float(value) if _is_real(var) else value))
        for var, value in values.items()
        if isinstance(var.type, ir.Scalar)
    )


def in_branch(answer: Answer, condition: str) -> Answer:
    """A witness gives only sizes, so it has to say what else leads to the fault."""
    if isinstance(answer, Unknown):
        cause = f"in the branch where {condition}, {answer.doubt.cause}"
        return replace(answer, doubt=answer.doubt._replace(cause=cause))
    if isinstance(answer, Refuted) and (mismatch := answer.mismatch):
        message = f"{mismatch.message} in the branch where {condition}"
        return replace(answer, mismatch=mismatch._replace(message=message))
    return answer


def _is_real(var: Var) -> bool:
    is_number = isinstance(var.type, ir.Scalar) and not var.type.is_integer
    return is_number and var.storage is ir.Storage.ARGUMENT
