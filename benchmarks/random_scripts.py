"""How often is the recovered script no longer than the random one that made the target?

python -m benchmarks.random_scripts [--cases 1000] [--show]
"""

import argparse
import random
from collections import Counter

import recover
from recover.poly.normal_form import normal_form
from tests.strategies import AFFINE_KINDS, ALL_KINDS, TILE_KINDS, random_schedule, random_script

MIXES = {
    "affine": AFFINE_KINDS,
    "tiles": AFFINE_KINDS + TILE_KINDS,
    "all": ALL_KINDS,
}
MOST_STEPS = 8


def run_case(seed: int, kinds: tuple[str, ...], show: bool) -> Counter[str]:
    rng = random.Random(seed)
    source = random_schedule(rng)
    made = random_script(rng, source, rng.randint(1, MOST_STEPS), kinds)
    target = normal_form(made.apply(source))
    result = recover.diff(source, target, exact=True)
    if show and len(result.script) > len(made):
        print(f"seed {seed}", source, "made by", made, "recovered", result.script, "", sep="\n")
    return Counter(
        no_longer=len(result.script) <= len(made),
        shorter=len(result.script) < len(made),
        proved_shortest=result.is_shortest,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--mix", choices=MIXES, action="append")
    parser.add_argument("--show", action="store_true", help="print each case that came out longer")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.cases)
    print("| Steps drawn from | Cases | No longer | Shorter | Proved shortest |")
    print("|---|--:|--:|--:|--:|")
    for mix in options.mix or MIXES:
        total = sum((run_case(seed, MIXES[mix], options.show) for seed in seeds), Counter[str]())
        counts = [total[key] for key in ("no_longer", "shorter", "proved_shortest")]
        print(f"| {mix} | {len(seeds)} | {' | '.join(map(str, counts))} |")


if __name__ == "__main__":
    main()
