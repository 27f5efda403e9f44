"""Fused loops with a size each, for which isl would have a case for every order of their ends."""

import pytest

import recover

pytestmark = pytest.mark.usefixtures("short_read_back")

COUNT = 15
SIZES = ", ".join(f"int n{k}" for k in range(COUNT))
LOOPS = "\n".join(
    f"for (int i = 0; i < n{k}; i++) A[{k + 1}][i] = A[{k}][i + 1];" for k in range(COUNT)
)
SOURCE = f"void f({SIZES}, double A[16][999]) {{\n#pragma scop\n{LOOPS}\n#pragma endscop\n}}\n"
SCRIPT = "".join(f"Shift([S{k + 1}], 1, {k}); Fuse([0]);" for k in range(1, COUNT))


def test_they_become_one_loop_that_computes_what_the_file_does(cc):
    written = recover.apply(SOURCE, SCRIPT, to="c").text
    assert written.count("for (") == 1
    assert recover.verify(SOURCE, written, native=True, timeout=1e-9).native.agrees
