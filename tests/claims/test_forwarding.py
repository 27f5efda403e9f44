"""Values may be held anywhere on their way, and the verdict is that of the compiled programs."""

import random

import pytest

import recover
from recover.system import tools
from tests.claims.random_holding import random_nest, rewritten

pytestmark = pytest.mark.usefixtures("cc")

HEAD = "void f(int n, double C[n][n], double A[n][n], double x[n], float F[n], int Z[n])"
I, J, K = (f"for (int {c} = 0; {c} < n; {c}++)" for c in "ijk")  # noqa: E741
INNER = "for (int i = 1; i < n - 1; i++)"
THREADS = "\n#pragma omp parallel for"
TERM = "2 * A[i][k] * A[k][j]"
PRODUCT = f"{I} {J} {{ C[i][j] = 0; {K} C[i][j] += {TERM}; }}"
UPDATE = f"{I} {J} {K} C[i][j] += {TERM};"
SUMMED = f"{J} {I} {{ s = 0; {K} s += {TERM}; C[i][j] = s; }}"
HOISTED = f"{{ t = 2 * A[i][k]; {J} C[i][j] += t * A[k][j]; }}"
IN_A_ROW = f"{I} {{ {J} r[j] = 0; {K} {J} r[j] += {TERM}; {J} C[i][j] = r[j]; }}"
SQUARES = f"double t[n]; {I} t[i] = x[i] * x[i]; {INNER} C[0][i] = t[i - 1] - t[i + 1];"
RING = f"""double r[3]; {I} {{ r[i % 3] = x[i] * x[i];
  if (i > 1) C[0][i - 1] = r[(i - 2) % 3] - r[i % 3]; }}"""


def function(loops):
    return f"{HEAD} {{\n{loops}\n}}\n"


def outcome(source, target, **options):
    try:
        verdict = recover.verify(source, target, options=recover.ReadOptions(**options))
    except (recover.InputError, recover.UndecidedError) as error:
        return error.cause
    return "legal" if verdict.proved else verdict.reason


def results(printed, programs, arrays):
    """For each program, a hash of what it leaves in these arrays at several sizes."""
    lines = ["#include <stdio.h>", *(f"static {type_} {name}[400];" for name, type_ in arrays)]
    lines += (text.replace("void f(", f"void f{k}(") for k, text in enumerate(programs))
    fill = " ".join(
        f"{name}[k] = (k * {7 + 6 * j} % 23 + 1) * 70001.7 / (n % 3 + 1);"
        for j, (name, _) in enumerate(arrays)
    )
    fold = " ".join(
        f"for (int k = 0; k < sizeof {name}; k++) h = h * 31 + ((char *){name})[k];"
        for name, _ in arrays
    )
    call = f"(n, {', '.join(f'(void *){name}' for name, _ in arrays)})"
    lines += ["void run(void (*f)(int" + ", void *" * len(arrays) + ")) { unsigned long h = 0;"]
    lines += [f"for (int n = 1; n < 12; n++) {{ for (int k = 0; k < 400; k++) {{ {fill} }}"]
    lines += [f'f{call}; {fold} }} printf("%lu ", h); }}', "int main(void) {"]
    lines += (f"run((void *)f{k});" for k in range(len(programs)))
    return printed("\n".join([*lines, "}"]), "-ffp-contract=off").split()


ARRAYS = [("C", "double"), ("A", "double"), ("x", "double"), ("F", "float"), ("Z", "int")]
RIGHT = {
    "an accumulator": (PRODUCT, f"double s; {SUMMED}", "Interchange([S1, S2], 1, 3)"),
    "the source's accumulator": (f"double s; {SUMMED}", PRODUCT, "Interchange([S1, S2, S3], 1, 3)"),
    "a private accumulator": (
        PRODUCT, f"double s = 0;{THREADS} private(s)\n{SUMMED}",
        "Interchange([S1, S2], 1, 3); Parallel([0])"),
    "a hoisted product": (UPDATE, f"double t; {I} {K} {HOISTED}", "Interchange([S1], 3, 5)"),
    "a row of sums": (
        PRODUCT, f"double r[n]; {IN_A_ROW}",
        "Interchange([S2], 3, 5); Split([0, 0, 1]); Pack([0], C)"),
    "a packed tile": (
        f"{K} {I} x[i] += A[i][k];",
        f"""double p[4]; for (int t = 0; t < n; t += 4) {I} {{ double s = x[i];
          for (int k = t; k < n && k < t + 4; k++) p[k - t] = A[i][k];
          for (int k = t; k < n && k < t + 4; k++) s = p[k - t] + s;
          x[i] = s; }}""",
        "Stripmine([0], 4); Interchange([S1], 3, 5); Pack([0, 0], A)"),
    "a ring for a buffer": (SQUARES, RING, "Shift([S2], 1, 1); Fuse([0])"),
    "no buffer": (
        SQUARES, f"{INNER} C[0][i] = x[i - 1] * x[i - 1] - x[i + 1] * x[i + 1];",
        "Shift([S1], 1, -1); Fuse([0])"),
    "an expanded scalar": (
        f"{I} {{ double t = x[i] * 3; C[0][i] = t * t; }}",
        f"double e[n]; {I} e[i] = x[i] * 3; {I} C[0][i] = e[i] * e[i];", "Split([0, 1])"),
    "a sliding window": (
        f"{INNER} C[0][i] = x[i - 1] + x[i + 1];",
        f"""if (n > 2) {{ double p = x[0], q = x[1];
          {INNER} {{ double r = x[i + 1]; C[0][i] = r + p; p = q; q = r; }} }}""", ""),
    "a load before the loops": (
        f"{INNER} x[i] /= x[0];", f"const double t = x[0]; {INNER} x[i] /= t;", ""),
    "the source's load before the loops": (
        f"const double t = x[0]; {INNER} x[i] /= t;", f"{INNER} x[i] /= x[0];", ""),
    "a maximum": (
        f"{I} {J} if (A[i][j] > x[i]) x[i] = A[i][j];",
        f"{I} {{ double t = x[i]; {J} t = A[i][j] > t ? A[i][j] : t; x[i] = t; }}", ""),
    "a widened load": (
        f"{I} {J} C[i][j] *= F[i];", f"{I} {{ double t = F[i]; {J} C[i][j] *= t; }}", ""),
    "a dead store": (f"{I} {{ x[i] = 0; x[i] = A[i][i]; }}", f"{I} x[i] = A[i][i];", ""),
}  # fmt: skip
WRONG = {
    "a narrow accumulator": (PRODUCT, f"float s; {SUMMED}"),
    "a wide accumulator": (
        f"{I} {J} F[i] += (float)x[j];",
        f"{I} {{ double s = F[i]; {J} s += (float)x[j]; F[i] = s; }}"),
    "a sum that is cleared once": (PRODUCT, f"double s = 0; {SUMMED.replace('s = 0;', '')}"),
    "a sum that is added at the end": (UPDATE, f"double s; {SUMMED.replace('= s', '+= s')}"),
    "a store in a loop that may not run": (
        f"{I} {{ x[i] = 0; for (int k = 0; k < i; k++) x[i] += A[i][k]; }}",
        f"{I} {{ double s = 0; for (int k = 0; k < i; k++) {{ s += A[i][k]; x[i] = s; }} }}"),
    "a stale load": (f"{I} x[i] /= x[0];", f"double t = x[0]; {I} x[i] /= t;"),
    "a short ring": (SQUARES, RING.replace("3", "2")),
    "a store for all but one size": (
        UPDATE, f"{I} {J} {{ double s = C[i][j]; {K} s += {TERM}; if (n != 9) C[i][j] = s; }}"),
}  # fmt: skip


@pytest.mark.parametrize("name", RIGHT)
def test_values_that_are_only_moved(name):
    *sides, script = RIGHT[name]
    found = recover.diff(*map(function, sides))
    assert found.legality.legal
    assert "; ".join(map(str, found.script)) == script
    assert any("matched the two by their values" in note for note in found.notes)


@pytest.mark.parametrize("name", WRONG)
def test_a_slip_is_never_legal(name):
    assert outcome(*map(function, WRONG[name])) != "legal"


def test_the_compiler_agrees_with_these_labels(printed):
    pairs = [case[:2] for case in (*RIGHT.values(), *WRONG.values())]
    found = results(printed, [function(side) for pair in pairs for side in pair], ARRAYS)
    agree = [a == b for a, b in zip(found[::2], found[1::2], strict=True)]
    assert agree == [True] * len(RIGHT) + [False] * len(WRONG)


@pytest.mark.parametrize(
    ("source", "target", "shared"),
    [
        (PRODUCT, f"double s;{THREADS}\n{SUMMED}", "s"),
        (PRODUCT, f"double r[n];{THREADS}\n{IN_A_ROW}", "r"),
        (UPDATE, f"double t;{THREADS}\n{I} {K} {HOISTED}", "t"),
        (UPDATE, f"double t;{THREADS} private(t)\n{K} {I} {HOISTED}", "C"),
        (f"{I} C[0][i] = x[i] + 1;",
         f"{THREADS}\n{I} {{ double t = x[0]; C[0][i] = x[i] + 1; x[0] = t; }}", "x"),
    ],
)  # fmt: skip
def test_holding_a_value_hides_no_race(source, target, shared):
    race = recover.verify(function(source), function(target)).mismatch
    assert (race.reason, race.subject.partition("[")[0], race.location.line) == ("race", shared, 3)


def test_a_clause_on_an_accumulator_needs_permission_to_reassociate():
    lanes = SUMMED.replace(K, f"\n#pragma omp simd reduction(+: s)\n{K}")
    sides = function(PRODUCT), function(f"double s; {lanes}")
    assert "--reassociate lets pass" in recover.verify(*sides).mismatch.message
    assert outcome(*sides, reassociate=True) == "legal"


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        (PRODUCT, f"double r[1000]; {IN_A_ROW}", "may reach outside r"),
        (f"{I} C[0][i] = x[i] + 1;",
         f"double t = x[0]; {I} {{ C[0][i] = t + 1; t = x[i + 1]; }}", "may reach outside x"),
        (f"{I} x[i] = Z[i] ? 7 / Z[i] : 0;",
         f"{I} {{ int q = 7 / Z[i]; x[i] = Z[i] ? q : 0; }}", "divides by zero"),
        (f"{I} for (int j = 0; j < i; j++) C[i][j] = x[Z[i]];",
         f"{I} {{ double t = x[Z[i]]; for (int j = 0; j < i; j++) C[i][j] = t; }}", "read outside"),
    ],
)  # fmt: skip
def test_right_values_do_not_excuse_a_crash(source, target, cause, short_runs):
    sides = function(source), function(target)
    found = outcome(*sides)
    assert cause in (recover.verify(*sides).mismatch.message if found == "differs" else found)


def test_what_overlapping_strips_compute_twice_neither_traps_nor_overflows():
    update = "x[{0}] = -Z[{0}] / Z[0];"
    strips = "for (int b = 0; b < n; b += 4) for (int k = b; k < b + 6 && k < n; k++)"
    verdict = recover.verify(
        function(f"{I} {update.format('i')}"), function(f"{strips} {update.format('k')}")
    )
    assert verdict.proved
    assert not any("on data" in each.message for each in verdict.assumptions)
    assert any("more than once" in note for note in verdict.notes)


def test_a_buffer_that_fits_a_named_size_says_so():
    head, loop = "#define N 8\nvoid f(double x[N]) {", "for (int i = 0; i < N; i++)"
    source = f"{head} {loop} x[i] = x[i] * 3 + 1; }}"
    target = f"{head} double t[8]; {loop} t[i] = x[i] * 3; {loop} x[i] = t[i] + 1; }}"
    assert [*map(str, recover.verify(source, target).assumptions)] == ["N = 8"]


def test_scratch_space_that_can_be_seen_is_a_result():
    source = "double g;\n" + function(f"{I} x[i] = x[i] * 3 + 1;")
    assert (
        outcome(source, source.replace("x[i] = x[i] * 3 + 1;", "{ g = x[i] * 3; x[i] = g + 1; }"))
        != "legal"
    )


def test_a_proof_stands_without_a_script(run, files):
    backwards = "for (int i = n - 1; i > 0; i--) x[i] += x[i - 1];"
    copied = f"double t[n]; {I} t[i] = x[i]; for (int i = 1; i < n; i++) x[i] += t[i - 1];"
    paths = files(source_c=function(backwards), target_c=function(copied))
    verified, compared = run("verify", *paths), run("diff", *paths)
    assert (verified.status, compared.status) == (0, 0)
    assert "the results are the same" in verified.out
    assert "no script was found" in compared.out


CHAIN = """func.func @f(%v: memref<8xf32>, %w: memref<8xf32>) {
  %t = memref.alloc() : memref<8xf32>
  affine.for %i = 0 to 8 {
    %a = affine.load %v[%i] : memref<8xf32>
    %b = arith.mulf %a, %a : f32
    affine.store %b, %t[%i] : memref<8xf32>
  }
  affine.for %i = 0 to 8 {
    %a = affine.load %t[%i] : memref<8xf32>
    %b = math.exp %a : f32
    affine.store %b, %w[%i] : memref<8xf32>
  }
  return
}"""


@pytest.mark.parametrize("passes", [[], ["--affine-scalrep"]])
def test_mlir_opt_fuses_and_forwards(mlir_tools, passes):
    command = [mlir_tools["mlir-opt"], "--affine-loop-fusion", *passes]
    target = tools.run(command, "mlir-opt", stdin=CHAIN).out
    assert "memref.alloc() : memref<8xf32>" not in target
    found = recover.diff(CHAIN, target)
    assert (str(found.script), found.legality.legal) == ("Fuse([0])", True)
    assert outcome(CHAIN, target.replace("mulf", "addf")) == "differs"


def check_random_rewrites(printed, seeds):
    """How many were proved, and how many gave the same results."""
    cases = []
    for rng in map(random.Random, seeds):
        nest = random_nest(rng)
        sides = [nest.text(), rewritten(nest, rng).text(is_shared=rng.random() < 0.3)]
        cases.append(sides[:: rng.choice([1, 1, -1])])
    arrays = [(name, "unsigned") for name in "XYA"]
    found = results(printed, [side for case in cases for side in case], arrays)
    agree = [a == b for a, b in zip(found[::2], found[1::2], strict=True)]
    outcomes = [outcome(*case) for case in cases]
    for case, is_right, said in zip(cases, agree, outcomes, strict=True):
        assert is_right or said != "legal", "\n".join(case)
    return outcomes.count("legal"), sum(agree)


def test_random_rewrites_are_proved_only_if_right(printed):
    proved, right = check_random_rewrites(printed, range(24))
    assert 10 < 0.8 * right <= proved <= right < 24
