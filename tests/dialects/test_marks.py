"""Marks in each export, run by the real tool where there is one."""

import pytest

import recover
from benchmarks.mlir_run import run_module
from benchmarks.upstream_sweep import INTERPRETER
from recover.api.inputs import load_kernel
from recover.codegen.mlir.loop_writer import affine_module
from recover.system.llvm import mlir_opt

pytestmark = pytest.mark.usefixtures("mlir_tools")

GEMM, SEIDEL = (f"polybench_targets/{name}/{name}.c" for name in ("gemm", "seidel-2d"))
TILED = "Split([0, 1]); Tile([1], [4, 4, 4])"


@pytest.mark.parametrize(
    ("script", "foralls"),
    [
        ("Parallel([0])", 1),
        ("Parallel([0, 1, 0]); Unroll([0, 1], 3)", 1),
        ("Unroll([0], 2); Unroll([0, 0], 3)", 0),
        (f"{TILED}; Parallel([0]); Parallel([1]); Unroll([1, 0, 0, 0, 0, 0], 2)", 2),
        (f"{TILED}; Parallel([1, 0, 0])", 1),
        ("Interchange([S2], 3, 5); Parallel([0]); Unroll([0, 1, 0], 4)", 1),
    ],
)
def test_stock_ops_run_loops_in_parallel_and_unroll_them(script, foralls):
    kernel, sizes = load_kernel(GEMM), {"ni": 9, "nj": 7, "nk": 10}
    module = recover.export_script(kernel, script=script).text
    expected = run_module(affine_module(kernel, kernel.schedule), kernel, sizes)
    assert run_module(module, kernel, sizes, passes=INTERPRETER, threads=True) == expected
    result = mlir_opt(module, *INTERPRETER).partition("transform.named_sequence")[0]
    assert result.count("scf.forall") >= foralls
    assert (result.count("memref.store") > module.count("memref.store")) == ("Unroll" in script)


@pytest.mark.parametrize(
    ("source", "script"),
    [
        (GEMM, "Parallel([0])"),
        (GEMM, f"{TILED}; Parallel([1]); Vectorize([0, 0]); Unroll([1, 0, 0, 0, 0, 0], 2)"),
        (GEMM, "Split([0, 1]); Tile([0], [4, 4]); Parallel([0, 0])"),
        (SEIDEL, "Skew([S1], 5, 3, 1); Skew([S1], 5, 1, 2); Skew([S1], 3, 1, 1);"
                 "Tile([0], [4, 4, 4]); Skew([S1], 1, 3, 1); Parallel([0, 0])"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("ops", ["polymorphous", "recover"])
def test_modules_read_back_with_their_marks(source, script, ops):
    module = recover.export_script(source, script=script, ops=ops).text
    assert recover.apply(module).schedule == recover.apply(source, script).schedule


def test_mlir_is_written_and_read_with_marks():
    script = "Parallel([0]); Vectorize([0, 0]); Unroll([0, 1], 4)"
    written = recover.apply(GEMM, script, to="mlir").text
    assert "; ".join(map(str, recover.diff(GEMM, mlir_opt(written)).script)) == script
    assert len(recover.diff(GEMM, written.replace("{unroll = 4}", "")).script) == 2


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ("Parallel([0]); Unroll([0], 2)", {}),
        ("Parallel([0])", {"to": "clay"}),
    ],
)
def test_a_mark_without_an_op_is_refused_by_step(script, options):
    with pytest.raises(recover.CheckFailedError, match=rf"step {script.count(';') + 1}, "):
        recover.export_script(GEMM, script=script, **options)


@pytest.mark.parametrize("given", ["target", "script"])
def test_a_mark_to_vectorize_is_left_out_with_a_note(given):
    script = "Parallel([0]); Vectorize([0, 0])"
    change = script if given == "script" else recover.apply(GEMM, script).schedule
    exported = recover.export_script(GEMM, **{given: change})
    assert str(exported.script) == "Parallel([0])"
    assert exported.notes == ("left out the marks 'vectorize', for want of an op",)


def test_a_race_is_not_exported():
    with pytest.raises(recover.CheckFailedError, match="is marked parallel"):
        recover.export_script(GEMM, script="Parallel([0, 1])")
