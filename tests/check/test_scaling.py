"""Long bodies, many SCoPs and long tests get their answers, from work that grows with the job."""

import pytest

from benchmarks import scaling
from recover.analysis.live_ranges import Interference
from recover.api.inputs import load_scops
from recover.check.memory.live_ranges import LiveRanges
from recover.check.pairs import ScopPair
from recover.check.scops import check_scops
from recover.check.verdict import Proved
from recover.equivalence.programs import propose
from recover.frontends.c.preprocessing.source import Source
from recover.ir.extract.point import Point
from recover.poly.domain import EVERYWHERE
from recover.support import limits

pytestmark = pytest.mark.usefixtures("cc")


@pytest.fixture
def job(run, tmp_path):
    def job(texts, size, command="verify"):
        return run(*scaling.Job("", texts, size, command).arguments(tmp_path, size))

    return job


@pytest.fixture
def calls(job, monkeypatch):
    """How often a job that succeeds calls a method."""

    def calls(owner, name, *arguments):
        method, made = getattr(owner, name), []
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, lambda *a, **k: made.append(0) or method(*a, **k))
            assert job(*arguments).status == 0
        return len(made)

    return calls


@pytest.mark.parametrize(
    ("command", "owner", "name"),
    [("verify", LiveRanges, "_overwrites"), ("apply", Interference, "_flow")],
)
def test_more_updates_of_a_scalar_bring_isl_no_more_live_ranges(calls, command, owner, name):
    few, many = (calls(owner, name, scaling.updates, size, command) for size in (5, 12))
    assert 0 < few == many


def test_one_update_among_many_alike_is_seen_to_overwrite(run, files):
    steps = [f"p = p * y[r][c] + {k};" for k in range(8)]
    source = scaling.interchanged("float p = 1;", *steps, "x[r][c] = p;")[0]
    [path] = files(k_c=source.replace("float p", "p").replace("{\n", "{\nstatic float p;\n", 1))
    assert run("verify", path, "--script", f"Interchange({[*range(10)]}, 1, 3)").status == 0
    assert run("verify", path, "--script", "Split([0, 0, 5])").status == 1


def test_each_scop_reads_only_its_own_tokens(calls):
    few, many = (calls(Source, "word", scaling.scops, size) for size in (3, 12))
    assert many <= 4 * few


def test_a_wrong_unrolling_by_64_has_its_witness(job):
    outcome = job(scaling.wrongly_unrolled, 64)
    assert outcome.status == 1
    assert "never runs S1(63)\n  when n = 64" in outcome.out


def test_unrolled_copies_cover_the_source_together(monkeypatch):
    def pair(factor, missing):
        [ours], [theirs] = map(load_scops, scaling.unrolled(factor, missing))
        return ScopPair(ours, theirs, frozenset(), EVERYWHERE)

    right = pair(32, 0)
    certificate = propose(right).certificate
    monkeypatch.setattr("recover.check.instances._OPERATIONS", limits.ISL_OPERATIONS // 10)
    assert isinstance(check_scops(right, certificate), Proved)
    # Without its last copy, the loop after it is S32 and no longer S33.
    kept = (p for p in certificate.parts if p.target != "S32")
    parts = tuple(p._replace(target="S32") if p.target == "S33" else p for p in kept)
    answer = check_scops(pair(32, 1), certificate._replace(parts=parts))
    assert "may leave out instances of S1" in str(answer)


def test_a_long_test_is_not_negated_at_each_alternative(calls):
    few, many = (calls(Point, "opposite", scaling.alternatives, n, "inspect") for n in (10, 40))
    assert 0 < few == many


@pytest.mark.parametrize(
    ("start", "test", "connective"),
    [
        ("i < 0", "i == {0}", "or"),
        ("i > 2", "i != {0}", "and"),
        ("i == n - 1", "(i % 50 == {0} and i > 3)", "or"),
        ("(i < 9 or i > 20)", "(i < {0} or i > {0} + 1)", "and"),
    ],
)
def test_a_long_test_has_the_instances_that_meet_it(start, test, connective):
    chain = f" {connective} ".join([start, *(test.format(3 * k) for k in range(12))])
    in_c = chain.replace(" or ", " || ").replace(" and ", " && ")
    loop = f"for (int i = 0; i < n; i++) if ({in_c}) x[i] = 1; else x[i] = 2;"
    [scop] = load_scops(f"void f(int n, int x[n]) {{\n#pragma scop\n{loop}\n#pragma endscop\n}}")
    then, otherwise = (s.domain for s in scop.stages[0].flat.statements)
    for i in range(70):
        holds = eval(chain, {"i": i, "n": 70})
        assert [d.contains([i], {"n": 70}) for d in (then, otherwise)] == [holds, not holds]


def test_too_many_alternatives_are_refused(job):
    outcome = job(scaling.alternatives, limits.DOMAIN_PARTS + 1, "inspect")
    assert outcome.status == 2
    assert "source.c:3:3: a condition has more than 256 alternatives" in outcome.err
