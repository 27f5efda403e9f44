from pathlib import Path

import islpy as isl
import pytest

from recover.api.changes import load_change
from recover.api.inputs import load_kernel, load_kernels, load_pairs, read
from recover.support.errors import InputError

ROOT = Path(__file__).parents[2]
SAMPLE = (ROOT / "schedules/matmul.source.tree").read_text()
GCC = (ROOT / "schedules/scale.graphite").read_text()
NESTED = """\
domain: "{ A[i]; B[i]; C[i] }"
child:
  schedule: "[{ A[i] -> [(i)]; B[i] -> [(i)]; C[i] -> [(i)] }]"
  child:
    sequence:
    - filter: "{ C[i]; B[i] }"
      child:
        set:
        - filter: "{ C[i] }"
        - filter: "{ B[i] }"
    - filter: "{ A[i] }"
"""


def test_block_style_flow_style_and_objects_agree():
    tree = isl.Schedule(SAMPLE)
    pieces = SAMPLE.replace("; ", ';"\n           "')
    expected = read(ROOT / "schedules/matmul.source.txt")
    for form in (SAMPLE, str(tree), tree, tree.get_root(), str(tree.get_root().child(0)), pieces):
        assert load_change(expected, form).target == expected


def test_nested_sequences():
    assert [s.beta for s in read(NESTED)] == [(0, 2), (0, 1), (0, 0)]


def test_rows_are_read_before_the_domain_meets_them():
    tree = 'domain: "{ S[i] : i = 0 }"\nchild:\n  schedule: "[{ S[i] -> [(i)] }]"'
    assert str(read(tree)) == "S(i): [0 i 0] : i = 0"


def test_a_statement_under_two_filters_is_two_pieces():
    tree = NESTED.replace('"{ C[i]; B[i] }"', '"{ C[i]; B[i] : i < 3 }"')
    schedule = read(tree.replace('"{ A[i] }"', '"{ A[i]; B[i] : i >= 3 }"'))
    assert [(s.name, s.beta[1]) for s in schedule] == [("A", 2), ("B.0", 1), ("B.1", 3), ("C", 0)]


def test_context_guard_mark_and_expansion():
    kernel = load_kernel(ROOT / "fuzz/seeds/flow.tree")
    assert kernel.context.text(()) == "1 <= N"
    assert kernel.schedule.names == ("A.0", "A.1", "B.0", "B.1", "C")
    assert str(kernel.schedule["B.1"]).startswith(
        "B.1(i, j): [1 -i 2 j 1] : 0 <= i < N and 0 <= j < i"
    )


def test_what_isl_groups_and_tiles_is_read_as_isl_means_it():
    band = isl.Schedule(SAMPLE).get_root().child(0)
    grouped = band.child(0).group(isl.Id("G")).get_schedule()
    assert "expansion" in str(grouped)
    assert load_change(SAMPLE, grouped).target == read(SAMPLE)
    tiled = band.band_tile(isl.MultiVal("{ [8, 4] }"))
    assert str(read(tiled)).count("[0 floor(i/8) 0 floor(j/4) 0 i 0 j ") == 2


def test_pollys_dump_agrees_with_its_jscop():
    source = ROOT / "schedules/matmul.source.jscop"
    tree, jscop = ROOT / "schedules/matmul.polly.tree", ROOT / "schedules/matmul.target.jscop"
    assert load_change(source, tree).target == load_change(source, jscop).target
    assert [k.name for k in load_kernels(tree.read_text() * 2)] == ["matmul #1", "matmul #2"]


@pytest.mark.parametrize(
    ("old", "new", "number", "cause"),
    [
        ('    - filter: "{ A[i] }"\n', "", 5, "no filter here lets A through"),
        ("; C[i] -> [(i)]", "", 3, "row 1 of this band leaves out C"),
        ('"{ A[i] }"', '"{ A[i] : i > 0 }"', 1, "gives no date to A"),
        ("  child:\n    seq", "  chld:\n    seq", 5, "outside the tree"),
        ('    - filter: "{ A', '      - filter: "{ A', 11, "lines up with no sequence"),
        ("A[i] -> [(i)]", "A[i] -> [(i)/2]", 3, "exact division"),
        ("A[i] -> [(i)]", "A[i, j] -> [(i)]", 3, "2 iterators, and needs 1"),
        ("  schedule: ", '  extension: "{ [] -> A[0] }"\n', 3, "adds instances of A"),
    ],
)
def test_faults_are_placed(old, new, number, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(NESTED.replace(old, new))
    assert caught.value.location.line == number


def test_gccs_dump_holds_both_sides_and_the_accesses():
    pair = load_change(GCC, None)
    assert pair.kernel.name == "scale"
    assert pair.source["S_3"].depth == 2
    assert str(pair.target).startswith("S_3(i1, i2): [0 floor(i1/51) 0 floor(i2/51) 0 i1 0 i2 0]")
    accesses = pair.kernel.computations[0].accesses
    assert [(a.array, a.is_write) for a in accesses] == [("array1", False), ("array2", True)]


def test_a_nest_that_gcc_left_alone_is_a_scop_too():
    alone = (
        f";; Function g (g)\n[sese-to-poly] original schedule:\n{NESTED}\nk.c:6:4: note: loop nest"
        " not optimized, optimized schedule is identical to original schedule\n"
    )
    changed, unchanged = load_pairs(GCC + alone, None)
    assert changed.source != changed.target
    assert (unchanged.kernel.name, unchanged.source) == ("g", unchanged.target)


@pytest.mark.parametrize(
    ("end", "cause"), [("[scheduler] isl", "cut short"), ("[scheduler]", "scheduled no loop nest")]
)
def test_a_dump_without_a_result(end, cause):
    with pytest.raises(InputError, match=cause):
        load_change(GCC[: GCC.index(end)], None)
