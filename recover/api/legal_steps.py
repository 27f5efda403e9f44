"""A recovered script that can be stopped after any step, and still be a legal schedule."""

from dataclasses import dataclass, replace

from recover.analysis.dependences import Dependences
from recover.analysis.summary.facts import Fit
from recover.api.changes import Target, load_described
from recover.api.diff import Diff, describe
from recover.api.inputs import DEFAULTS, Input
from recover.api.notebook import as_printed
from recover.check.schedules import check_schedule
from recover.check.verdict import Proved
from recover.equivalence.pair import Pair
from recover.poly.scop.options import ReadOptions
from recover.search.legal.script import legal_script
from recover.support.errors import RecoverError
from recover.transform.script import Script
from recover.transform.steps import MARKINGS
from recover.transform.steps.marking import marking_steps


@dataclass(frozen=True)
class LegalDiff(Diff):
    """A diff with, for each step, whether the schedule after it is legal.

    `shortest` is the length of the shortest script found, legal on the way or not.
    """

    legal_after: tuple[bool, ...] = ()
    shortest: int = 0

    _repr_pretty_ = as_printed


def legal_steps(
    source: Input,
    target: Target = None,
    *,
    exact: bool = False,
    effort: int = 1,
    options: ReadOptions = DEFAULTS,
) -> LegalDiff:
    """Like `diff`, but with every prefix of the script legal, where such a script is found."""
    return legal_steps_pair(load_described(source, target, options), exact=exact, effort=effort)


def legal_steps_pair(pair: Pair, *, exact: bool = False, effort: int = 1) -> LegalDiff:
    short = describe(pair, exact=exact, effort=effort)
    if short.fit is Fit.NONE:
        return LegalDiff(**vars(short))
    dependences = Dependences(pair.kernel)
    unmarked = pair.source.with_marks({})
    moves = [step for step in short.script if not isinstance(step, MARKINGS)]
    steps = legal_script(dependences, unmarked, moves, effort)
    steps += marking_steps(Script(steps).apply(pair.source), short.end)
    script = Script(steps, short.script.parameters, pair.source)
    states = list(script.trace(pair.source))
    # The proof of the short script is about its end alone, so it holds for any script to that end.
    if states[-1] != short.end:
        raise RecoverError("the legal script failed its proof; please report this as a bug")
    answers = (check_schedule(pair.kernel, state, 0, dependences) for state in states[1:])
    return LegalDiff(
        **vars(replace(short, script=script)),
        legal_after=tuple(isinstance(answer, Proved) for answer in answers),
        shortest=min(len(short.script), len(script)),
    )
