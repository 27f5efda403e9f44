"""Whether a target or a script is legal, and if not, why."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from recover.analysis.dependences import Dependences
from recover.analysis.order import same_order
from recover.api.changes import Target, load_change
from recover.api.diff import diff_pair
from recover.api.inputs import DEFAULTS, Input, ScriptInput
from recover.api.legality import legality_of
from recover.matching.pair import Pair
from recover.model.assumptions import Assumption
from recover.model.errors import UndecidedError
from recover.model.findings import Violation
from recover.model.flat import FlatSchedule
from recover.model.kernel import Kernel
from recover.model.legality import Legality
from recover.model.schedule import Schedule
from recover.model.scop import ReadOptions
from recover.model.script import Script

if TYPE_CHECKING:
    from recover.native.comparison import NativeCheck


MOST_VIOLATIONS = 100
_WITNESSES_RUN = 4


@dataclass(frozen=True)
class Verdict:
    """What is known of running `kernel` under `schedule`.

    `legal` is None if the kernel has no accesses and the order changes. `script` leads to the
    schedule: it is the caller's, or a recovered one where violations or `native` call for it.
    """

    kernel: Kernel
    schedule: Schedule
    legal: bool | None
    violations: tuple[Violation, ...] = ()
    script: Script | None = None
    native: NativeCheck | None = None
    notes: tuple[str, ...] = ()
    assumptions: tuple[Assumption, ...] = ()

    @property
    def proved(self) -> bool:
        """Whether the schedule is legal for all sizes, under the `assumptions`."""
        return self.legal is True

    @property
    def passed(self) -> bool:
        """Whether no check that was made failed."""
        return self.legal is not False and (self.native is None or self.native.agrees)


def verify(
    source: Input,
    target: Target = None,
    *,
    script: ScriptInput | None = None,
    native: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Verdict:
    """Check a target, or the result of a script, against the source's dependences.

    `native` also compiles and runs the source and the replayed script, and compares their results.
    """
    return verify_pair(load_change(source, target, script, options), native=native)


def verify_pair(pair: Pair, *, native: bool = False) -> Verdict:
    kernel, script = pair.kernel, pair.script
    if kernel.has_accesses or not (native or _keeps_order(pair)):
        dependences = Dependences(kernel)
        found = legality_of(dependences, pair.target, pair.premises, MOST_VIOLATIONS).settled()
    else:
        found = Legality(_keeps_order(pair) or None, (), pair.premises.assumptions)
    violations = list(found.violations)
    if script is None and native:
        script = diff_pair(pair).script
    elif script is None and violations:
        with suppress(UndecidedError):  # The verdict stands without a step to blame.
            script = diff_pair(pair).script
    if violations and script:
        violations = _with_steps(dependences, violations, script)
    check = None
    if native and script is not None:
        from recover.native.comparison import compare

        sizes = dict.fromkeys(violation.parameters for violation in violations)
        also_at = [dict(values) for values in islice(sizes, _WITNESSES_RUN)]
        run = kernel.without_copies() if pair.premises.has_storage else kernel
        check = compare(run, script.apply(pair.source), also_at=also_at)
        if pair.premises.is_inferred:
            note = (
                "the native check ran the target's order as it was read, not the target's own file"
            )
            check = replace(check, notes=(*check.notes, note))
    outcome, notes = (found.legal, tuple(violations), script, check), pair.notes
    notes += (found.way_out,) if found.way_out else ()
    return Verdict(kernel, pair.target, *outcome, notes, found.assumptions)


def _keeps_order(pair: Pair) -> bool:
    """Whether the target runs nothing in another order, nor at the same time."""
    is_serial = not any(mark.is_concurrent for s in pair.target for mark in s.marks)
    return is_serial and same_order(FlatSchedule.of(pair.source), pair.target_as_read)


def _with_steps(
    dependences: Dependences, violations: list[Violation], script: Script
) -> list[Violation]:
    """Each violation with the step from which it stays broken, the earliest first."""
    states = list(script.trace(dependences.kernel.schedule))

    def blamed(violation: Violation) -> Violation:
        step = len(script) if dependences.breaks(states[-1], violation) else 0
        while step and dependences.breaks(states[step - 1], violation):
            step -= 1
        return replace(violation, step=step or None)  # The source's own marks may race.

    return sorted(map(blamed, violations), key=lambda violation: violation.step or 0)
