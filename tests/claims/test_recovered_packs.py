"""Packed code is proved when it is read back, and `diff` gives its marks."""

import pytest

import recover
from recover import CheckFailedError
from recover.analysis.packing import rewriting
from recover.analysis.packing.uses import united
from tests.claims.test_written_packs import PRODUCT, square

pytestmark = pytest.mark.usefixtures("cc")

STENCIL = square("C[i][j] = A[i - 1][j] + A[i][j + 1];", "j = 0; j < n - 1")
TILES = "Tile([0], [4, 4])"


@pytest.mark.parametrize(
    ("source", "script", "to"),
    [
        (PRODUCT, "Tile([0], [8, 4]); Pack([0, 0], B)", "mlir"),
        (PRODUCT.replace("restrict", ""), "Tile([0], [128, 64]); Pack([0, 0], B)", "c"),
        (STENCIL, f"{TILES}; Parallel([0]); Pack([0, 0], A); Pack([0, 0], C)", "c"),
        (square("C[i][j] = A[j][i];"), f"{TILES}; Pack([0, 0], A); Pack([0, 0, 0], A)", "c"),
    ],
    ids=["mlir", "heap", "stencil", "nested"],
)
def test_what_apply_writes_is_proved_and_gives_its_script(source, script, to):
    applied = recover.apply(source, script, to=to)
    assert not [note for note in applied.notes if "read back" in note]
    assert recover.diff(source, applied.text).script == recover.Script.parse(script)


def test_a_text_that_fails_to_copy_back_is_not_written(monkeypatch):
    monkeypatch.setattr(rewriting, "changed", lambda uses: united([], uses[0].footprint))
    with pytest.raises(CheckFailedError, match="read back, and is wrong"):
        recover.apply(STENCIL, f"{TILES}; Pack([0, 0], C)", to="c")


def scaling(body):
    return f"void f(int n, const float *restrict x, float y[restrict][8]) {{ {body} }}"


ROWS = "for (int i = 0; i < n; i++)"
SCALED = scaling(f"for (int t = 0; t < 2; t++) {ROWS} for (int j = 0; j < 8; j++) y[i][j] *= x[j];")
FILL = "for (int j = 0; j < 8; j++) near[j] = x[j];"
USE = "for (int j = 0; j < 8; j++) y[i][j] *= near[j];"


@pytest.mark.parametrize(
    ("body", "script"),
    [
        (f"{ROWS} {{ {FILL} {USE} }}", "Pack([0, 0], x)"),
        (f"{ROWS} {{ if (i == 0) {FILL} {USE} }}", "Pack([0], x)"),
        (f"{ROWS} for (int j = 0; j < 8; j++) {{ float one = x[j]; y[i][j] *= one; }}", ""),
    ],
    ids=["in each row", "kept from the first row", "a scalar"],
)
def test_the_mark_is_on_the_loop_that_the_copied_values_do_not_leave(body, script):
    target = scaling(f"float near[8]; for (int t = 0; t < 2; t++) {{ {body} }}")
    assert "; ".join(map(str, recover.diff(SCALED, target).script)) == script


def test_a_vector_is_a_buffer_only_if_it_is_kept_through_a_loop():
    head = "typedef float lanes __attribute__((vector_size(32), aligned(4)));\n"
    once = "lanes v = *(lanes *)y[i]; v *= *(const lanes *)x; *(lanes *)y[i] = v;"
    kept = once.replace("v *=", "for (int t = 0; t < 2; t++) v *=")
    for body, packs in (
        (f"for (int t = 0; t < 2; t++) {ROWS} {{ {once} }}", []),
        (f"{ROWS} {{ {kept} }}", ["Pack([0], y)"]),
    ):
        found = recover.diff(SCALED, head + scaling(body))
        assert [str(step) for step in found.script if step.kind == "Pack"] == packs
        assert ("packed" in " ".join(map(str, found.summary))) == bool(packs)
