"""What each pass makes of the loops in its docstring. test_passes_agree.py runs the results."""

import pytest

from recover.ir import walk
from recover.ir.passes.induction import Induction
from recover.ir.passes.inline import inlined, without_regions
from recover.ir.passes.jumps import without_loop_jumps, without_returns
from recover.ir.passes.pipeline import normalized
from recover.ir.passes.sinking import with_updates_last
from recover.ir.printer import show
from tests.ir.functions import lowered

pytestmark = pytest.mark.usefixtures("cc")


def program(region, top=""):
    head = "void f(int n, double *a, double *b)"
    return lowered(f"{top}\n{head} {{\n#pragma scop\n{region}\n#pragma endscop\n}}")


def statements(region):
    return without_regions(program(region)[1].body)


def line(body):
    return " ".join(show(body).split())


def after_all(region):
    return normalized(statements(region), frozenset(), {}, set())


def test_inlining():
    twice = "static double twice(double v) { return v + v; }"
    body = inlined(*program("a[1] = twice(b[1] + 1);", twice)).body
    assert line(without_regions(body)) == (
        "{ { double v; v = b[1] + 1; double result; result = v + v; twice = result; }"
        " a[1] = twice; }"
    )


def test_jumps_become_tests():
    loop = statements("while (n > 0) { if (n == 7) break; if (a[n] < 0) continue; n--; }")
    assert line(without_loop_jumps(loop)) == (
        "while (n > 0 && !(n == 7)) { if (!(a[n] < 0)) { n -= 1; } }"
    )
    early = statements("if (n < 0) return; a[1] = 1;")
    assert line(without_returns(early)) == "if (!(n < 0)) { a[1] = 1; }"


def test_induction_variables_make_a_counted_loop():
    body = statements("int i = 0; while (i < n) { *a++ = 0; i += 2; }")
    counted = line(Induction(body, walk.assigned(body), {}, {}).body)
    assert "for (int i'' = i'; i'' < n; i'' += 2) { i = i''; a' = a + (" in counted
    assert "i = exit(i'' = i'; i'' < n; +2);" in counted


def test_forward_substitution():
    region = "for (int i = 0; i < n; i++) { double *row = a + i * n; int j = i + 1; row[j] = 0; }"
    assert line(after_all(region).body) == (
        "{ for (int i = 0; i < n; i++) { (a + i * n)[i + 1] = 0; } }"
    )


def test_a_division_that_moves_under_a_test_is_still_done_where_it_stood():
    body = after_all("int q = 9 / n; a[n ? q : 1] = 1;").body
    assert line(body) == "(void)(9 / n); a[n ? 9 / n : 1] = 1;"


def test_a_post_increment_sinks_below_its_use():
    body = statements("a[n++] = 0;")
    assert line(with_updates_last(body, walk.assigned(body))) == "a[n] = 0, n += 1;"


def test_what_fails_as_an_index_fails_those_that_are_set_from_it():
    region = "for (int i = 0; i < n; i++) { int j = b[i]; int k = j + 1; a[k] = 0; }"
    assert {var.name for var in after_all(region).data} == {"j", "k"}


def test_an_inner_counter_that_threads_share_is_noted_before_it_goes():
    region = "int i, j;\n#pragma omp parallel for\n"
    region += "for (i = 0; i < n; i++) for (j = 0; j < n; j++) a[i] += b[j];"
    modes = [getattr(node, "concurrency", None) for node in walk.statements(after_all(region).body)]
    assert [[var.name for var in mode.shared] for mode in modes if mode] == [["j"]]
