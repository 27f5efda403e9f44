"""Polly exports a kernel, recover transforms it, and Polly imports it and generates the code."""

import re
from itertools import product

import pytest

from recover.api.inputs import load_kernel
from recover.system import tools
from recover.system.llvm import find_tool
from recover.transform.script import Script

N = 11
KERNEL = f"""
#define N {N}
void kernel(double A[restrict N][N], double B[restrict N][N], double C[restrict N][N]) {{
  for (long i = 0; i < N; i++)
    for (long j = 0; j < N; j++)
      for (long k = 0; k < N; k++)
        C[i][j] = C[i][j] / 2 + A[i][k] * B[k][j];
  for (long i = 1; i < N; i++)
    for (long j = 1; j < N; j++)
      B[i][j] = (B[i - 1][j] + B[i][j - 1]) / 3 + C[i][j];
}}
"""
MAIN = f"""
#include <stdio.h>
#define N {N}
void kernel(double A[N][N], double B[N][N], double C[N][N]);
int main(void) {{
  static double M[3][N][N];
  for (int p = 0; p < 3 * N * N; p++) M[p / N / N][p / N % N][p % N] = (p * 37 % 101) / 7.0;
  kernel(M[0], M[1], M[2]);
  for (int p = 0; p < 3 * N * N; p++) printf("%a\\n", M[p / N / N][p / N % N][p % N]);
}}
"""
AST_MACROS = """
#include <stdio.h>
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define floord(a, b) ((a) < 0 ? -((-(a) + (b) - 1) / (b)) : (a) / (b))
"""
POLLY = ("-polly-process-unprofitable", "-polly-use-llvm-names")


@pytest.fixture
def tool(mlir_tools, tmp_path):
    def tool(name, *words):
        program = tmp_path / name if name == "a.out" else find_tool(name)
        return tools.run([program, *words], name, folder=tmp_path).out

    return tool


def exported_by_polly(tool, folder):
    (folder / "kernel.c").write_text(KERNEL)
    (folder / "main.c").write_text(MAIN)
    unoptimized = ("-O1", "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names")
    tool("clang", "-S", "-emit-llvm", "-ffp-contract=off", *unoptimized, "kernel.c", "-o", "raw.ll")
    canonical = "-passes=mem2reg,simplifycfg,loop(loop-rotate),instcombine,loop-simplify"
    tool("opt", canonical, "-S", "raw.ll", "-o", "before.ll")
    tool("opt", *POLLY, "-passes=polly-custom<export-jscop>", "-disable-output", "before.ll")
    [jscop] = folder.glob("*.jscop")
    return jscop


def output_of(tool, *files):
    tool("clang", *files, "-o", "a.out")
    return tool("a.out").splitlines()


def order_in_ast(tool, folder, printed, schedule):
    """Polly prints its AST as C, so it can be run with statements that print themselves."""
    loops = re.search(r"if \(1\)(.*)\nelse\n", printed, re.DOTALL)[1]
    macros = [
        f'#define {s.name}(...) printf("{s.name}{" %d" * len(s.iterators)}\\n", __VA_ARGS__)\n'
        for s in schedule
    ]
    (folder / "ast.c").write_text(f"{AST_MACROS}{''.join(macros)}int main(void) {{{loops}}}")
    return output_of(tool, "ast.c")


def order_of(schedule):
    dated = [
        ([row.evaluate(point, {}) for row in s.vector], " ".join([s.name, *map(str, point)]))
        for s in schedule
        for point in product(range(N), repeat=len(s.iterators))
        if s.instances.contains(point, {})
    ]
    return [instance for _, instance in sorted(dated)]


@pytest.mark.parametrize(
    "script",
    [
        "Interchange([0], 3, 5); Tile([0], [4, 3, 5]); Skew([1], 3, 1, 1); Interchange([1], 1, 3)",
        "Interchange([0, 1], 1, 3); Shift([1], 1, 1); Fuse([0]); Reverse([0], 3)",
    ],
)
def test_polly_imports_a_transformed_kernel(run, tool, tmp_path, script):
    jscop = exported_by_polly(tool, tmp_path)
    assert run("apply", jscop, script, "--to", "jscop", "-o", f"{jscop}.new").status == 0
    passes = ("-passes=polly-custom<import-jscop;ast;codegen>", "-polly-import-jscop-postfix=new")
    printed = tool("opt", *POLLY, *passes, "-polly-print-ast", "-S", "before.ll", "-o", "after.ll")

    # Polly keeps the original loops beside its own, so see that its own are the ones that run.
    assert "br i1 true, label %polly.start" in (tmp_path / "after.ll").read_text()
    assert output_of(tool, "after.ll", "main.c") == output_of(tool, "before.ll", "main.c")

    source = load_kernel(jscop).schedule
    target = Script.parse(script).apply(source)
    assert order_in_ast(tool, tmp_path, printed, source) == order_of(target) != order_of(source)
