"""Have the real Clay, which must be on PATH, run the documented route.

    python -m benchmarks.clay_sweep [RANDOM_SCRIPTS]

It runs every legal target of Pluto's, then random scripts of all kinds of step. What Clay writes
is read back, and isl must prove that it has the script's order.
"""

import sys
from collections import Counter
from collections.abc import Iterator

import recover
from benchmarks.upstream_sweep import TARGETS, pairs_of
from recover.api.diff import diff_pair
from recover.api.inputs import load_kernel
from recover.poly.scop.kernel import Kernel
from recover.support.errors import LimitError, Text
from recover.system import tools
from tests.dialects.random_scripts import EVERY_KIND, random_script

_OF_PIECES = ("IndexSetSplit", "Collapse", "Fuse", "Split", "Reorder", "Embed", "Unembed")
_OF_TILES = ("Tile", "Stripmine", "Untile", "Embed", "Unembed", "Interchange", "Shift")


def outcome(kernel: Kernel, script: recover.Script) -> str:
    start = recover.apply(kernel, recover.Script(), to="openscop").text
    try:
        calls = recover.export_script(Text("k.scop", start), script=script, to="clay", force=True)
    except recover.CheckFailedError:
        return "refused"
    with tools.scratch_folder() as folder:
        (folder / "k.scop").write_text(start)
        (folder / "k.clay").write_text(calls.text)
        try:
            written = tools.run(
                ["clay", "--script", "k.clay", "k.scop"], "Clay", folder=folder, seconds=20
            )
            is_right = recover.diff(script.apply(kernel.schedule), written.out).same_order
        except LimitError:
            return "too large to read back"
        except recover.RecoverError as error:
            return f"FAILED: {error}"
    return "right" if is_right else "WRONG"


def polybench() -> Iterator[tuple[Kernel, recover.Script]]:
    for kernel in sorted(path.stem for path in TARGETS.glob("*/*.c")):
        results = (diff_pair(pair) for _, pair in pairs_of(kernel))
        yield from ((result.kernel, result.script) for result in results if result.legal)


def at_random(count: int) -> Iterator[tuple[Kernel, recover.Script]]:
    kernel = load_kernel(TARGETS / "gemm" / "gemm.c")
    for seed in range(count):
        kinds = (EVERY_KIND, _OF_PIECES, _OF_TILES)[seed % 3]
        yield kernel, random_script(kernel.schedule, seed, 8, kinds)


def main(count: int = 300) -> int:
    faults = 0
    for title, cases in (("Pluto's targets", polybench()), ("random scripts", at_random(count))):
        counts = Counter[str]()
        for kernel, script in cases:
            counts[(found := outcome(kernel, script)).partition(":")[0]] += 1
            if found.startswith(("FAILED", "WRONG")):
                print(kernel.name, "; ".join(map(str, script)), found, flush=True)
        print(f"{title}:", ", ".join(f"{number} {kind}" for kind, number in counts.items()))
        faults += counts["FAILED"] + counts["WRONG"]
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
