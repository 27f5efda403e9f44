from recover import Script
from recover.api.inputs import load_kernel
from recover.report.viewpoints import windows

SQUARE = "0 <= i < N and 0 <= j < N"


def frame(source, steps):
    kernel = load_kernel(source)
    end = Script.parse(steps).apply(kernel.schedule)
    return next(windows(kernel, end)).frame(end)


def test_pieces_in_different_loops_do_not_cover_each_other():
    steps = 'IndexSetSplit([S], "2*i < N"); Interchange([S.1], 1, 3)'
    drawn = frame(f"S(i, j): [0 i 0 j 0] : {SQUARE}", steps)
    assert drawn["axes"] == ["i", "j"]
    assert len({tuple(place) for place in drawn["places"]}) == len(drawn["places"]) == 64


def test_an_axis_names_the_loops_of_both_statements():
    source = f"A(i, j): [0 i 0 j 0] : {SQUARE}\nB(i, j): [0 i 0 j 1] : {SQUARE}"
    assert frame(source, "Interchange([A], 1, 3)")["axes"] == ["j|i", "i|j"]
    assert frame(source, "Shift([A], 1, 1)")["axes"] == ["i+1", "j"]
