from pathlib import Path

import pytest

from recover.api import notations
from recover.api.changes import load_change
from recover.api.inputs import load_kernel, load_kernels, read
from recover.poly.row import Row
from recover.poly.scop.kernel import Access
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError

ROOT = Path(__file__).parents[2]
RANGE = "2 4 1 0 0 1\n1 1 0 0\n1 -1 1 -1"
IDENTITY = "1 5 1 1 0 1\n0 -1 1 0 0"


def scop(domain=RANGE, scattering=IDENTITY, iterators="i", accesses=(), tail=""):
    """One statement, with the parameter N."""
    body = f"1\n<body>\n{len(iterators.split())}\n{iterators}\nA[i] = '#';\n</body>"
    return "\n".join([
        "[Clan] Info: parsing", "<OpenScop>", "C", "CONTEXT", "1 3 0 0 0 1", "1 1 -2",
        "1", "<strings>", "N", "</strings>", "1", str(2 + len(accesses)),
        "DOMAIN", domain, "SCATTERING", scattering, *accesses, body if iterators else "0",
        tail, "</OpenScop>",
    ])  # fmt: skip


def line(text):
    return str(read(text).statements[0])


def test_accesses_text_and_context():
    accesses = ["WRITE\n2 6 2 1 0 1\n0 -1 0 0 0 7\n0 0 1 -2 0 -1", "READ\n1 5 1 1 0 1\n0 -1 0 0 8"]
    kernel = load_kernel(scop(accesses=accesses, tail="<arrays>\n1\n7 A\n</arrays>"))
    (computation,) = kernel.computations
    assert computation.accesses == (
        Access("A", (Row.atom(0) * 2 + 1,), True),
        Access("A8", (), False),
    )
    assert computation.text == "A[i] = '#';"
    assert kernel.context.text(()) == "2 <= N"


def test_a_file_without_accesses_does_not_claim_that_there_are_none():
    assert not load_kernel(scop()).has_accesses


def test_a_subscript_that_nothing_fixes_is_any_element():
    kernel = load_kernel(scop(accesses=["MAY_WRITE\n1 6 2 1 0 1\n0 -1 0 0 0 1"]))
    assert kernel.computations[0].accesses == (Access("A1", (None,), True),)


@pytest.mark.parametrize(
    ("scattering", "rows"),
    [
        ("2 6 2 1 0 1\n0 0 -1 1 0 0\n0 -1 2 0 1 0", "[0 2*i+N 0 i 0]"),
        ("3 6 2 1 0 1\n1 -4 1 0 0 0\n1 4 -1 0 0 3\n0 0 -1 1 0 0", "[0 floor(i/4) 0 i 0]"),
        ("3 6 2 1 0 1\n0 -1 0 1 0 0\n1 0 1 -1 0 0\n1 0 -1 1 0 0", "[0 i 0 i 0]"),
        ("1 5 1 1 0 1\n0 -3 6 0 0", "[0 2*i 0]"),
        ("3 6 1 1 1 1\n0 -1 1 1 0 0\n1 0 1 -2 0 0\n1 0 -1 2 0 1", "[0 i+floor(i/2) 0]"),
    ],
)
def test_outputs_defined_through_others_by_inequalities_or_by_local_dimensions(scattering, rows):
    assert line(scop(scattering=scattering)) == f"S1(i): {rows} : 0 <= i < N"


def test_a_union_scattering_is_pieces():
    late = "3 6 2 1 0 1\n0 -1 0 0 0 1\n0 0 -1 1 0 0\n1 0 1 0 0 -5"
    early = "3 6 2 1 0 1\n0 -1 0 0 0 0\n0 0 -1 1 0 0\n1 0 -1 0 0 4"
    first, second = read(scop(scattering=f"2\n{late}\n{early}"))
    assert (first.name, first.guard.text("i"), second.beta) == ("S1.0", "i <= 4", (1, 0))


def test_tile_iterators_go_and_strides_stay():
    assert line(ROOT / "fuzz/seeds/unions.scop") == (
        "S1(i): [0 floor(i/8) 0 floor(i/4) 0 i 0] : 0 <= i < N and i = 2*floor(i/2)"
    )


def test_the_domain_is_optional():
    assert line(scop().replace(f"2\nDOMAIN\n{RANGE}", "1")) == "S1(i): [0 i 0]"


def test_each_part_of_a_union_may_repeat_the_type():
    domain = f"2\nDOMAIN\n{RANGE}\nDOMAIN\n1 4 1 0 0 1\n0 1 0 5"
    assert line(scop(domain)) == "S1(i): [0 i 0] : 0 <= i < N or i = -5"


def test_iterators_without_names():
    assert line(scop(iterators="")) == "S1(i0): [0 i0 0] : 0 <= i0 < N"


def test_unknown_extensions_are_passed_over():
    assert read(scop(tail="<mine>\n<OpenScop> 1 2 x\n</mine>")) == read(scop())


def test_several_scops():
    text = scop() + "\n" + scop(scattering="1 5 1 1 0 1\n0 -1 -1 0 0")
    assert [kernel.name for kernel in load_kernels(text)] == ["#1", "#2"]
    assert read(text, ReadOptions(scop=2))["S1"].alpha == (-Row.atom(0),)
    with pytest.raises(InputError, match="pick one with --scop"):
        read(text)


@pytest.mark.parametrize(
    ("text", "number", "cause"),
    [
        (scop(domain="1 4 1 0 0 1\n1 1 0"), 15, "4 columns, and this row has 3"),
        (scop(domain="1 4 1 0 0 1\n1 1 x 0"), 15, "found 'x'"),
        (scop(domain="1 5 1 0 0 1\n1 1 0 0"), 14, "take 4 columns, not 5"),
        (scop(domain="1 5 1 0 0 2\n1 1 0 0 0"), 14, "the context has 1 parameters"),
        (scop(domain="1 4 1 0 0 1\n2 1 0 0"), 15, "begins with 0"),
        (scop(scattering="1 5 1 1 0 1\n1 -1 1 0 0"), 17, "nothing fixes entry 1"),
        (scop(scattering="1 5 1 1 0 1\n0 -1 0 0 0"), 17, "not one-to-one"),
        (scop(scattering="1 5 1 1 0 1\n0 -2 1 0 0"), 17, "gives no date to S1"),
        (scop(iterators="i j"), 13, "2 iterators in its body"),
        (scop(tail="<arrays>"), 26, "never closed"),
        (scop().removesuffix("</OpenScop>"), 25, "the text ends here"),
    ],
)
def test_faults_are_placed(text, number, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(text)
    assert caught.value.location.line == number


@pytest.mark.parametrize("names", [("update", "init"), ("S1", "S3")])
def test_statements_are_written_in_the_order_that_matches_them_again(names):
    kernel = load_kernel("{}: [1 i 0]\n{}: [0 i 0 j 0]".format(*names))
    pair = load_change(kernel, notations.write(kernel, kernel.schedule, "openscop"))
    assert pair.target == kernel.schedule
