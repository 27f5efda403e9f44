"""SCoP detection, and what extraction takes from the code around a region."""

import pytest

from recover.ir.extract.detect import outline
from recover.ir.extract.model import Model, Scope
from recover.ir.printer import as_c
from tests.ir.functions import lowered

pytestmark = pytest.mark.usefixtures("cc")

LOOP = "for (int i = 0; i < n; i++)"
TOP = "struct two { double *u, *v; }; void elsewhere(void); double *any(double *); int size;"


def outlined(body, top="", scope=Scope.AS_WRITTEN):
    head = "void f(int n, int m, int k, double *a, double *b)"
    return outline(*lowered(f"{TOP}{top}\n{head} {{\n{body}\n}}"), scope)


def part(region, before="", after="", top=""):
    [found] = outlined(f"{before}\n#pragma scop\n{region}\n#pragma endscop\n{after}", top).parts
    return found


def shape(found):
    return [len(each.statements) if isinstance(each, Model) else "left" for each in found.parts]


def test_a_body_is_cut_into_the_longest_runs_that_can_be_read():
    nest, unread = f"{LOOP} a[i] = 1;", "while (a[0] > 0) a[0]--;"
    body = f"{nest} b[0] = 2; {nest} elsewhere(); b[1] = 2; {nest} {unread} if (k) {{ {nest} }}"
    assert shape(outlined(body)) == [3, 1, "left", 1]
    assert shape(outlined(body, scope=Scope.WHOLE)) == [3, 2, "left", 1, 1]


def test_a_helper_with_loops_is_inlined_only_in_a_wider_scope():
    top, body = f"static void clear(int n, double *a) {{ {LOOP} a[i] = 0; }}", "clear(n - 1, b);"
    assert shape(outlined(body, top)) == ["left"]
    [model] = outlined(body, top, Scope.INLINED).parts
    assert model.scop.stages[0].flat.statements[0].domain.text(["i"]) == "0 <= i <= n-2"
    assert list(model.arrays) == ["b"]


@pytest.mark.parametrize(
    ("before", "holding", "failing"),
    [
        ("assert(n % 4 == 0);", {"n": 8}, {"n": 6}),
        ("if (n < 3 || m > n) return;", {"n": 5, "m": 5}, {"n": 5, "m": 6}),
        ("n = 2 * m;", {"n": 4, "m": 2}, {"n": 5, "m": 2}),
        ("int h = m + 1; n = 2 * h;", {"n": 6, "m": 2}, {"n": 4, "m": 2}),
    ],
)
def test_what_precedes_a_region_gives_facts(before, holding, failing):
    facts = part(f"{LOOP} a[i] = 0;", before).facts
    assert (facts.contains((), holding), facts.contains((), failing)) == (True, False)


@pytest.mark.parametrize(
    "before",
    [
        "assert(n % 4 == 0); n--;",
        "if (k) assert(n % 4 == 0);",
        "n = 8; while (k--) n++;",
        "int *p = &n; n = 8; *p = k;",
        "n = size; elsewhere(); assert(size == 8);",
        "if (k) goto on; n = 8; on:;",
    ],
)
def test_what_may_no_longer_hold_is_no_fact(before):
    model = part(f"{LOOP} a[i] = 0;", before)
    assert model.facts.contains((), dict.fromkeys(model.parameters, 5))


@pytest.mark.parametrize(
    ("before", "region"),
    [
        ("if (k) b = a;", "a[i] = b[i + 1];"),
        ("struct two s; s.u = b; s.v = b + 1;", "s.u[i] = s.v[i];"),
        ("struct two s, t; s.u = a; t = s;", "t.u[i] = a[i + 1];"),
        ("struct two s = {a, a}, *p = k ? &s : 0;", "p->u[i] = p->v[i + 1];"),
        ("double *p = b, *q = b; while (k--) { p = q; q = a; }", "p[i] = a[i + 1];"),
        ("double *p = b; while (m--) { p = a; if (k) break; p = b; }", "p[i] = a[i + 1];"),
        ("double *p = same(a);", "p[i] = a[i + 1];"),
    ],
)
def test_names_that_the_function_makes_overlap_are_refused(before, region):
    top = "static double *same(double *p) { return p; }"
    assert "may be the same memory" in part(f"{LOOP} {region}", before, top=top).error.cause


@pytest.mark.parametrize(
    "before",
    [
        "while (k--) { double *t = a; a = b; b = t; }",
        "double *p = k ? a : b; p[0] = 1;",
        "b = any(a);",
    ],
)
def test_names_that_may_stay_apart_are_assumed_to(before):
    assumptions = part(f"{LOOP} a[i] = b[i];", before).scop.assumptions
    assert list(map(str, assumptions)) == ["a and b do not overlap"]


@pytest.mark.parametrize(
    "region",
    [
        f"{LOOP} {{ *q = 0; q += m; *p += 1; }}",
        "for (int i = 0; i < m; i++) { a[i] = 0; *p -= 1; }",
    ],
)
def test_a_size_that_changes_through_an_earlier_pointer_is_no_parameter(region):
    assert not isinstance(part(region, "int *p = &m; double *q = a;"), Model)


def test_an_index_that_is_read_through_an_earlier_pointer_stays_in_memory():
    model = part(f"{LOOP} {{ m = i; a[m] = *p; }}", "int *p = &m;")
    assert [as_c(each.node) for each in model.statements.values()] == ["m = i;", "a[m] = m;"]


@pytest.mark.parametrize(
    ("after", "dead"),
    [("", {"t"}), ("t = 1; a[0] = t;", {"t"}), ("if (k) t = 1; a[0] = t;", set())],
)
def test_a_variable_is_dead_if_no_path_reads_it(after, dead):
    model = part(f"{LOOP} {{ t = a[i]; b[i] = t; }}", "double t;", after)
    assert model.scop.variables.dead == dead


def test_storage_is_not_used_after_its_block():
    region = "double *p; { double t[4]; p = t; p[0] = 1; } a[0] = p[0];"
    assert "t is used after its storage has ended" in part(region).error.cause


@pytest.mark.parametrize(("other", "is_risky"), [("a[i + 1]", True), ("b[i + 1]", False)])
def test_a_local_restrict_pointer_is_held_to_its_promise(other, is_risky):
    found = outlined(f"double *restrict p = a; {LOOP} p[i] = {other};")
    assert bool(found.risks) == is_risky


def test_free_strides_are_assumed_apart_only_where_no_code_is_written():
    body = f"{LOOP} for (int j = 0; j < n; j++) a[i * m + j * k] = 0;"
    narrow, whole = (outlined(body, scope=s).models[0] for s in (Scope.AS_WRITTEN, Scope.WHOLE))
    assert narrow.scop.computations[0].accesses[0].subscripts == (None,)
    assumed = "the strides k and m give each element of a its own place"
    assert list(map(str, whole.scop.assumptions)) == [assumed]
    [bounded] = outlined(body.replace("j < n", "j < k"), scope=Scope.WHOLE).models
    assert not bounded.arrays["a"].strides


def test_a_pointer_from_before_a_parallel_loop_does_not_lead_to_a_private_copy():
    loop = f"\n#pragma omp parallel for private(t)\n{LOOP} {{ q[0] = a[i]; b[i] = q[0]; }}"
    [doubt] = part(f"double *q = t; {loop}", "double t[1];").scop.doubts
    assert "q leads to t itself" in doubt.cause
    within = loop.replace("{ q[0]", "{ double *q = t; q[0]")
    assert not part(within, "double t[1];").scop.doubts


def test_a_thread_local_index_is_not_substituted_into_other_threads():
    region = f"own = 5;\n#pragma omp parallel for\n{LOOP} a[i + own] = 0;"
    assert part(region, top="_Thread_local int own;").scop.variables.thread_local == {"own"}


def test_a_saved_test_is_new_in_each_iteration():
    model = part(f"{LOOP} if (a[i] > 0) for (int j = 0; j < m; j++) a[i] -= b[j];")
    assert model.scop.variables.locals == (("holds", 1, {"S1", "S2"}),)
