"""PyDSL's kernels in the IR: as lowered they run as PyDSL's do, and are judged as a whole."""

import operator
from itertools import product

import pytest

import recover
from recover.frontends.pydsl.lowering import lower
from recover.ir.interpreter.halts import Trap
from recover.ir.interpreter.machine import Machine
from recover.ir.interpreter.state import Inputs
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError, Text
from tests.pydsl_kernels import MEANINGS, pydsl

ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def run(text, first=(0, 0, 0, 0), **sizes):
    module = lower(text, ReadOptions())
    kernel = module.functions["k"]
    keys = {var: var.name for var in kernel.arguments}
    return Machine(module, kernel, keys).run(Inputs(sizes, lambda _, at, __: first[at]))


@pytest.mark.parametrize("case", MEANINGS)
def test_the_interpreter_computes_what_pydsl_does(case):
    element, body, before, after = MEANINGS[case]
    outcome = run(pydsl(body, f"A: MemRef[{element}, 4]"), before)
    assert outcome.halt is None
    cells, size = (
        outcome.memory["A"].cells,
        8 if element == "F64" else int(element[-2:].strip("t")) // 8,
    )
    found = [cells.get(k * size, before[k]) for k in range(4)]
    assert found == pytest.approx(after, rel=0, abs=0, nan_ok=True)


@pytest.mark.parametrize("sign", ORDERS)
@pytest.mark.parametrize("sides", [("i - 2", "n - 1"), ("i", "n - 1"), ("i - 2", "n")])
def test_indices_are_compared_without_a_sign(sign, sides):
    body = (
        f"for i in arange(m, m + 1):\n A[0] = 0\ni = m\nreturn UInt32({sides[0]} {sign} {sides[1]})"
    )
    text = pydsl(body, "n: Index, m: Index, A: MemRef[F32, 4]", returns=" -> UInt32")
    for i, n in product(range(4), range(3)):
        values = {"i": i, "i - 2": i - 2, "n": n, "n - 1": n - 1}
        expected = ORDERS[sign](*(values[side] % 2**64 for side in sides))
        assert run(text, n=n, m=i).results == (expected,)


@pytest.mark.parametrize(
    "body",
    [
        "for i in arange(4):\n A[i] = A[i + 1] if i < 3 else F32(0)",
        "t = alloc((1,), F32)\ndealloc(t)\nfor i in arange(4):\n t[0] = A[i]",
    ],
    ids=["both arms are computed", "a freed buffer"],
)
def test_what_goes_wrong_in_pydsl_is_a_trap(body):
    assert isinstance(run(pydsl(body, "A: MemRef[F32, 4]")).halt, Trap)


SUM = """
    t = alloca((1,), F32)
    t[0] = 0
    for i in arange(n):
        t[0] = t[0] + A[i]
        B[i] = A[i]
    return t[0]
"""


@pytest.mark.parametrize(
    ("old", "new", "is_legal"),
    [
        ("B[i] = A[i]", "x = A[i]\n        B[i] = x", True),
        ("        B[i] = A[i]", "    for j in arange(n):\n        B[j] = A[j]", True),
        ("return t[0]", "return t[0] * 2", False),
        ("t[0] = 0", "t[0] = 1", False),
        ("    t[0] = 0", "    B[n] = 0\n    t[0] = 0", False),
    ],
)
def test_a_verdict_is_about_the_whole_kernel(old, new, is_legal):
    source, target = (pydsl(body, returns=" -> F32") for body in (SUM, SUM.replace(old, new)))
    assert recover.verify(source, target).legal is is_legal


def test_a_buffer_that_is_returned_is_compared():
    body = "out = alloc((n,), F32)\nfor i in arange(n):\n out[i] = A[i]\nreturn out"
    source, backwards, wrong = (
        pydsl(each, returns=" -> MemRef[F32, DYNAMIC]")
        for each in (body, body.replace("[i]", "[n - 1 - i]"), body.replace("A[i]", "B[i]"))
    )
    assert recover.verify(source, backwards).legal
    with pytest.raises(recover.RecoverError, match="no verdict"):
        recover.verify(source, wrong)


def test_two_kernels_of_one_name_are_refused():
    content = pydsl("for i in arange(n):\n A[i] = 0").content
    with pytest.raises(InputError, match="a second kernel is called k"):
        lower(Text("k.py", content + content[content.index("@compile") :]), ReadOptions())
