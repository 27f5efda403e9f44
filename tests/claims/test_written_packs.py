"""The C and the MLIR for `Pack`, compiled and run against the source."""

import random
import re

import pytest

from recover.analysis.dependences import Dependences
from recover.api.inputs import load_kernel
from recover.codegen.c.writer import Style, write
from recover.transform.steps import Pack
from tests.claims.test_fast_c import program, random_nest
from tests.strategies import random_script

pytestmark = pytest.mark.usefixtures("short_read_back")

CHECKED = ("-fopenmp", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
KINDS = ("Tile", "Tile", "Stripmine", "Interchange", "Skew", "Reverse", "Split", "Shift")
KINDS += ("IndexSetSplit", "Parallel", "Unroll")


def with_random_packs(rng, kernel):
    dependences, schedule = Dependences(kernel), kernel.schedule
    for _ in range(rng.randint(1, 5)):
        after = random_script(rng, schedule, 1, KINDS).apply(schedule)
        schedule = after if dependences.is_legal(after) else schedule
    uses = {c.statement: [a.array for a in c.accesses if a.subscripts] for c in kernel.computations}
    for loop in rng.choices(schedule.loops(), k=rng.randint(1, 3)):
        if arrays := uses[rng.choice(loop.statements).whole]:
            schedule = Pack(loop.path, rng.choice(arrays)).apply(schedule)
    return schedule


def check_random(seed, printed):
    rng = random.Random(seed)
    source = program(re.sub(r"if \([BC][^;]*? % 2\) ", "", random_nest(rng)))
    kernel = load_kernel(source)
    written = write(kernel, with_random_packs(rng, kernel), Style(is_fast=seed % 2))
    assert printed(written, *CHECKED) == printed(source), f"seed {seed}"
