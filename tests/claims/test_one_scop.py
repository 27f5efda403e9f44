"""A verdict on one pair of regions, which leaves out the code around them."""

import pytest

from recover import Verdict
from tests.claims.verdict_cases import edited

pytestmark = pytest.mark.usefixtures("cc")


def around(loops, before="", after="", head="void f(int len, int pitch, int *v)"):
    return f"{head} {{\n{before}\n#pragma scop\n{loops}\n#pragma endscop\n{after}\n}}"


CLEAR = "for (int p = 0; p < len; p++) v[p] = 0;"
BY_TWOS = CLEAR, "for (int p = 0; p < len; p += 2) { v[p] = 0; v[p + 1] = 0; }"
RETURNING = "int f(int len, int *v)"
WRONG = {
    "another stride through a local pointer": edited(
        around(
            "for (int y = 0; y < len; y++) for (int x = 0; x < len; x++) own[y * pitch + x] = 0;",
            "int *canvas(void), *own = canvas();",
        ),
        *("y * pitch", "y * len"),
    ),
    "counter that only the source sets": edited(
        around("for (p = 0; p < len; p++) v[p] = 0;", "int p = 0;", "return p;", RETURNING),
        *("for (p", "for (int p"),
    ),
    "cursor that only the source advances": edited(
        around(CLEAR.replace("v[p]", "v[end++]"), "int end = 0;", "return end;", RETURNING),
        *("v[end++]", "v[end + p]"),
    ),
    "another bound under the same made-up name": edited(
        around(CLEAR.replace("len", "(1 << pitch)")), "<< pitch", "<< (pitch - 1)"
    ),
    "another of two locals": edited(
        around(
            "for (int p = 0; p < 4; p++) v[p] = a[p];",
            "int a[4] = {1}, b[4] = {2};",
            "*v += *a + *b;",
        ),
        *("= a[p]", "= b[p]"),
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_region_is_not_proved(name, tmp_path):
    answer = WRONG[name].verdict(tmp_path, scop=1)
    assert not (isinstance(answer, Verdict) and answer.legal)


@pytest.mark.parametrize(
    "source",
    [
        around(CLEAR, "if (len % 2) goto done;", "done:;"),
        "int len;\n" + around(CLEAR, "if (len % 2) return;\n*v = 1;", head="void f(int *v)"),
    ],
)
def test_no_witness_has_sizes_that_a_test_before_the_region_rules_out(source, tmp_path):
    answer = edited(source, *BY_TWOS).verdict(tmp_path, scop=1)
    assert not isinstance(answer, Verdict) or answer.legal


def test_a_witness_meets_a_test_before_the_region(tmp_path):
    source = around(CLEAR, "if (len < 1) return;")
    length = dict(edited(source, *BY_TWOS).verdict(tmp_path, scop=1).mismatch.parameters)["len"]
    assert length > 0 and length % 2


def test_threads_around_the_region_need_their_own_temporary(tmp_path):
    team = "int old;\n#pragma omp parallel for\nfor (int y = 0; y < len; y++) {"
    source = around("for (int x = 0; x < 4; x++) { v[4 * y + x] *= 2; }", team, "}")
    case = edited(source, "v[4 * y + x] *= 2;", "old = v[4 * y + x]; v[4 * y + x] = old * 2;")
    messages = [each.message for each in case.verdict(tmp_path, scop=1).assumptions]
    assert "each thread that runs these loops has its own old" in messages
