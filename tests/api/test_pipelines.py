"""The library as the author of a scheduler uses it."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import islpy as isl
import pytest
from IPython.lib.pretty import pretty

import recover
from recover import Checker, InputError, Script, StepError
from recover.api import checker as checking
from tests.dialects.random_scripts import random_script

MATMUL = Path(__file__).parent.parent.parent / "schedules" / "matmul.c"
ORDER = isl.UnionMap("[n] -> { S[i, j] -> [i, j] : 0 < i < n and 0 <= j < n }")
READS, WRITES = (isl.UnionMap(f"{{ S[i, j] -> A[{at}] }}") for at in ("i - 1, j + 1", "i, j"))
DEPENDENCES = isl.UnionMap("{ S[i, j] -> S[i + 1, j - 1] }")
NONE = isl.UnionMap("{ }")
SWAP, SKEW = "Interchange([S], 1, 3)", "Skew([S], 3, 1, 1)"


def test_what_was_read_keeps_its_accesses_as_a_source():
    source = pickle.loads(pickle.dumps(recover.read(MATMUL)))
    assert source == recover.read(str(source))
    assert recover.verify(source, script="Split([0, 0, 1]); Interchange([S2], 3, 5)").legal
    assert recover.diff(source, "S1: [0 i j]; S2: [1 i j -k]").legal is False
    assert recover.verify(source, MATMUL.with_name("matmul.ikj.c")).legal


def test_a_changed_schedule_does_not_pass_for_the_kernel_that_was_read():
    source = recover.read(MATMUL)
    backwards = Script.parse("Reverse([S2], 5)").apply(source)
    for changed in (backwards, replace(source, statements=backwards.statements)):
        assert recover.diff(changed, str(source)).legal is None


def test_the_checker_agrees_with_verify(monkeypatch):
    monkeypatch.setattr(checking, "_CHECKS_REMEMBERED", 7)
    checker, verdicts = Checker(MATMUL), set()
    for seed in range(40):
        script = random_script(checker.kernel.schedule, seed, 3)
        end, verdict = script.apply(checker.kernel.schedule), recover.verify(MATMUL, script=script)
        assert checker.is_legal(script) == checker.is_legal(end) == verdict.legal, script
        assert checker.check(script=str(script) + "\n").assumptions == verdict.assumptions
        verdicts.add(verdict.legal)
    assert verdicts == {True, False}


def test_a_checker_serves_threads_and_other_processes():
    checker = pickle.loads(pickle.dumps(Checker(MATMUL)))
    scripts = [Script.parse(f"Reverse([S1, S2], {k})") for k in (1, 3)] * 4
    scripts.append(Script.parse("Reverse([S2], 5)"))
    with ThreadPoolExecutor(3) as threads:
        assert [*threads.map(checker.is_legal, scripts)] == [True] * 8 + [False]


def test_a_checker_needs_dependences_and_one_candidate():
    with pytest.raises(InputError, match="accesses"):
        Checker("S: [i j]")
    with pytest.raises(InputError, match="not both"):
        Checker(MATMUL).is_legal("S1: [i j]", script="Reverse([S1], 1)")


@pytest.mark.parametrize(
    "effects", [{"reads": READS, "writes": WRITES}, {"dependences": DEPENDENCES}]
)
def test_a_kernel_from_islpy(effects):
    kernel = recover.read_kernel(ORDER, **effects)
    verdict = recover.verify(kernel, isl.UnionMap("{ S[i, j] -> [j, i] }"))
    [violation] = verdict.violations
    assert (violation.source.point, violation.sink.point) == ((1, 1), (2, 0))
    assert "S(2, 0)" in pretty(verdict)
    assert not Checker(kernel).is_legal(script="Parallel([0])")
    assert Checker(kernel).is_legal(script="Parallel([0, 0])")
    assert str(recover.correct(kernel, script="Tile([0], [4, 4])").script[0]) == SKEW
    assert recover.verify(kernel, recover.Scheduler(tile=4)).legal
    assert recover.inspect(kernel).dependences[0].distances == (((1, 1), (-1, -1)),)


def test_given_dependences_are_judged_as_islpy_judges_them():
    order = isl.UnionMap(
        "[n] -> { A[i, j] -> [0, i, j] : 0 <= i, j < n; B[i] -> [1, i, 0] : 0 <= i < n }"
    )
    given = isl.UnionMap(
        "{ A[i, j] -> A[k, j] : i < k and (k - i) mod 2 = 0; A[i, j] -> B[k] : j <= k }"
    )
    given = given.intersect_domain(order.domain()).intersect_range(order.domain())
    checker, verdicts = Checker(recover.read_kernel(order, dependences=given)), set()
    for seed in range(60):
        script = random_script(checker.kernel.schedule, seed, 3)
        dates = recover.isl_map(script.apply(checker.kernel.schedule))
        verdicts.add(is_legal := given.is_subset(dates.lex_lt_union_map(dates)))
        assert checker.is_legal(script) == is_legal, script
    assert verdicts == {True, False}


def test_a_domain_leaves_the_rows_as_they_were_written():
    domain = isl.UnionSet("[n] -> { S[i, j] : i = 0 and 0 <= j < n }")
    kernel = recover.read_kernel(isl.UnionMap("{ S[i, j] -> [i, j] }"), domain=domain)
    assert str(kernel.schedule["S"]).startswith("S(i, j): [0 i 0 j 0] : ")
    assert recover.isl_map(kernel).domain().is_equal(domain)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"reads": READS}, "both reads and writes"),
        ({"reads": NONE, "writes": isl.UnionMap("{ T[i, j] -> A[i] }")}, "no statement T"),
        ({"reads": NONE, "writes": isl.UnionMap("{ S[i] -> A[i] }")}, "2 iterators, not 1"),
        ({"reads": NONE, "writes": isl.UnionMap("{ S[i, j] -> [i] }")}, "needs a name"),
        ({"reads": NONE, "writes": isl.UnionMap("{ [S[i, j] -> r[]] -> A[i] }")}, "tags"),
        ({"dependences": "{ S[i, j] -> S[i, j] }"}, "not a str"),
        ({"dependences": DEPENDENCES.reverse()}, "own schedule does not run it later"),
        ({"domain": isl.UnionSet("{ S[i, j] }")}, "leaves out some of the domain"),
        ({"domain": isl.UnionSet("{ }")}, "no instance"),
    ],
)
def test_a_kernel_that_would_lose_a_dependence_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        recover.read_kernel(ORDER, **given)


def test_given_dependences_are_not_written_as_no_accesses():
    with pytest.raises(InputError, match="no place for dependences"):
        recover.apply(recover.read_kernel(ORDER, dependences=DEPENDENCES), SKEW, to="openscop")


def test_a_result_goes_back_to_islpy():
    end = Script.parse(f"{SKEW}; Tile([0], [4, 4])").apply(recover.read(ORDER))
    wanted = isl.UnionMap("{ S[i, j] -> [floor(i/4), floor((i + j)/4), i, i + j] }")
    tree = recover.isl_tree(end)
    assert tree.get_domain().is_equal(ORDER.domain())
    assert tree.get_map().intersect_domain(ORDER.domain()) == wanted.intersect_domain(
        ORDER.domain()
    )
    assert recover.read(recover.isl_map(end)) == end


def test_the_loops_and_their_steps():
    checker = Checker(MATMUL)
    schedule = checker.kernel.schedule
    assert [(x.path, x.rows) for x in schedule.loops()] == [
        ((0,), ("i",)), ((0, 0), ("j",)), ((0, 0, 1), ("k",)),
    ]  # fmt: skip
    for loop in schedule.loops():
        steps = recover.steps_at(schedule, loop)
        legal = [s for s in steps if recover.verify(checker.kernel, script=Script([s])).legal]
        assert checker.steps_at(loop) == legal
    assert [] != legal != steps
    offered = map(str, recover.steps_at(schedule, [0], sizes=[8]))
    assert {"Tile([0], [8, 8])", "Interchange([S1, S2], 1, 3)", "Parallel([0])"} <= {*offered}
    assert recover.Fuse([0, 0]) in checker.steps_at([0, 0], after="Split([0, 0, 1])")
    with pytest.raises(StepError, match="not a loop"):
        recover.steps_at(schedule, [0, 0, 0])


def test_a_notebook_shows_results_as_the_commands_do(run):
    log = MATMUL.with_name("matmul.pluto.log")
    assert pretty(recover.diff(MATMUL, log)) == run("diff", MATMUL, log).out.strip("\n")
    assert pretty(recover.inspect(MATMUL)) == run("inspect", MATMUL).out.strip("\n")
    assert "legal after every step" in pretty(recover.legal_steps(MATMUL, log))
    assert pretty(recover.read("S: [i]")) == "S(i): [0 i 0]"
    assert pretty(Script.parse(SWAP)) == SWAP
    assert pretty(Checker(MATMUL).check(script="Reverse([S2], 5)")).startswith("illegal: S2(")
    assert pretty(recover.read(MATMUL).loops()[2]) == "<loop [0, 0, 1] over k, of S2>"


COPY = "void f(int n, double A[n], double B[n]) { for (int i = 0; i < n; i++) A[i] = B[i] + 1; }\n"


@pytest.mark.parametrize("read", [recover.read, recover.read_kernel])
def test_a_program_that_was_read_is_judged_as_its_file_is(read):
    assert recover.verify(read(COPY), read(COPY.replace("+ 1", "* 7"))).reason == "differs"
    assert recover.verify(read(COPY), read(COPY.replace("i++", "++i"))).proved
    with pytest.raises(InputError, match="its own domains"):
        recover.read_kernel(read(COPY), domain=isl.UnionSet("[n] -> { S1[i] : 0 < i < n }"))


def test_given_dependences_hold_against_a_program_too():
    kernel = recover.read_kernel(
        isl.UnionMap("[n] -> { S1[i] -> [i] : 0 <= i < n }"),
        reads=isl.UnionMap("{ S1[i] -> B[i] }"),
        writes=isl.UnionMap("{ S1[i] -> A[i] }"),
        dependences=isl.UnionMap("{ S1[i] -> S1[i + 1] }"),
    )
    assert Checker(kernel).check(COPY)
    assert not Checker(kernel).check(COPY.replace("i = 0; i < n; i++", "i = n - 1; i >= 0; i--"))
    with pytest.raises(InputError, match="give them with the source"):
        recover.verify("S1: [-i]", kernel)


def test_accesses_to_ranges_are_judged_as_islpy_judges_them():
    order = isl.UnionMap("""[n] -> { Z[i] -> [i, 0, 0] : 0 <= i < n;
                                     S[i, j] -> [i, 1, j] : 0 <= j <= i < n }""")
    writes = isl.UnionMap("[n] -> { Z[i] -> A[i, k] : i < k < n; S[i, j] -> A[i, j] }")
    reads = isl.UnionMap("{ Z[i] -> A[k, 0] : 0 <= k < i - 1 and k mod 2 = 0 }")
    reading, writing = (each.intersect_domain(order.domain()) for each in (reads, writes))
    meeting = writing.apply_range(reading.union(writing).reverse())
    dependent = meeting.union(meeting.reverse()).intersect(order.lex_lt_union_map(order))
    checker, verdicts = Checker(recover.read_kernel(order, reads=reads, writes=writes)), set()
    for seed in range(60):
        script = random_script(checker.kernel.schedule, seed, 3)
        dates = recover.isl_map(script.apply(checker.kernel.schedule))
        verdicts.add(is_legal := dependent.is_subset(dates.lex_lt_union_map(dates)))
        assert bool(checker.check(script)) == is_legal, script
    assert verdicts == {True, False}


@pytest.mark.parametrize("given", [{"loop": 0}, {"loop": [0], "sizes": 32}])
def test_bad_arguments_for_steps(given):
    with pytest.raises(InputError, match="must be of type"):
        Checker(MATMUL).steps_at(**given)
