"""A seeded sample of benchmarks/native_sweep.py, and the files that it runs on."""

import random
import shutil

import pytest

from benchmarks.native_sweep import ILLEGAL, TARGETS, fault, target_names
from polybench_targets.regenerate import CONFIGURATIONS, target_text

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

SAMPLE = random.Random(0).sample([name for name in target_names() if name not in ILLEGAL], 5)


@pytest.mark.parametrize("name", [*SAMPLE, *ILLEGAL, "cholesky/pluto-wavefront"])
def test_isl_and_the_native_run_give_the_known_verdict(name):
    assert fault(name) is None


def test_every_kernel_has_its_targets():
    names = target_names()
    assert len(list(TARGETS.glob("*/*.c"))) == 30
    assert sum("/pluto-" in name for name in names) == 154
    assert sum("/isl-" in name for name in names) == 30 * len(CONFIGURATIONS)


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_isls_targets_are_what_the_scheduler_gives(configuration):
    source = TARGETS / "gemm" / "gemm.c"
    kept = source.with_name(f"isl-{configuration}.txt").read_text()
    assert kept == target_text(source, configuration)
