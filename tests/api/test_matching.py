import re
from pathlib import Path

import pytest

import recover
from recover.api.changes import load_change
from recover.api.inputs import load_pairs, read
from recover.poly.domain import EVERYWHERE
from recover.poly.row import Row
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError

SAMPLES = Path(__file__).parents[2] / "schedules"
BOX = "S0(i, j): [i j] : 0 <= i < N and 0 <= j < M"


def rows(pair):
    statement = pair.target.statements[0]
    return [row.text(statement.iterators) for row in statement.alpha]


def test_statements_that_line_up_are_matched_with_a_note():
    pair = load_change("S0: [0 i]\nS1: [1 i]", "S2: [0 i]\nS1: [1 i]")
    assert [(s.name, s.beta[0]) for s in pair.target] == [("S0", 1), ("S1", 0)]
    assert "S1 as S0" in pair.notes[0]


def test_a_single_strange_name_is_a_slip():
    with pytest.raises(InputError, match="S7 is not in the source"):
        load_change("S0: [0 i]\nS1: [1 i]", "S0: [0 i]\nS7: [1 i]")


def test_declared_iterators_match_by_position():
    assert rows(load_change(BOX, "S0(j, i): [i j]")) == ["j", "i"]


def test_other_iterator_names_must_be_declared():
    with pytest.raises(InputError, match="declare them"):
        load_change(BOX, "S0: [y x]")


@pytest.mark.parametrize(("n", "m"), [("_PB_N", "_PB_M"), ("p0", "p1"), ("p1", "p0"), ("m", "n")])
def test_parameters_with_other_names_are_matched_so_that_the_domains_agree(n, m):
    target = f"[{', '.join(sorted([n, m]))}] -> {{ S0[a, b] -> [{m} - b, a] : "
    pair = load_change(BOX, target + f"0 <= a < {n} and 0 <= b < {m} }}")
    assert (rows(pair), pair.target.parameters) == (["-j+M", "i"], ("N", "M"))
    assert f"{m} as M" in pair.notes[0]


def test_names_on_both_sides_are_never_swapped():
    with pytest.raises(InputError, match="domains of S0 differ"):
        load_change(BOX, "S0(i, j): [i j] : 0 <= i < M and 0 <= j < N")


def test_without_domains_another_parameter_is_another_parameter():
    assert load_change("S(i): [i+N]", "S(i): [i+M]").target.parameters == ("N", "M")


def test_a_statement_outside_all_loops_has_a_domain_where_the_others_do():
    text = "S0: [0]\nS1(i): [1 i] : 0 <= i < 4"
    assert read(text)["S0"].domain == load_change(text, text).target["S0"].domain == EVERYWHERE
    assert not read("S0: [0]\nS1: [1 i]").has_domains


def test_domains_that_differ_give_a_witness():
    with pytest.raises(InputError, match=r"only the target runs S\(4\)"):
        load_change("S(i): [i] : 0 <= i < 4", "S(i): [i] : 0 <= i <= 4")


def test_contexts_that_contradict_do_not_make_domains_agree():
    tree = 'domain: "[N] -> {{ S[i] : 0 <= i < {} }}"\nchild:\n context: "[N] -> {{ [] : N = {} }}"'
    tree += '\n child:\n  schedule: "[{{ S[i] -> [i] }}]"'
    with pytest.raises(InputError, match="domains of S differ"):
        load_change(tree.format(4, 1), tree.format(5, 2))


def test_a_map_may_be_defined_beyond_the_domain():
    pair = load_change(
        "S(i): [i] : 0 <= i < N", "{ S[i] -> [1, i] : 0 <= i < 8; S[i] -> [0, i] : i >= 8 }"
    )
    assert pair.target.statements[0].domain.text("i") == "0 <= i < N"
    assert "took the source's domains" in pair.notes[0]


@pytest.mark.parametrize("target", ["matmul.source.scop", "matmul.c"])
def test_accesses_and_bodies_come_from_the_target_in_the_sources_names(target):
    source = (SAMPLES / "matmul.source.isl").read_text()
    for old, new in [("S1", "S0"), ("S2", "S1"), ("[n]", "[N]"), ("< n", "< N"), ("k", "p")]:
        source = source.replace(old, new)
    kernel = load_change(source, SAMPLES / target).kernel
    assert [c.statement for c in kernel.computations] == ["S0", "S1"]
    assert kernel.computations[1].text.startswith("C[i][j] += A[i][p] * B[p][j]")
    assert kernel.has_accesses
    assert kernel.has_bodies == (target == "matmul.c")
    if kernel.has_bodies:
        assert kernel.arrays[0].extents[1] == Row.atom("N")


def test_scop_picks_on_the_side_that_has_several():
    one = (SAMPLES / "matmul.source.tree").read_text()
    two = one + (SAMPLES / "matmul.target.tree").read_text()
    assert load_change(one, two, options=ReadOptions(scop=2)).target["S2"].depth == 6
    assert load_change(two, one, options=ReadOptions(scop=2)).source["S2"].depth == 6
    with pytest.raises(InputError, match="1 SCoPs and the target 2; pick one"):
        load_pairs(one, two)
    with pytest.raises(InputError, match="there is no SCoP 3"):
        load_pairs(two, two, ReadOptions(scop=3))


def polly(region, function, row):
    title = f"Printing analysis 'Polly' for region: '{region}' in function '{function}':"
    tree = f'domain: "{{ S[i] : 0 <= i < 4 }}"\nchild:\n  schedule: "[{{ S[i] -> [{row}] }}]"'
    return f"{title}\nCalculated schedule:\n{tree if row else 'n/a'}\n"


@pytest.mark.parametrize(
    ("one", "other"), [(("a => b", "f"), ("c => d", "f")), (("a => b", "f"), ("a => b", "g"))]
)
def test_scops_in_another_order_are_paired_by_region_and_name(one, other):
    source = polly(*one, "i") + polly(*other, "i")
    target = polly(*other, "2i") + polly(*one, "-i")
    assert [rows(pair) for pair in load_pairs(source, target)] == [["-i"], ["2*i"]]


def test_jscop_finds_its_tree_among_others():
    source = (SAMPLES / "matmul.source.jscop").read_text()
    tiled = (SAMPLES / "matmul.polly.tree").read_text()
    other = source.replace("%for.end19", "%for.end20")
    untiled = tiled.replace("for.end19", "for.end20").replace("64", "2")
    first, second = load_pairs(source + other, untiled + tiled)
    assert (rows(first)[0], rows(second)[0]) == ("floor(i0/64)", "floor(i0/2)")


def test_a_scop_that_polly_left_alone_is_named():
    source = polly("a => b", "f", "i") + polly("c => d", "g", "i") + polly("e => f", "h", "i")
    target = polly("a => b", "f", "") + polly("c => d", "g", "-i") + polly("e => f", "h", "2i")
    assert rows(load_change(source, target, options=ReadOptions(scop="h"))) == ["2*i"]
    with pytest.raises(InputError, match=r"no schedule for SCoP 1 \(f\)"):
        load_pairs(source, target)
    with pytest.raises(InputError, match="Polly left this SCoP as it was"):
        read(polly("a => b", "f", ""))


IN_MACROS = """#include <math.h>
#define REAL(x) x##f
#define DECAY(x) expf(x)
void f(int n, float u[n], float v[n], float w[n]) {
#pragma scop
  for (int i = 0; i < n; i++) u[i] = v[i] = REAL(2.0) * DECAY(-w[i]);
#pragma endscop
}
"""


@pytest.mark.parametrize(("factor", "is_same"), [("2.0", True), ("3.0", False)])
@pytest.mark.usefixtures("cc")
def test_openscop_may_keep_the_macros_that_the_source_has_expanded(factor, is_same):
    """Clan does not run the preprocessor, and such macros give a literal its suffix."""
    scop = recover.apply(IN_MACROS, "Reverse([S1], 1)", to="openscop").text
    body = f"u[i] = v[i] = REAL({factor}) * DECAY(-w[i]);"
    scop, count = re.subn(r"(?m)^.*expf.*$", body, scop)
    assert count == 1
    legality = recover.diff(IN_MACROS, scop).legality
    assert legality.legal is (True if is_same else None)
    assert any("macros in S1" in str(each) for each in legality.assumptions) == is_same
