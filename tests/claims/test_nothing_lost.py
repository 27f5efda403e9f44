"""No file is replaced by another kind of thing, and nothing that one says goes in silence."""

import os
import tempfile
from pathlib import Path

import pytest

import recover
from recover.cli import apply as apply_command
from recover.system.files import check_writable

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
    assert "did not check the tree's 'coincident', as this is the source" in note
    [note] = recover.diff(tree, flagged).notes
    assert "did not check the tree's 'coincident', as the source has no accesses" in note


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


@pytest.mark.parametrize(
    ("opening", "flags"),
    [
        ('#include "my #1 $izes.h"', ""),
        ('#include "outer.h"', ""),
        ("#include NAME", """'-DNAME="outer.h"'"""),
        ('#ifdef DEBUG\n#include "outer.h"\n#endif', ""),
        ('#define NAME "outer.h"\n#ifdef __OPTIMIZE__\n#include NAME\n#endif', ""),
        ("", "-include outer.h"),
    ],
)
def test_a_header_that_the_source_reaches_is_an_input_too(run, files, tmp_path, opening, flags):
    source, _ = files(k_c=f"{opening}\n{KERNEL}", outer_h='#include "my #1 $izes.h"\n')
    (header := tmp_path / "my #1 $izes.h").write_text("#define N 8\n")
    outcome = run("apply", source, SWAP, "--cflags", flags, "-o", header)
    assert outcome.status == 2 and f"{source} includes this file" in outcome.err
    assert header.read_text() == "#define N 8\n"


@pytest.mark.parametrize(
    "words",
    [
        "inspect - -I {folder}",
        "verify {plain} {k}",
        "report {plain} {k} --format text",
        "optimize {k} --no-store",
    ],
)
def test_every_command_spares_a_header(run, files, tmp_path, words):
    code = f'#include "outer.h"\n{KERNEL}'
    k, plain, _, header = files(k_c=code, plain_c=KERNEL, outer_h='#include "n.inc"', n_inc="\n")
    outcome = run(
        *words.format(k=k, plain=plain, folder=tmp_path).split(), "-o", header, stdin=code
    )
    assert (outcome.status, header.read_text()) == (2, "\n") and "includes this file" in outcome.err


def test_a_header_that_no_input_reaches_is_replaced(run, files):
    source, _, other = files(k_c=f'#include "a.h"\n{KERNEL}', a_h="\n", b_h="\n")
    assert run("apply", source, SWAP, "-o", other).status == 0
    assert "void f(" in other.read_text()


@pytest.mark.parametrize("name", ["k.c", "new.c"])
def test_an_edit_during_the_run_is_kept_and_so_is_the_result(run, files, monkeypatch, name):
    [source], apply = files(k_c=KERNEL), apply_command.apply
    output = source.with_name(name)

    def slowly(*given, **more):
        output.write_text("/* mine */")
        return apply(*given, **more)

    monkeypatch.setattr(apply_command, "apply", slowly)
    outcome = run("apply", source, SWAP, "-o", output)
    assert (outcome.status, output.read_text()) == (2, "/* mine */")
    result = Path(outcome.err.partition("the result is in ")[2].strip())
    assert result.suffix == ".c" and recover.read(result)["S1"].iterators == ("j", "i")


def test_the_longest_name_is_written(run, files, tmp_path):
    [source], name = files(k_c=KERNEL), "x" * os.pathconf(tmp_path, "PC_NAME_MAX")
    assert run("inspect", source, "-o", tmp_path / name).status == 0
    assert {path.name for path in tmp_path.iterdir()} == {"k.c", name}


@pytest.mark.parametrize("name", ["x" * 300, "dangling", "circular"])
def test_a_place_that_takes_no_file_is_refused_before_any_work(run, tmp_path, name):
    (tmp_path / "dangling").symlink_to(tmp_path / "gone" / "fast.c")
    (tmp_path / "circular").symlink_to("circular")
    outcome = run("optimize", "never-read.c", "-o", tmp_path / name)
    assert outcome.status == 2 and "cannot write it" in outcome.err


def test_a_read_only_folder_is_found_out_beforehand():
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o555)
        os.seteuid(user or 1)  # Root may write anywhere.
        try:
            with pytest.raises(recover.InputError, match="cannot write it: Permission denied"):
                check_writable(Path(folder, "fast.c"))
        finally:
            os.seteuid(user)
