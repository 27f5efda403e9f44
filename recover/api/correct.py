"""Repairing an illegal target or script."""

from dataclasses import dataclass, replace

from recover.analysis.correction import correct_script
from recover.analysis.dependences import Dependences
from recover.api.changes import Target, load_change
from recover.api.diff import diff_pair
from recover.api.inputs import DEFAULTS, Input, ScriptInput
from recover.api.legality import legality_of
from recover.api.notebook import as_printed
from recover.api.verify import verify_pair
from recover.equivalence.pair import Pair
from recover.poly.scop.assumptions import Assumption
from recover.poly.scop.findings import Violation
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.transform.script import Script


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
    assumptions: tuple[Assumption, ...] = ()

    _repr_pretty_ = as_printed


def correct(
    source: Input,
    target: Target = None,
    *,
    script: ScriptInput | None = None,
    options: ReadOptions = DEFAULTS,
) -> Correction:
    """Add the smallest shifts and skews that make a target, or a script's result, legal."""
    return correct_pair(load_change(source, target, script, options))


def correct_pair(pair: Pair) -> Correction:
    """A repaired schedule is the source's, and no longer the program that the target may be."""
    dependences, script = Dependences(pair.kernel), pair.script
    found = legality_of(pair, dependences=dependences).settled()
    original = diff_pair(pair).script if script is None else script
    if found.legal:
        return Correction(
            pair.kernel, original, original, notes=pair.notes, assumptions=found.assumptions
        )
    kernel = pair.kernel.without_copies() if pair.has_storage else pair.kernel
    dependences = Dependences(kernel)  # A repair must do with the target's storage.
    repair = correct_script(dependences, original)
    if repair is None and script is None:
        # The target's own run-once loops give a shift room that the shorter script's end may lack.
        exact = diff_pair(pair, exact=True).script
        if exact != original and (repair := correct_script(dependences, exact)):
            original = exact
    verdict = verify_pair(replace(pair, script=original))
    outcome = Correction(pair.kernel, original, None, (), verdict.violations, pair.notes)
    # Where nothing needs to be added, the fault is not in the schedule, as with a shared counter.
    if repair is None or not repair.added:
        return replace(outcome, assumptions=verdict.assumptions)
    repaired = replace(pair, kernel=kernel, target=repair.schedule, answer=None, tree=None)
    if not (proof := legality_of(repaired, dependences=dependences).settled()):
        return replace(outcome, assumptions=verdict.assumptions)
    return replace(outcome, script=repair.script, added=repair.added, assumptions=proof.assumptions)
