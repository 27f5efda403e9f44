"""What pet, CLooG, PPCG and isl's own programs read and write."""

import re
from pathlib import Path

import islpy as isl
import pytest

import recover
from recover import InputError
from recover.api.inputs import load_kernel
from recover.poly.workspace import Workspace

SAMPLES = Path(__file__).parent.parent.parent / "schedules"
PET, CLOOG = ((SAMPLES / name).read_text() for name in ("prefix.pet", "smooth.cloog"))
MAPPED = """\
domain: "[n] -> { S[i] : 0 <= i < n }"
child:
  extension: "{ [] -> to_device[] }"
  child:
    context: "[n, t0] -> { [] : 0 <= t0 <= 31 }"
    child:
      sequence:
      - filter: "{ to_device[] }"
      - filter: "[t0] -> { S[i] : (i - t0) mod 32 = 0 }"
        child:
          schedule: "[{ S[i] -> [(floor(i/32))] }, { S[i] -> [(i)] }]"
"""


def test_pet_gives_the_schedule_and_the_accesses():
    assert str(recover.read(PET)["S_0"]) == "S_0(i): [0 i 0] : 1 <= i < n"
    [violation] = recover.verify(PET, script="Reverse([S_0], 1)").violations
    assert (violation.kind, violation.array) == ("flow", "sums")


def test_pets_accesses_are_all_left_out_if_one_depends_on_data():
    kernel = load_kernel(PET.replace("        read: 1\n        write: 0", "        arguments: []"))
    assert not kernel.has_accesses
    assert "this subscript depends on data" in kernel.notes[0]


def test_cloogs_input_gives_domains_and_scatterings():
    assert [*map(str, recover.read(CLOOG))] == [
        "S1(i): [0 i 0] : 1 <= i < n",
        "S2(i): [0 i+1 1] : 1 <= i < n",
    ]


def test_an_order_that_is_left_to_cloog_gets_a_note():
    kernel = load_kernel(CLOOG.partition("2 # scatterings")[0])
    assert "leave the order to CLooG" in kernel.notes[0]


def test_of_a_tree_for_a_device_the_computing_statements_are_read():
    kernel = load_kernel(MAPPED)
    assert str(kernel.schedule["S"]) == "S(i): [0 floor(i/32) 0 i 0] : 0 <= i < n"
    assert ["to_device" in note or "t0" in note for note in kernel.notes] == [True, True]


def test_the_input_of_isls_code_generator_has_a_context():
    text = "[n] -> { S[i] -> [i] : 0 <= i < n }\n[n] -> { : n >= 8 }\n{ [i] -> unroll[0] }\n"
    kernel = load_kernel(text)
    assert (str(kernel.schedule["S"]), kernel.context.text(())) == (
        "S(i): [0 i 0] : 0 <= i < n",
        "8 <= n",
    )


@pytest.mark.parametrize(
    "text",
    [
        "{ S[i] -> [i] : i > 5/2 and \\\n i <= 9 }",
        "{ S[i] -> [i] : 0 <= i < 19/2 }",
        "[n = 4] -> { S[i] -> [i] : 0 <= i < n }",
        "[n = 2:7] -> { S[i] -> [i] : 0 <= i < n }",
    ],
)
def test_a_domain_is_the_one_that_isl_reads(text):
    schedule = recover.read(text)
    workspace = Workspace(schedule.parameters)
    wanted = isl.Map.read_from_str(workspace.context, text).domain()
    assert workspace.instances(schedule["S"]).is_equal(wanted)


def test_diamond_tiles_may_be_given_by_inequalities():
    text = """{ S[t, x] -> [w, p, b, t, x] : exists a : 4a <= x + t <= 4a + 3 and
                4b <= x - t <= 4b + 3 and a - b = 2w + p and 0 <= p <= 1 }"""
    phase = "floor((x+t)/4) - floor((x-t)/4)"
    floors = f"S(t, x): [floor(({phase})/2), ({phase}) mod 2, floor((x-t)/4), t, x]"
    assert recover.diff(floors, text).same_order


def test_polly_binds_the_parameters_of_a_schedule_by_position():
    text = """{"name": "%a---%b", "context": "[n, m] -> { : }", "statements": [{"name": "S",
      "domain": "[n, m] -> { S[i] : 0 <= i < n }", "accesses": [],
      "schedule": "[m, n] -> { S[i] -> [i - n] }"}]}"""
    kernel = load_kernel(text)
    assert str(kernel.schedule["S"].alpha[0].text(["i"])) == "i-m"
    assert "by position" in kernel.notes[0]


def test_openscop_may_give_two_iterators_one_name():
    written = recover.apply("schedules/matmul.c", recover.Script(), to="openscop").text
    repeated = re.sub(r"(?m)^i j k$", "i k k", written)
    assert repeated != written
    assert len(set(recover.read(repeated)["S2"].iterators)) == 3


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('domain: "{ S[i] }"\nvalidity: "{ S[i] -> S[i + 1] }"\n', "schedule constraints"),
        ('sink: "{ S[i] -> A[i] }"\nschedule_map: "{ S[i] -> [i] }"\n', "isl_flow"),
        ("define void @f(ptr %a) {\n  ret void\n}\n", "LLVM IR"),
    ],
)
def test_a_format_that_holds_no_schedule_is_named(text, name):
    with pytest.raises(InputError, match=name):
        recover.read(text)
