"""Rewrites that use the C library. Each side is the body of one function, after any helpers."""

from tests.claims.verdict_cases import Case, edit

HEADERS = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"
SIGNATURE = "void f(int m, int n, const float *a, float *b)"


def program(text):
    helpers, _, body = text.rpartition("@")
    return f"{helpers}\n{SIGNATURE} {{\n{body}\n}}\n"


def case(sides):
    return Case(*(HEADERS + program(side) for side in sides))


EACH = "for (int i = 0; i < n; i++)"
CELLS = "for (int r = 0; r < m; r++) for (int i = 0; i < n; i++)"
SQUARE = f"{EACH} b[i] = a[i] * a[i];"
STAGES = f"{EACH} t[i] = a[i];\n{EACH} b[i] = t[i] * t[i];\n"
MALLOC = "float *t = malloc(n * sizeof *t);\n"
STAGED = f"{MALLOC}{STAGES}free(t);"
SQUARE_ALL = f"{CELLS} b[r * n + i] = a[r * n + i] * a[r * n + i];"
STAGED_ALL = f"""
float *t = malloc(sizeof(float) * m * n);
{CELLS} t[r * n + i] = a[r * n + i];
{CELLS} b[r * n + i] = t[r * n + i] * t[r * n + i];
free(t);"""
ROWS = f"""
float (*t)[n > 1 ? n : 1] = calloc(m > 1 ? m : 1, sizeof *t);
float (*u)[n > 1 ? n : 1] = malloc(sizeof *u);
{CELLS} t[r][i] = a[r * n + i];
{CELLS} {{ u[0][i] = t[r][i]; b[r * n + i] = u[0][i] * t[r][i]; }}
free(t); free(u);"""
BY_ROW = f"""
for (int r = 0; r < m; r++) {{
  float *t = malloc(n * sizeof *t);
  {EACH} t[i] = a[r * n + i];
  {EACH} b[r * n + i] = t[i] * t[i];
  free(t);
}}"""
PER_THREAD = f"""
#pragma omp parallel
{{
  {MALLOC}
  if (!t) abort();
#pragma omp for
  for (int r = 0; r < m; r++) {{ {EACH} t[i] = a[r * n + i]; {EACH} b[r * n + i] = t[i] * t[i]; }}
  free(t);
}}"""
HELPED = f"""
static void *checked(size_t bytes) {{
  void *p = malloc(bytes);
  if (p == NULL) {{ fprintf(stderr, "no memory\\n"); exit(1); }}
  return p;
}}
static void release(void *p) {{ if (p) free(p); }}
@ float *t = checked(n * sizeof(float));
{STAGES} release(t);"""
CHUNKED = """
static float t[8];
@ for (int at = 0; at < n; at += 8) {
  int len = n - at < 8 ? n - at : 8;
  memcpy(t, a + at, len * sizeof(float));
  for (int i = 0; i < len; i++) b[at + i] = t[i] * t[i];
}"""
VARYING = edit(
    CHUNKED,
    *("static float t[8];", "", "memcpy", "float *t = malloc(len * sizeof *t); memcpy"),
    *("t[i] * t[i];", "t[i] * t[i]; free(t);"),
)
TOTALS = f"{EACH} {{ float s = 0; for (int r = 0; r < m; r++) s += a[r * n + i]; b[i] = s; }}"
ZEROED = f"""
float *restrict t = calloc(n, sizeof *t);
{CELLS} t[i] += a[r * n + i];
memcpy(b, t, n * sizeof *t);
free(t);"""
TWO_BUFFERS = f"""
float *t = NULL, *u = NULL;
if (posix_memalign((void **)&t, 32, n * sizeof *t) || posix_memalign((void **)&u, 32, 4L * n))
  return;
{EACH} t[i] = u[i] = a[i];
{EACH} b[i] = t[i] * u[i];
free(t); free(u);"""
SHIFT_UP = "for (int i = n - 1; i >= 0; i--) b[i + 1] = b[i];"
TILE = "for (int r = 0; r < 2; r++) for (int i = 0; i < 3; i++)"
TILE_SUM = f"""
{TILE} {{ float s = 0; for (int k = 0; k < n; k++) s += a[k + r + i]; b[3 * r + i] = s; }}"""
TILE_CLEARED = f"""
float acc[2][3];
memset(acc, 0, sizeof acc);
for (int k = 0; k < n; k++) {TILE} acc[r][i] += a[k + r + i];
memcpy(b, acc, sizeof acc);"""
STEPS = f"{MALLOC} for (int r = 0; r < m; r++) {{ {EACH} t[i] = b[i] * a[i]; {EACH} b[i] = t[i]; }}"
SWAPPED = f"""
{MALLOC} float *from = b, *to = t;
for (int r = 0; r < m; r++) {{
  {EACH} to[i] = from[i] * a[i];
  float *was = from; from = to; to = was;
}}
if (from != b) memcpy(b, from, n * sizeof *b);
free(t);"""
ROTATED = f"""
{MALLOC} float *u = malloc(n * sizeof *u), *v = malloc(n * sizeof *v), *was;
{EACH} t[i] = b[i];
for (int r = 0; r < m; r++) {{ {EACH} u[i] = t[i] * a[i]; was = t; t = u; u = v; v = was; }}
{EACH} b[i] = t[i];
free(t); free(u); free(v);"""
PADDED = edit(STAGED_ALL, "malloc(sizeof(float) * m * n)", "aligned_alloc(64, ROUNDED)")


def with_size(rounded):
    return edit(PADDED, "ROUNDED", rounded)


RIGHT = {
    "buffer in the target": (SQUARE, STAGED),
    "buffer in the source": (STAGED, SQUARE),
    "buffers of two sizes": (edit(STAGED, "(n *", "((n + 3) *"), STAGED),
    "size that is a product": (SQUARE_ALL, STAGED_ALL),
    "size that is rounded up": (SQUARE_ALL, with_size("(sizeof(float) * m * n + 63) & ~63UL")),
    "buffer in each iteration": (SQUARE_ALL, BY_ROW),
    "buffer in each parallel iteration": (SQUARE_ALL, "\n#pragma omp parallel for" + BY_ROW),
    "buffer of each thread": (SQUARE_ALL, PER_THREAD),
    "size that varies": (SQUARE, VARYING),
    "helpers that allocate and free": (SQUARE, HELPED),
    "return with a free of its own": (
        SQUARE,
        f"{MALLOC} if (!t) return; if (n < 1) {{ free(t); return; }} {STAGES} free(t);",
    ),
    "posix_memalign": (SQUARE, TWO_BUFFERS),
    "alloca": (SQUARE, f"if (n < 1) return; float *t = __builtin_alloca(4 * n); {STAGES}"),
    "leak": (SQUARE, MALLOC + STAGES),
    "static buffer": (SQUARE, CHUNKED),
    "calloc": (TOTALS, ZEROED),
    "pointer to rows": (SQUARE_ALL, ROWS),
    "two buffers that trade places": (STEPS, SWAPPED),
    "three buffers that trade places": (STEPS, ROTATED),
    "memset of a matrix": (
        f"{CELLS} {{ b[r * n + i] = 0; b[r * n + i] += a[i]; }}",
        f"size_t bytes = sizeof(float) * n * m; memset(b, 0, bytes); {CELLS} b[r * n + i] += a[i];",
    ),
    "memcpy in the source": (
        "memcpy(b, a, m * n * sizeof *a);",
        f"{CELLS} b[r * n + i] = a[r * n + i];",
    ),
    "memcpy between rows": (
        f"{CELLS} b[(r + 1) * n + i] = b[i];",
        "for (int r = 1; r <= m; r++) memcpy(b + r * n, b, n * sizeof *b);",
    ),
    "memmove upwards": (SHIFT_UP, "memmove(b + 1, b, n * sizeof *b);"),
    "memmove downwards": (f"{EACH} b[i] = b[i + 2];", "memmove(b, b + 2, n * sizeof *b);"),
    "memset and memcpy of a tile": (TILE_SUM, TILE_CLEARED),
    "initializer of zeros": (
        TILE_SUM,
        edit(TILE_CLEARED, ";\nmemset(acc, 0, sizeof acc)", " = {{0}}"),
    ),
}

WRONG = {
    "buffer one short": (SQUARE, edit(STAGED, "(n *", "((n - 1) *")),
    "size in elements": (SQUARE, edit(STAGED, "n * sizeof *t", "n")),
    "buffer of a fixed size": (SQUARE, edit(STAGED, "(n *", "(8 *")),
    "smaller than the source's": (STAGED, edit(STAGED, "(n *", "(m *")),
    "product of the wrong sizes": (SQUARE_ALL, edit(STAGED_ALL, "* m * n", "* n * n")),
    "size that is rounded down": (SQUARE_ALL, with_size("(sizeof(float) * m * n + 3) & ~63UL")),
    "too few rows": (SQUARE_ALL, edit(ROWS, "m > 1 ? m : 1", "m < 2 ? m : 2")),
    "rows too short": (SQUARE_ALL, edit(ROWS, "t)[n > 1 ? n : 1", "t)[n < 4 ? 4 : n - 1")),
    "size that changes first": (
        SQUARE,
        edit(STAGED, MALLOC, "int k = n - 1; size_t s = 4L * k; k++; float *t = malloc(s);"),
    ),
    "use after free": (SQUARE, edit(STAGED, "free(t);", "", "a[i];", "a[i]; free(t);")),
    "use after free by a copy": (
        SQUARE,
        f"{MALLOC} float *u = t + 1; {EACH} t[i] = a[i]; free(t); t = u - 1; "
        f"{EACH} b[i] = t[i] * t[i];",
    ),
    "double free": (SQUARE, STAGED + " if (n > 4) free(t);"),
    "free in each iteration": (SQUARE, f"{MALLOC}{STAGES} for (int r = 0; r < m; r++) free(t);"),
    "free of an offset": (SQUARE, edit(STAGED, "free(t)", "free(t + 1)")),
    "free of a pointer that has moved": (
        SQUARE,
        f"{MALLOC} {EACH} {{ *t = a[i]; b[i] = *t * *t; t++; }} free(t);",
    ),
    "free of the stack": (SQUARE, edit(STAGED, "malloc", "__builtin_alloca")),
    "malloc for calloc": (TOTALS, edit(ZEROED, "calloc(n, sizeof", "malloc(n * sizeof")),
    "values from the last iteration's buffer": (
        f"for (int r = 0; r < m; r++) {EACH} b[r * n + i] = a[i] * a[i];",
        edit(BY_ROW, f"{EACH} t[i] = a[r * n + i];", f"if (r == 0) {EACH} t[i] = a[i];"),
    ),
    "test the wrong way round": (SQUARE, edit(STAGED, MALLOC, MALLOC + "if (t) return;")),
    "swap with no copy back": (STEPS, edit(SWAPPED, "from != b", "from == t && m == 1")),
    "swap that frees a buffer twice": (
        STEPS,
        edit(ROTATED, "free(v)", "free(was)", "*was;", "*was = v;", "free(u)", "free(v)"),
    ),
    "buffer of each thread too short": (SQUARE_ALL, edit(PER_THREAD, "(n *", "((n - 1) *")),
    "buffer of each thread whose size then grows": (
        SQUARE_ALL,
        edit(PER_THREAD, MALLOC, "int k = n - 1; float *t = malloc(k * sizeof *t); k++;"),
    ),
    "buffer of each thread that is cleared once": (
        SQUARE_ALL,
        edit(PER_THREAD, "malloc(n * ", "calloc(n, ", "t[i] = a", "t[i] += a"),
    ),
    "size that varies and is too short": (SQUARE, edit(VARYING, "malloc(len", "malloc((at + 7)")),
    "rotation the wrong way round": (
        STEPS,
        edit(ROTATED, "t = u; u = v; v =", "t = v; v = u; u ="),
    ),
    "static buffer too short": (SQUARE, edit(CHUNKED, "t[8]", "t[7]")),
    "static buffer that keeps its sums": (
        f"{TILE} {{ float s = 0; s += a[3 * r + i]; b[3 * r + i] = s; }}",
        f"static float t[2][3]; {TILE} {{ t[r][i] += a[3 * r + i]; b[3 * r + i] = t[r][i]; }}",
    ),
    "memset of one row": (TILE_SUM, edit(TILE_CLEARED, "0, sizeof acc", "0, sizeof acc[0]")),
    "memset of reals to 1": (f"{EACH} b[i] = 1;", "memset(b, 1, n * sizeof *b);"),
    "memset past the end": (TILE_SUM, edit(TILE_CLEARED, "0, sizeof acc", "0, 8 * sizeof(float)")),
    "count below zero at a small size": (
        "for (int i = 1; i < n - 1; i++) b[i] = a[i];",
        "memcpy(b + 1, a + 1, (n - 2) * sizeof *b);",
    ),
    "allocation that must fail at a small size": (
        SQUARE,
        f"float *t = malloc((n - 2) * sizeof *t); if (!t) return; {SQUARE} free(t);",
    ),
    "failure that a flag records": (
        SQUARE,
        f"float *t = malloc((n - 2) * sizeof *t); int no = !t; if (no) return; {SQUARE} free(t);",
    ),
    "allocation that always fails": (
        SQUARE,
        f"float *t = malloc((4 - 8) * sizeof *t); if (!t) return; {SQUARE} free(t);",
    ),
    "count that is a difference of sizes": (
        "for (int i = n; i < m; i++) b[i] = 0;",
        "memset(b + n, 0, (m - n) * sizeof *b);",
    ),
    "count that is negative after a partial tile": (
        f"{EACH} b[i] = a[i];",
        "int i = 0; for (; i < n; i += 8) memcpy(b + i, a + i, (n - i < 8 ? n - i : 8) * 4L);"
        " memset(b + i, 0, (n - i) * sizeof *b);",
    ),
    "memmove to what memcpy returns": (
        f"{EACH} b[i] = a[i]; {EACH} b[i + 1] = b[i];",
        "float *p = memcpy(b, a, n * sizeof *b); memmove(p + 1, b, n * sizeof *b);",
    ),
    "memcpy for memmove": (f"{EACH} b[i] = b[i + 2];", "memcpy(b, b + 2, n * sizeof *b);"),
    "forward loop for memmove": (
        "memmove(b + 1, b, n * sizeof *b);",
        f"{EACH} b[i + 1] = b[i];",
    ),
}
