"""C functions with one signature, hand-made and random, and a way to interpret them."""

import random
import re

from recover.frontends.c.lowering import lower
from recover.ir.interpreter.arithmetic import conversion
from recover.ir.interpreter.machine import Machine
from recover.ir.interpreter.memory import bytes_of
from recover.ir.interpreter.state import Inputs
from recover.ir.nodes import Scalar
from recover.poly.scop.options import ReadOptions
from recover.support.errors import Text

ARRAYS = {
    "D": Scalar.DOUBLE, "F": Scalar.FLOAT, "I": Scalar.INT, "U": Scalar.UNSIGNED, "L": Scalar.LONG,
    "H": Scalar.SHORT, "C": Scalar.UNSIGNED_CHAR, "B": Scalar.BOOL, "A": Scalar.UNSIGNED,
}  # fmt: skip
LENGTH = 256
SIZES = (0, 3), (1, 1), (5, 2), (8, 7)
"""The values of `n` and `m`."""
HEADERS = "".join(f"#include <{name}.h>\n" for name in ("assert", "math", "stdlib", "string"))
HEAD = "long f(int n, int m, {}, unsigned A[][16])".format(
    ", ".join(f"{type_} *{name}" for name, type_ in ARRAYS.items() if name != "A")
)


def function(body, top=""):
    return f"{top}\n{HEAD} {{\n{body}\nreturn 0;\n}}\n"


def looped(body, top=""):
    return function(f"for (int i = 0; i < n; i++) {{ {body} }}", top)


def datum(name, index, type_):
    drawn = (index * 37 + ord(name[0]) * 11) % 41 - 20
    return conversion(type_)(drawn if type_.is_integer else drawn / 7)


FIRST_VALUES = {name: [datum(name, k, ARRAYS[name]) for k in range(LENGTH)] for name in ARRAYS}


def lowered(source, name="f"):
    needs_headers = re.search(r"\b(assert|sqrt|fmaxf|labs|[cm]alloc|memset)\(", source)
    module = lower(Text("f.c", HEADERS + source if needs_headers else source), ReadOptions())
    return module, module.functions[name]


def interpreted(module, function, n, m=3):
    return Machine(module, function).run(Inputs({"n": n, "m": m}, datum), 100_000)


def visible(outcome):
    """The result and all of the arrays, with each real to the bit."""
    values = list(outcome.results)
    for name, type_ in ARRAYS.items():
        cells, size = outcome.memory[name].cells, bytes_of(type_)
        values += (cells.get(k * size, first) for k, first in enumerate(FIRST_VALUES[name]))
    return [value.hex() if isinstance(value, float) else int(value) for value in values]


POINT = "struct point { char tag; double x; int y[3]; struct point *next; };"
HAND_MADE = {
    "floats": looped("F[i] = F[i] * 0.1f + F[n - 1 - i] / 3; D[i] += F[i] * 0.1 - (float)D[i];"),
    "division": looped(
        "I[i] = I[i] / 7 + I[i] % 7 + (I[i] >> 2) - ~I[i]; L[i] = labs(L[i]) << 20;"),
    "unsigned": looped("U[i] = U[i] * 2654435761u - i; I[i] = (I[i] < U[i]) + (U[i] >> 9 ^ 77);"),
    "narrow": looped("H[i] += 32760; C[i] = C[i] * 3 + H[i]; B[i] = H[i] & 4; I[i] = -C[i];"),
    "conversions": looped("I[i] = D[i]; F[i] = (1L << 60) + (1L << 36) + i % 2; D[i] = U[i];"),
    "math": looped("D[i] = sqrt(D[i]); F[i] = expf(F[i]) + powf(F[i], .5f); I[i] = D[i] != D[i];"),
    "infinities": looped("D[i] /= F[i] * 0; F[i] = fmaxf(F[i], -1) * 1e38f * 9; I[i] = !D[i];"),
    "zeros": looped("D[i] = -(D[i] * 0); F[i] = 0 - F[i] * 0; L[i] = 1 / D[i] > 0;"),
    "exact long doubles": looped("long double t = I[i]; t = t * 3 + 0.5; D[i] = t;"),
    "short circuits": looped(
        "if (D[i] > 0 && I[i]++ > 3) F[i] = 1; else if (D[i] < -1 || H[i]--) L[i] = 2;"),
    "indirection": looped("D[I[i] + 20] += F[C[i] % 9]; L[i] = I[i] ? H[i] / I[i] : (U[i] = 5);"),
    "backwards": looped("for (int j = n - 1; j > i; j -= 3) if ((i + j) % 2) D[j] -= D[i] * j;"),
    "the next row": looped("unsigned *row = A[i]; A[i][m] += A[i + 1][0]; row[15 - m] = i;"),
    "a running pointer": function(
        "double *p = D; for (int i = 0; i < n; i++) *p++ += i; return p - D;"),
    "a pointer as the counter": function("for (float *p = F; p < F + n; p += 2) p[1] = *p;"),
    "a counter's exit value": function("int i; for (i = 1; i < n; i += 3) U[i]++; return i;"),
    "do and while": function("int k = n; do U[k]++; while (--k > 2); while (++k < m) I[k] = 1;"),
    "jumps": looped("if (i == 1) continue; if (I[i] > 15) break; if (i == 6) return i; U[i] = i;"),
    "an early return": function("if (n % 4) return -1; for (int i = 0; i < n; i++) D[i] *= 2;"),
    "a variable-length array": function(
        "double t[n + 1][m];"
        "for (int i = 0; i <= n; i++) for (int j = 0; j < m; j++) t[i][j] = D[i * m + j];"
        "for (int j = 0; j < m; j++) D[j] = t[n][m - 1 - j];"),
    "a view": function(
        "double (*v)[m] = (double (*)[m])D; for (int i = 0; i < n; i++) v[i][m - 1] = i;"),
    "structs": function(
        "struct point a = {1, 2.5, {3, 4}}, b[2]; a.next = b; b[0] = a; b[0].y[2] = n;"
        "for (int i = 0; i < 3; i++) I[i] = a.next->y[i] + b->tag; return sizeof b;", POINT),
    "a table": looped("D[i] *= w[i % 2][i % 3];", "static const double w[2][3] = {{1, 2}, {.5}};"),
    "the heap": function(
        "double *t = malloc((n + 1) * sizeof *t); int *z = calloc(4, sizeof(int));"
        "memcpy(t, D + 1, n * sizeof *t); memset(D, 0, 2 * sizeof *D); memset(I, 255, 8);"
        "for (int i = 0; i < n; i++) F[i] = t[i] + z[i % 4];"
        "memmove(U + 1, U, m * sizeof *U); free(t); free(z);"),
    "helpers": looped(
        "int k = i; bump(&k); scale(m, D + i * m, half(F[k]));",
        "static void bump(int *p) { ++*p; } static float half(float x) { return x / 2; }"
        "static void scale(int n, double *y, double a) {"
        "  if (a < 0) return; for (int i = 0; i < n; i++) y[i] *= a; }"),
    "recursion": function(
        "return gcd(n + 6, 4 * m) + sum(I, n);",
        "static int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }"
        "static long sum(int *x, int n) {"
        "  if (n < 2) return n ? *x : 0; long left = sum(x, n / 2);"
        "  return 3 * left + sum(x + n / 2, n - n / 2); }"),
    "clauses": function(
        "unsigned s = 5, t, last = 9; int i, j;\n"
        "#pragma omp parallel for private(t, j) reduction(+:s) lastprivate(last)\n"
        "for (i = 0; i <= n; i++) { t = U[i]; for (j = 0; j < m; j++) s += t * j; last = t; }\n"
        "return s + 3L * last;"),
}  # fmt: skip


def _value(rng, leaves, depth):
    """An expression of any type."""
    if not depth:
        return rng.choice([*leaves, "3", "7u", "-2L", "0.1", "2.5f"])
    one, other, third = (_value(rng, leaves, rng.randrange(depth)) for _ in range(3))
    integer = rng.choice(["short", "int", "unsigned", "long", "unsigned char"])
    return rng.choice([
        f"({one} {rng.choice('+-*')} {other})",
        f"({one} {rng.choice('+-*')} {other})",
        f"({one} {rng.choice(['<', '>=', '==', '&&', '||'])} {other})",
        f"({one} ? {other} : {third})",
        f"({one} / ((long)(I[i] + {rng.choice(['n', 'i'])}) | 1))",
        f"(({integer})L[i] {rng.choice('&|^')} ({integer})(long){other})",
        f"(({integer})H[i] {rng.choice(['%', '/', '>>'])} {rng.randint(1, 7)})",
        f"{rng.choice(['(float)', '(double)', '(_Bool)', '-', '!'])}({one})",
    ]).join("()")  # fmt: skip


def random_arithmetic(seed):
    rng = random.Random(seed)
    elements = [f"{name}[i]" for name in ARRAYS if name != "A"]
    targets = rng.sample(["D[i]", "F[i]", "L[i]", "B[i]"], 3)
    operators = "=", "+=", "-="
    return looped(
        " ".join(f"{t} {rng.choice(operators)} {_value(rng, elements, 3)};" for t in targets)
    )


_HELPERS = """
static unsigned mix(unsigned a, unsigned b) { if (a > b) return a - b; return a * 3 + b; }
static void add(int count, unsigned *y, unsigned a) { while (count-- > 0) *y++ += a; }
static int least(int a, int b) { return a < b ? a : b; }
"""


def _loop(rng, counter, outer, body):
    low, high = rng.choice(["0", "1", *outer]), rng.choice(["n", "m", "least(n, m)", "n - 1"])
    step, c, plain = rng.choice([1, 1, 2, 3]), counter, body.replace("continue", "t++")
    type_ = rng.choice(["unsigned", "long", "short", "unsigned char", "unsigned long"])
    return rng.choice([
        f"for ({c} = {low}; {c} < {high}; {c} += {step}) {{ {body} }}",
        f"for (int {c} = {low}; {c} <= {high}; {c}++) {{ {body} }}",
        f"for ({c} = {high}; {c} >= {low}; {c} -= {step}) {{ {body} }}",
        f"for ({c} = {low};; {c}++) {{ if ({c} >= {high}) break; {body} }}",
        f"{c} = {low}; while ({c} < {high}) {{ {plain} {c}++; }}",
        f"{c} = {low}; do {{ {plain} {c} += {step}; }} while ({c} < {high});",
        f"{c} = {high}; while ({c}-- > {low}) {{ {body} }}",
        f"for ({type_} {c} = {low}; (int){c} < {high}; {c} += {step}) {{ {body} }}",
        f"for ({c} = 0, left = {high}; {c} < left; {c}++, left--) {{ {body} }}"
        if "left" not in body else f"for ({c} = 0; {c} != m; {c}++) {{ {body} }}",
    ])  # fmt: skip


def _statement(rng, counters):
    free = [c for c in "ijk" if c not in counters]
    if free and rng.random() < (0.35 if counters else 0.9):
        inner = [*counters, free[0]]
        body = " ".join(_statement(rng, inner) for _ in range(rng.randint(1, 3)))
        return _loop(rng, free[0], counters, body)
    a, b = (rng.choice([*counters, *counters, "n", "1"]) for _ in range(2))
    value = rng.choice([f"U[{a}]", f"A[{b}][{a}]", "t", f"mix(t, U[{b} + 1])", f"U[{a} * m + {b}]"])
    return rng.choice([
        f"A[{a}][{b}] += {value} * 3;",
        f"U[{a} + {b}] = {value} ^ {a};",
        f"t = t * 5 + {value};",
        f"{{ unsigned old = U[{a}]; U[{a}] = {value}; A[0][{b}] += old; }}",
        f"{{ int flat = {a} * m + {b}; unsigned *q = U + flat; q[1] += {value}; }}",
        f"if ({a} > {b} + 1) U[{a}]++; else t += {value};",
        f"if ({value} % 3) A[{b}][2] = t;",
        f"if ({a} == 2) continue;" if counters else f"if (n == {rng.randrange(9)}) return 7;",
        f"add({rng.choice(['m', a])}, A[{b}], {value});",
        f"I[next++] = {a};" if len(counters) < 3 else "t++;",
        "*p++ ^= t;" if len(counters) < 2 else "t--;",
        f"byte += {rng.choice(['100', 'm', '-1'])}; C[byte] += {a};",
        f"if ({rng.choice([a, 'm'])} > 2) at = {b}; else at = {rng.choice(['at', '0'])}; H[at]++;",
        f"H[at] += {a}; at = {b};",
        f"{{ unsigned *q = {a} < m ? U : A[1]; q[{b}] -= {value}; }}",
        f"{{ int old = I[200]; I[200] = {a}; L[old & 7] += I[200]; }}",
    ])  # fmt: skip


def random_control(seed):
    """Loops of all forms, with running indices and pointers, helpers and jumps."""
    rng = random.Random(seed)
    start = "int i = 0, j = 0, k = 0, next = 0, left = 0, at = 1; unsigned t = 1, *p = U + 128;"
    start += " unsigned char byte = 250;"
    body = "\n".join(_statement(rng, []) for _ in range(rng.randint(1, 2)))
    result = rng.choice(["0", "t", "i + 10 * j", "next + (p - U)", "left + 20 * at + byte"])
    return function(f"{start}\n{body}\nreturn {result};", _HELPERS)
