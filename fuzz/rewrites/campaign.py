"""Holding verdicts against runs."""

import re
import traceback
from collections.abc import Sequence
from itertools import product
from math import floor
from random import Random
from typing import NamedTuple

import recover
from fuzz.rewrites.edits import rewritten
from fuzz.rewrites.oracle import Input, Trial, outcomes
from fuzz.rewrites.programs import Generator, Program

FINDINGS = ("false proof", "false witness", "crash")
_SECONDS = 20
_MOST_ELEMENTS = 50_000
_SIZES = [*product(range(-1, 5), repeat=2), (-3, 2), (2, -3), (5, 7), (6, 6), (7, 3), (8, 9)]
_SIZES += [(9, 2), (12, 5), (13, 13), (16, 17), (20, 4), (33, 3), (36, 40)]
_ROUTINE = {"no-overlap", "private", "value", "same-work", "reassociation"}


class Result(NamedTuple):
    """`verdict` is proved, refuted or unknown, or one of the FINDINGS."""

    name: str
    edits: list[str]
    source: str
    target: str
    verdict: str
    is_right: bool
    explanation: str


def check(seed: int, numbers: Sequence[int]) -> list[Result]:
    """Make these cases of a seed, verify them and run them."""
    cases, trials = [], []
    for number in numbers:
        rng = Random(f"{seed}-{number}")
        source = Generator(rng).generate()
        target, edits = rewritten(source, rng)
        texts = _file(source), _file(target)
        answer = _verify(*texts)
        cases.append((f"{seed}-{number}", edits, texts, answer))
        trials.append(Trial(source, target, _inputs(source, answer, rng)))
    results = []
    for (name, edits, texts, answer), runs in zip(cases, outcomes(trials), strict=True):
        verdict, explanation = _judged(answer, runs)
        is_right = set(runs.values()) <= {"agrees", "undefined"}
        results.append(Result(name, edits, *texts, verdict, is_right, explanation))
    return results


def _file(program: Program) -> str:
    text = program.text()
    return f"#include <assert.h>\n{text}" if "assert(" in text else text


def _verify(source: str, target: str) -> recover.Verdict | Exception:
    try:
        return recover.verify(source, target, timeout=_SECONDS)
    except Exception as error:
        return error


def _witness(answer: recover.Verdict | Exception) -> dict[str, int]:
    if isinstance(answer, Exception) or answer.legal is not False:
        return {}
    return dict((answer.mismatch or answer.violations[0]).parameters)


def _is_small(n: int, m: int, k: int) -> bool:
    return (abs(n) + 2) * (abs(m) + 2) + abs(k) <= _MOST_ELEMENTS


def _inputs(source: Program, answer: recover.Verdict | Exception, rng: Random) -> list[Input]:
    sizes = [(n, m, k) for n, m in _SIZES for k in (rng.choice([-2, -1, 0]), 1, rng.randint(2, 5))]
    if witness := _witness(answer):
        for _ in range(40):
            sizes.append(tuple(witness.get(name, rng.randint(-1, 4)) for name in "nmk"))
    is_signed = not source.size.startswith("unsigned")
    return [
        Input(n, m, k, seed)
        for seed, (n, m, k) in enumerate(sizes)
        if _is_small(n, m, k) and (is_signed or min(n, m) >= 0)
    ]


def _holds(assumption: recover.Assumption, sizes: Input) -> bool | None:
    """None if it is no formula in the sizes."""
    formula = re.split(r", (?=[a-z]+ [a-z])", assumption.message)[0]
    for old, new in (r"(?<![<>=!])=(?!=)", "=="), (r"\bmod\b", "%"), (r"(\d)([nmk(])", r"\1*\2"):
        formula = re.sub(old, new, formula)
    try:
        return bool(eval(formula, {"__builtins__": {}, "floor": floor}, sizes._asdict()))
    except (NameError, SyntaxError):
        return None


def _judged(answer: recover.Verdict | Exception, runs: dict[Input, str]) -> tuple[str, str]:
    if isinstance(answer, recover.RecoverError):
        return "unknown", answer.cause
    if isinstance(answer, Exception):
        return "crash", "".join(traceback.format_exception(answer))
    faults = {sizes: word for sizes, word in runs.items() if word not in ("agrees", "undefined")}
    if not answer.proved:
        witness = _witness(answer)
        is_borne_out = faults or not _is_small(*(witness.get(name, 1) for name in "nmk"))
        explanation = str(answer.mismatch or answer.violations[0])
        return "refuted" if is_borne_out else "false witness", explanation
    assumed = [each for each in answer.assumptions if each.kind not in _ROUTINE]
    explanation = "; ".join(f"{each.kind}: {each}" for each in assumed)
    for sizes, word in faults.items():
        truths = [_holds(each, sizes) for each in assumed]
        # An assumption in words can rule out a trap or a stray load, but not another result.
        if False not in truths and (None not in truths or word in ("differs", "races")):
            return "false proof", f"the target {word} on {sizes}. {explanation}"
    return "proved", explanation
