"""What it takes for a target without a proof to count as tested."""

import json
import re
import shutil
import subprocess
import sys

import pytest

import recover
from recover import InputError, ReadOptions, UndecidedError
from recover.api.inputs import load_kernel
from recover.api.native import run_files
from recover.native import data, differential, harness, sizes, toolchain
from recover.native.files import check as files_check
from recover.native.files.c_function import CFile
from recover.support.errors import Text
from recover.system import tools

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

HEAD = "void f(int n, float *y, const float *x)"
EACH = "for (int i = 0; i < n; i++)"
DOUBLE = f"{EACH} y[i] = 2 * x[i];"
UNREAD = "int i = 0;\nnext: if (i < n) { y[i] = x[i] + x[i]; i++; goto next; }"


@pytest.fixture(autouse=True)
def less_work(monkeypatch):
    def few(names, random):
        return [sizes.spread(names, 9), dict.fromkeys(names, 1)]

    monkeypatch.setattr(sizes, "_small", few)
    monkeypatch.setattr(sizes, "_around", lambda *_: ())
    monkeypatch.setattr(sizes, "_USUAL_TILE", 8)
    monkeypatch.setattr(sizes, "_FEWEST_SMALL", 0)
    monkeypatch.setattr(sizes, "_DRAWS_IN_RESERVE", 0)
    monkeypatch.setattr(data, "_COARSE_ROUNDS", 1)
    monkeypatch.setattr(data, "_HARSH_ROUNDS", 1)
    monkeypatch.setattr(differential, "THREADS", (3,))
    monkeypatch.setattr(differential, "_SHRINKS", 0)
    monkeypatch.setattr(files_check, "_NARROW_TYPES", ())
    monkeypatch.setattr(files_check, "_DATA_IN_RESERVE", 0)


def c(body, head=HEAD, above=""):
    return f"{above}\n{head} {{\n{body}\n}}\n"


def check(source, target, name="target.c", **options):
    options = ReadOptions(**options)
    kernel = load_kernel(source, options)
    texts = Text("source.c", source), Text(name, target)
    return run_files(*texts, options, kernel=kernel, is_proved=False)


def passes(check):
    return check.agrees and not check.doubt


def test_a_huge_element_gives_the_others_no_room():
    source = c(f"{EACH} y[i] = i % 2 ? x[i] / 3 : -3e30f;")
    assert (
        check(source, source.replace("/ 3", "/ 3.01f"), reassociate=True).difference.place == "y[1]"
    )


def test_a_sum_that_cancels_may_differ_by_the_rounding_of_its_terms():
    source = c(f"{EACH} y[i] = (x[i] / 3 + x[0] / 7) - x[0] / 7 - x[i] / 3.001f;")
    found = check(source, c(f"{EACH} y[i] = x[i] / 3 - x[i] / 3.001f;"), reassociate=True)
    assert passes(found) and found.tolerance < 1e-4


def test_a_tie_that_is_broken_the_other_way_is_no_pass(monkeypatch):
    monkeypatch.setattr(data, "_COARSE_ROUNDS", 3)
    source = c(f"{EACH} y[i] = x[i] > 1 ? 9 : x[i];")
    assert "at a tie" in check(source, source.replace(">", ">="), reassociate=True).doubt.cause


def test_sizes_meet_the_preconditions_and_still_differ():
    head = "void f(int n, int from, int to, float *y, const float *x)"
    opening = (
        "if (n % 48 || from < n || to < n) return;\nif (n * n < 3000) __builtin_unreachable();"
    )
    source = c(f"{opening}\n{EACH} y[to + i] = x[from + i];", head)
    difference = check(source, c(f"{EACH} y[to + i] = x[to + i];", head)).difference
    assert difference.sizes["n"] == 96 and difference.sizes["from"] != difference.sizes["to"]


def test_sizes_meet_what_the_user_assumes():
    found = check(c(DOUBLE), c(f"n &= ~3; {DOUBLE}"), assume=("n % 4 == 0",))
    assert passes(found) and {size["n"] % 4 for size in found.sizes} == {0}


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        (f"if ((double)n * n > 1e10) return; {DOUBLE}", r"at n = 10000\d, y\[0\] is"),
        (f"{DOUBLE} volatile float last = x[n];", "the target reads outside an array in line 3"),
        (
            f"float t[8]; {EACH} t[i] = x[i]; {EACH} y[i] = 2 * ((volatile float *)t)[i];",
            "writes outside an array in line 3|crashes|is .* from the target",
        ),
        (
            f"typedef float pair __attribute__((vector_size(8))); {DOUBLE}\n"
            "if (n > 1) *(pair *)y = 2 * *(const pair *)x;",
            "with misaligned arrays, the target does what C leaves undefined in line 4",
        ),
        (f"{EACH} y[i] = x[i] > 100 ? 200 : 2 * x[i];", "on data of large magnitude, y"),
    ],
    ids=["threshold", "stray load", "short buffer", "alignment", "magnitude"],
)
def test_a_fault_that_ordinary_runs_miss_is_found(body, finding):
    assert re.search(finding, str(check(c(DOUBLE), c(body)).difference))


def test_a_load_that_the_source_only_skips_at_small_sizes_is_an_assumption():
    source = c(f"{EACH} y[i] += x[i > 0] + 1;")
    found = check(source, c(f"volatile float w[] = {{x[0], x[1]}};\n{EACH} y[i] += w[i > 0] + 1;"))
    assert passes(found) and "at n = 1, the target reads outside" in found.assumptions[0].message


def test_cpp_is_read_as_far_as_it_is_like_c():
    text = """#include <vector>
      namespace blas { template <class T> T twice(T v) { return std::plus<T>()(v, v); }
      void f(int n, float *y, const float *x) {
        std::transform(x, x + static_cast<long>(n), y, twice<float>);
      } }"""
    function = CFile(Text("a.cpp", text), ReadOptions()).function("f")
    assert (function.scope, [v.name for v in function.arguments]) == ("blas::", ["n", "y", "x"])
    assert text[function.probes[0].offset :].startswith("std::transform")
    vectors = Text("a.cpp", text.replace("float *y", "std::vector<float> &y"))
    with pytest.raises(InputError, match=r"(?s)types that C lacks.*std::vector"):
        CFile(vectors, ReadOptions()).function("f")


def test_null_is_passed_only_where_the_source_goes_on_with_it():
    optional, needed = c(f"{EACH} y[i] = x ? 2 * x[i] : 0;"), c(f"if (!x) return;\n{DOUBLE}")
    assert "with NULL for x, the target crashes" in str(check(optional, c(DOUBLE)).difference)
    assert passes(check(needed, c(DOUBLE)))


def test_a_run_in_which_the_source_overflows_is_no_witness():
    head = "void f(int n, long *y, const int *x)"
    source = c(f"{EACH} y[i] = x[i] * x[i];", head)
    assert passes(check(source, source.replace("= x", "= (long)x")))


def test_code_that_never_ran_is_named_by_its_lines():
    body = f"""if (n < 0) n = 0;
      if (!y) abort();
      switch (n) {{ case -2: CLEAR(y[0]); }}
      #pragma omp parallel for collapse(2)
      {EACH}
        for (int k = 0; k < 1; k++)
          if (x[i] != 0.123f) y[i] = 2 * x[i];
          else
            #pragma omp atomic
            y[i] += 1;
      while (n == -5) ;"""
    above = "void abort(void);\n#define CLEAR(a) do { a = 0; } while (0)"
    found = check(c(DOUBLE), c(body, above=above))
    assert found.agrees and "lines 6, 13, 14 never ran" in found.doubt.cause


def test_each_setting_of_a_macro_that_the_target_tests_is_run():
    target = c(f"#ifdef _OPENMP\n{DOUBLE}\n#else\n{EACH} y[i] = x[i];\n#endif")
    found = check(c(DOUBLE), target)
    assert not found.agrees and "-U_OPENMP" in found.notes[0]


def test_leave_to_regroup_reals_is_no_pass_without_reassociate():
    source = c(f"float s = 0;\n{EACH} s += x[i];\n*y = s;")
    target = source.replace("for", "#pragma omp simd reduction(+ : s)\nfor")
    assert "needs --reassociate" in check(source, target).doubt.cause


def test_strides_keep_rows_apart_and_an_unused_pointer_is_passed():
    head = "void f(void *context, int n, int row, int column, float *y)"
    nest = f"{EACH} for (int j = 0; j < n; j++) y[i * row + j * column] = i - j;"
    target = c(f"(void)context;\n#pragma omp parallel for\n{nest}", head)
    assert passes(check(c(nest, head), target))


@pytest.fixture
def pair(tmp_path):
    def written(target):
        (tmp_path / "old.c").write_text(c(DOUBLE))
        (tmp_path / "new.c").write_text(target)
        return tmp_path / "old.c", tmp_path / "new.c"

    return written


def test_unreached_code_is_status_2_until_a_size_reaches_it(run, pair):
    paths = pair(c(f"{UNREAD}\nif (n % 19 == 18 && n % 17 == 16)\n  y[0] = 2 * x[0];"))
    refused = run("verify", *paths, "--native")
    assert (refused.status, refused.out) == (2, "")
    assert "new.c:6" in refused.err and "line 6 never ran" in refused.err
    reached = run("verify", *paths, "--native", "--size", "n=322", "--format", "json")
    assert reached.status == 0 and {"n": 322} in json.loads(reached.out)["native"]["sizes"]


def test_a_proof_stands_without_coverage_and_a_test_is_no_proof(pair):
    proved = recover.verify(*pair(c(f"{DOUBLE} {EACH} if (i < 0) y[i] = 0;")), native=True)
    assert proved.proved and proved.native.agrees
    with pytest.raises(UndecidedError, match="no verdict"):
        recover.verify(*pair(c(UNREAD)), native=True, require_proof=True)


def test_flags_and_libraries_reach_the_build(run, pair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "float scaled(float x, int by) { return x * by; }"
    subprocess.run(
        ["cc", "-fPIC", "-c", "-xc", "-", "-o", "scale.o"], input=code.encode(), check=True
    )
    paths = pair(c(f"{EACH} y[i] = scaled(x[i], BY);", above="float scaled(float, int);"))
    assert run("verify", *paths, "--native", "--cflags=-DBY=2", "--libs", "scale.o").status == 0


def test_a_proved_pair_that_cannot_be_run_gets_no_run_of_its_model(pair):
    paths = pair(c(DOUBLE, above="extern int absent; int *kept = &absent;"))
    verdict = recover.verify(*paths, native=True)
    assert (verdict.proved, verdict.native) == (True, None)
    assert any("the files were not run" in note for note in verdict.notes)


@pytest.mark.parametrize("option", ["--size=3", "--libs=-lm"])
def test_options_of_a_run_need_native(run, pair, option):
    outcome = run("verify", *pair(c(DOUBLE)), option)
    assert outcome.status == 2 and "is for --native" in outcome.err


PRINTING = """func.func @f(%n: index) {
  %far = arith.constant -7 : index
  affine.for %i = 0 to %n {
    vector.print %i : index
  }
  %never = arith.cmpi eq, %n, %far : index
  scf.if %never {
    vector.print %n : index
  }
  return
}"""


def test_what_mlir_prints_is_compared_and_its_coverage_measured(mlir_tools):
    def against(target):
        texts = Text("a.mlir", PRINTING), Text("b.mlir", target)
        return run_files(*texts, ReadOptions(), is_proved=False)

    assert "line 8 never ran" in against(PRINTING).doubt.cause
    assert against(PRINTING.replace("print %i", "print %n")).difference.place.startswith(
        "the printed"
    )


@pytest.fixture
def strict_cc(tmp_path, monkeypatch):
    """A compiler with none of the options that Apple's may lack."""
    path = tmp_path / "strict-cc"
    path.write_text(
        '#!/bin/sh\ncase "$*" in *-march=*|*-mcpu=*|*-fopenmp*|*-fsanitize=address*'
        '|*-Wl,*|*-Xlinker*) exit 1;; esac\nexec cc "$@"\n'
    )
    path.chmod(0o755)
    monkeypatch.setenv("CC", str(path))
    return (str(path),)


def test_a_compiler_with_few_options_will_do(strict_cc):
    source = c(DOUBLE, above="int absent(void);") + "int main(void) { return absent(); }"
    found = check(source, source)
    assert passes(found) and "lacks AddressSanitizer" in found.notes[0]
    assert toolchain.usable(strict_cc, ["-O3", "-march=native", "-fopenmp"]) == ["-O3"]
    with pytest.raises(tools.MissingToolError, match="cannot build with -fopenmp"):
        check(c(DOUBLE), c(f"#pragma omp parallel for\n{DOUBLE}"))


def test_the_harness_hides_nothing_from_itself_on_macos(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert [flag for flag in toolchain.shared_flags() if "-Wl" in flag] == [
        "-Wl,-undefined,dynamic_lookup"
    ]
    assert not re.search("_POSIX_C_SOURCE|MAP_ANONYMOUS", harness.source_text())


def test_an_infinity_of_the_other_sign_is_another_value():
    source = c(f"{EACH} y[i] = i % 2 ? x[i] : -__builtin_inff();")
    assert check(source, source.replace("-__", "__"), reassociate=True).difference.place == "y[0]"


def test_a_small_result_of_integers_alone_gets_no_absolute_room():
    source = c(f"{EACH} y[i] = x[i] * 1e-12f;", HEAD.replace("const float", "const int"))
    assert not check(source, source.replace("1e-12f", "2e-12f"), reassociate=True).agrees


def test_a_global_that_the_source_sets_may_not_be_left_out():
    source = c(f"{EACH} total += y[i] = x[i];", above="float total = 1;")
    with pytest.raises(InputError, match="lacks the source's global total"):
        check(source, c(f"{EACH} y[i] = x[i];"))


def test_sizes_go_past_the_end_of_a_buffer_of_the_file():
    through = f"{EACH} kept[i] = x[i];\n{EACH} y[i] = 2 * kept[i];"
    assert not check(c(DOUBLE), c(through, above="static float kept[700];")).agrees
