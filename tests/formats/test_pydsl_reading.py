"""What is read of a PyDSL file, and what is refused."""

import pytest

import recover
from recover.api import notations
from recover.api.inputs import load_kernel, load_kernels
from recover.poly.scop.variables import Local
from recover.support.errors import InputError, LimitError, Text
from tests.pydsl_kernels import IMPORTS, VECTORS, pydsl

COPY = "for i in arange(n):\n A[i] = B[i]"
SCHEDULE = "parameters: n\nS1(i): [0 i 0] : 0 <= i < n"


def edited(text, old, new):
    assert old in text.content
    return Text(text.name, text.content.replace(old, new))


def test_the_file_is_never_run(tmp_path):
    trace = tmp_path / "ran"
    before = f"import no_such_module\nopen({str(trace)!r}, 'w')"
    assert str(recover.read(pydsl(COPY, before=before))) == SCHEDULE
    assert not trace.exists()


@pytest.mark.parametrize(
    "before",
    [
        '"""\n#include <math.h>\nvoid f() { for (;;) {} }\nfunc.func @f() {}\n<OpenScop>\n"""',
        "# affine.for, as in transform.sequence\nFILES = 'data/*'",
        "NOTE = 'it’s “quoted”'",
        '"""An example:\n\n>>> k(3)"""',
    ],
)
def test_comments_and_strings_do_not_change_the_notation(before):
    text = pydsl(COPY)
    assert str(recover.read(Text("k.py", f"{before}\n{text.content}"))) == SCHEDULE


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (f"/* From:\n{pydsl(COPY).content}*/\nvoid k() {{}}", "c"),
        ("// from pydsl import arith\nfunc.func @k() {}", "mlir"),
    ],
)
def test_python_in_a_comment_is_not_the_notation(content, name):
    assert notations.detect(Text("k", content)).name == name


@pytest.mark.parametrize(
    "change",
    [
        lambda s: "\ufeff" + s.replace("\n", "\r\n"),
        lambda s: f"Our kernel\n```python\n{s}```\n",
        lambda s: s.replace("arange(n)", "arange(n\xa0− 0)"),
        lambda s: "import pydsl.affine\n" + s.replace("in arange", "in pydsl.affine.affine_range"),
        lambda s: s.replace("@compile()\n", "") + "fast = compile(globals())(k)\n",
    ],
)
def test_other_spellings(change):
    assert str(recover.read(Text("k.py", change(pydsl(COPY).content)))) == SCHEDULE


def test_types_and_sizes_are_followed_through_the_file():
    before = "M, N = 2, 3\nReal = F64\nGrid = MemRefFactory((M * N, DYNAMIC), Real)"
    kernel = load_kernel(
        pydsl("for i in arange(N):\n A[i, 0] = x", "A: Grid, x: 'F32'", before=before)
    )
    assert [(a.name, a.element, len(a.extents)) for a in kernel.arrays] == [
        ("A", "double", 2),
        ("x", "float", 0),
    ]
    assert kernel.arrays[0].extents[0].constant == 6
    assert str(kernel.schedule) == "S1(i): [0 i 0] : 0 <= i <= 2"


def test_a_kernel_is_picked_by_name_or_by_number():
    second = f"class Module:\n def other({VECTORS}):\n  for i in arange(1, n):\n   B[i] = 0\n"
    text = Text("k.py", pydsl(COPY).content + "@compile()\n" + second)
    assert [kernel.name for kernel in load_kernels(text)] == ["k", "other"]
    for options in (recover.ReadOptions(function="other"), recover.ReadOptions(scop=2)):
        assert load_kernel(text, options).name == "other"
    with pytest.raises(InputError, match="there is no kernel j; it has k and other"):
        load_kernel(text, recover.ReadOptions(function="j"))


def test_only_what_the_caller_cannot_see_is_dead():
    body = """
        out = alloc((n,), F32)
        once = alloca((1,), F32)
        once[0] = 1
        for i in arange(n):
            each = alloca((1,), F32)
            each[0] = A[i]
            old = B[i]
            B[i] = each[0]
            out[i] = old + once[0]
        return out
    """
    kernel = load_kernel(pydsl(body, returns=" -> MemRef[F32, DYNAMIC]"))
    assert kernel.dead == {"once", "each", "old"}
    assert [local for local in kernel.variables.locals if local.depth] == [
        Local("each", 1, frozenset({"S2", "S3", "S4", "S5"})),
        Local("old", 1, frozenset({"S3", "S5"})),
    ]
    assert [str(a) for a in kernel.assumptions] == ["A and B do not overlap"]


@pytest.mark.parametrize(
    ("test", "instances"),
    [
        ("iset(i - 1 < 2)", [0, 1, 2]),
        ("i - 1 < 2", [1, 2]),
        ("i != 1 and not i > n - 2", [0, 2, 3]),
    ],
)
def test_an_affine_test_is_part_of_the_domain(test, instances):
    (statement,) = recover.read(pydsl(f"for i in arange(n):\n if {test}:\n  A[i] = 0"))
    assert [i for i in range(-2, 9) if statement.domain.contains([i], {"n": 5})] == instances


def test_a_subscript_that_is_not_affine_may_be_any_element():
    (store,) = load_kernel(pydsl("for i in arange(n):\n A[i * i] = 0")).computations[0].accesses
    assert store.subscripts == (None,)


LOOP = "for i in arange(n):\n "
REFUSED = [
    (LOOP + "for j in arange(i * i):\n  A[j] = 0", "i * i", "is not affine"),
    (LOOP + "A[i, i] = 0", "A[i, i] = 0", "one subscript for each"),
    (LOOP + "A[i] = B[0:2]", "0:2", "slices are not read"),
    (LOOP + "A[i] = B", "A[i] = B", "a whole memref"),
    (LOOP + "A[i] = B[i] ** 2", "B[i] ** 2", "use pydsl.math.pow"),
    (LOOP + "A[i] = i * B[i]", "i * B[i]", "does not convert F32 to Index"),
    (LOOP + "A[i] = SInt32(i)", "SInt32(i)", "does not convert Index to SInt32"),
    (LOOP + "A[i] = UInt8(256)", "UInt8(256)", "not a value of UInt8"),
    (LOOP + "A[i] = 1 if B[i] > 0 else 2", "1 if B[i] > 0 else 2", "as in F32"),
    (LOOP + "A[i] = F32(1 == 2)", "1 == 2", "not read on plain numbers"),
    (LOOP + "A[i] = 1 / 0", "1 / 0", "division by zero"),
    (LOOP + "A[i] = max(A[i], 0)", "max(A[i], 0)", "use those of pydsl.arith"),
    (LOOP + "A[i] = arith.vadd(A[i], 0)", "arith.vadd(A[i], 0)", "write out what it computes"),
    (LOOP + "é = 1; A[i] = unknown", "unknown", "not defined in this file"),
    (LOOP + "t = alloca((1,), F32); dealloc(t)", "dealloc(t)", "makes with alloc"),
    (LOOP + "t = alloca((i,), F32)", "t = alloca((i,), F32)", "a size that stays the same"),
    (LOOP + "break", "break", "`break` is not read"),
    (LOOP + "return", "return", "a last `return`"),
    (LOOP + "for j in range(n):\n  A[j] = 0", "for j in range(n):", "for i in arange"),
    (LOOP + "for j in arange(n, 0, -1):\n  A[j] = 0", "for j in arange(n, 0, -1):", "positive"),
    (LOOP + "for j in arange(max(n, 2)):\n  A[j] = 0", "max(n, 2)", "whole lower bound"),
    ("s: F32 = 0\n" + LOOP + "s = s + A[i]\n B[i] = s", "s = s + A[i]", "does not carry s"),
    ("s: F32 = 0\n" + LOOP + "if A[i] > 0:\n  s = A[i]\n B[i] = s", "if A[i] > 0:", "carry s"),
    (LOOP + "last = A[i]\nB[0] = last", "last", "a loop that has ended"),
    (LOOP + "if i > 0:\n  x = A[i]\n B[i] = x", "x", "both branches"),
    ("decorate_next(tag('a'))\ndecorate_next(tag('b'))\n" + COPY, "decorate_next(tag('a'))", "one"),
    ("'@tag(('\n" + COPY, "'@tag(('", "is a directive"),
]


@pytest.mark.parametrize(("body", "construct", "cause"), REFUSED)
def test_a_refusal_points_at_the_construct(body, construct, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        recover.read(pydsl(body))
    place = refusal.value.location
    assert place.text[place.column - 1 :][: place.width] == construct


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ("N = 4\nN = 5", "assign it once"),
        ("if True:\n N = 4", "assign it once"),
        ("N = 4\ndef grow():\n global N\n N = 5", "assign it once"),
        ("N = int(input())", "only running the file"),
        ("N = M\nM = N", "nest deeper"),
        ("N = 9 ** 9 ** 9", "larger than the limit"),
        ("N = 4\nfrom numpy import *", "may bind any name"),
        ("N = 4\nfrom numpy import arange", "there is no kernel"),
    ],
)
def test_a_name_that_only_a_run_would_tell_is_refused(before, cause):
    with pytest.raises(InputError, match=cause):
        recover.read(pydsl("for i in arange(N):\n A[i] = 0", before=before))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("@compile()", "@compile({'F32': F64})", "another meaning"),
        ("@compile()", "@compile(**settings)", "may hold a transform_seq"),
        ("@compile()", "@compile()\n@rewritten", "may change the kernel"),
        ("n: Index", "n", "needs a type"),
        ("A: MemRef[F32, DYNAMIC]", "A: MemRef[F16, 4]", "`F16` is not read"),
        ("A: MemRef[F32, DYNAMIC]", "A: MemRefFactory((4,), F32, strides=(0,))", "strides"),
        ("arange(n):", "arange(n)", "cannot parse this: expected ':'"),
        ("B[i]", "B[i]\0", "cannot parse this"),
    ],
)
def test_bad_files(old, new, cause):
    with pytest.raises(InputError, match=cause):
        recover.read(edited(pydsl(COPY), old, new))


@pytest.mark.parametrize(
    "text",
    [
        pydsl(LOOP + "A[i] = " + "-" * 5000 + "B[i]"),
        pydsl(LOOP + "A[i] = " + " + ".join(["B[i]"] * 200)),
        pydsl(LOOP + "A[i] = " + " + ".join(["B[i]"] * 50_000)),
        pydsl(LOOP + "A[i] = F32(" + " and ".join(["B[i] > 0"] * 5000) + ")"),
        pydsl(
            "".join(" " * k + "for i in arange(n):\n" for k in range(70)) + " " * 70 + "A[0] = 0"
        ),
        Text("k.py", IMPORTS + "x = 1\n" * 200_000),
    ],
    ids=["signs", "sum", "long sum", "chain", "loops", "lines"],
)
def test_huge_input_is_past_a_limit(text):
    with pytest.raises(LimitError):
        recover.read(text)


def test_a_statement_that_doubles_at_every_line_is_cut_into_several():
    squares = pydsl(LOOP + "x = A[i]\n" + " x = x * x\n" * 40 + " A[i] = x")
    assert 1 < len(load_kernel(squares).computations) < 40
