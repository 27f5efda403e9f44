"""Many candidates for one kernel, as a scheduler has them."""

import threading
from collections.abc import Sequence

from recover.analysis.dependences import Dependences
from recover.api.changes import Target, load_change, module_in
from recover.api.inputs import DEFAULTS, Input, ScriptInput, load_kernel, load_script
from recover.api.legality import as_legality, legality_of
from recover.check.schedules import check_schedule
from recover.check.verdict import Answer, Proved
from recover.poly.schedule import Loop, Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.legality import Legality
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError
from recover.transform.script import Script
from recover.transform.steps import Step, menu

_CHECKS_REMEMBERED = 5_000
"""Then the dependences start afresh, so that an endless search stays in flat memory."""


class Checker:
    """A kernel's dependences, computed once. Candidates that are alike share isl's answers too.

    Its verdicts are those of `verify`, and rest on the same assumptions.
    """

    def __init__(self, source: Input, options: ReadOptions = DEFAULTS) -> None:
        self.kernel = load_kernel(source, options)
        self._options, self._thread = options, threading.local()
        self._dependences()  # A source without accesses is refused at once.

    def is_legal(
        self, target: Target | Script = None, *, script: ScriptInput | None = None
    ) -> bool:
        """Whether a target, or the result of a script, is proved legal. It seeks no witness."""
        if (schedule := self._end(target, script)) is None:
            return bool(self.check(target, script=script))
        return self._keeps(schedule)

    def check(
        self, target: Target | Script = None, *, script: ScriptInput | None = None
    ) -> Legality:
        """The verdict, with one witness, or with what it assumes."""
        if (schedule := self._end(target, script)) is not None:
            return as_legality(self._answer(schedule, most=1))
        if isinstance(target, Script):
            raise InputError("give one script, not two")
        pair = load_change(self.kernel, target, script, self._options)
        return legality_of(pair, dependences=self._dependences())

    def steps_at(
        self,
        loop: Loop | Sequence[int],
        after: ScriptInput | None = None,
        *,
        sizes: Sequence[int] = menu.SIZES,
        factors: Sequence[int] = menu.FACTORS,
    ) -> list[Step]:
        """Those of `recover.steps_at` that give a legal schedule, coming `after` a script."""
        start = load_script(Script() if after is None else after).apply(self.kernel.schedule)
        steps = menu.steps_at(start, loop, sizes=sizes, factors=factors)
        return [step for step in steps if self._keeps(step.apply(start))]

    def _end(self, target: Target | Script, script: ScriptInput | None) -> Schedule | None:
        """Where a script ends. Any other candidate has to be matched with the kernel first."""
        if script is None and isinstance(target, Script):
            return target.apply(self.kernel.schedule)
        if script is not None and target is None and not module_in(script):
            return load_script(script).apply(self.kernel.schedule)
        return None

    def _keeps(self, schedule: Schedule) -> bool:
        return isinstance(self._answer(schedule, most=0), Proved)

    def _answer(self, schedule: Schedule, most: int) -> Answer:
        return check_schedule(self.kernel, schedule, most, self._dependences())

    def _dependences(self) -> Dependences:
        """isl's objects serve one thread."""
        own = self._thread
        own.checks = getattr(own, "checks", -1) + 1
        if own.checks % _CHECKS_REMEMBERED == 0:
            own.dependences = Dependences(self.kernel)
        dependences: Dependences = own.dependences
        return dependences

    def __reduce__(self) -> tuple[type["Checker"], tuple[Kernel, ReadOptions]]:
        return Checker, (self.kernel, self._options)
