"""The printer's C means what the IR does, and has nothing that C does not need."""

import math
import subprocess
from itertools import product
from pathlib import Path

import pytest

from recover.frontends.c.lowering import lower
from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import Const, Op, Scalar, Storage, Var
from recover.ir.printer import as_c, quoted, show
from recover.poly.scop.options import ReadOptions
from recover.support.errors import Text
from recover.system import tools

HEAD = """
double sqrt(double);
struct cell { double x; int row[4]; struct cell *next; };
void f(int i, int j, long n, unsigned u, char c, float s, double d, float *p, double a[8][8],
       struct cell *m, struct cell w)
"""


def assignments(*statements: str) -> list[ir.Assign]:
    text = Text("f.c", f"{HEAD} {{ {' '.join(statements)} }}")
    body = lower(text, ReadOptions()).functions["f"].body
    return [node for node in walk.statements(body) if isinstance(node, ir.Assign)]


@pytest.mark.parametrize(
    "statement",
    [
        "p[i + 1] *= 0.1 + n;",
        "*p = a[i][j - 1] + 0.1f;",
        "m->next->x = m[i].x - w.row[2];",
        "d = i - (j - n) - -s;",
        "d = (double)i / j;",
        "d = (float)(d * d);",
        "n = (long)i * j;",
        "n = 1L << i;",
        "n = (int)u + n;",
        "u = (u + 1) >> (i & 3);",
        "i = (c < 3) == (j < 4);",
        "i = (i && j) || !n;",
        "i = -(-j);",
        "d = (i ? s : d) * sqrt(s);",
        "s = (s + d) * s;",
        "c = (char)i + 1;",
        "i = (char *)p - (char *)&w.x;",
    ],
)
def test_tidy_c_is_printed_as_it_was_written(statement: str) -> None:
    assert [as_c(node) for node in assignments(statement)] == [statement]


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("*(p + i) = (float)((double)s * d);", "p[i] = s * d;"),
        ("(*m).x = (*m).x + (double)(i);", "m->x += i;"),
        ("n = ((long)i * (long)j) + ((n));", "n = (long)i * j + n;"),
        ("d = sqrt((double)(int)c);", "d = sqrt((int)c);"),
        ("p[(long)i] = 1e-3f;", "p[i] = 0.001f;"),
    ],
)
def test_what_c_implies_is_left_out(written: str, printed: str) -> None:
    before, after = assignments(written, printed)
    assert as_c(before) == printed
    assert before.value == after.value


def test_operators_that_c_lacks_compute_the_same(tmp_path: Path) -> None:
    def wrapped(value: int, bits: int) -> int:
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)

    rules = {
        "min": min,
        "max": max,
        "floord": lambda a, b: a // b,
        "ceild": lambda a, b: -(-a // b),
    }
    cases: list[tuple[ir.Expr, int]] = [
        (Op(Scalar.INT, name, (build.number(a), build.number(b))), rule(a, b))
        for (name, rule), a, b in product(rules.items(), (-7, -6, 0, 5, 2**31 - 1), (-3, 1, 3))
    ]
    for type_, bits in ((Scalar.SIGNED_CHAR, 8), (Scalar.INT, 32), (Scalar.LONG, 64)):
        top = 2 ** (bits - 1) - 1
        operands = Const(type_, top), Const(type_, 3)
        cases.append((Op(type_, "*", operands, wraps=True), wrapped(3 * top, bits)))
        cases.append((Const(type_, -top - 1), -top - 1))
    calls = "".join(f'printf("%ld ", (long)({as_c(value)}));\n' for value, _ in cases)
    program = f"#include <stdio.h>\nint main(void) {{ {calls} }}"
    flags = ["-Werror=overflow", "-x", "c", "-", "-o", str(tmp_path / "run")]
    subprocess.run([*tools.c_compiler(), *flags], input=program, text=True, check=True)
    printed = subprocess.run([tmp_path / "run"], capture_output=True, text=True, check=True).stdout
    assert [int(word) for word in printed.split()] == [expected for _, expected in cases]


def test_reals_keep_their_type_and_sign() -> None:
    values = [Const(Scalar.DOUBLE, -0.0), Const(Scalar.FLOAT, -math.inf), Const(Scalar.FLOAT, 2.0)]
    assert [as_c(value) for value in values] == ["-0.0", "-__builtin_inff()", "2.0f"]


def test_a_quotation_has_the_authors_names_and_no_others() -> None:
    i, at = Var("i", Scalar.INT), Var("at", Scalar.INT)
    made = Var("t7", Scalar.INT, Storage.TEMPORARY)
    index = Op(Scalar.INT, "*", (build.read(i), build.number(2)), alias=at)
    element = ir.Element(Var("a", ir.Array(Scalar.INT, None)), index)
    assert (quoted(element), as_c(element)) == ("'a[at]'", "a[i * 2]")
    assert quoted(build.binary(build.read(made), "+", build.ONE)) == "'… + 1'"
    assert quoted(Var("x" * 100, Scalar.INT)) == f"'{'x' * 60}…'"


def test_a_listing_tells_variables_of_one_name_apart() -> None:
    outer, inner = Var("i", Scalar.INT), Var("i", Scalar.INT)
    test = build.binary(build.read(inner), "<", build.read(outer))
    leave = ir.If(build.read(inner), (ir.Return(),))
    loop = ir.For(counter=inner, first=build.ZERO, test=test, step=2, body=(leave,))
    assert show(ir.Function("f", (outer,), (), (loop,))).splitlines() == [
        "f(int i) {",
        "  for (int i' = 0; i' < i; i' += 2) {",
        "    if (i') {",
        "      return;",
        "    }",
        "  }",
        "}",
    ]
