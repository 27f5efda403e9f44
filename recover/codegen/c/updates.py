"""What keeps the updates of a reduction from racing in a parallel or vectorized loop."""

import re
from collections.abc import Callable

from recover.analysis.reductions import carried_reductions
from recover.codegen.loops.nodes import For
from recover.poly.marks import UNROLL, VECTORIZE
from recover.poly.schedule import Path, Schedule, Statement
from recover.poly.scop.body import Operation, Store
from recover.poly.scop.kernel import Computation, Kernel
from recover.support.errors import InputError

_ELEMENT = r"\*?\w+(?:(?:->|\.)\w+|\[[^;=]*\])*"
_COMPOUND = re.compile(rf"{_ELEMENT} ?(?:[-+*&|^]=[^;]*|\+\+|--);")
_SPELLED_OUT = re.compile(rf"({_ELEMENT}) = \1 [-+*&|^] [^;]*;")


class Updates:
    """`scalar` gives the C variable that a statement updates, if a clause can name it."""

    def __init__(
        self, kernel: Kernel, schedule: Schedule, scalar: Callable[[Computation], str | None]
    ) -> None:
        self._clauses: dict[Path, list[tuple[str, str]]] = {}
        self._locked: dict[str, Computation] = {}
        computations = {c.statement: c for c in kernel.computations}
        for path, updates in carried_reductions(kernel, schedule).items():
            inside = [computations[s.whole] for s in schedule.beneath(path)]
            kinds = {mark.kind for mark in schedule.marks[path]}
            for update in updates:
                name = scalar(update)
                users = (c for c in inside for a in c.accesses or () if a.array == update.reduced)
                fellows = {(c.reduced, c.reduction) for c in users if _shares(c, update, scalar)}
                if name and len(fellows) == 1 and kinds != {UNROLL, VECTORIZE}:
                    clause = f"reduction({update.reduction}:{name})"
                    self._clauses.setdefault(path, []).append((update.statement, clause))
                else:
                    self._locked[update.statement] = update
        for s in schedule:
            if s.whole in self._locked and any(mark.kind == VECTORIZE for mark in s.marks):
                raise InputError(
                    f"cannot vectorize the reduction on {self._locked[s.whole].reduced}: that takes"
                    " a scalar that the loop only updates, and a loop that is not unrolled"
                )

    @property
    def shared(self) -> set[str]:
        """The arrays that are updated under a lock."""
        return {update.reduced for update in self._locked.values() if update.reduced}

    def clauses(self, loop: For) -> list[str]:
        within = {s.whole for s in loop.statements}
        own = self._clauses.get(loop.path, ())
        return list(dict.fromkeys(clause for name, clause in own if name in within))

    def guarded(self, statement: Statement, lines: list[str]) -> list[str]:
        """The statement's lines, to be run by one thread at a time if no clause covers them."""
        if (update := self._locked.get(statement.whole)) is None:
            return lines
        # An atomic update and a critical section do not keep each other out.
        is_alone = sum(c.reduced == update.reduced for c in self._locked.values()) == 1
        if is_alone and _is_atomic(update, " ".join(lines)):
            return ["#pragma omp atomic", *lines]
        block = ["{", *(f"  {line}" for line in lines), "}"] if lines[1:] else lines
        return ["#pragma omp critical (recover)", *block]


def _shares(
    user: Computation, update: Computation, scalar: Callable[[Computation], str | None]
) -> bool:
    """Whether a statement that uses the updated array may have the same variable for it."""
    return user.reduced != update.reduced or scalar(user) == scalar(update)


def _is_atomic(update: Computation, line: str) -> bool:
    """Whether the statement has one of the few forms that `omp atomic` takes."""
    match update.body:
        case (Store(target=element, value=Operation(operands=(first, _))),) if first == element:
            return bool(_COMPOUND.fullmatch(line) or _SPELLED_OUT.fullmatch(line))
        case (Store(),):
            return bool(_COMPOUND.fullmatch(line))
    return False
