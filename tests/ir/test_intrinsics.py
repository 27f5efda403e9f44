"""Each intrinsic's definition gives what the instruction does, where this machine has that."""

import re

import pytest

from recover.frontends.c.vectors import neon, x86
from recover.system import tools
from tests.ir.intrinsics import cases_of, differences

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
    compiler = [*tools.c_compiler(), "-march=native"]
    assert differences(cases, f"#include <{header}>", compiler, tmp_path, rounds=3) == []
