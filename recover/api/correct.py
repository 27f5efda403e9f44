"""Repairing an illegal target or script."""

from dataclasses import dataclass

from recover.analysis.correction import correct_script
from recover.analysis.dependences import Dependences
from recover.analysis.findings import Violation
from recover.api.diff import diff_pair
from recover.api.inputs import DEFAULTS, Input
from recover.api.matching import Pair
from recover.api.verify import ScriptInput, load_change, verify_pair
from recover.formats.scop import ReadOptions
from recover.model.kernel import Kernel
from recover.model.script import Script


@dataclass(frozen=True)
class Correction:
    """`script` leads from the kernel's schedule to a legal one; it is None if there is no repair.

    It is `original`, the script that was given or recovered, with further steps at the positions
    `added`. `violations` are those of `original`.
    """

    kernel: Kernel
    original: Script
    script: Script | None
    added: tuple[int, ...] = ()
    violations: tuple[Violation, ...] = ()
    notes: tuple[str, ...] = ()


def correct(
    source: Input,
    target: Input | None = None,
    *,
    script: ScriptInput | None = None,
    options: ReadOptions = DEFAULTS,
) -> Correction:
    """Add the smallest shifts and skews that make a target, or a script's result, legal."""
    return correct_pair(*load_change(source, target, script, options))


def correct_pair(pair: Pair, script: Script | None = None) -> Correction:
    dependences = Dependences(pair.kernel)
    original = diff_pair(pair).script if script is None else script
    repair = correct_script(dependences, original)
    if repair is None and script is None:
        # The target's own run-once loops give a shift room that the shorter script's end may lack.
        exact = diff_pair(pair, exact=True).script
        if exact != original and (repair := correct_script(dependences, exact)):
            original = exact
    violations = verify_pair(pair, original).violations
    if repair is None:
        return Correction(pair.kernel, original, None, (), violations, pair.notes)
    return Correction(pair.kernel, original, repair.script, repair.added, violations, pair.notes)
