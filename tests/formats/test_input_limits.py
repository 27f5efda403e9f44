import tracemalloc

import pytest

from recover.api.inputs import read
from recover.support import limits
from recover.support.errors import InputError, LimitError, UndecidedError
from recover.transform.script import Script


def listed(template, count, separator=", "):
    return separator.join(template.format(k=k, next=k + 1) for k in range(count))


def scop(context="0 2 0 0 0 0", rest="0\n1"):
    return f"<OpenScop>\nC\nCONTEXT\n{context}\n{rest}\n</OpenScop>"


def nested_floors(depth):
    return "floor((j+2*" * depth + "i" + ")/5)" * depth


MANY = limits.STATEMENTS + 1
PAST = {
    "more statements": [
        listed("S{k}: []", MANY, "\n"),
        listed("T(S{k}): ()", MANY, "\n"),
        scop(rest=f"0\n{10**15}"),
        '{"statements": [' + listed("{{}}", MANY) + "]}",
    ],
    "more rows": [
        f"S: [{listed('0', 300)}]",
        f"T(S1): ({listed('0', 300)})",
        f"{{ S[] -> [{listed('0', 300)}] }}",
        f'domain: "{{ S[] }}"\nchild:\n schedule: "[{listed("{{ S[] -> [0] }}", 300)}]"',
    ],
    "loops nest deeper": [f"S: [{listed('i{k}', limits.LOOP_DEPTH + 1)}]"],
    "brackets nest deeper": [
        f"S: [{'(' * 10**5}i]",
        f"S: [{'-' * 10**5}i]",
        f"S: [i] : {'not ' * 10**5}",
        f"{{ S[i] -> [{'2*' * 10**4}i] }}",
        f"{{ S[i] -> [i] : {'exists e : ' * 10**4} }}",
    ],
    "floors nest deeper": [
        f"S(i, j): [{nested_floors(limits.FLOOR_NESTING + 1)}]",
        "{ S[o0, j] -> [o7] : exists "
        + listed("o{next}", 6)
        + " : "
        + listed("0 <= j + 2o{k} - 5o{next} < 5", 7, " and ")
        + " }",
    ],
    "coefficient is larger": [
        f"S: [{2**64 + 1}i]",
        f"S: [{'9' * 10**5}]",
        f"S: [{2**40}*{2**40}*i]",
        f"S: [i/{2**40}/{2**40}]",
        scop(f"1 2 0 0 0 0\n1 {2**64 + 1}"),
        scop(f"1 2 0 0 0 0\n1 {'9' * 10**5}"),
    ],
    "more terms": [f"S: [{listed('i{k}', 10**4, '+')}]"],
    "more variables": [
        f"S({listed('i{k}', 10**4)}): []",
        f"{{ S[{listed('i{k}', 10**4)}] -> [] }}",
        scop(f"0 {10**12 + 2} 0 0 0 {10**12}"),
    ],
    "no equality or floor defines": [
        f"{{ S[i] -> [i] : exists {listed('e{k}', 50)} : {listed('e{k} < e{next}', 49, ' and ')} }}"
    ],
    "more parameters": [listed("parameters: p{k}", 600, "\n") + "\nS(i): [i]"],
    "nests too deep to be read": [
        'domain: "{ S[i] }"\n'
        + 'child: { sequence: [ { filter: "{ S[i] }", ' * 150
        + f'child: schedule: "[{{ S[i] -> [{"(" * 63}i] }}]"'
    ],
    "more constraints": [
        f"S: [i] : {listed('i > {k}', 10**4, ' and ')}",
        f"S: [i] : {listed('{k}', 100)} < {listed('i', 100)}",
        scop(f"{10**12} 2 0 0 0 0"),
    ],
    "alternatives": [f"S: [i] : {listed('i = {k}', 10**3, ' or ')}"],
    "union has between": [scop(f"{10**12}")],
    "more pieces": [listed("S: [{k} i] : i = {k}", 300, "\n")],
    "tree is deeper": ['domain: "{ S[] }"\n' + 'child: mark: "m"\n' * 10**4],
    "JSON nests too deep": ['{"statements": ' + "[" * 10**5],
}


@pytest.mark.parametrize(
    ("cause", "text"),
    [pytest.param(c, t, id=f"{c} {k}") for c, texts in PAST.items() for k, t in enumerate(texts)],
)
def test_past_a_limit(cause, text):
    with pytest.raises(LimitError, match=cause) as caught:
        read(text)
    assert caught.value.location is not None


def test_at_the_limits():
    assert read(f"S: [{2**64}i]")["S"].alpha[0].content == 2**64
    assert read(f"S: [{listed('i{k}', limits.LOOP_DEPTH)}]")["S"].depth == limits.LOOP_DEPTH
    assert read(f"S(i, j): [{nested_floors(limits.FLOOR_NESTING)} i j]")["S"].depth == 3
    assert read(f"S: [i] : {'(' * 63}i > 0{')' * 63}")["S"].domain.text("i") == "1 <= i"
    assert read(f"{{ S[i] -> [{'(' * 63}i{')' * 63}] }}")["S"].depth == 1


def test_a_huge_file_is_not_read_whole(tmp_path):
    with (path := tmp_path / "huge").open("wb") as file:
        file.truncate(16 * limits.FILE_BYTES)
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match="64 MiB"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 2 * limits.FILE_BYTES
    finally:
        tracemalloc.stop()


def test_a_huge_string():
    with pytest.raises(LimitError, match="64 MiB"):
        read("[" * (limits.FILE_BYTES + 1))


def test_a_long_script(monkeypatch):
    monkeypatch.setattr(limits, "SCRIPT_STEPS", 10)
    assert len(Script.parse("Fuse([0]);" * 10)) == 10
    with pytest.raises(LimitError, match="more steps"):
        Script.parse("Fuse([0]);" * 11)


def test_a_long_list():
    with pytest.raises(LimitError, match="list is longer"):
        Script.parse(f"Embed([{'0 ' * 10**6}])")


# Matmul's tiled scattering with a few other coefficients, as the fuzzer left it.
HARD_TO_SOLVE = """19 22 13 3 3 1
0 -1 0 0 0 0 0 0 0 0 0 0 0 0 0 5 0 0 0 0 0 1
0 0 -9 0 0 0 0 5 0 0 0 0 0 0 0 0 0 1 0 0 0 0
0 0 0 -1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
0 0 0 0 -1 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 0
0 0 0 0 0 -1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0
0 0 0 0 8 0 -2 0 0 0 0 0 0 0 0 0 0 5 0 1 0 0
0 0 0 0 0 0 5 -1 0 0 0 0 0 0 0 0 0 0 0 0 1 0
0 0 0 0 0 0 0 0 -1 0 0 0 0 0 1 0 0 0 5 0 0 0
0 0 0 0 0 0 0 0 0 -1 0 0 0 0 0 0 0 0 0 0 0 0
0 0 0 0 0 0 0 0 0 0 -1 0 0 0 0 0 1 0 0 0 0 0
0 0 0 0 0 0 0 0 0 0 0 -1 0 0 0 0 0 0 0 0 0 0
0 0 0 0 0 0 1 0 0 0 0 0 -1 0 0 1 0 0 0 5 0 0
0 0 0 0 0 0 0 0 0 0 0 0 0 -1 0 0 0 0 0 0 0 0
1 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 -32 0 0 0 0
1 0 0 0 0 0 0 0 0 0 0 0 0 0 -1 0 0 32 0 0 0 31
1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 -32 0 0 0
1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 -1 0 0 32 0 0 31
1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 -32 0 0
1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 -1 0 0 32 0 31
"""


def test_a_relation_that_isl_would_take_minutes_to_solve():
    statement = f"1\n2\nDOMAIN\n0 6 3 0 0 1\nSCATTERING\n{HARD_TO_SOLVE}0"
    with pytest.raises(UndecidedError, match="cannot decide which rows a relation defines"):
        read(scop("0 3 0 0 0 1", f"0\n{statement}"))


def test_pieces_whose_union_has_too_many_gaps(monkeypatch):
    monkeypatch.setattr(limits, "ISL_COVER_OPERATIONS", 100_000)
    guards = (f"i < a{k} != b{k} and i != c{k} and d{k} < e{k} != f{k}" for k in range(12))
    with pytest.raises(UndecidedError, match="cannot decide what the pieces of a statement cover"):
        read("\n".join(f"S(i): [i] : {guard}" for guard in guards))


def test_overlapping_pieces_with_many_floors_are_compared_without_solving_for_them():
    first = "floor(j/32), floor(k/32), i mod 321, i, floor(i/32), k mod 32, floor(i/32)"
    first += ", floor(j/32), floor(k/32), i mod 325"
    second = "floor(i/32), floor(j/32), floor(k/32), i mod 320, i, j"
    with pytest.raises(InputError, match="two dates"):
        read(f"{{ S[i, j, k] -> [{first}]; S[i, j, k] -> [{second}] }}")


def test_the_check_of_a_division_solves_within_the_budget_for_solving(monkeypatch):
    monkeypatch.setattr(limits, "ISL_SOLVING_OPERATIONS", 10)
    with pytest.raises(UndecidedError, match="existential variables"):
        read("{ S[i] -> [i/2] : exists e : 0 <= e <= i <= 3e }")
