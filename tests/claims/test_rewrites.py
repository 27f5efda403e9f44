"""A short run of the fuzzer in fuzz/rewrites, and that it would notice a false answer."""

import shutil
from collections import Counter

import pytest

from fuzz.rewrites.campaign import FINDINGS, check, verified
from fuzz.rewrites.cases import case
from fuzz.rewrites.oracle import runs_vectors
from fuzz.rewrites.printing import as_c
from recover import RecoverError

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc and its sanitizers")

NAMES = [f"0-{number}" for number in range(20)]


def test_runs_bear_out_each_verdict():
    results = check(NAMES)
    assert [(r.case.name, r.explanation) for r in results if r.verdict in FINDINGS] == []
    verdicts = Counter(result.verdict for result in results)
    assert min(verdicts["proved"], verdicts["refuted"]) >= len(NAMES) // 4


def test_a_checker_that_always_gives_one_answer_is_found_out():
    one, other = (f"int f(int *x) {{ return *x + {k}; }}" for k in (1, 2))
    proof, witness = verified(one, one), verified(one, other)
    for answer, finding, is_right in (
        (proof, "false proof", False),
        (witness, "false witness", True),
    ):
        results = check(NAMES[:10], lambda *_, answer=answer: answer)
        verdicts = {result.verdict for result in results if result.is_right == is_right}
        assert verdicts == {finding}


def test_runs_bear_out_each_verdict_on_tuned_kernels():
    if not runs_vectors():
        pytest.skip("needs AVX2 and FMA")
    results = check([f"tuned-0-{number}" for number in range(6)])
    assert [(r.case.name, r.explanation) for r in results if r.verdict in FINDINGS] == []
    assert {result.is_right for result in results} >= {False, True}


def test_only_an_error_that_is_not_recovers_own_is_a_crash():
    errors = iter([RecoverError("no verdict"), KeyError("n")])
    assert [r.verdict for r in check(NAMES[:2], lambda *_: next(errors))] == ["unknown", "crash"]


def test_a_name_always_gives_the_same_pair():
    one, other = case("0-1"), case("0-1")
    assert as_c(one.target) == as_c(other.target) != as_c(one.source)
