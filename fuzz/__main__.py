"""Fuzz one reader with atheris, as in `python -m fuzz openscop --seconds 600`.

What it has learnt stays in build/fuzz/TARGET, and each finding is saved beside that folder.
"""

import argparse
import sys

import atheris

with atheris.instrument_imports(include=["recover"]):
    from fuzz.targets import ROOT, TARGETS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=600)
    arguments = parser.parse_args()
    target, corpus = TARGETS[arguments.target], ROOT / "build/fuzz" / arguments.target
    corpus.mkdir(parents=True, exist_ok=True)
    with atheris.instrument_imports(include=["recover"]):
        # Readers are imported on first use.
        for number, seed in enumerate(target.seeds()):
            (corpus / f"seed-{number}").write_bytes(seed)
            target.run(seed)
    flags = [
        f"-max_total_time={arguments.seconds}",
        f"-artifact_prefix={corpus}-",
        "-timeout=60",
        "-rss_limit_mb=1024",
        "-print_final_stats=1",
    ]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], target.run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
