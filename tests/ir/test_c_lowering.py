"""C is lowered to what it means, and whatever is not understood stays as an `Opaque`."""

import pytest

import recover
from recover.frontends.c.lowering import lower
from recover.ir import nodes as ir, walk
from recover.ir.printer import show
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError, Text
from recover.system import tools

pytestmark = pytest.mark.usefixtures("cc")

LOOP = "for (int i = 0; i < n; i++) a[i] = b[i];"
MAPS = "map(tofrom: a[0:n]) map(to: b[0:n])"


def function(body, top="", **options):
    text = f"{top}\nvoid f(int n, double a[n], double b[n], double s) {{\n{body}\n}}\n"
    return lower(Text("f.c", text), ReadOptions(**options)).functions["f"]


def nodes(lowered, kind):
    return [node for node in walk.statements(lowered.body) if isinstance(node, kind)]


def listing(body, top=""):
    return " ".join(show(function(body, top).body).split())


def marks(body):
    lowered = function(body)
    assert not nodes(lowered, ir.Opaque)
    lines = (line.strip() for line in show(lowered).splitlines())
    return [line for line in lines if line.startswith(("parallel", "vectorize", "unroll"))]


@pytest.mark.parametrize(
    ("top", "body", "expected"),
    [
        ("", "a[n++] = s;", "value = n, n += 1, a[value] = s;"),
        ("", "s = a[1] = 2;", "value = 2, a[1] = value, s = value;"),
        ("", "n && (s = 1);", "if (n) { s = 1; }"),
        ("", "do { s = 1; } while (0);", "{ s = 1; }"),
        ("", "n = n < 3 ? n : 3;", "n = min(n, 3);"),
        ("", "n = sizeof(short[3]) << 1;", "n = 12;"),
        ("#define N 8", "n = N + 1;", "n = N + 1;"),
        ("#include <assert.h>", "assert(n > 0);", "assert(n > 0);"),
        ("", "if (n % 4) __builtin_unreachable();", "assert(!(n % 4));"),
        ("", "{ int n = 1; s = n; } s = n;", "{ int n; n = 1; s = n; } s = n';"),
        (
            "",
            "switch (n) { case 1: case 2: s = 1; break; default: s = 2; }",
            "{ if (n == 1 || n == 2) { s = 1; } else { s = 2; } }",
        ),
    ],
)
def test_effects_become_statements_in_their_order(top, body, expected):
    assert listing(body, top) == expected


def test_structs_are_laid_out_as_the_compiler_does():
    records = [
        "struct { char c; double x; short h[3]; }",
        "struct { char c; long x; } __attribute__((packed))",
        "struct { int b : 3; int c : 30; char x; }",
        "struct { char c; _Alignas(32) float x; }",
        "struct { char c; union { short h; double x; }; }",
        "union { char c[9]; int x; }",
    ]
    top = "".join(f"{record} r{k};\n" for k, record in enumerate(records))
    lowered = function("".join(f"s = r{k}.x;" for k in range(len(records))), top)
    types = [var.type for var in walk.variables(lowered.body) if var.name != "s"]
    claims = "".join(
        f'_Static_assert(sizeof r{k} == {record.size}, "");'
        f'_Static_assert(__builtin_offsetof(__typeof__(r{k}), x) == {record.fields["x"][2]}, "");'
        for k, record in enumerate(types)
    )
    assert len(types) == len(records)
    tools.run([*tools.c_compiler(), "-fsyntax-only", "-x", "c", "-"], "cc", stdin=top + claims)


def test_a_struct_may_point_to_a_function_on_one_that_holds_it():
    top = """struct whole; struct part { int x; void (*run)(struct whole *); } p;
             struct whole { struct part first; } w;"""
    assert listing("p.x = 1; w.first.x = 2;", top) == "p.x = 1; w.first.x = 2;"
    assert nodes(function("l.x = 1;", "struct loop { int x; struct loop l; } l;"), ir.Opaque)


@pytest.mark.parametrize(
    ("top", "body", "cause"),
    [
        ("", '__asm__("nop");', "assembly is not read"),
        ("", "goto end; end: s = 1;", "'goto' are not read"),
        ("void (*g)(void);", "g();", "g is a pointer"),
        ("", "s = _mm_cvtsd_f64(s);", "is not among those that recover knows"),
        ("", "switch (n) { case 1: s = 1; case 2: s++; }", "each case ends in its only 'break'"),
        ("", "#pragma acc kernels\n" + LOOP, "it is not known"),
        ("", "double t __attribute__((cleanup(f))) = 1;", "the attribute cleanup of t"),
    ],
)
def test_what_is_not_understood_is_opaque_at_its_line(top, body, cause):
    first = nodes(function(body, top), ir.Opaque)[0]
    assert cause in first.cause
    assert first.span.locate().line == 3


def test_a_digest_follows_definitions_and_not_the_names_of_variables():
    def digest(top, name="t"):
        body = f'int {name} = 0; printf("%d %d", {name}, K);'
        return nodes(function(body, top), ir.Opaque)[0].digest

    assert digest("enum { K = 4 };") == digest("enum { K = 2 * 2 };", "other")
    assert digest("enum { K = 4 };") != digest("enum { K = 5 };")


@pytest.mark.parametrize(
    ("top", "cflags"),
    [
        ('#pragma GCC optimize("fast-math")', ()),
        ('__attribute__((optimize("Ofast")))', ()),
        ("#pragma STDC FP_CONTRACT ON", ()),
        ("", ("-fassociative-math",)),
    ],
)
def test_permission_to_regroup_reals_is_noted(top, cflags):
    assert any(each.reassociates for each in function(LOOP, top, cflags=cflags).licences)
    assert not function(LOOP, '#pragma GCC optimize("O3")').licences


@pytest.mark.parametrize(
    ("pragma", "expected"),
    [
        ("omp parallel for schedule(dynamic, 4)", "parallel private(i)"),
        ("omp parallel for simd", "parallel vectorize private(i)"),
        ("omp parallel for if(n > 64)", "parallel private(i) if(condition)"),
        ("omp parallel for num_threads(1)", "parallel private(i) if(0)"),
        ("omp parallel for simd if(parallel: n > 64)", "parallel vectorize private(i)"),
        ("omp parallel for reduction(-: s)", "parallel private(i) reduction(+: s)"),
        ("omp simd safelen(4)", "vectorize private(i) safelen(4)"),
        ("omp parallel for simd safelen(4)", "parallel vectorize private(i)"),
        (f"omp target parallel for {MAPS}", "parallel private(i)"),
        (f"omp target teams distribute parallel for {MAPS}", "parallel private(i)"),
        ("omp teams distribute parallel for if(n > 64)", "parallel private(i)"),
        ("omp teams\n#pragma omp distribute", "parallel private(i)"),
        ("GCC ivdep", "vectorize"),
        ("GCC unroll 4", "unroll(4)"),
    ],
)
def test_a_condition_or_a_safe_length_stays_only_if_it_bounds_all_concurrency(pragma, expected):
    assert marks(f"#pragma {pragma}\n{LOOP}") == [expected]


def test_each_collapsed_loop_is_concurrent():
    body = f"#pragma omp parallel for collapse(2)\nfor (int j = 0; j < n; j++) {{ {LOOP} }}"
    assert [line.split()[0] for line in marks(body)] == ["parallel", "parallel"]


def team(*clauses):
    loops = "".join(f"#pragma omp for {clause}\n{LOOP}\n" for clause in clauses)
    return f"#pragma omp parallel\n{{\n{loops}}}"


@pytest.mark.parametrize(
    ("clauses", "together"),
    [(("", ""), []), (("", "nowait"), []), (("nowait", "", ""), [2]), (("nowait",) * 3, [3])],
)
def test_loops_with_no_barrier_between_them_run_together(clauses, together):
    assert len(marks(team(*clauses))) == len(clauses)
    assert [len(node.body) for node in nodes(function(team(*clauses)), ir.Together)] == together


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"#pragma omp target\n{LOOP}", "no map clause delivers what"),
        (f"#pragma omp target map(to: a[0:n], b[0:n])\n{LOOP}", "writes to a is lost"),
        (f"#pragma omp target map(from: a[0:n], b[0:n])\n{LOOP}", "does not deliver b"),
        (f"#pragma omp target {MAPS} nowait\n{LOOP}", "its clause nowait is not read"),
        ("#pragma omp target\ns = 1;", "writes to s is lost"),
        (f"#pragma omp for\n{LOOP}", "no 'omp parallel' that is read starts its threads"),
        (f"#pragma omp parallel\n{LOOP}", "do more than share loops"),
        (f"#pragma omp simd safelen(n)\n{LOOP}", "needs a positive constant"),
        (f"#pragma omp parallel for if(n++)\n{LOOP}", "has a call or an effect"),
        (f"#pragma omp parallel for ordered\n{LOOP}", "its clause ordered is not read"),
        ("#pragma omp simd\nfor (int i = 0; i < n; i++) a[i++] = 0;", "may change the counter i"),
        (team("nowait schedule(static)", "schedule(static)"), "between static schedules"),
    ],
)
def test_openmp_that_is_not_understood_stops_a_proof(body, cause):
    marker = nodes(function(body), ir.Opaque)[0]
    assert cause in marker.cause
    assert marker.is_concurrent


def test_a_section_that_may_be_too_short_is_an_assumption():
    pragma = "#pragma omp target map(tofrom: a[0:n - 1]) map(to: b[0:n])"
    [licence] = function(f"{pragma}\n{LOOP}").licences
    assert licence.condition == "the section a[0: n - 1] holds all that is used of a"


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("C++", "#include <vector>\nvoid f(std::vector<int> &v) { for (auto &x : v) x = 0; }"),
        ("C++", "template <typename T> void f(T *a) { for (int i = 0; i < 4; i++) a[i] = 0; }"),
        ("CUDA", "__global__ void f(float *a) { a[threadIdx.x] = 0; }"),
        ("Fortran", "subroutine f(n, a)\n  do i = 1, n\n    a(i) = 0\n  end do\nend subroutine\n"),
    ],
)
def test_other_languages_are_named(language, text):
    with pytest.raises(InputError) as caught:
        recover.read(Text("f", text))
    assert caught.value.cause.startswith(f"this is {language}, which recover does not read")


def test_c_that_is_ready_for_cplusplus_is_c():
    top = '#ifdef __cplusplus\nextern "C"\n#endif\n/* template <class T> */'
    assert len(nodes(function(LOOP, top), ir.Loop)) == 1
