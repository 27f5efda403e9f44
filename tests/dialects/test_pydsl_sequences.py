"""A PyDSL kernel's `transform_seq` as a target, and one kernel as the target of another."""

import pytest

import recover
from recover.support.errors import CheckFailedError, InputError, Text
from tests.pydsl_kernels import pydsl

SAMPLE = "schedules/smooth.py"
GRIDS = "n: Index, A: MemRef[F32, DYNAMIC, DYNAMIC], B: MemRef[F32, DYNAMIC, DYNAMIC]"
NESTS = """
    decorate_next(tag("a"))
    for i in arange(n):
        '''@tag("a.j")'''
        for j in arange(n):
            with recursively(int_attr("set", 1)):
                A[i, j] = A[i, j] + 1
            '''@recursively(lambda op: int_attr(op, "set", 0))'''
            A[n + i, j] = 2
    decorate_next(tag("b"), tag("last"))
    for i in arange(n):
        for j in arange(n):
            B[i, j] = 3
"""


def vectors(sequence, body=NESTS, before=""):
    applied = recover.apply(pydsl(body, GRIDS, sequence=sequence, before=before), to="text")
    return [line.split(": ")[1].strip() for line in applied.text.splitlines()[1:]]


@pytest.mark.parametrize(
    ("sequence", "expected"),
    [
        ("pass", ["[0 i 0 j 0]", "[0 i 0 j 1]", "[1 i 0 j 0]"]),
        (
            "fuse(match_tag(root, 'a'), match_tag(root, 'b'), depth=2)",
            ["[0 i 0 j 0]", "[0 i 0 j 1]", "[0 i 0 j 2]"],
        ),
        (
            "outer, inner = reorder(match_tag(root, 'a'), match_tag(root, 'a.j'))\nparallel(inner)",
            ["[0 j@parallel 0 i 0]", "[0 j@parallel 0 i 1]", "[1 i 0 j 0]"],
        ),
        (
            "skew(match_tag(root, 'a.j'), match_tag(root, 'a'), 3)",
            ["[0 i 0 3*i+j 0]", "[0 i 0 3*i+j 1]", "[1 i 0 j 0]"],
        ),
        (
            "parts = distribute(match_tag(root, 'a'), 2)\nvectorize(get_loop(parts, 1))",
            ["[1 i@vectorize 0 j 0]", "[0 i 0 j 0]", "[2 i 0 j 0]"],
        ),
        (
            "blockreorder([1, 0], 2, match_tag(root, 'a'), match_tag(root, 'last'))",
            ["[1 i 0 j 0]", "[1 i 0 j 1]", "[0 i 0 j 0]"],
        ),
        (
            "unroll(get_loop(tile(match_tag(root, 'b'), SIZES, 4), 3), 2)",
            ["[0 i 0 j 0]", "[0 i 0 j 1]", "[1 floor(i/4) 0 floor(j/8) 0 i 0 j@unroll(2) 0]"],
        ),
    ],
)
def test_each_directive(sequence, expected):
    assert vectors(sequence, before="SIZES = [4, 2 * 4]") == expected


def test_a_tagged_value_sinks_its_statement():
    body = """
        for i in arange(n):
            decorate_next(tag("sum"))
            for j in arange(i):
                A[i, 0] = A[i, 0] + B[i, j]
            decorate_next(tag("load"))
            total = A[i, 0]
            A[i, 1] = total / 2
    """
    sunk = vectors("fuse_into(match_tag(root, 'sum'), match_tag(root, 'load'))", body)
    assert sunk == ["[0 i 0 j 0]", "[0 i 0 i 1]"]


@pytest.mark.parametrize(
    ("sequence", "cause"),
    [
        ("from pydsl.transform import cse", "not read in a sequence"),
        ("cse(root)", "`cse` is not carried out"),
        ("for _ in range(2):\n parallel(match_tag(root, 'a'))", "not read in a sequence"),
        ("parallel(match_tag(root, 'c'))", "no op of the payload is tagged c"),
        ("parallel(tile(match_tag(root, 'b'), [4, 4], 4))", "pick one with get_loop"),
        ("get_loop(match_tag(root, 'b'), 1)", "an index below 1"),
        ("tile(match_tag(root, 'b'), [4, 4], 5)", "4 results here, not 5"),
        ("tile(match_tag(root, 'b'), [4, 4])", "takes target, tile_sizes and retlen"),
        ("tile(match_tag(root, 'b'), GROWN, 4)", "only running the file"),
        ("distribute(match_tag(root, 'b'), 1)", "needs 'set = k'"),
    ],
)
def test_what_cannot_be_carried_out_is_an_error(sequence, cause):
    before = "from pydsl.transform import cse\nGROWN = [4]\nGROWN.append(4)"
    with pytest.raises(InputError, match=cause) as refusal:
        vectors(sequence, before=before)
    assert refusal.value.location.text.strip() in sequence


def test_what_is_left_out_gets_a_note():
    text = pydsl(NESTS, GRIDS, sequence="distributed_parallel(match_tag(root, 'a'), 4)")
    assert any("distributed_parallel is not carried out" in n for n in recover.apply(text).notes)
    unused = Text("k.py", text.content.replace("transform_seq=steps", ""))
    assert any("steps is not carried out" in n for n in recover.apply(unused, "").notes)
    with pytest.raises(InputError, match="no kernel in here is compiled with a transform_seq"):
        recover.apply(unused)


def test_two_sequences_for_one_kernel_are_refused():
    text = pydsl(NESTS, GRIDS, sequence="pass")
    with pytest.raises(InputError, match="several sequences"):
        recover.read(Text("k.py", text.content + "plain = compile()(k)\n"))


def test_a_sequence_that_no_repair_mends_is_illegal(run):
    sequence = "blockreorder([1, 0], 2, match_tag(root, 'a'), match_tag(root, 'b'))"
    text = pydsl(NESTS.replace("= 3", "= A[i, j]"), GRIDS, sequence=sequence)
    assert run("verify", "-", stdin=text.content).status == 1
    with pytest.raises(CheckFailedError, match="no shift or skew mends it"):
        recover.apply(text)


def test_the_sample_is_repaired_and_runs_as_the_original(run, cc):
    outcome = run("verify", SAMPLE, "--native")
    assert outcome.status == 0
    assert "repaired it with" in outcome.err
    assert "bit for bit" in outcome.out


def test_what_is_written_is_a_legal_target(run, cc, tmp_path):
    assert run("apply", SAMPLE, "-o", tmp_path / "k.c").status == 0
    assert run("verify", SAMPLE, tmp_path / "k.c").status == 0
    assert run("apply", SAMPLE, "-o", tmp_path / "k.py").status == 2


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("i in arange(n):\n  for j", "j in arange(n):\n  for i", 0),
        ("A[i, j] + B[i, j]", "B[i, j] + A[i, j]", 0),
        ("A[i, j] + B[i, j]", "A[i, j] - B[i, j]", None),
        ("A[i + 1, j] = A[i, j] + B[i, j]", "A[n - i, j] = A[n - 1 - i, j] + B[n - 1 - i, j]", 1),
        ("for j in arange(n)", "for j in arange(1, n)", None),
        ("return A", "return B", None),
        ("F32", "F64", None),
    ],
)  # fmt: skip
def test_a_kernel_as_the_target(old, new, status, run, tmp_path):
    """A status of None is anything but legal."""
    body = (
        "for i in arange(n):\n  for j in arange(n):\n    A[i + 1, j] = A[i, j] + B[i, j]\nreturn A"
    )
    returns = " -> MemRef[F32, DYNAMIC, DYNAMIC]"
    (tmp_path / "a.py").write_text(pydsl(body, GRIDS, returns=returns).content)
    target = pydsl(body.replace(old, new), GRIDS.replace(old, new), returns=returns)
    found = run("verify", tmp_path / "a.py", "-", stdin=target.content).status
    assert found in (1, 2) if status is None else found == status
