"""Kernels in which PyDSL's meaning is not Python's or C's, compiled from recover's C and run."""

import shlex
import subprocess

import pytest

import recover
from recover.api.inputs import load_kernel
from tests.pydsl_kernels import MEANINGS, pydsl


def kernel_for(element, body):
    return pydsl(body, f"A: MemRef[{element}, 4]")


@pytest.mark.parametrize("case", MEANINGS)
def test_the_written_c_computes_what_pydsl_does(case, cc, tmp_path):
    element, body, before, after = MEANINGS[case]
    kernel = load_kernel(source := kernel_for(element, body))
    code = recover.apply(source, "", to="c").text
    values = ", ".join(map(str, before)).replace("nan", "NAN")
    types = {array.name: array.element for array in kernel.arrays}
    arguments = code.partition("kernel_k(")[2].partition(")")[0].split(",")
    names = [argument.split()[-1].strip("*") for argument in arguments]
    passed = ", ".join("A" if name == "A[4]" else f"&({types[name]}){{0}}" for name in names)
    (tmp_path / "k.c").write_text(
        f"{code}#include <stdio.h>\nint main(void) {{ {types['A']} A[] = {{{values}}};"
        f' kernel_k({passed}); for (int i = 0; i < 4; i++) printf("%.17g ", (double)A[i]); }}'
    )
    subprocess.run([*shlex.split(cc), "k.c", "-o", "k", "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "k"], capture_output=True, check=True).stdout
    assert [*map(float, printed.split())] == pytest.approx(after, rel=0, abs=0, nan_ok=True)
