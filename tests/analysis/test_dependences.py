import pickle
from dataclasses import replace

import pytest

from recover import Script, diff
from recover.analysis.dependences import Dependences
from recover.analysis.effects import effects
from recover.analysis.findings import Band
from recover.api.inputs import load_kernel
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop.kernel import Access, Computation
from recover.support import limits
from recover.support.errors import InputError, UndecidedError
from tests.conftest import ROOT


def polybench(name):
    return load_kernel(ROOT / "polybench_targets" / name / f"{name}.c")


def after(kernel, script):
    return Script.parse(script).apply(kernel.schedule)


def one_loop(*accesses, domain="0 <= i < N"):
    kernel = load_kernel(f"parameters: N\nS(i): [0 i 0] : {domain}")
    return replace(kernel, computations=(Computation("S", accesses),))


def test_kinds_arrays_and_distances():
    found = {(d.kind, d.array): d.distances for d in Dependences(polybench("seidel-2d"))}
    stencil = (((1, None), (-1, 1), (-1, 1)), ((0, 0), (1, 1), (-1, 1)), ((0, 0), (0, 0), (1, 1)))
    assert found == {
        ("flow", "A"): stencil,
        ("anti", "A"): stencil,
        ("output", "A"): (((1, None), (0, 0), (0, 0)),),
    }


def test_a_witness_is_the_smallest():
    kernel = polybench("jacobi-1d")
    violation = next(Dependences(kernel).violations(after(kernel, "Fuse([0, 0])")))
    assert str(violation) == "S2(0, 1) reads B[2] before S1(0, 2) writes it when tsteps = 1, n = 4"


def test_a_violation_that_needs_large_sizes_is_found():
    kernel = polybench("seidel-2d")
    violation = next(Dependences(kernel).violations(after(kernel, "Tile([0], [1000, 1000])")))
    assert dict(violation.parameters) == {"tsteps": 2, "n": 1002}


def test_parallel_loops_and_bands():
    kernel = polybench("gemm")
    dependences = Dependences(kernel)
    assert dependences.parallel_loops(kernel.schedule) == [(0,), (0, 0), (0, 1, 0)]
    assert dependences.permutable_bands(kernel.schedule) == [Band((0, 1), 2)]


def test_a_band_may_start_inside_a_perfect_nest():
    kernel = polybench("jacobi-2d")
    fused = after(kernel, "Shift([S2], 3, 1); Shift([S2], 5, 1); Fuse([0, 0]); Fuse([0, 0, 0])")
    assert Dependences(kernel).permutable_bands(fused) == [Band((0, 0), 2)]


def test_the_context_rules_out_dependences():
    i, n = Row.atom(0), Row.atom("N")
    kernel = one_loop(Access("A", (i,), True), Access("A", (i + 10,), False))
    small = replace(kernel, context=Domain.of(Constraint(-n + 10)))
    backwards = after(kernel, "Reverse([S], 1)")
    assert not Dependences(kernel).is_legal(backwards)
    assert Dependences(small).is_legal(backwards)


@pytest.mark.parametrize("subscripts", [(None,), (Row.atom(0), Row())], ids=["unknown", "reshaped"])
def test_a_read_that_may_be_of_any_element_conflicts(subscripts):
    kernel = one_loop(Access("A", (Row.atom(0),), True), Access("A", subscripts, False))
    assert Dependences(kernel).parallel_loops(kernel.schedule) == []


def test_a_parameter_that_only_a_subscript_or_a_script_has():
    i = Row.atom(0)
    kernel = one_loop(Access("A", (i,), True), Access("A", (i + Row.atom("K"),), False))
    script = '# parameters: N, M\nIndexSetSplit([S], "i < M"); Shift([S.0], 1, 0, [0, 1])'
    violation = next(Dependences(kernel).violations(after(kernel, script)))
    assert [name for name, _ in violation.parameters] == ["N", "K", "M"]


def test_a_source_in_pieces():
    kernel = one_loop(Access("s", (), True))
    cut = 'IndexSetSplit([S], "i < 2"); Split([0, 1]); Reorder([], [1, 0])'
    dependences = Dependences(replace(kernel, schedule=after(kernel, cut)))
    assert dependences.is_legal(after(kernel, cut))
    assert dependences.is_legal(after(kernel, cut + "; Shift([S.0], 1, 5)"))
    assert not dependences.is_legal(kernel.schedule)


def test_no_accesses_and_foreign_schedules_are_refused():
    plain = load_kernel("S0: [0 i 0]")
    with pytest.raises(InputError, match="need the array accesses"):
        Dependences(plain)
    with pytest.raises(InputError, match="different statements"):
        Dependences(polybench("gemm")).is_legal(plain.schedule)


def test_running_out_of_budget_is_undecided_and_leaves_no_wrong_answer_behind(monkeypatch):
    kernel = polybench("seidel-2d")
    dependences, tiled = Dependences(kernel), after(kernel, "Tile([0], [8, 8, 8])")
    with monkeypatch.context() as patch, pytest.raises(UndecidedError):
        patch.setattr(limits, "ISL_OPERATIONS", 100)
        dependences.is_legal(tiled)
    assert not dependences.is_legal(tiled)


def changes(name, script):
    kernel = polybench(name)
    found = pickle.loads(pickle.dumps(effects(Dependences(kernel), after(kernel, script))))
    fields = ("became_parallel", "ceased_parallel", "became_tileable", "ceased_tileable")
    return {f: [str(loops) for loops in getattr(found, f)] for f in fields if getattr(found, f)}


def test_effects_of_a_fusion():
    assert changes("jacobi-1d", "Shift([S2], 3, 1); Fuse([0, 0])") == {
        "ceased_parallel": ["loop i of S1", "loop i of S2"]
    }


def test_effects_of_a_wavefront():
    assert changes("seidel-2d", "Skew([S1], 5, 3, 1); Skew([S1], 3, 5, 1)") == {
        "became_parallel": ["loop i+j of S1"],
        "became_tileable": ["loops 2*i+j and i+j of S1"],
    }


@pytest.mark.parametrize(
    "script", ["Tile([0, 1], [8, 8])", "Reverse([S1], 3)", "Skew([S1], 3, 1, 1)", "Embed([S1])"]
)
def test_a_loop_that_is_only_respelled_is_no_news(script):
    assert changes("gemm", script) == {}


def test_effects_without_accesses_or_of_an_illegal_schedule():
    kernel = polybench("jacobi-1d")
    plain, illegal = diff("S: [i]", "S: [-i]"), diff(kernel, after(kernel, "Fuse([0, 0])"))
    assert (plain.legal, plain.effects) == (None, None)
    assert (illegal.legal, illegal.effects) == (False, None)


def test_the_range_of_a_c_type_is_no_distance():
    kernel = one_loop(Access("s", (), True))
    bounded = replace(kernel, context=Domain.of(Constraint(-Row.atom("N") + 2**31 - 1)))
    assert [d.distances for d in Dependences(bounded)] == [(((1, None),),)]
