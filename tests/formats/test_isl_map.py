import islpy as isl
import pytest
from hypothesis import given, strategies as st

from recover import diff
from recover.api.changes import load_change
from recover.api.inputs import load_scops, read
from recover.poly.domain import EVERYWHERE
from recover.poly.workspace import Workspace
from recover.support.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "{ S[i] -> [floor(i/32), i] }",
        "{ S[i] -> [i//32, i] }",
        "{ S[i] -> [[i/32], i] }",
        "{ S[i] -> [o0, i] : -31 + i <= 32o0 <= i }",
        "{ S[i] -> [o0, i - 32o0] : -31 + i <= 32o0 <= i }",
        "{ S[i] -> [32*floor(i/32), i mod 32] }",
        "{ S[i] -> [o0, o1] : (i - o1) mod 32 = 0 AND 0 <= o1 <= 31 and -31 + i <= 32o0 <= i }",
        "{ S[i] -> [o0, o1 = i] : exists (e : o0 = 32e and i - 31 <= o0 <= i) }",
        "{ S[i] -> T[[floor(i/32)] -> [i]] }",
        "tiled := { S[i] -> [⌊i/32⌋, i] };",
        'UnionMap("{ S[i] -> [floor(i/32), i] }")',
        isl.UnionMap("{ S[i] -> [floor(i/32), i] }"),
        isl.MultiAff("{ S[i] -> [floor(i/32), i] }"),
        isl.MultiPwAff("{ S[i] -> [(floor(i/32)), (i)] }"),
        isl.MultiUnionPwAff("[{ S[i] -> [(floor(i/32))] }, { S[i] -> [(i)] }]"),
    ],
    ids=str,
)
def test_spellings_of_a_tile(text):
    assert str(read(text)) == "S(i): [0 floor(i/32) 0 i 0]"


@pytest.mark.parametrize(
    "text",
    [
        "{ S[i] -> [i < 4 ? i : 110 - i] : 0 <= i < 10 }",
        "[N] -> { S[i] -> [i < 0 ? 0 : i < N and i != 3 ? 1 : 2, i] }",
        "{ S[i] -> [o = i mod 2 = 0 ? 0 : 1, i + o] }",
        "{ S[i] -> [0, i] : not exists (e : i = 2e); S[i] -> [1, i] : exists (e : i = 2e) }",
        "{ S[i] -> [i] : not (exists e : i = 3e and not (exists f : e = 2f)) }",
        "{ S[i] -> [i] : (exists e : i = 2e) implies i > 0 }",
    ],
)
def test_choices_and_negated_existentials_mean_what_they_do_to_isl(text):
    ours, theirs = read(text), read(isl.UnionMap(text))
    assert ours.has_domains == theirs.has_domains
    assert diff(ours, theirs).same_order


def test_exact_division_in_an_object_is_pointed_out():
    tiled = isl.UnionMap("{ S[i] -> [i/32, i] : 0 <= i < 100 }")
    assert "exact division" in load_change("S(i): [i]", tiled).notes[0]
    with pytest.raises(InputError, match=r"only the source runs .* exact division"):
        load_change("S(i): [i] : 0 <= i < 100", tiled)


def test_rows_are_not_rewritten_by_the_domain():
    assert str(read("{ S[i, j] -> [i, j] : i = 0 }")) == "S(i, j): [0 i 0 j 0] : i = 0"


def test_exact_division_is_read_where_it_is_exact():
    assert str(read("{ S[i] -> [i/2] : i mod 2 = 0 }")).startswith("S(i): [0 floor(i/2) 0]")


def test_pieces_that_cover_everything_give_no_domain():
    schedule = read("{ S[i] -> [0, i] : i <= 4; S[i] -> [1, i] : i > 4 }")
    assert schedule.names == ("S.0", "S.1")
    assert not schedule.has_domains


def test_a_relation_that_only_isl_can_solve():
    statement = read("{ S[i] -> [o, i] : 0 <= i < 8 and o >= 0 and 8o <= i }")["S"]
    assert statement.domain.text("i") == "0 <= i <= 7"
    assert [row.text("i") for row in statement.alpha] == ["i"]


@pytest.mark.parametrize(
    ("text", "span", "cause"),
    [
        ("{ S[i] -> [i/32, i] }", "i/32", "exact division"),
        ("{ S[i] -> [i + N] }", "N", "N is not declared"),
        ("{ S[i] -> [i] : i < N }", "N", "N is not declared"),
        ("{ S[i] -> [N, i] }", "S[i] -> [N, i]", "nothing fixes entry 1"),
        ("{ S[i] -> [i] } { T[i] -> [i] }", "{", "after the closing brace"),
        ("{ S[i, j] -> [i*j] }", "i*j", "not affine"),
        ("{ S[i] }", "S[i]", "this is a set"),
        ("{ S[i] -> A[i]; T[i] -> B[i] }", "T[i] -> B[i]", "another name"),
        ("{ S[i] -> [i]; S[i, j] -> [i] }", "S[i, j] -> [i]", "2 iterators"),
        ("{ S[i] -> [i]; S[i] -> [i + 1] }", "S[i] -> [i]", "two dates"),
        ("{ S[i] -> [i < 4] }", "]", r"expected '\?'"),
        ("{ S[i] -> [i < 4 ? i/2 : i] }", "i/2", "needs a floor"),
        ("{ S[[i] -> A[j]] -> [i, j] }", "[i] -> A[j]] -> [i, j] }", "nested tuple"),
        ("{ S[i] -> [i]", "", "expected ';' or '}'"),
    ],
)
def test_traps_are_named_and_placed(text, span, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(text)
    place = caught.value.location
    assert place.text[place.column - 1 :][: place.width] == span


SIZES = st.sampled_from([2, 3, 8])
NAMES = st.sampled_from(["i", "j", "N"])
SUMS = st.recursive(
    NAMES | st.builds("{}{}".format, SIZES, NAMES) | st.integers(0, 9).map(str),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from("+-"), inner),
        st.builds("floor(({})/{})".format, inner, SIZES),
        st.builds("ceil(({})/{})".format, inner, SIZES),
        st.builds("({}) mod {}".format, inner, SIZES),
        st.builds(
            "({}{} {} {})".format,
            st.sampled_from(["", "-", "2", "-2", "3*"]), NAMES,
            st.sampled_from(["mod", "//"]), SIZES,
        ),
    ),
    max_leaves=3,
)  # fmt: skip
CONDITIONS = st.recursive(
    st.builds("{} {} {}".format, SUMS, st.sampled_from(["<", "<=", "=", ">=", "!="]), SUMS)
    | st.builds("(exists e : {} <= {}e <= {})".format, NAMES, SIZES, SUMS),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner),
    max_leaves=2,
)


@given(SUMS, SUMS, CONDITIONS, st.booleans())
def test_a_map_means_what_it_means_to_isl(first, second, condition, as_isl_prints_it):
    workspace = Workspace(["N"])
    text = f"[N] -> {{ S[i, j] -> [{first}, min({second}, 5)] : {condition} or i = 77 }}"
    expected = isl.Map.read_from_str(workspace.context, text)
    (scop,) = load_scops(str(expected) if as_isl_prints_it else text)
    (s,) = scop.stages[0].flat.statements
    found = isl.Map.empty(expected.get_space())
    for piece in s.pieces:
        domain = (s.domain or EVERYWHERE) & piece.guard
        found = found.union(workspace.map("S", s.iterators, piece.rows, domain))
    assert found.is_equal(expected)


def test_where_two_pieces_give_one_date_the_first_keeps_it():
    first, second = read("{ S[i] -> [i] : 0 <= i <= 5; S[i] -> [2i - 5] : 5 <= i < 9 }")
    assert [i for i in range(10) if first.instances.contains((i,), {})] == [0, 1, 2, 3, 4, 5]
    assert [i for i in range(10) if second.instances.contains((i,), {})] == [6, 7, 8]
