"""Affine MLIR out, and the tools that run it."""

import struct
from dataclasses import replace
from math import isfinite

import pytest

from benchmarks.mlir_run import run_module
from recover.api.changes import load_change
from recover.api.diff import diff
from recover.api.inputs import load_kernel
from recover.codegen.loops.generated import generate
from recover.codegen.loops.nodes import For, walk
from recover.codegen.mlir.emitter import Emitter
from recover.codegen.mlir.loop_writer import affine_module, write_function
from recover.poly.piecewise import Choice, Extreme, at_least, equal
from recover.poly.row import Row
from recover.poly.scop.kernel import Kernel
from recover.support.errors import InputError, LimitError, ToolError
from recover.system import tools
from recover.system.llvm import SETTING, find_tool, mlir_opt
from recover.transform.script import Script

STENCIL = """
void stencil(int m, int n, double A[n], double B[n]) {
#pragma scop
  for (int t = 0; t < m; t++) {
    for (int i = 1; i < n - 1; i++) B[i] = (A[i - 1] + A[i + 1]) / 2 + t;
    for (int i = 1; i < n - 1; i++) A[i] = B[i];
  }
#pragma endscop
}"""
SIZES = {"m": 5, "n": 12}
SKEWED = "Skew([S1, S2], 3, 1, 2); Shift([S2], 3, 1); Fuse([0, 0])"

OPERATORS = """
for (int k = 3; k < 4; k++) {
  out[0] = -7 / k + -7 % k + (k << 3) + (-64 >> k) + (~k & 12 | 3 ^ k);
  out[1] = (unsigned) -k / 7u + (unsigned char) (k * 100) + (signed char) (k * 100);
  out[2] = (k > 1 && 10 / k > 2) + 2 * (k < 0 || !k) + 4 * (-1 < 1u) + (k == 3 ? 0.1f : 0.1);
  out[3] = sqrt(k) + expf(k) + pow(1.5, k) + fabs(-1e-3) + fmax(k, 2.5) + (int) -2.7;
  out[4] = out[5] = (float) k / 7;
}
"""


def under(kernel, script, **options):
    schedule = Script.parse(script).apply(kernel.schedule)
    return run_module(affine_module(kernel, schedule), kernel, SIZES, **options)


def doubles(words):
    return [struct.unpack("<d", struct.pack("<Q", word))[0] for word in words]


def test_bodies_round_and_wrap_as_c_does(mlir_tools, tmp_path):
    source = f"void f(double out[6]) {{\n#pragma scop{OPERATORS}#pragma endscop\n}}\n"
    kernel = load_kernel(source)
    main = 'int main() { double o[6]; f(o); for (int j = 0; j < 6; j++) printf("%a ", o[j]); }'
    program = f"#include <math.h>\n#include <stdio.h>\n{source}{main}"
    command = [
        mlir_tools["clang"],
        "-w",
        "-ffp-contract=off",
        "-xc",
        "-",
        "-lm",
        "-o",
        tmp_path / "a",
    ]
    tools.run(command, "clang", stdin=program)
    expected = [float.fromhex(word) for word in tools.run([tmp_path / "a"], "it").out.split()]
    module = affine_module(kernel, kernel.schedule)
    assert doubles(run_module(module, kernel, {})["out"]) == expected
    again = load_kernel(mlir_opt(module).replace("statement =", "was ="))
    assert doubles(run_module(affine_module(again, again.schedule), again, {})["out"]) == expected


@pytest.mark.parametrize(
    "script",
    [
        f"{SKEWED}; Tile([0], [2, 4]); Skew([S1, S2], 1, 3, 1)",
        'IndexSetSplit([S1], "i mod 3 = 0 or i > 7"); Split([0, 0, 1]); Grain([S2], 3, 3)',
        "Reverse([S1], 3); Shift([S2], 3, 2, [1, -1])",
    ],
)
def test_a_legal_schedule_gives_the_same_bits_and_reads_back(mlir_tools, script):
    kernel = load_kernel(STENCIL)
    reference = under(kernel, "")
    assert all(map(isfinite, doubles(reference["A"])))
    assert under(kernel, script) == reference
    schedule = Script.parse(script).apply(kernel.schedule)
    target = load_change(STENCIL, mlir_opt(affine_module(kernel, schedule))).target
    assert [s.vector for s in target] == [s.vector for s in schedule]


def test_an_illegal_schedule_gives_other_bits(mlir_tools):
    kernel = load_kernel(STENCIL)
    assert under(kernel, "Fuse([0, 0])") != under(kernel, "")


def test_loops_without_their_tags_are_still_matched(mlir_tools):
    kernel = load_kernel(STENCIL)
    schedule = Script.parse(SKEWED).apply(kernel.schedule)
    bare = affine_module(kernel, schedule).replace("statement =", "was =")
    assert diff(schedule, load_change(STENCIL, bare).target).same_order


def test_bounds_that_affine_for_cannot_say_become_cases(mlir_tools):
    kernel = load_kernel(STENCIL)
    whole = generate(kernel.schedule)
    time = next(node for node in walk(whole) if isinstance(node, For))
    m, n = Row.atom("m"), Row.atom("n")
    either = at_least(m, n, margin=1) | equal(m, Row.number(5))
    upper = Choice(either, Extreme(False, m - 1, m - n), Row.number(0))
    out = Emitter()
    write_function(out, kernel, kernel.schedule, nodes=[replace(time, upper=upper)])
    assert run_module(out.text(), kernel, SIZES) == under(kernel, "")


def test_names_stay_text(mlir_tools):
    kernel = load_kernel(STENCIL)
    odd = Kernel('a"b\\\n}é', kernel.schedule, kernel.computations, kernel.arrays)
    assert under(odd, "") == under(kernel, "")


def test_loops_that_would_overflow_are_refused():
    kernel = load_kernel(STENCIL)
    with pytest.raises(LimitError, match="overflow"):
        affine_module(kernel, Script.parse(f"Grain([S1], 3, {2**61})").apply(kernel.schedule))


def test_a_kernel_needs_bodies():
    kernel = load_kernel("S0(i): [0 i 0] : 0 <= i < 4")
    with pytest.raises(InputError, match="needs the statements' bodies"):
        affine_module(kernel, kernel.schedule)


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_tools_are_found_by_setting_path_or_llvm_config(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.delenv(SETTING, raising=False)
    with pytest.raises(ToolError, match=f"mlir-opt was not found.*{SETTING}"):
        find_tool("mlir-opt")
    installed = script(tmp_path / "llvm" / "mlir-opt", "")
    script(tmp_path / "path" / "llvm-config", f"echo '{tmp_path / 'llvm'}'")
    assert find_tool("mlir-opt") == installed
    on_path = script(tmp_path / "path" / "mlir-opt", "")
    assert find_tool("mlir-opt") == on_path
    monkeypatch.setenv(SETTING, str(tmp_path / "llvm"))
    assert find_tool("mlir-opt") == installed
    with pytest.raises(ToolError, match=f"clang is not in .*{SETTING}"):
        find_tool("clang")
