"""What a writer writes is read back as the same schedule, by recover and by isl."""

import json
from contextlib import suppress
from pathlib import Path

import islpy as isl
import pytest
from hypothesis import given, settings, strategies as st

from recover.api import notations
from recover.api.changes import load_change
from recover.api.inputs import load_kernel, read
from recover.poly.normal_form import normal_form
from recover.poly.workspace import Workspace
from recover.support.errors import StepError
from recover.transform.script import Script

ROOT = Path(__file__).parents[2]
NOTATIONS = ["text", "isl", "isl-tree", "openscop", "jscop"]
SOURCES = [
    ROOT / "schedules/matmul.source.scop",
    ROOT / "schedules/matmul.source.jscop",
    "S1: [0 i 0 j 0]\nS2: [0 i 1 j 0 k 0]\nS3: [1]",
    "S1(i, j): [i j 0] : 0 <= j < i and (i < N or i = 2M)\nS2(i, j): [i j 1] : j mod 3 = 1",
]
STEPS = [
    "Skew([0, 1], 3, 1, 2)", "Reverse([1], 3)", "Shift([0], 1, -3)", "Shift([1], 3, 0, [1])",
    "Grain([0], 3, 2)", "Interchange([1], 1, 3)", "Split([0, 1])", "Split([0, 0, 1])",
    "Reorder([0], [1, 0])", "Stripmine([0], 4)", "Tile([0], [8, 3])", "Embed([0])",
    'IndexSetSplit([0], "{0} <= 14")', 'IndexSetSplit([1], "{0} > 2 and {1} mod 2 = 0")',
]  # fmt: skip


@st.composite
def schedules(draw):
    kernel = load_kernel(draw(st.sampled_from(SOURCES)))
    schedule = kernel.schedule
    for step in draw(st.lists(st.sampled_from(STEPS), max_size=5, unique=True)):
        with suppress(StepError):
            schedule = Script.parse(step.format(*schedule.statements[0].iterators)).apply(schedule)
    return kernel, schedule


def order(dates):
    return dates.lex_lt_union_map(dates)


@pytest.mark.parametrize("notation", NOTATIONS)
@settings(max_examples=25)
@given(schedules())
def test_reading_gives_the_normal_form_back(notation, case):
    kernel, schedule = case
    back = load_change(kernel, notations.write(kernel, schedule, notation)).target
    workspace = Workspace(back.parameters)
    assert workspace.dates(back).is_equal(workspace.dates(normal_form(schedule)))


@pytest.mark.parametrize("notation", ["isl", "isl-tree", "jscop"])
@settings(max_examples=12)
@given(schedules())
def test_isl_reads_the_same_order(notation, case):
    kernel, schedule = case
    workspace = Workspace(schedule.parameters)
    expected, text = workspace.dates(schedule), notations.write(kernel, schedule, notation)
    if notation == "isl-tree":
        tree = isl.Schedule.read_from_str(workspace.context, text)
        dates = tree.get_map().intersect_domain(tree.get_domain())
        assert order(dates).is_equal(order(expected))
    elif notation == "isl":
        assert isl.UnionMap.read_from_str(workspace.context, text).is_equal(expected)
    else:
        dates = isl.UnionMap.empty(expected.get_space())
        for statement in json.loads(text)["statements"]:
            own = isl.UnionMap.read_from_str(workspace.context, statement["schedule"])
            domain = isl.UnionSet.read_from_str(workspace.context, statement["domain"])
            dates = dates.union(own.intersect_domain(domain))
        assert dates.is_equal(expected)


@pytest.mark.parametrize("notation", ["openscop", "jscop"])
@pytest.mark.parametrize("source", ["schedules/matmul.source.scop", "fuzz/seeds/unions.scop"])
def test_accesses_and_context_survive(notation, source):
    kernel = load_kernel(ROOT / source)
    back = load_kernel(notations.write(kernel, kernel.schedule, notation))
    assert [c.accesses for c in back.computations] == [c.accesses for c in kernel.computations]
    assert back.context == kernel.context


@pytest.mark.parametrize("notation", NOTATIONS)
def test_names_that_are_keywords_to_isl(notation):
    kernel = load_kernel("S1(max, rat): [max+exists rat] : 0 <= max < exists")
    assert (
        load_kernel(notations.write(kernel, kernel.schedule, notation)).schedule == kernel.schedule
    )


@pytest.mark.parametrize("notation", NOTATIONS)
def test_a_statement_that_never_runs(notation):
    kernel = load_kernel("S1(i): [0 i] : 1 < 0\nS2(i): [1 i] : 0 <= i < 4")
    assert (
        load_change(kernel, notations.write(kernel, kernel.schedule, notation)).target
        == kernel.schedule
    )


def test_the_plain_writer_simplifies_where_pieces_run():
    kernel = load_kernel("S(i): [i] : 0 <= i < 20")
    schedule = Script.parse('IndexSetSplit([S], "0 <= i <= 14")').apply(kernel.schedule)
    assert notations.write(kernel, schedule, "text").splitlines() == [
        "S.0(i): [0 i 0] : 0 <= i <= 14",
        "S.1(i): [0 i 1] : 15 <= i <= 19",
    ]


@pytest.mark.parametrize("notation", ["text", "isl", "isl-tree", "jscop", "openscop"])
def test_an_iterator_spelt_as_a_parameter_stays_apart_from_it(notation):
    pair = load_change("S(N): [N]", "S(i): [2*N-i]")
    written = read(notations.write(pair.kernel, pair.target, notation))
    assert written.statements[0].alpha == pair.target.statements[0].alpha
