"""Holding verdicts against runs."""

import re
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from math import floor
from random import Random
from typing import NamedTuple

import recover
from fuzz.rewrites.cases import Case, case
from fuzz.rewrites.oracle import VECTOR_FLAGS, Input, Runs, Trial, outcomes
from fuzz.rewrites.printing import as_c
from fuzz.rewrites.programs import Program

FINDINGS = ("false proof", "false witness", "crash")
_SECONDS = 5
_LENGTHS = (
    -1,
    0,
    1,
    2,
    3,
    4,
    5,
    7,
    8,
    9,
    12,
    15,
    16,
    17,
    20,
    24,
    25,
    31,
    32,
    33,
    48,
    49,
    64,
    71,
    101,
)
_MOST_ELEMENTS = 50_000
_SIZES = [*product(range(-1, 5), repeat=2), (-3, 2), (2, -3), (5, 7), (6, 6), (7, 3), (8, 9)]
_SIZES += [(9, 2), (12, 5), (13, 13), (16, 17), (20, 4), (33, 3), (36, 40)]
_RUNS_OF_A_WITNESS = 140
_PLAINLY_WRONG = {"differs", "fails", "races"}

Answer = recover.Verdict | Exception


class Result(NamedTuple):
    """`verdict` is proved, refuted or unknown, or one of the FINDINGS."""

    case: Case
    verdict: str
    explanation: str
    is_right: bool | None
    """None if the two differ only on calls that C leaves undefined."""


def verified(source: str, target: str, may_reassociate: bool = False) -> Answer:
    flags = VECTOR_FLAGS if "immintrin.h" in target else ()
    options = recover.ReadOptions(reassociate=may_reassociate, cflags=flags)
    try:
        return recover.verify(source, target, options=options, timeout=_SECONDS)
    except Exception as error:
        return error


def _answered(case: Case, verify: Callable[..., Answer]) -> tuple[Case, Answer]:
    """What `apply` writes for a script, it has itself called right."""
    if case.script:
        try:
            text = recover.apply(as_c(case.source), case.script, to="c").text
        except Exception as error:
            return case._replace(target=case.source), error
        case = case._replace(target=replace(case.source, definitions=[text], functions=[]))
    return case, verify(as_c(case.source), as_c(case.target), case.may_reassociate)


def check(names: Sequence[str], verify: Callable[..., Answer] = verified) -> list[Result]:
    """Make the cases with these names, verify them and run them."""
    answered = [_answered(case(name), verify) for name in names]
    trials = [
        Trial(c.source, c.target, _inputs(c, a), c.is_tuned, c.may_reassociate) for c, a in answered
    ]
    return [
        Result(each, *_judged(each, answer, runs), _is_right(each.source, runs))
        for (each, answer), runs in zip(answered, outcomes(trials), strict=True)
    ]


def _witness(answer: Answer) -> dict[str, int] | None:
    """The arguments that a witness gives a value."""
    if isinstance(answer, Exception) or answer.legal is not False:
        return None
    sizes = (answer.mismatch or answer.violations[0]).parameters
    return {name: value for name, value in sizes if name in Input._fields}


def _is_small(n: int = 1, m: int = 1, k: int = 1, s: int = 0, t: int = 0, **_: int) -> bool:
    return (abs(n) + 2) * (abs(m) + 2) + abs(k) + abs(n * s) + abs(m * t) <= _MOST_ELEMENTS


def _tuned_inputs(rng: Random, witness: dict[str, int] | None) -> list[Input]:
    """Rows lie apart, or else columns do, unless a witness says otherwise."""
    inputs = []
    fixed = [{"m": m} for m in _LENGTHS * 6] + [witness] * _RUNS_OF_A_WITNESS * (
        witness is not None
    )
    for seed, given in enumerate(fixed):
        n, k = (given.get(name, rng.choice([-1, 0, 1, 1, 2, 2, 3, 4, 5])) for name in "nk")
        m, step, tile = given.get("m", 9), rng.choice([1, 1, 2]), rng.choice([1, 2, 3, 8, 19])
        strides = rng.choice([(max(m, 1) * step + seed % 2, step), (step, max(n, 1) * step)])
        inputs.append(Input(n, m, k, seed, *strides, tile)._replace(**given))
    return [each for each in inputs if _is_small(**each._asdict())]


def _inputs(case: Case, answer: Answer) -> list[Input]:
    rng, witness = Random(case.name), _witness(answer)
    if case.is_tuned:
        return _tuned_inputs(rng, witness)
    sizes = [(n, m, k) for n, m in _SIZES for k in (rng.choice([-2, -1, 0]), 1, rng.randint(2, 5))]
    for _ in range(0 if witness is None else _RUNS_OF_A_WITNESS):
        sizes.append(tuple(witness.get(name, rng.randint(-1, 6)) for name in "nmk"))
    is_signed = not case.source.size.startswith("unsigned")
    return [
        Input(n, m, k, seed)
        for seed, (n, m, k) in enumerate(sizes)
        if _is_small(n, m, k) and (is_signed or min(n, m) >= 0)
    ]


def _faults(source: Program, runs: Runs) -> Runs:
    """By the letter of C, a parameter `A[n][m]` is undefined unless it has elements.

    Such calls do work, so they may bear out a witness, but they tell against no proof.
    """
    return {
        sizes: words
        for sizes, words in runs.items()
        if words - {"undefined"} and (source.is_flat or min(sizes.n, sizes.m) > 0)
    }


def _is_right(source: Program, runs: Runs) -> bool | None:
    if _faults(source, runs):
        return False
    return None if any(words - {"undefined"} for words in runs.values()) else True


def _excuses(assumption: recover.Assumption, case: Case, sizes: Input, words: set[str]) -> bool:
    """Whether an assumption rules out a run. The harness meets all of those on overlap."""
    message = re.sub(r"^in \w+, ", "", assumption.message)
    if assumption.kind == "no-wrap":  # No sanitizer of gcc sees an unsigned number wrap around.
        may_wrap = min(sizes.n, sizes.m) < 4 or sizes.k < 0
        has_unsigned = re.search(r"unsigned( long)? (n|len|i|j|k|tile|r)\d*\b", as_c(case.target))
        return "overflows" in words or bool(may_wrap and has_unsigned)
    if re.search("that only the target|can be read even", message):
        return words == {"strays"}
    if "aligned" in message:
        return "fails" in words
    formula = re.split(r", (?=[a-z]+ [a-z])", message)[0]
    for old, new in (r"(?<![<>=!])=(?!=)", "=="), (r"\bmod\b", "%"), (r"(\d)([nmkst(])", r"\1*\2"):
        formula = re.sub(old, new, formula)
    values = {"__builtins__": {}, "floor": floor, "LIMIT": 5, "SCALE": 3, **sizes._asdict()}
    formula = formula.replace("&&", "and").replace("||", "or")
    try:
        return not all(eval(formula, values | local) for local in _lengths(case.source, sizes))
    except (NameError, SyntaxError):
        return False


def _lengths(source: Program, sizes: Input) -> list[dict[str, int]]:
    """The values that the local `len` has in turn, since an assumption may name it."""
    text, n = as_c(source), sizes.n
    starts = {"n": n, "n - 1": n - 1, "n / 2": int(n / 2), "n < m ? n : m": min(n, sizes.m)}
    if not (found := re.search(r" len = ([^;]+);", text)):
        return [{}]
    return [{"len": int(starts[found[1]] / 2**k)} for k in range(text.count("len /= 2") + 1)]


def _judged(case: Case, answer: Answer, runs: Runs) -> tuple[str, str]:
    if case.script and (faults := _faults(case.source, runs)):
        return "false proof", f"{case.script} is written wrongly: {next(iter(faults.items()))}"
    if isinstance(answer, recover.RecoverError):
        return "unknown", answer.cause
    if isinstance(answer, Exception):
        return "crash", "".join(traceback.format_exception(answer))
    if (witness := _witness(answer)) is not None:
        explanation = str(answer.mismatch or answer.violations[0])
        signs = _PLAINLY_WRONG | ({"strays"} if "outside" in explanation else set())
        there = (words for at, words in runs.items() if witness.items() <= at._asdict().items())
        is_borne_out = any(words & signs for words in there) or not _is_small(**witness)
        return "refuted" if is_borne_out else "false witness", explanation
    explanation = "; ".join(f"{each.kind}: {each}" for each in answer.assumptions)
    for sizes, words in _faults(case.source, runs).items():
        if not any(_excuses(each, case, sizes, words) for each in answer.assumptions):
            return "false proof", f"the target {' and '.join(words)} on {sizes}. {explanation}"
    return "proved", explanation
