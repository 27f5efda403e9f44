"""Write each kernel's isl-*.txt anew with the embedded scheduler."""

from pathlib import Path

from recover import Scheduler
from recover.analysis.scheduler import scheduled
from recover.api.inputs import load_kernel
from recover.system.files import write_file

CONFIGURATIONS = {
    "smartfuse": (Scheduler(), "--scheduler isl"),
    "maxfuse": (Scheduler(fusion="max"), "--scheduler isl --fusion max"),
    "nofuse": (Scheduler(fusion="none"), "--scheduler isl --fusion none"),
    "tiled": (Scheduler(tile=32), "--scheduler isl --tile 32"),
    "feautrier": (Scheduler("feautrier"), "--scheduler feautrier"),
}


def target_text(source: Path, configuration: str) -> str:
    scheduler, flags = CONFIGURATIONS[configuration]
    lines = [f"# isl's schedule: the target of `recover diff {source.name} {flags}`."]
    for s in scheduled(load_kernel(source), scheduler)[1].statements:
        iterators = s.iterators or ()
        for piece in s.pieces:
            rows = ", ".join(row.text(iterators) for row in piece.rows)
            where = f" : {(s.domain & piece.guard).text(iterators)}" if s.pieces[1:] else ""
            lines.append(f"{s.name}({', '.join(iterators)}): [{rows}]{where}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for source in sorted(Path(__file__).parent.glob("*/*.c")):
        for configuration in CONFIGURATIONS:
            text = target_text(source, configuration)
            write_file(source.with_name(f"isl-{configuration}.txt"), text.encode())
        print(source.stem, flush=True)
