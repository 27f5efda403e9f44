"""Loops with vectors are proved where they are right, and say what they need of addresses."""

import pytest

from recover import Verdict
from tests.claims.verdict_cases import Case

pytestmark = pytest.mark.usefixtures("cc")

SSE, AVX, NEON = (f"#include <{name}.h>\n" for name in ("emmintrin", "immintrin", "arm_neon"))
GNU = """
typedef float any __attribute__((vector_size(16), aligned(4)));
typedef float four __attribute__((vector_size(16)));
typedef int ints __attribute__((vector_size(16), aligned(4)));
static any scaled(any v, float by) { return v * by; }
static void step(any *to, const float *from) { *to = *(const any *)from + 1; }
"""
EACH = "for (int i = 0; i < n; i++)"


def program(body, lane="float", name="f"):
    return f"void {name}(int n, const {lane} *a, {lane} *b) {{\n{body}\n}}\n"


def in_strips(statement, vector, width=4, before=""):
    """A loop, and the same with vectors and a remainder."""
    strips = f"for (; i + {width} <= n; i += {width}) {{ {vector} }}"
    return f"{EACH} {statement}", f"{before} int i = 0;\n{strips}\nfor (; i < n; i++) {statement}"


def verdict(folder, header, sides, lane="float", **options):
    source, target = (program(side, lane) for side in sides)
    return Case(source, header + target).verdict(folder, **options)


def assumed(found):
    assert isinstance(found, Verdict), found
    assert found.legal
    return [*map(str, found.assumptions)]


A, B = "*(const any *)(a + i)", "*(any *)(b + i)"
RIGHT = {
    "helper": in_strips("b[i] += a[i] * 3;", f"{B} += scaled({A}, 3);"),
    "load before the store": in_strips("b[i] = b[i + 1] + 1;", "step((any *)(b + i), b + i + 1);"),
    "reversal": in_strips(
        "b[i] = a[n - 1 - i];",
        f"any v = *(const any *)(a + n - 4 - i); {B} = __builtin_shufflevector(v, v, 3, 2, 1, 0);",
    ),
    "union": in_strips(
        "b[i] = -a[i];",
        f"union {{ any v; float at[4]; }} u; u.v = -{A};"
        "for (int k = 0; k < 4; k++) b[i + k] = u.at[k];",
    ),
}
WRONG = {
    "recurrence": in_strips("b[i + 1] = b[i] + 1;", "step((any *)(b + i + 1), b + i);"),
    "stale copy": in_strips(
        "b[i] = a[i] * 2;", f"any v = {B}; {B} = {A}; {B} = v + *(any *)(b + i);"
    ),
    "lane that is changed": in_strips("b[i] = a[i];", f"any v = {A}; v[2] = v[1]; {B} = v;"),
    "value of one arm": in_strips("b[i] = a[i];", f"any v = {A}; if (i == 8) v += 1; {B} = v;"),
    "constant that is changed": in_strips(
        "b[i] = a[i] + 1;", f"{B} = {A} + one; one[3] = 2;", before="any one = {1, 1, 1, 1};"
    ),
    "truth in bytes": (
        f"{EACH} b[i] = (signed char)n;",
        "typedef signed char bytes __attribute__((vector_size(16)));"
        f"{EACH} b[i] = (bytes){{(_Bool)(signed char)n}}[0];",
    ),
    "aligned remainder": (
        f"if (n < 4) return; {EACH} b[i] = a[i];",
        f"if (n < 4) return; int i = 0; for (; i + 4 <= n; i += 4) *(four *)(b + i) = {A};"
        "if (i < n) *(four *)(b + n - 4) = *(const any *)(a + n - 4);",
    ),
    "two starts": in_strips(
        "b[i] = a[i] + a[i + 1];", f"{B} = *(const four *)(a + i) + *(const four *)(a + i + 1);"
    ),
    "misaligned buffer": in_strips(
        "b[i] = a[i];", f"_Alignas(16) float t[5]; *(four *)(t + 1) = {A}; {B} = *(any *)(t + 1);"
    ),
}
DRIVER = """
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
typedef void Kernel(int, const float *, float *);
static void judge(Kernel *source, Kernel *target) {
  static _Alignas(16) float a[32], b[2][32];
  int status;
  if (!fork()) {
    for (int k = 0; k < 32; k++) a[k] = k * k + 0.5f, b[0][k] = b[1][k] = -k;
    source(18, a, b[0]), target(18, a, b[1]);
    _exit(memcmp(b[0], b[1], sizeof b[0]) != 0);
  }
  wait(&status);
  printf("%d\\n", status == 0), fflush(stdout);
}
"""


def test_the_compiled_programs_agree_just_where_the_cases_say(printed):
    cases = {**RIGHT, **WRONG}
    texts = (
        program(source, name=f"s{k}") + program(target, name=f"t{k}")
        for k, (source, target) in enumerate(cases.values())
    )
    calls = "".join(f"judge(s{k}, t{k});" for k in range(len(cases)))
    text = f"{GNU}{DRIVER}{''.join(texts)}int main(void) {{ {calls} }}"
    lines = printed(text, "-fsanitize=alignment", "-fno-sanitize-recover").split()
    assert dict(zip(cases, lines, strict=True)) == {name: str(+(name in RIGHT)) for name in cases}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_loop_is_proved_with_no_word_on_alignment(name, tmp_path):
    assert not any("align" in each for each in assumed(verdict(tmp_path, GNU, RIGHT[name])))


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_loop_is_not_proved(name, tmp_path):
    found = verdict(tmp_path, GNU, WRONG[name])
    if name in ("two starts", "misaligned buffer") and not isinstance(found, Verdict):
        assert "must be aligned to 16 bytes" in str(found)
    else:
        assert not found.legal


@pytest.mark.parametrize("value", ["{}", "scaled({}, 2)"])
def test_a_witness_names_no_temporary(value, run, files):
    vector = f"*(any *)(b + i + 1) = {value.format(f'{B} + {A}')};"
    source, target = map(program, in_strips("b[i + 1] = b[i] + a[i];", vector))
    outcome = run("verify", *files(plain_c=source, strips_c=GNU + target))
    assert outcome.status == 1
    assert "target" in outcome.out
    assert "lanes[" not in outcome.out


@pytest.mark.parametrize("header", [SSE, AVX])
def test_an_intrinsic_needs_its_header(header, tmp_path):
    sides = f"{EACH} b[i] = a[i];", f"{EACH} b[i] = _mm_extract_epi32(_mm_set1_epi32(a[i]), 1);"
    found = verdict(tmp_path, header, sides, "int")
    assert found.legal if header == AVX else "does not compile" in str(found)


def test_aligned_rows_need_a_start_and_a_length(tmp_path):
    rows = "for (int r = 0; r < 3; r++)"
    loops = in_strips(
        "b[r * n + i] = a[i + 1];", "*(four *)(b + r * n + i) = *(four *)(a + i + 1);"
    )
    found = assumed(verdict(tmp_path, GNU, [f"{rows} {{ {side} }}" for side in loops]))
    assert {each for each in found if "aligned" in each} == {
        "a + 1 is aligned to 16 bytes",
        "b is aligned to 16 bytes",
        "n % 4 == 0, so that each vector of b is aligned",
    }


@pytest.mark.parametrize("alignment", [16, 32])
def test_a_local_buffer_is_aligned_as_it_is_declared(alignment, tmp_path):
    header = "typedef float eight __attribute__((vector_size(32)));"
    vector = f"""_Alignas({alignment}) float t[8];
      for (int k = 0; k < 8; k++) t[k] = a[i + k];
      *(eight *)t *= 2;
      for (int k = 0; k < 8; k++) b[i + k] = t[k];"""
    found = verdict(tmp_path, header, in_strips("b[i] = a[i] * 2;", vector, 8))
    if alignment == 16:
        assert "t may not be aligned to 32 bytes" in str(found)
    else:
        assert not any("align" in each for each in assumed(found))


def test_a_lane_that_is_left_out_is_loaded_all_the_same(tmp_path):
    sides = f"{EACH} b[i] = a[i];", f"{EACH} b[i] = __builtin_shufflevector({A}, {A}, 0, 0)[1];"
    found = assumed(verdict(tmp_path, GNU, sides))
    assert "a also has the elements that only the target may touch" in found


@pytest.mark.parametrize(
    ("vector", "clause"),
    [
        (f"v = {A}; {B} = v * two;", ""),
        (f"{B} = {A} * two;", "private(two)"),
        (f"{B} = {A} * two;", "private(FACTOR)"),
    ],
    ids=["shared", "private", "private by a macro"],
)
def test_threads_neither_share_a_vector_nor_find_a_private_one_set(vector, clause, tmp_path):
    target = f"""any v, two = {{2, 2, 2, 2}};
      #define FACTOR two
      #pragma omp parallel for {clause}
      for (int i = 0; i < 4 * n; i += 4) {{ {vector} }}"""
    found = verdict(tmp_path, GNU, ("for (int i = 0; i < 4 * n; i++) b[i] = a[i] * 2;", target))
    assert not getattr(found, "legal", False)


def test_a_macro_may_name_a_variable_of_each_thread(tmp_path):
    header = "static float t;\n#define OWN t\n#pragma omp threadprivate(OWN)\n"
    source, target = (
        header + program(f"t = a[0];\n{pragma}\n{EACH} b[i] = t;")
        for pragma in ("", "#pragma omp parallel for")
    )
    assert not getattr(Case(source, target).verdict(tmp_path), "legal", False)


@pytest.mark.parametrize("is_cut", [True, False])
def test_a_mask_of_the_first_lanes_must_not_shift_too_far(is_cut, tmp_path):
    mask = "n - i > 15 ? 0xFFFF : " * is_cut + "(1u << (n - i)) - 1"
    target = f"""for (int i = 0; i < n; i += 16) {{
        __mmask16 k = {mask};
        _mm512_mask_storeu_ps(b + i, k, _mm512_maskz_loadu_ps(k, a + i));
      }}"""
    found = verdict(tmp_path, AVX, (f"{EACH} b[i] = a[i];", target))
    if is_cut:
        assert not any("only the target may touch" in each for each in assumed(found))
    else:
        assert "the mask 'k' shifts too far when n = 32" in str(found)


def test_a_masked_remainder_may_have_unsigned_sizes(tmp_path):
    strips = """unsigned long i = 0, count = n < 0 ? 0 : n;
      for (; i + 4 <= count; i += 4) _mm_storeu_ps(b + i, _mm_loadu_ps(a + i) * 2);
      __mmask8 k = 15 >> (4 - (count - i));
      _mm_mask_storeu_ps(b + i, k, _mm_maskz_loadu_ps(k, a + i) * 2);"""
    assumed(verdict(tmp_path, AVX, (f"{EACH} b[i] = a[i] * 2;", strips)))


@pytest.mark.parametrize(("name", "is_right"), [("adds_epu8", True), ("adds_epi8", False)])
def test_an_untyped_vector_has_the_lanes_of_its_uses(name, is_right, tmp_path):
    vector = f"""__m128i x, *to = (__m128i *)(b + i);
      x = _mm_loadu_si128((const __m128i *)(a + i));
      _mm_store_si128((__m128i *)&b[i], _mm_{name}(x, _mm_loadu_si128(to)));"""
    sides = in_strips("b[i] = a[i] + b[i] > 255 ? 255 : a[i] + b[i];", vector, 16)
    assert verdict(tmp_path, SSE, sides, "unsigned char").legal == is_right


@pytest.mark.parametrize("type_", ["uint16x8_t", "int16x8_t"])
def test_neon_is_read_on_any_machine_if_its_types_agree(type_, tmp_path):
    vector = f"""uint8x8x2_t pair = vld2_u8(a + 2 * i);
      {type_} sum = vmlal_u8(vmull_u8(pair.val[0], vdup_n_u8(3)), pair.val[1], vdup_n_u8(5));
      vst1_u8(b + i, vshrn_n_u16(sum, 3));"""
    sides = in_strips("b[i] = (a[2 * i] * 3 + a[2 * i + 1] * 5) >> 3;", vector, 8)
    found = verdict(tmp_path, NEON, sides, "unsigned char")
    assert found.legal if type_ == "uint16x8_t" else "does not compile" in str(found)


def test_an_unknown_intrinsic_is_named_and_equal_to_itself(tmp_path):
    vector = "_mm_storeu_ps(b + i, _mm_rcp_ps(_mm_loadu_ps(a + i)));"
    sides = in_strips("b[i] = 1 / a[i];", vector)
    assert "the intrinsic _mm_rcp_ps is not among" in str(verdict(tmp_path, SSE, sides))
    same = SSE + program(sides[1])
    assert Case(same, same).verdict(tmp_path).legal
    assert not isinstance(Case(same, same.replace("rcp", "rsqrt")).verdict(tmp_path), Verdict)


def test_no_loops_are_written_in_the_place_of_vectors(run, files):
    [path] = files(strips_c=GNU + program(f"for (int i = 0; i < n; i += 4) {B} = {A};"))
    outcome = run("apply", path, "Stripmine([0], 8)", "--to", "c", "--function", "f")
    assert outcome.status == 2
    assert "not written for code with vectors" in outcome.err
