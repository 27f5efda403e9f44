from pathlib import Path

import pytest

from recover.api.changes import load_change
from recover.api.inputs import load_kernels, load_stages, read
from recover.support.errors import InputError

ROOT = Path(__file__).parents[2]


def log(*stages):
    return "".join(
        "[Pluto] After something:\n" + "".join(f"T(S{k}): ({r})\n" for k, r in enumerate(rows, 1))
        for rows in stages
    )


def rows(text, name):
    statement = read(text)[name]
    return " ".join(row.text(statement.iterators) for row in statement.alpha)


def test_division_rounds_the_whole_numerator_down():
    assert rows(log(["-i/32+0/32, (2i+j)/8, -i, j"]), "S1") == "floor(-i/32) floor((2*i+j)/8) -i j"


def test_an_opaque_row_takes_the_earlier_row_and_its_neighbours_size():
    text = log(["t, i", "t, i+1"], ["t/8, i/16, t, i", "t/8, zT3, t, i+1"])
    assert rows(text, "S2") == "floor(t/8) floor((i+1)/16) t i+1"


def test_later_stages_keep_the_meaning_of_an_opaque_row():
    assert rows(ROOT / "fuzz/seeds/offset.log", "S2").startswith("floor(t/32)+floor((2*t+i+1)/32) ")


def test_a_second_level_of_tiles_names_the_first():
    text = log(["i, j"], ["zT2/8, zT3/4, i/32, j/16, i, j"])
    assert rows(text, "S1") == "floor(i/256) floor(j/64) floor(i/32) floor(j/16) i j"


@pytest.mark.parametrize(
    "stages",
    [
        [["t/32, zT3, t, i+1"]],
        [["t, i+1"], ["t/32, zT3, t, i+1"]],
        [["0, t, i", "1, t, i+1"], ["0, t/32, i/32, t, i", "1, t/32, zT3, t, i+1"]],
        [["t, i", "t, i+1"], ["t/32, i/32, t, i", "t/32, zT3, i+1, t"]],
    ],
    ids=["no earlier stage", "no size", "the size is another band's", "not a plain tiling"],
)
def test_an_opaque_row_is_never_guessed(stages):
    with pytest.raises(InputError, match=r"does not hold .* zT3 .* OpenScop output does"):
        read(log(*stages))


def test_a_log_that_is_cut_short():
    with pytest.raises(InputError, match="1 of the 2 statements"):
        read(log(["i", "i"], ["i/32, i"]))


def test_a_log_without_a_schedule():
    with pytest.raises(InputError, match="holds no 'T"):
        read("[pluto] compute_deps (isl)\n")


def test_two_runs_are_two_scops():
    run = "[pluto] Number of statements: 1\nT(S1): (i)\n"
    assert len(load_kernels(run * 2)) == 2


def test_stages_follow_one_another():
    source, target = ROOT / "schedules/matmul.source.scop", ROOT / "schedules/matmul.pluto.log"
    titles, pairs = zip(*load_stages(source, target), strict=True)
    assert titles == (
        "source → Affine transformations",
        "Affine transformations → After tiling",
        "After tiling → After intra-tile optimize",
    )
    assert [pair.source for pair in pairs] == [read(source), pairs[0].target, pairs[1].target]
    assert pairs[-1].target == load_change(source, target).target
    assert all(pair.kernel.has_accesses for pair in pairs)
    assert [title for title, _ in load_stages(target, None)] == list(titles[1:])
