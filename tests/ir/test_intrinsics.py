"""Each intrinsic's definition gives what the instruction does, where this machine has that."""

import re

import pytest

from recover.frontends.c.vectors import neon, x86
from recover.ir.nodes import Scalar
from recover.system import tools
from tests.ir.intrinsics import Case, cases_of, differences

pytestmark = pytest.mark.usefixtures("cc")

AVX512 = ("AVX512F", "AVX512VL", "AVX512BW", "AVX512DQ", "AVX512VNNI")
FEATURES = {
    "xmm": ("SSE",), "emm": ("SSE2",), "pmm": ("SSE3",), "tmm": ("SSSE3",), "smm": ("SSE4_1",),
    "avx": ("AVX",), "avx2": ("AVX2",), "fma": ("FMA",),
}  # fmt: skip
"""What the intrinsics of each of the compiler's headers need."""


def preprocessed(text):
    command = [*tools.c_compiler(), "-march=native", "-E", "-dD", "-x", "c", "-"]
    return tools.run(command, "cc", stdin=text).out


def headers_of(names):
    """The first of the compiler's own headers that defines each intrinsic."""
    found, header = {}, ""
    pattern = r'^# \d+ "(?:.*/(\w+)intrin\.h")?|^(?:#define )?(_mm\w+) ?\(|\) (_mm\w+)\(.*\{$'
    for line in re.finditer(pattern, preprocessed("#include <immintrin.h>"), re.MULTILINE):
        if line[0].startswith("# "):
            header = line[1]
        elif (name := line[2] or line[3]) in names:
            found.setdefault(name, header)
    return found


TYPES = """
typedef float quad __attribute__((vector_size(16), aligned(4)));
typedef int ints __attribute__((vector_size(16), aligned(4)));
typedef unsigned short words __attribute__((vector_size(16), aligned(2)));
typedef signed char bytes __attribute__((vector_size(16), aligned(1)));
typedef union { quad v; float at[4]; } either;
static quad twice(quad v, int times) { while (times--) v += v; return v; }
static void add_to(ints *sum, ints part) { *sum ^= part >> 1; }
static const int FIRST[8] = {-1, -1, -1};
static const ints ODD = {1, 3, 5, 7};
"""
A, B, K, L = "*(quad *)p0", "*(quad *)p1", "*(ints *)p2", "*(ints *)p3"
IN_GNU_C = [
    f"{A} = 2 * {A} / ({B} - 1) + -{B};",
    f"{A} += *(quad *)(p0 + 1), *(quad *)(p1 + 1) = {B};",
    f"{A} *= p0[0]; quad v = {B}; v = v[1] + v; v[3] = v[0]; {B} = v;",
    f"{K} = ({A} <= {B}) | ({K} > {L}) << 0 & ODD;",
    f"ints less = {K} < {L}; {K} = (less & {L}) | (~less & ({K} / 3));",
    f"{K} &= *(const ints *)(FIRST + 4 - (p3[0] & 3)); {L} = ODD - ({K} < {L});",
    f"ints mask = {K} != 0; if (p3[0] & 1) mask = {L}; {K} &= mask;",
    f"{K} = (ints)((words){K} * (words){L} >> 3);",
    f"{L} = (ints)((bytes){K} >= (bytes){L});",
    f"{A} = __builtin_shuffle({A}, {B}, {K}); {L} = __builtin_shuffle({L}, ODD);",
    f"{A} = __builtin_shufflevector({B}, {A}, 7, 0, 0, 5);",
    f"{B} = __builtin_convertvector({K}, quad) + (quad){{p0[3], p0[1]}};",
    f"either u; u.v = {A}; u.at[1] = u.at[2]; either w = u; {B} = w.v; p0[0] = sizeof u.v;",
    f"quad rows[3] = {{{A}, {{1, 2}}}};"
    f"for (int k = 0; k < 3; k++) rows[k] += rows[1]; {B} = rows[2];",
    f"quad v = {A}; {B} = twice(v, 2) - v * twice({B}, 0);",
    f"ints sum = {K}; add_to(&sum, sum); add_to(&sum, {L}); {K} = sum;",
    f"quad v, w; v = w = p2[0] < 0 ? {A} : ({{ quad t = {B}; t * t; }}); {A} = v + w;",
    f"{A} = (quad)((ints){A} & 0x7fffffff);"
    f"{B} = (quad)((ints){B} ^ (ints)(quad){{-0.f, -0.f, -0.f, -0.f}});",
]
IN_SSE = [
    "__m128i v = LOAD(p2); v = _mm_add_epi8(v, v); v = _mm_srli_epi64(v, 9); SAVE(p3, v);",
    "__m128i *p = (__m128i *)p2; __m128i v = _mm_adds_epu16(p[0], p[1]); p[2] = v;",
    "__m128 m = _mm_cmplt_ps(_mm_load_ps(p0), _mm_load_ps(p1)); p2[0] = _mm_movemask_ps(m);"
    "_mm_store_ps(p0, _mm_or_ps(_mm_and_ps(m, _mm_load_ps(p0)), "
    "_mm_andnot_ps(m, _mm_set1_ps(3))));",
    "const __m128 s = _mm_set1_ps(-0.f); _mm_store_ps(p1, _mm_or_ps(s, _mm_load_ps(p0)));",
    "p2[0] = 1; SAVE(p2 + p2[0] - 1, _mm_xor_si128(LOAD(p3), _mm_set1_epi16(1)));",
    "SAVE(p4, _mm_sad_epu8(_mm_cmpgt_epi8(LOAD(p4), LOAD(p4 + 1)), _mm_setzero_si128()));",
    "_Bool is_odd = p2[0] & 1; SAVE(p4, _mm_add_epi8(_mm_set1_epi8(is_odd), LOAD(p4)));",
    "__m128 *r = (__m128 *)p0; _MM_TRANSPOSE4_PS(r[0], r[1], r[2], r[3]);",
    "__m128i zero = _mm_setzero_si128(), v = _mm_unpackhi_epi8(LOAD(p4), zero);"
    "v = _mm_add_epi16(_mm_mullo_epi16(v, _mm_set1_epi16(200)), _mm_mullo_epi16(v, v));"
    "SAVE(p4, _mm_packus_epi16(_mm_srli_epi16(v, 7), _mm_sub_epi16(v, _mm_slli_epi16(v, 1))));",
]
SSE_MACROS = """
#define LOAD(p) _mm_loadu_si128((__m128i *)(p))
#define SAVE(p, v) _mm_storeu_si128((__m128i *)(p), v)
"""
LANES = (Scalar.FLOAT, Scalar.FLOAT, Scalar.INT, Scalar.INT, Scalar.UNSIGNED_CHAR)


def test_definitions_agree_with_the_instructions(tmp_path):
    has = set(re.findall(r"#define __(\w+?)_* 1", preprocessed("")))
    if "aarch64" in has:
        header, table = "arm_neon.h", neon.table()
        names = [name for name in table if "dot" not in name or "ARM_FEATURE_DOTPROD" in has]
    else:
        header, table = "immintrin.h", x86.table()
        headers = headers_of(table)
        names = [name for name in headers if has.issuperset(FEATURES.get(headers[name], AVX512))]
    assert len(names) > 100
    cases = [case for name in names for case in cases_of(name, table[name], most=2)]
    texts = [*IN_GNU_C, *(IN_SSE if "SSE2" in has else ())]
    texts = [text for text in texts if "clang" not in has or "shuffle(" not in text]
    cases += (Case("", text, LANES, has_passes=True) for text in texts)
    compiler, opening = [*tools.c_compiler(), "-march=native"], f"#include <{header}>"
    assert differences(cases, opening + TYPES + SSE_MACROS, compiler, tmp_path, rounds=2) == []
