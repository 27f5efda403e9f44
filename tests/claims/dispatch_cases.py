"""Targets that choose between versions, whose truth is known."""

from tests.claims.verdict_cases import Case, edit

HEAD = "#include <stdint.h>\nvoid blend(int len, int step, float keep, float *out, const float *in)"
PLAIN = "for (int p = 0; p < len; p++) out[p] = out[p] * keep + in[p];"
DOWN = "for (int p = len - 1; p >= 0; p--) out[p] = out[p] * keep + in[p];"
PAIRS = """for (int p = 0; p < len; p += 2) {
    float first = out[p] * keep, second = out[p + 1] * keep;
    out[p] = first + in[p];
    out[p + 1] = second + in[p + 1];
  }"""
STRIDED = "for (int p = 0; p < len; p++) out[p] = out[p] * keep + in[p * step];"
ADDING = "for (int p = 0; p < len; p++) out[p] += in[p];"
COPYING = "for (int p = 0; p < len; p++) out[p] = in[p];"
SHORT = edit(PLAIN, "p < len", "p < len - 1")
ALIGNED = "((uintptr_t) out & 31) == 0"
PEELED = """int p = 0;
  for (; p < len && (uintptr_t) (out + p) % 8 != 0; p++) out[p] = out[p] * keep + in[p];
  for (; p + 2 <= len; p += 2) {
    out[p] = out[p] * keep + in[p];
    out[p + 1] = out[p + 1] * keep + in[p + 1];
  }
  for (; p < len; p++) out[p] = out[p] * keep + in[p];"""


def blend(target, source=PLAIN, helpers=""):
    return Case(f"{HEAD} {{\n  {source}\n}}", f"{helpers}\n{HEAD} {{\n  {target}\n}}")


def either(test, then, otherwise=DOWN, source=PLAIN):
    return blend(f"if ({test}) {{\n  {then}\n  }} else {{\n  {otherwise}\n  }}", source)


def in_helper(test):
    helper = f"""static void pick(int len, float keep, float *out, const float *in) {{
  const int is_even = {test};
  if (!is_even) {{ {DOWN} return; }}
  {PAIRS}
}}"""
    return blend("pick(len, keep, out, in);", helpers=helper)


def switching(count):
    return blend(
        f"""switch (len) {{
  case 2: for (int p = 0; p < {count}; p++) out[p] = out[p] * keep + in[p]; break;
  case 4: {PAIRS} break;
  default: {DOWN}
  }}"""
    )


RIGHT = {
    "a remainder": either("len % 2 == 0 && len > 5", PAIRS),
    "an early return": blend(f"if (len < 6 || len & 1) {{ {DOWN} return; }}\n{PAIRS}"),
    "a test in a helper": in_helper("len % 2 == 0"),
    "a switch": switching(2),
    "a product": either("len * step < 20", PLAIN),
    "a unit stride": either("step == 1", DOWN, STRIDED, STRIDED),
    "alignment": either(f"{ALIGNED} && len % 2 == 0", PAIRS),
    "overlap": either("out + len <= in || in + len <= out", DOWN, edit(PLAIN, "p++", "p += 1")),
    "a factor of 1": either("keep == 1", ADDING),
    "a test that is hoisted": either(
        "keep != 0", DOWN, COPYING, edit(PLAIN, "= out[p]", "= keep == 0.0f ? in[p] : out[p]")
    ),
    "a pass that is skipped": blend(
        f"if (keep != 1.0f) for (int p = 0; p < len; p++) out[p] *= keep;\n{ADDING}"
    ),
    "the processor": blend(
        f'__builtin_cpu_init();if (__builtin_cpu_supports("sse2")) {{ {DOWN} }} else {{ {PLAIN} }}'
    ),
    "peeling to an aligned address": blend(PEELED),
    "a test that fails once": blend(
        edit(PLAIN, "p < len", "p < len && p != 3"), edit(PLAIN, "p < len", "p < len && p < 3")
    ),
}
WRONG = {
    "the wrong remainder": either("len % 3 == 0 && len > 5", PAIRS),
    "a missing return": blend(f"if (len % 2) {{ {DOWN} }}\n{PLAIN}"),
    "the wrong test in a helper": in_helper("len % 2 != 0"),
    "a short case": switching(1),
    "a fault past a product": either("len * step < 20", DOWN, SHORT),
    "a stride of 2": either("step == 2", DOWN, STRIDED, STRIDED),
    "a loop that ends at its first failure": blend(edit(PLAIN, "p < len", "p < len && p != 3")),
    "a test on a local that a loop changes": blend(
        f"if (len == 2) {{ int left = len; while (left) {{ left--; out[0] += 1; }} }}"
        f"else {{ {DOWN} }}"
    ),
    "a fault in the aligned version": either(ALIGNED, SHORT),
    "a factor of 2": either("keep == 2", ADDING),
    "a test on what has changed": blend(
        f"keep += 1;\nif (keep == 1) {{ {ADDING} }} else {{ keep -= 1; {DOWN} }}"
    ),
    "a fault in the unaligned version": either(ALIGNED, DOWN, SHORT),
    "peeling that starts again": blend(edit(PEELED, "for (; p + 2", "for (p = 0; p + 2")),
    "a fault on one processor": either('__builtin_cpu_supports("sse2")', SHORT),
}
UNPROVED = {
    "a factor of 0, which keeps a NaN": either("keep == 0", COPYING),
    "a sum with an integer that is 0, which loses a sign": either(
        "step == 0",
        COPYING,
        edit(DOWN, "out[p] * keep", "step"),
        edit(COPYING, "in[p]", "step + in[p]"),
    ),
}
LANES = """for (; p + 4 <= len; p += 4)
    *(lanes *) (out + p) = *(lanes *) (out + p) * keep + *(const lanes *) (in + p);
  """ + edit(PLAIN, "int p = 0", "")


def with_lanes(body):
    return blend(
        f"int p = 0;\n{body}", helpers="typedef float lanes __attribute__((vector_size(16)));"
    )


BOTH_ALIGNED = "(((uintptr_t) out | (uintptr_t) in) & 15) == 0"
PEELING = "for (; p < len && (uintptr_t) (out + p) % 16; p++) out[p] = out[p] * keep + in[p];"
MISALIGNED = {
    f"aligned vectors under {test}": with_lanes(f"if ({test}) {{ {LANES} }} else {{ {DOWN} }}")
    for test in (
        "!((uintptr_t) out & 7)",
        "(uintptr_t) out & 15",
        "!(((uintptr_t) out ^ (uintptr_t) in) & 15)",
    )
}
SCALING = "for (int p = 0; p < len; p++) out[p] = in[p] * mode;"
BY_A_GLOBAL = Case(
    f"extern const int mode;\n{HEAD} {{ {SCALING} }}",
    f"extern const int mode;\n{HEAD} {{ if (mode == 2) {{"
    f" {edit(SCALING, '* mode', '+ in[p]')} }} else {{ {SCALING} }} }}",
)
STILL_ASSUMED = [
    (with_lanes(f"if ({BOTH_ALIGNED}) {{ {LANES} }} else {{ {DOWN} }}"), []),
    (with_lanes(f"if ({ALIGNED}) {{ {LANES} }} else {{ {DOWN} }}"), ["in"]),
    (
        with_lanes(
            PEELING
            + edit(
                LANES,
                "*(const lanes *) (in + p)",
                "(lanes){in[p], in[p + 1], in[p + 2], in[p + 3]}",
            )
        ),
        [],
    ),
]
SCALING = edit(ADDING, "in[p]", "keep * in[p]")
REGROUPED = {
    "a factor of 0": either("keep == 0", COPYING),
    "a return at a factor of 0": blend(f"if (keep == 0) return;\n{SCALING}", SCALING),
}
UNEQUAL_AT_ZERO = blend(f"if (keep == 0) return;\n{PLAIN}")
ONLY_THE_SOURCE_RETURNS = blend(SCALING, f"if (keep == 0) return;\n{SCALING}")
