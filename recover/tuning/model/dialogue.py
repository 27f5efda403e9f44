"""A conversation in which a model proposes scripts, and hears what came of each."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from recover.analysis.correction import correct_script
from recover.support import clock
from recover.support.errors import InputError, RecoverError, ToolError
from recover.transform.script import Script
from recover.tuning.library.entries import Entry
from recover.tuning.model.client import Client, Message, RateLimitError, RefusedError, SilenceError
from recover.tuning.model.prompt import instructions, milliseconds, question
from recover.tuning.planner import Problem, Trials

MOST_ROUNDS = 12
_REMEMBERED_ROUNDS = 3
_PATIENCE = 0.25
"""The share of the time left that one answer may take."""
_LONGEST_WAIT = 600
_MOST_SILENCES = 2
"""In a row. The first may be a model's start, and later rounds have ever less time."""
_A_NAP = 0.05
_BLOCK = re.compile(r"```[^\n`]*\n(.*?)(?:```|\Z)", re.DOTALL)


class LanguageModel:
    """An answer is only ever parsed as a script. `outcomes` counts what came of the rounds."""

    name = "model"

    def __init__(self, client: Client, entries: Sequence[Entry]) -> None:
        self._client, self._entries = client, entries
        self.outcomes: Counter[str] = Counter()
        self.refusal: RefusedError | None = None
        """The server's, after which it is asked no more."""
        self.has_answered = False
        self._not_before = 0.0

    def rounds(self, problem: Problem, trials: Trials) -> Iterator[Sequence[Script]]:
        opening = [_said("system", instructions()), _said("user", question(problem, self._entries))]
        history: list[Message] = []
        silences = 0
        for _ in range(MOST_ROUNDS):
            pause = self._not_before - time.monotonic()
            if self.refusal or silences == _MOST_SILENCES or pause > clock.seconds_left():
                return
            while time.monotonic() < self._not_before:  # Meanwhile the other planners go on.
                time.sleep(_A_NAP)
                yield []
            messages = [*opening, *history[-2 * _REMEMBERED_ROUNDS :]]
            try:
                answer = self._client.answer(messages, _patience())
            except ToolError as error:
                self.outcomes[error.cause] += 1
                silences += isinstance(error, SilenceError)
                if isinstance(error, RefusedError):
                    self.refusal = error
                elif isinstance(error, RateLimitError):
                    self._not_before = time.monotonic() + error.seconds
                yield []
                continue
            self.has_answered, silences = True, 0
            script, reply = self._judged(answer, problem)
            yield [] if script is None else [script]
            if script and script in trials:
                seconds, reason = trials[script].seconds, trials[script].reason
                reply += (
                    f"It takes {milliseconds(seconds)}." if seconds else f"It failed: {reason}."
                )
            history += (_said("assistant", answer), _said("user", f"{reply} Try another script."))

    def _judged(self, answer: str, problem: Problem) -> tuple[Script | None, str]:
        """A legal script if the answer has or leads to one, and what to tell the model."""
        try:
            script = _script_in(answer)
            schedule = script.apply(problem.kernel.schedule)
            violation = next(problem.dependences.violations(schedule), None)
            repair = correct_script(problem.dependences, script) if violation else None
        except RecoverError as error:
            self.outcomes["it gave no script that applies"] += 1
            return None, f"That is no script for these loops: {error.cause}."
        if violation is None:
            self.outcomes["it gave a legal script"] += 1
            return script, "That is legal. "
        if repair is None:
            self.outcomes["it gave an illegal script"] += 1
            return None, f"That is illegal: {violation}."
        self.outcomes["it gave a script that had to be repaired"] += 1
        return repair.script, f"That is illegal: {violation}. This is legal:\n{repair.script}\n"


def _patience() -> float:
    return min(max(_PATIENCE * clock.seconds_left(), 0.1), _LONGEST_WAIT)


def _script_in(answer: str) -> Script:
    script = Script.parse([answer, *_BLOCK.findall(answer)][-1]).selected()
    if not script:
        raise InputError("it has no steps")
    return script


def _said(role: str, content: str) -> Message:
    return {"role": role, "content": content}
