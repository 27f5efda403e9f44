"""No file is replaced by another kind of thing, and nothing that one says goes in silence."""

import pytest

import recover

pytestmark = pytest.mark.usefixtures("cc")

KERNEL = """void f(int n, double A[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      A[j][i] += 1;
}
"""
COMMENTED = """/* @ 0 */
void f(int n, double A[n][n]) {
  /* @
 1 */ for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      A[j][i] += 1; // @ 2
  /* @ 3 */
} // @ 4
"""
SWAP = "Interchange([S1], 1, 3)"


@pytest.mark.parametrize("name", ["k_c", "k_txt"])
@pytest.mark.parametrize(
    "words",
    [
        "inspect {k} -o {k}",
        "inspect {k} --format text -o {link}",
        "diff {k} --scheduler isl --format script -o {k}",
        "diff {other} {k} --format text -o {k}",
        "verify {k} --script {steps} -o {steps}",
        "apply {k} {steps} --to text -o {k}",
        "apply {k} {steps} -o {steps}",
        "export {k} --script {steps} -o {k}",
        "report {k} {other} --format text -o {k}",
    ],
)
def test_an_input_is_not_replaced(run, files, tmp_path, name, words):
    kernel, other, steps = files(**{name: KERNEL, "other_c": KERNEL, "steps_txt": SWAP})
    (link := tmp_path / "link").symlink_to(kernel)
    outcome = run(*words.format(k=kernel, other=other, steps=steps, link=link).split())
    assert outcome.status == 2
    assert (kernel.read_text(), steps.read_text()) == (KERNEL, SWAP)


def test_an_input_is_replaced_by_its_like(run, files):
    kernel, steps = files(k_c=KERNEL, steps_txt=SWAP)
    assert run("correct", kernel, "--script", steps, "--format", "script", "-o", steps).status == 0
    assert run("apply", kernel, steps, "-o", kernel).status == 0
    assert recover.read(kernel)["S1"].iterators == ("j", "i")


def test_a_read_only_file_is_not_replaced(run, files):
    kernel, kept = files(k_c=KERNEL, kept_txt="mine")
    kept.chmod(0o444)
    assert "it is read-only" in run("inspect", kernel, "-o", kept).err
    assert kept.read_text() == "mine"


@pytest.mark.parametrize(
    "words", ["inspect {}", "diff {} --scheduler isl --format text", "export {} --scheduler isl",
              "profile {} --scheduler isl", "apply {} Reverse([S1],1) --to isl"],
)  # fmt: skip
def test_a_c_file_gets_nothing_but_c(run, files, tmp_path, words):
    [kernel], fast = files(k_c=KERNEL), tmp_path / "fast.c"
    assert run(*words.format(kernel).split(), "-o", fast).status == 2
    assert not fast.exists()


def test_tune_writes_c(run, files, tmp_path):
    [kernel], fast = files(k_c=KERNEL), tmp_path / "fast.c"
    words = "--script", "Tile([0], [4, 4])", "--size", 20, "--budget", 1, "--repeats", 5
    assert run("tune", kernel, *words, "--no-store", "-o", fast).status == 0
    assert str(recover.diff(kernel, fast).script) == "Tile([0], [4, 4])"


def test_the_flags_of_a_band_are_noted():
    tree = 'domain: "{ S[i] : 0 <= i < 5 }"\nchild:\n  schedule: "[{ S[i] -> [i] }]"\n'
    flagged = f"{tree}  permutable: 1\n  coincident: [ 1 ]\n"
    assert not recover.apply(tree, "Shift([S], 1, 2)", to="isl-tree").notes
    [note] = recover.apply(flagged, "Shift([S], 1, 2)", to="isl-tree").notes
    assert "dropped the tree's 'permutable' and 'coincident'" in note
    assert recover.diff(tree, flagged).notes == (note,)


@pytest.mark.parametrize("notation", ["isl", "isl-tree", "openscop", "jscop"])
def test_a_notation_without_marks_says_so(notation):
    assert "dropped the marks" in recover.apply(KERNEL, "Parallel([0])", to=notation).notes[0]


@pytest.mark.parametrize(
    ("comment", "encoding"),
    [
        ("größer × 2 – fertig", "cp1252"),
        ("行列の積を計算する", "shift_jis"),
        ("Умножение матриц", "cp1251"),
        ("╔══╗ soft\xadhyphen − 😀", "utf-8"),
        ("naïve", "utf-8-sig"),
    ],
)
def test_comments_keep_their_bytes(run, tmp_path, comment, encoding):
    source, result = tmp_path / "k.c", tmp_path / "out.c"
    source.write_bytes(COMMENTED.replace("@", comment).replace("\n", "\r\n").encode(encoding))
    assert run("apply", source, SWAP, "-o", result).status == 0
    for ending in (" 0 */", "\r\n 1 */", " 2\r\n", " 3 */", " 4\r\n"):
        assert (
            result.read_bytes().count(f"{comment}{ending}".encode(encoding.removesuffix("-sig")))
            == 1
        )
    assert result.read_bytes()[:5] == source.read_bytes()[:5]
    assert str(recover.diff(source, result).script) == SWAP


@pytest.mark.usefixtures("mlir_tools")
def test_comments_in_mlir_keep_their_bytes(run, tmp_path):
    module = recover.apply(KERNEL, "\n", to="mlir").text
    source, result = tmp_path / "k.mlir", tmp_path / "out.mlir"
    source.write_bytes(
        b"// \xe9\xad 0\n" + module.encode().replace(b"return", b"return // \xe9\xad 1")
    )
    assert run("apply", source, SWAP, "-o", result).status == 0
    assert result.read_bytes().count(b"// \xe9\xad ") == 2


def test_a_header_of_the_source_is_an_input_too(run, files, cc):
    code = '#include "sizes.h"\nvoid f(int *v) { for (int k = 0; k < N; k++) v[k] = 0; }\n'
    source, header = files(k_c=code, sizes_h="#define N 8\n")
    assert run("apply", source, "Stripmine([0], 4)", "-o", header).status == 2
    assert header.read_text() == "#define N 8\n"
