"""Whether a target or a script is legal, and if not, why."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from recover.analysis.dependences import Dependences
from recover.analysis.findings import Violation
from recover.analysis.order import same_order
from recover.api.diff import diff_pair
from recover.api.inputs import DEFAULTS, Input, load_kernel, load_pair, load_script
from recover.api.matching import Pair
from recover.formats.scop import ReadOptions
from recover.model.errors import InputError, Text, UndecidedError
from recover.model.flat import FlatSchedule
from recover.model.kernel import Kernel
from recover.model.schedule import Schedule
from recover.model.script import Script

if TYPE_CHECKING:
    from recover.codegen.native import NativeCheck

ScriptInput = Script | str | os.PathLike[str] | Text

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

    @property
    def passed(self) -> bool:
        """Whether no check that was made failed."""
        return self.legal is not False and (self.native is None or self.native.agrees)


def verify(
    source: Input,
    target: Input | None = None,
    *,
    script: ScriptInput | None = None,
    native: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Verdict:
    """Check a target, or the result of a script, against the source's dependences.

    `native` also compiles and runs the source and the replayed script, and compares their results.
    """
    pair, steps = load_change(source, target, script, options)
    return verify_pair(pair, steps, native=native)


def load_change(
    source: Input, target: Input | None, script: ScriptInput | None, options: ReadOptions
) -> tuple[Pair, Script | None]:
    """The source with its target, and the script if the target was given as one."""
    if script is None:
        return load_pair(source, target, options), None
    if target is not None:
        raise InputError("give a target or a script, not both")
    kernel, steps = load_kernel(source, options), load_script(script)
    return Pair.of(kernel, steps.apply(kernel.schedule)), steps


def verify_pair(pair: Pair, script: Script | None = None, *, native: bool = False) -> Verdict:
    kernel = pair.kernel
    legal: bool | None = None
    violations: list[Violation] = []
    if kernel.has_accesses or not (native or _keeps_order(pair)):
        dependences = Dependences(kernel)
        violations = list(islice(dependences.violations(pair.target), MOST_VIOLATIONS))
        legal = not violations
    elif _keeps_order(pair):
        legal = True
    if script is None and native:
        script = diff_pair(pair).script
    elif script is None and violations:
        with suppress(UndecidedError):  # The verdict stands without a step to blame.
            script = diff_pair(pair).script
    if violations and script:
        violations = _with_steps(dependences, violations, script)
    check = None
    if native and script is not None:
        from recover.codegen.native import compare

        sizes = dict.fromkeys(violation.parameters for violation in violations)
        also_at = [dict(values) for values in islice(sizes, _WITNESSES_RUN)]
        check = compare(kernel, script.apply(pair.source), also_at=also_at)
    return Verdict(kernel, pair.target, legal, tuple(violations), script, check, pair.notes)


def _keeps_order(pair: Pair) -> bool:
    return same_order(FlatSchedule.of(pair.source), pair.target_as_read)


def _with_steps(
    dependences: Dependences, violations: list[Violation], script: Script
) -> list[Violation]:
    """Each violation with the step from which it stays broken, the earliest first."""
    states = list(script.trace(dependences.kernel.schedule))

    def blamed(violation: Violation) -> Violation:
        step = len(script)
        while dependences.breaks(states[step - 1], violation):
            step -= 1
        return replace(violation, step=step)

    return sorted(map(blamed, violations), key=lambda violation: violation.step or 0)
