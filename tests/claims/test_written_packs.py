"""The C and the MLIR for `Pack`, compiled and run against the source."""

import random
import re

import pytest

import recover
from benchmarks.mlir_run import run_module
from recover import CheckFailedError, RecoverError
from recover.analysis.dependences import Dependences
from recover.api.inputs import load_kernel
from recover.codegen.c.writer import Style, write
from recover.codegen.mlir.writer import write as write_mlir
from recover.native.generated import library_text, loops_of
from recover.transform.steps import Pack
from tests.claims.test_fast_c import program, random_nest
from tests.strategies import random_script

pytestmark = pytest.mark.usefixtures("short_read_back")

CHECKED = ("-fopenmp", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
KINDS = ("Tile", "Tile", "Stripmine", "Interchange", "Skew", "Reverse", "Split", "Shift")
KINDS += ("IndexSetSplit", "Parallel", "Unroll")


def with_random_packs(rng, kernel):
    dependences, schedule = Dependences(kernel), kernel.schedule
    for _ in range(rng.randint(1, 5)):
        after = random_script(rng, schedule, 1, KINDS).apply(schedule)
        schedule = after if dependences.is_legal(after) else schedule
    uses = {c.statement: [a.array for a in c.accesses if a.subscripts] for c in kernel.computations}
    for loop in rng.choices(schedule.loops(), k=rng.randint(1, 3)):
        if arrays := uses[rng.choice(loop.statements).whole]:
            schedule = Pack(loop.path, rng.choice(arrays)).apply(schedule)
    return schedule


def check_random(seed, printed):
    rng = random.Random(seed)
    source = program(re.sub(r"if \([BC][^;]*? % 2\) ", "", random_nest(rng)))
    kernel = load_kernel(source)
    written = write(kernel, with_random_packs(rng, kernel), Style(is_fast=seed % 2))
    assert printed(written, *CHECKED) == printed(source), f"seed {seed}"


def test_random_packs_leave_the_results_even_where_arrays_overlap(printed):
    for seed in range(4):
        check_random(seed, printed)


PRODUCT = """
void f(int m, int n, int k, const int *restrict A, const int *restrict B, int *restrict C) {
  for (int j = 0; j < n; j++)
    for (int p = 0; p < k; p++)
      for (int i = 0; i < m; i++)
        C[i * n + j] += A[i * k + p] * B[p * n + j];
}"""
# Each array has just its size, so the sanitizer sees any access past an edge.
ON_EXACT_ARRAYS = """
int printf(const char *, ...);
static int *filled(int count) {
  int *data = __builtin_malloc(count * sizeof *data);
  for (int x = 0; x < count; x++) data[x] = x * 7 % 11;
  return data;
}
int main(void) {
  for (int m = 0; m < 20; m += 6) for (int n = 0; n < 40; n += 13) for (int k = 0; k < 20; k += 9) {
    int *A = filled(m * k), *B = filled(k * n), *C = filled(m * n);
    f(m, n, k, A, B, C);
    for (int x = 0; x < m * n; x++) printf("%d ", C[x]);
    __builtin_free(A), __builtin_free(B), __builtin_free(C);
  }
}"""
PANELS = (
    "Tile([0], [{}, 6]); Interchange([S1], 9, 11); Tile([0, 0, 0, 0], [4, 3]);"
    "Interchange([S1], 11, 15); Pack([0, 0], B); Pack([0, 0, 0], A); Pack([0, 0, 0, 0, 0], C)"
)


def square(statement, bounds="j = 0; j < n", top="", arrays="ABC"):
    declared = ", ".join(f"int {name}[restrict 12][12]" for name in arrays)
    loops = f"for (int i = 1; i < n; i++) for (int {bounds}; j++)"
    return f"{top}\nvoid f(int n, {declared}) {{\n{loops} {statement}\n}}"


def unread(source, script, to="c", **options):
    """The text, without the time that its proof takes."""
    return recover.apply(source, script, to=to, force=True, **options).text


def buffers(text):
    return re.findall(r"int \(?\*?(\w+_pack\w*)\)?((?:\[[^]]*\])*)", text)


@pytest.mark.parametrize(("tiles", "fast"), [("16, 8", False), ("128, 64", True)])
def test_a_product_gets_panels_and_an_accumulator(printed, tiles, fast):
    script = PANELS.format(tiles) + "; Parallel([0, 0, 0]); Vectorize([0, 0, 0, 0, 0, 0, 0, 0])"
    written = unread(PRODUCT, script, fast=fast)
    # The large panels of B are on the heap, where the type leaves out the first extent.
    panels = {"A_pack": "[2][64][3]", "B_pack": "[64][4]"}
    panels = panels if fast else {"A_pack": "[2][8][3]", "B_pack": "[4][8][4]"}
    assert dict(buffers(written)) == panels | {"C_pack": "[3][4]"}
    assert written.index("B_pack") < written.index("omp parallel") < written.index("int A_pack")
    assert ("j <= 4 * jj_ + 3" in written) == fast
    assert printed(written + ON_EXACT_ARRAYS, *CHECKED) == printed(PRODUCT + ON_EXACT_ARRAYS)


@pytest.mark.parametrize(
    ("statement", "script", "declared", "copies"),
    [
        ("C[i][j] = A[j][i];", "Pack([0, 0], C)", [("C_pack", "[4][4]")], ["C"]),
        ("{ C[i][j] = 0; C[i][j] += A[j][i]; }", "Pack([0, 0], C)", [("C_pack", "[4][4]")], ["C"]),
        ("C[i][j] = A[i - 1][j] + A[i][j + 2];", "Pack([0, 0], A)", [("A_pack", "[5][6]")], None),
        ("C[i][j] = A[2 * i][0];", "Pack([0, 0], A)", [("A_pack", "[4]")], ["A_pack"]),
        (
            "C[i][j] = A[i][0] * A[j][1];",
            "Pack([0, 0], A)",
            [("A_pack", "[4]"), ("A_pack2", "[4]")],
            ["A_pack", "A_pack2"],
        ),
    ],
    ids=["written", "written first", "stencil", "stride", "two reads"],
)
def test_a_buffer_holds_and_copies_no_more_than_is_used(statement, script, declared, copies):
    written = unread(square(statement), f"Tile([0], [4, 4]); {script}")
    assert sorted(buffers(written)) == declared
    moves = re.findall(r"(?m)^ *(\w+)\[[^=]*\] = (\w+)(?:\[[^]]*\])+;", written)
    assert not copies or sorted(to for to, of in moves if to[0] == of[0]) == copies


TRIANGLE = square("C[i][j] += A[i][j] + A[i - 1][j] * B[j][i];", "j = 0; j <= i")
TRIANGLE_PACKS = "Tile([0], [4, 3]); Parallel([0]); Pack([0, 0], C); Pack([0], A); Pack([0, 0], A)"


@pytest.mark.usefixtures("mlir_tools")
def test_mlir_runs_as_its_source():
    kernel = load_kernel(TRIANGLE)
    plain = unread(TRIANGLE, "\n", "mlir")
    expected = run_module(plain, kernel, {"n": 11})
    for source in (TRIANGLE, plain):
        written = unread(source, TRIANGLE_PACKS, "mlir")
        assert written.count("memref.alloc(") == written.count("memref.dealloc") == 3
        assert run_module(written, kernel, {"n": 11}, threads=True) == expected
    on_the_stack = write_mlir(
        kernel, recover.apply(TRIANGLE, "Tile([0], [4, 3]); Pack([0, 0], B)").schedule
    )
    assert "memref.alloca() {alignment = 64} : memref<4x3xi32>" in on_the_stack
    assert run_module(on_the_stack, kernel, {"n": 11}) == expected


@pytest.mark.usefixtures("cc")
def test_the_native_harness_runs_the_buffers():
    kernel, schedule = load_kernel(TRIANGLE), recover.apply(TRIANGLE, TRIANGLE_PACKS).schedule
    assert "b_pack3" in library_text(kernel, schedule, loops_of(kernel, schedule), ["n"])
    assert recover.verify(TRIANGLE, script=TRIANGLE_PACKS, native=True).native.agrees


def test_a_statement_whose_macro_hides_the_array_is_printed_anew(printed):
    source = program(
        "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) A[i][j] += AT(j, i % 2) * 3;",
        "#define AT(r, c) B[r + 1][c]",
    )
    written = unread(source, "Stripmine([0, 0], 4); Pack([0, 0], B)")
    assert "B_pack" in written
    assert printed(written, *CHECKED) == printed(source)


@pytest.mark.parametrize(
    ("source", "script", "cause"),
    [
        (square("C[i][j] = 1;"), "Pack([0], A)", "does not use A|uses no array of that name"),
        (square("C[i][j] = A[B[i][j]][0];"), "Pack([0], A)", "data decides which elements S1"),
        (square("if (B[i][j]) C[i][j] = 1;"), "Pack([0], C)", "data decides whether S1"),
        (square("C[i][j] = B[i][j] ? A[i][j] : 0;"), "Pack([0], A)", "data decides whether S1"),
        (square("C[0][0] += A[i][j];"), "Parallel([0]); Pack([0, 0], C)", "at the same time"),
        (
            square("{ int t[1]; t[0] = A[i][j]; C[i][j] = t[0] * t[0]; }"),
            "Split([0, 0, 1]); Pack([0], t)",
            "several copies of this temporary",
        ),
        ("S(i): [i] : 0 <= i < 9", "Pack([0], A)", "does not say which elements"),
    ],
)
def test_a_copy_that_cannot_be_made_is_refused(source, script, cause):
    with pytest.raises(RecoverError, match=cause):
        recover.apply(source, script, to="c", options=recover.ReadOptions(reassociate=True))


@pytest.mark.parametrize("how", [{"ops": "upstream"}, {"ops": "polymorphous"}, {"to": "clay"}])
def test_an_export_without_an_op_refuses_the_step_or_says_what_it_left_out(how):
    source = square("C[i][j] = A[j][i];")
    script = "Interchange([S1], 1, 3); Pack([0], A)"
    with pytest.raises(CheckFailedError, match=r"step 2, Pack\(\[0\], A\)"):
        recover.export_script(source, script=script, **how)
    exported = recover.export_script(source, recover.apply(source, script).schedule, **how)
    assert "left out the marks 'pack', for want of an op" in exported.notes


def test_an_array_may_have_the_name_of_a_knob():
    script = recover.Script.parse("knob A = 4 in [4, 8]; Stripmine([0], A); Pack([0], A)")
    assert [*map(str, script.bind({"A": 8}))] == ["Stripmine([0], 8)", "Pack([0], A)"]
