"""Each kind of bad input, in each notation, gets status 2 and one message that points at it."""

import json
import re

import pytest

SOURCE = "parameters: N\nS1(i, j): [i j] : 0 <= i, j < N\nS2(i): [N i] : 0 <= i < N\n"


def plain(rows, name, bound):
    return f"S1(i, j): [{rows}] : 0 <= i, j < {bound}\n{name}(i): [N, i] : 0 <= i < N\n"


def isl_map(rows, name, bound):
    first, second = f"S1[i, j] -> [{rows}] : 0 <= i, j < {bound}", f"{name}[i] -> [N, i]"
    return f"[N] -> {{\n{first};\n{second} : 0 <= i < N\n}}\n"


def tree(rows, name, bound):
    outer, inner = rows.split(",")
    return (
        f'domain: "[N] -> {{ S1[i, j] : 0 <= i, j < {bound}; {name}[i] : 0 <= i < N }}"\nchild:\n'
        f'  schedule: "[N] -> [{{ S1[i, j] -> [{outer}]; {name}[i] -> [N] }},'
        f' {{ S1[i, j] -> [{inner}]; {name}[i] -> [i] }}]"\n'
    )


def graphite(rows, name, bound):
    return (
        f";; Function f\n[scheduler] original schedule:\n{tree('i, j', 'S2', 'N')}\n"
        f"[scheduler] isl transformed schedule:\n{tree(rows, name, bound)}"
    )


def jscop(rows, name, bound):
    statements = [
        {"domain": f"[N] -> {{ {s} : {domain} }}", "schedule": f"[N] -> {{ {s} -> [{date}] }}"}
        for s, domain, date in [
            ("S1[i, j]", f"0 <= i, j < {bound}", rows),
            (f"{name}[i]", "0 <= i < N", "N, i"),
        ]
    ]
    return json.dumps({"statements": statements}, indent=1)


def pluto(rows, name, bound):
    return f"[pluto] Affine transformations\nT(S1): ({rows})\nT({name}): (N, i)\n"


SOUND = {"rows": "j, i", "name": "S2", "bound": "N"}
SLIPS = {
    "expected": {"rows": "j +, i"},
    "not affine": {"rows": "i*j, i"},
    "not one-to-one": {"rows": "i + j, i + j"},
    "S7 is not in the source": {"name": "S7"},
    "domains of S1 differ": {"bound": "N - 1"},
}


def assert_refused(outcome, path, cause):
    assert (outcome.status, outcome.out) == (2, "")
    message = rf"recover: {re.escape(str(path))}:\d+:\d+: [^\n]*{cause}[^\n]*\n  .+\n +\^+\n"
    assert re.fullmatch(message, outcome.err)


@pytest.mark.parametrize(
    ("notation", "cause"),
    [
        (notation, cause)
        for notation in (plain, isl_map, tree, graphite, jscop, pluto)
        for cause in SLIPS
        if notation is not pluto or "domains" not in cause
    ],
)
def test_a_slip(run, tmp_path, notation, cause):
    (source := tmp_path / "source").write_text(SOURCE)
    (target := tmp_path / "target").write_text(notation(**SOUND | SLIPS[cause]))
    assert_refused(run("diff", source, target), target, cause)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("7 13 7 3 0 1", "7 13 7 x 0 1", "expected"),
        ("0   0   0   0   0   0  -1   0   0   0   1", "0 0 0 0 0 0 -1 0 0 1 0", "not one-to-one"),
        ("1   0   0  -1   1  -1", "1 0 0 -1 1 -2", "domains of S2 differ"),
    ],
)
def test_a_slip_in_openscop(run, tmp_path, old, new, cause):
    sound = run("apply", "schedules/matmul.source.scop", "-", "--to", "openscop").out
    (target := tmp_path / "target").write_text(sound.replace(old, new))
    assert_refused(run("diff", "schedules/matmul.source.scop", target), target, cause)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "cannot read it"), (b" \n", "it is empty"), (b"\x7fELF\2\1\0\0\0", "binary file")],
)
def test_a_file_without_a_schedule(run, tmp_path, content, cause):
    path = tmp_path / "target"
    if content:
        path.write_bytes(content)
    outcome = run("diff", "schedules/matmul.source.txt", path)
    assert (outcome.status, outcome.out) == (2, "")
    assert re.fullmatch(rf"recover: {re.escape(str(path))}: .*{cause}.*\n", outcome.err)
