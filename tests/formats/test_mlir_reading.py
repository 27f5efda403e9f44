"""Affine MLIR in: what is read must compute what stock MLIR computes from the text itself."""

import sys

import pytest

from benchmarks.mlir_run import run_module
from recover.analysis.dependences import Dependences
from recover.analysis.order import same_order
from recover.api import notations
from recover.api.apply import apply
from recover.api.changes import load_change
from recover.api.diff import diff
from recover.api.inputs import load_kernel
from recover.api.verify import verify
from recover.codegen.mlir import writer as mlir
from recover.poly.flat import FlatSchedule
from recover.poly.scop.mismatch import MismatchError
from recover.poly.scop.options import ReadOptions
from recover.support import limits
from recover.support.errors import InputError, LimitError
from recover.system import tools
from recover.system.llvm import mlir_opt
from recover.transform.script import Script

pytestmark = pytest.mark.usefixtures("mlir_tools")

LOOP, END = "    affine.for %i", "  }\n  return\n}\n"
V, M = "memref<64xf64>", "memref<64x64xf64>"


def function(body):
    return (
        f"func.func @f(%n: i32, %s: f64, %A: {M}, %x: {V}, %y: {V}) {{\n"
        f"  %N = arith.index_cast %n : i32 to index\n{body}\n  return\n}}\n"
    )


CONTROL = function(f"""
  affine.for %i = max affine_map<()[n] -> (1, n - 11)>()[%N] to %N step 3 {{
    affine.parallel (%j, %k) = (0, max(0, %i - 4)) to (min(5, symbol(%N)), %i) step (1, 2) {{
      %at = affine.apply affine_map<(j, k) -> (k * 2 + j ceildiv 2)>(%j, %k)
      affine.if affine_set<(i, j) : (i - j - 2 >= 0, j mod 2 == 0)>(%i, %j) {{
        %0 = memref.load %x[%at] : {V}
        affine.store %0, %A[%j, %k] : {M}
      }} else {{
        %0 = arith.index_cast %at : index to i32
        %1 = arith.sitofp %0 : i32 to f64
        affine.store %1, %A[%j + 8, %k] : {M}
      }}
    }}
  }}""")

VALUES = function(f"""
  %cell = memref.alloca() : memref<f64>
  %undefined = llvm.mlir.undef : f64
  affine.store %undefined, %cell[] : memref<f64>
  affine.for %i = 0 to %N {{
    %early = affine.load %x[%i] : {V}
    %sum:2 = affine.for %j = 0 to %N iter_args(%a = %s, %b = %early) -> (f64, f64) {{
      %0 = affine.load %A[%i, %j] : {M}
      %1 = arith.addf %a, %0 : f64
      affine.store %1, %x[%j] : {V}
      affine.yield %b, %1 : f64, f64
    }}
    %2 = arith.cmpf ule, %sum#0, %sum#1 : f64
    %3 = scf.if %2 -> f64 {{
      %4 = math.sqrt %early : f64
      scf.yield %4 : f64
    }} else {{
      %4 = arith.maximumf %early, %sum#1 : f64
      scf.yield %4 : f64
    }}
    affine.store %3, %cell[] : memref<f64>
    %5 = affine.if affine_set<(i) : (i - 3 >= 0)>(%i) -> f64 {{
      %6 = affine.load %cell[] : memref<f64>
      affine.yield %6 : f64
    }} else {{
      affine.yield %sum#0 : f64
    }}
    affine.store %5, %y[%i] : {V}
  }}""")

STENCIL = function(f"""
  affine.for %t = 0 to 6 {{
    affine.for %i = 1 to 21 {{
      %0 = affine.load %x[%i - 1] : {V}
      affine.store %0, %y[%i] : {V}
    }}
    affine.for %i = 1 to 21 {{
      %0 = affine.load %y[%i] : {V}
      %1 = arith.mulf %0, %s : f64
      affine.store %1, %x[%i] : {V}
    }}
  }}""")

ROWS = function(f"""
  affine.for %i = 0 to %N {{
    affine.for %j = 0 to %N {{
      %0 = affine.load %A[%i, %j] : {M}
      %1 = affine.load %y[%i] : {V}
      %2 = arith.addf %0, %1 : f64
      affine.store %2, %y[%i] : {V}
    }}
  }}""")


def results(text, kernel):
    return run_module(text, kernel, {"n": 13}, signature=mlir.own_signature(kernel))


@pytest.mark.parametrize("text", [CONTROL, VALUES], ids=["control", "values"])
def test_what_is_read_computes_the_same(text):
    kernel = load_kernel(text)
    assert results(notations.write(kernel, kernel.schedule, "mlir"), kernel) == results(
        text, kernel
    )


def test_a_source_in_mlir_is_checked_natively():
    assert verify(VALUES, script="Stripmine([0], 4)", native=True).native.agrees
    check = verify(STENCIL, script="Fuse([0, 0])", native=True).native
    assert (check.method, check.agrees) == ("bodies", False)


def test_a_source_in_mlir_is_written_as_c_that_does_the_same():
    powers = ROWS.replace("arith.addf %0, %1", "math.powf %0, %1").replace("%y", "%pow")
    written = apply(powers, "Interchange([S1], 1, 3)", to="c").text
    assert "pow_[i] = pow(A[i][j], pow_[i]);" in written
    assert str(diff(written, powers).script) == "Interchange([S1], 1, 3)"
    tools.run([*tools.c_compiler(), "-fsyntax-only", "-x", "c", "-"], "cc", stdin=written)


def test_names_domains_and_accesses():
    kernel = load_kernel(ROWS)
    assert str(kernel.schedule) == (
        "parameters: n\nS1(i, j): [0 i 0 j 0] : 0 <= i < n and 0 <= j < n"
    )
    accesses = [(access.array, access.is_write) for access in kernel.computations[0].accesses]
    assert accesses == [("A", False), ("y", False), ("y", True)]


def test_a_value_stored_twice_is_read_from_its_first_place():
    twice = ROWS.replace("    }\n  }", f"      affine.store %2, %x[%j] : {V}\n    }}\n  }}")
    _, second = load_kernel(twice).computations
    assert [access.array for access in second.accesses] == ["y", "x"]


@pytest.mark.parametrize("flag", ["--mlir-print-op-generic", "--mlir-print-debuginfo"])
def test_other_printings_are_read_and_written_back(flag):
    text = mlir_opt(ROWS, flag)
    kernel = load_kernel(text)
    swapped = Script.parse("Interchange([S1], 1, 3)").apply(kernel.schedule)
    written = notations.write(kernel, swapped, "mlir")
    assert str(diff(text, written).script) == "Interchange([S1], 1, 3)"


def test_the_rest_of_the_file_and_the_signature_are_kept():
    caller = f"""
func.func @caller(%n: i32, %s: f64, %A: {M}, %x: {V}) {{
  call @f(%n, %s, %A, %x, %x) : (i32, f64, {M}, {V}, {V}) -> ()
  return
}}
"""
    kernel = load_kernel(ROWS + caller)
    written = notations.write(kernel, kernel.schedule, "mlir")
    assert written.endswith(caller)
    assert "@caller" in mlir_opt(written)


def test_globals_dims_and_results():
    text = """
memref.global "private" @scale : memref<f32> = dense<2.0>
func.func @f(%x: memref<?xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  %g = memref.get_global @scale : memref<f32>
  %tmp = memref.alloc(%n) : memref<?xf32>
  affine.for %i = 0 to %n {
    %0 = affine.load %g[] : memref<f32>
    affine.store %0, %tmp[%i] : memref<?xf32>
    %1 = affine.load %tmp[%i] : memref<?xf32>
    affine.store %1, %x[%i] : memref<?xf32>
  }
  %first = affine.load %x[0] : memref<?xf32>
  return %first : f32
}"""
    kernel = load_kernel(text)
    assert kernel.schedule.parameters == ("n",)
    assert results(notations.write(kernel, kernel.schedule, "mlir"), kernel) == results(
        text, kernel
    )


def test_a_function_is_picked_by_name():
    both = ROWS + STENCIL.replace("@f", "@g")
    assert load_kernel(both, ReadOptions(function="g")).schedule.names == ("S1", "S2")
    with pytest.raises(InputError, match="there is no function h; it has f and g"):
        load_kernel(both, ReadOptions(function="h"))


@pytest.mark.parametrize(
    ("source", "flag", "script"),
    [
        (ROWS, "affine-loop-tile{tile-size=4}", "Tile([0], [4, 4])"),
        (ROWS, "affine-parallelize", ""),
        (STENCIL, "affine-loop-unroll{unroll-factor=3}", ""),
        (STENCIL, "affine-loop-normalize", ""),
    ],
    ids=["tile", "parallelize", "unroll", "normalize"],
)
def test_a_target_of_mlir_opt_is_matched_by_its_accesses(source, flag, script):
    pair = load_change(
        source, mlir_opt(source, f"--pass-pipeline=builtin.module(func.func({flag}))")
    )
    wanted = Script.parse(script).apply(pair.source)
    assert same_order(FlatSchedule.of(wanted), pair.target_as_read)


def test_an_unrolled_loop_that_no_subscript_shows_is_matched():
    head, *nests = STENCIL.removesuffix(END).split(LOOP)
    unrolled = LOOP.join([head.replace("to 6", "to 6 step 2"), *nests, *nests]) + END
    assert diff(STENCIL, unrolled).same_order


SWEEPS = """void f(int m, int n, double A[n]) {
  for (int t = m; t > 0; t--) for (int i = 1; i < n; i++) A[i] = A[i] * A[i - 1];
}"""


def sweeps(script, labels=False):
    written = apply(SWEEPS, script, to="mlir", force=True).text
    return written if labels else written.replace("statement =", "was =")


@pytest.mark.parametrize("script", ["", "Reverse([S1], 1)"])
def test_steps_that_no_subscript_tells_apart_keep_the_sources_order(script):
    assert diff(SWEEPS, sweeps(script)).same_order


def test_a_neighbour_tells_the_iterators_that_a_store_does_not():
    source = """void f(int n, double A[n][n], double s) { for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) { s = 1; A[i][j] *= s; } }"""
    written = apply(source, "Tile([0], [4, 4])", to="mlir").text.replace("statement =", "was =")
    assert str(diff(source, written).script) == "Tile([0], [4, 4])"


def test_steps_in_no_plain_order_are_refused():
    with pytest.raises(InputError, match="cannot tell which instance of S1"):
        load_change(SWEEPS, sweeps("Stripmine([0], 4); Reverse([S1], 3)"))


def test_labels_are_believed_where_the_floors_in_them_cancel():
    script = "Stripmine([0], 4); Reshape([S1], 1, 1, 2)"
    pair = load_change(SWEEPS, sweeps(script, labels=True))
    assert pair.target == Script.parse(script).apply(pair.source)
    assert not pair.notes


def test_a_statement_on_a_diagonal_keeps_its_rows():
    source = """void f(int n, double A[n][n]) { for (int i = 0; i < n; i++)
      for (int j = i; j < n; j++) if (j > i) A[i][j] = 1; else A[i][j] = 2; }"""
    written = apply(source, "Stripmine([0], 8)", to="mlir").text
    assert str(diff(source, written).script) == "Stripmine([0], 8)"


def test_loops_swapped_by_hand_are_not_taken_for_the_source():
    swapped = ROWS.replace("for %i", "for %k").replace("for %j", "for %i").replace("%k", "%j")
    assert str(diff(ROWS, swapped).script) == "Interchange([S1], 1, 3)"


def test_a_declared_schedule_that_the_loops_do_not_follow_is_not_believed():
    kernel = load_kernel(STENCIL)
    written = notations.write(kernel, kernel.schedule, "mlir")
    lying = written.replace("[0 t 1 i 0]", "[0 t 0 i 1]")
    assert lying != written
    assert load_kernel(lying).schedule["S2"].beta == (0, 1, 0)


def test_an_illegal_target_is_found_illegal():
    head, first, second = STENCIL.removesuffix(END).split(LOOP)
    pair = load_change(STENCIL, LOOP.join([head, second, first]) + END)
    assert pair.target["S2"].beta < pair.target["S1"].beta
    assert not Dependences(pair.kernel).is_legal(pair.target)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("%j = 0", "%j = 1"), r"never runs S1\(0, 0\)"),
        (("%A[%i, %j]", "%A[%i + 1, %j]"), r"in the target y\[0\] = A\[1\]\[0\] \+"),
        (("addf", "mulf"), r"in the target y\[0\] = A\[0\]\[0\] \* y\[0\]"),
    ],
)
def test_a_target_that_does_other_work_has_a_witness(change, cause):
    with pytest.raises(MismatchError, match=cause):
        load_change(ROWS, ROWS.replace(*change))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("  affine.fro %i = 0 to 4 {}", r":3:3: custom op 'affine.fro' is unknown"),
        (
            "  %one = arith.constant 1 : index\n  scf.parallel (%i) = (%one) to (%N) step (%N) {}",
            ":4:3: the step of this scf.parallel is not a positive constant",
        ),
        (f"  memref.copy %x, %y : {V} to {V}", ":3:3: memref.copy cannot be part of a kernel"),
        (
            "  %k = arith.fptosi %s : f64 to i8\n  scf.for %i = %k to %k step %k : i8 {}",
            ":4:3: this scf.for may wrap around",
        ),
        ("", ":1:1: there is no statement in"),
    ],
)
def test_what_is_not_a_kernel_is_refused_with_its_place(body, message):
    with pytest.raises(InputError, match=message):
        load_kernel(function(body))


def test_without_xdsl_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "xdsl.context", None)
    with pytest.raises(InputError, match=r"needs xDSL.*\[mlir\]"):
        load_kernel(ROWS)


def test_brackets_nest_only_so_deep():
    with pytest.raises(LimitError, match=f"limit, {limits.TREE_DEPTH}"):
        load_kernel(function("(" * 1000))


def test_a_statement_that_doubles_at_every_op_is_cut_into_several():
    sums = [f"  %v{k + 1} = arith.addf %v{k}, %v{k} : f64" for k in range(40)]
    body = "\n".join(["  %v0 = arith.negf %s : f64", *sums, f"  affine.store %v40, %x[0] : {V}"])
    assert 1 < len(load_kernel(function(body)).computations) < len(sums)
