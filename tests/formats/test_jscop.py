import json
from pathlib import Path

import pytest

from recover.api import notations
from recover.api.inputs import load_kernel, load_kernels, read
from recover.api.verify import verify
from recover.poly.row import Row
from recover.poly.scop.kernel import Access, Array
from recover.support.errors import InputError
from recover.transform.script import Script

SAMPLE = (Path(__file__).parents[2] / "schedules/matmul.source.jscop").read_text()


def test_accesses_and_arrays():
    kernel = load_kernel(SAMPLE)
    assert kernel.computations[0].accesses == (
        Access("MemRef_C", (Row.atom(0), Row.atom(1)), True),
    )
    assert kernel.arrays[0] == Array("MemRef_C", "double", (None, Row.atom("n")))


def test_a_subscript_that_is_not_affine_is_any_element():
    kernel = load_kernel(
        SAMPLE.replace("MemRef_C[i0, i1] }", "MemRef_C[i0, o1] : 0 <= o1 < n }", 1)
    )
    assert kernel.computations[0].accesses[0].subscripts == (Row.atom(0), None)


def test_files_in_a_row_are_several_scops():
    assert len(load_kernels(SAMPLE * 2)) == 2


def test_only_the_schedules_change_and_the_arrays_go():
    kernel = load_kernel(SAMPLE)
    schedule = Script.parse("Split([0, 0, 1])").apply(kernel.schedule)
    written, expected = json.loads(notations.write(kernel, schedule, "jscop")), json.loads(SAMPLE)
    del expected["arrays"]
    for statement, vector in zip(
        expected["statements"],
        ["3[i0, i1] -> [0, i0, 0, i1, 0, 0, 0]", "7[i0, i1, i2] -> [0, i0, 1, i1, 0, i2, 0]"],
        strict=True,
    ):
        statement["schedule"] = f"[n] -> {{ Stmt_for_body{vector} }}"
    assert written == expected


@pytest.mark.parametrize(
    ("old", "new", "span", "cause"),
    [
        ("[i0, i1, 1, i2]", "[i0, i1, 1, i2*i0]", "i2*i0", "not affine"),
        ('"kind": "write",', '"kind": "write"', '"', "not JSON"),
        (
            "7[i0, i1, i2] -> [i0",
            "8[i0, i1, i2] -> [i0",
            "Stmt_for_body8",
            "expected Stmt_for_body7",
        ),
        ('"domain":', '"range":', '"schedule"', 'expected "domain"'),
    ],
)
def test_faults_are_placed(old, new, span, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(SAMPLE.replace(old, new, 1))
    place = caught.value.location
    assert place.text[place.column - 1 :].startswith(span)


@pytest.mark.parametrize(("last", "is_legal"), [(3, True), (4, False)])
def test_a_range_of_bytes_is_just_those_bytes(last, is_legal):
    relation = f"{{ T[r, c] -> Bytes[at] : 4c <= at <= 4c + {last} }}"
    statement = {
        "domain": "{ T[r, c] : 0 <= r < 5 and 0 <= c < 5 }",
        "schedule": "{ T[r, c] -> [r, c] }",
        "accesses": [{"kind": "write", "relation": relation}],
    }
    source = json.dumps({"statements": [statement]})
    assert verify(source, script="Interchange([T], 1, 3)").legal is is_legal
