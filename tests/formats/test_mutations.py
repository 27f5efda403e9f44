"""The fuzz targets on seeded mutations of their samples: a result or a RecoverError, no crash."""

import random
import re

import pytest

from fuzz.targets import TARGETS
from recover.support.errors import ToolError
from recover.system.files import decode
from recover.system.llvm import find_tool

WORDS = ["-1", "0", "2", str(2**64), "i", "N", '"', "\n", "mod", "null", *"()[]{},;:/*-<=#"]
SLOW = ("c", "mlir")  # Each input starts an outside tool.


@pytest.fixture(params=TARGETS)
def name(request):
    if request.param == "mlir":
        try:
            find_tool("mlir-opt")
        except ToolError as error:
            pytest.skip(error.cause)
    return request.param


def mutated(seed, chance):
    parts = re.findall(r"\w+|\s+|.", seed.decode())
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randrange(len(parts)), chance.randrange(len(parts))
        parts[at : at + chance.choice([0, 1, 1, 1, 4])] = chance.choice(
            [[chance.choice(WORDS)], [parts[other]], parts[other : other + 6], [""]]
        )
    return "".join(parts).encode()


def test_every_seed_is_sound(name):
    target = TARGETS[name]
    assert target.seeds()
    for seed in target.seeds():
        target.use(decode("seed", seed))


def test_mutations_never_crash(name):
    target, chance = TARGETS[name], random.Random(name)
    seeds = target.seeds()
    for _ in range(15 if name in SLOW else 120):
        target.run(mutated(chance.choice(seeds), chance))
