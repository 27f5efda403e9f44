import itertools

import pytest
from hypothesis import given, strategies as st

from recover.poly.row import Row
from recover.support.errors import Text
from recover.transform.syntax.expression import ExpressionParser
from recover.transform.syntax.tokens import Tokens

NAMES = ("i", "j")
I, J = Row.atom(0), Row.atom(1)  # noqa: E741
small = st.integers(-9, 9)
affine_rows = st.builds(lambda a, b, n, c: Row.of({0: a, 1: b, "N": n}, c), *[small] * 4)
rows = st.recursive(
    affine_rows,
    lambda inner: st.builds(
        lambda a, size, weight, b: a.floor(size) * weight + b,
        inner,
        st.integers(2, 8),
        small,
        inner,
    ),
    max_leaves=4,
)


def parse(text):
    def resolve(token):
        return Row.atom(NAMES.index(token.text) if token.text in NAMES else token.text)

    return ExpressionParser(Tokens(Text("row", text)), resolve).row()


@given(rows, st.integers(1, 12))
def test_a_floor_keeps_its_value_in_lowest_terms(row, size):
    for point in itertools.product((-7, -1, 0, 2, 13), repeat=2):
        sizes = {"N": 5}
        assert row.floor(size).evaluate(point, sizes) == row.evaluate(point, sizes) // size


@given(rows)
def test_text_reads_back(row):
    assert parse(row.text(NAMES)) == row


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("floor(floor(i/32)/8)", "floor(i/256)"),
        ("floor(2i/32)", "floor(i/16)"),
        ("floor((i+33)/32)", "floor((i+1)/32) + 1"),
        ("floor(-i/32)", "-floor((i+31)/32)"),
        ("ceil(i/4)", "floor((i+3)/4)"),
        ("floor((i mod 256)/32)", "floor(i/32) - 8*floor(i/256)"),
    ],
)
def test_spellings_of_one_floor_are_equal(one, other):
    assert parse(one) == parse(other)


@pytest.mark.parametrize("text", ["floor(-i/32)", "floor((i-1)/32)", "floor((2*i-j+1)/32)", "0"])
def test_floors_print_as_people_write_them(text):
    assert parse(text).text(NAMES) == text


def test_mod_is_what_a_floor_leaves():
    assert [((I - J) % 4).evaluate((i, 3), {}) for i in range(6)] == [1, 2, 3, 0, 1, 2]
