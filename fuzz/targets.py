"""What is fuzzed. Each target must return or raise `RecoverError`, whatever bytes it is given."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from recover.api import notations
from recover.api.inputs import load_kernel, load_kernels, load_pairs, load_script
from recover.dialects.knobs import reader as tune_ops
from recover.report import baseline
from recover.support.errors import RecoverError, Text
from recover.system.files import decode
from recover.transform.script import Script

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Target:
    use: Callable[[Text], object]
    suffixes: tuple[str, ...]
    """Its seeds are the files in schedules/ and fuzz/seeds/ whose names end so."""

    def seeds(self) -> list[bytes]:
        files = [*ROOT.glob("schedules/*"), *ROOT.glob("fuzz/seeds/*")]
        return [file.read_bytes() for file in sorted(files) if file.suffix in self.suffixes]

    def run(self, data: bytes) -> None:
        try:
            self.use(decode("<fuzz>", data))
        except RecoverError as error:
            str(error)


def _schedule(notation: str) -> Callable[[Text], None]:
    def read_and_write(text: Text) -> None:
        for kernel in load_kernels(text):
            notations.write(kernel, kernel.schedule, notation)

    return read_and_write


def _as_target_too(text: Text) -> None:
    with suppress(RecoverError):
        load_pairs(_MATMUL, text)
    _schedule("text")(text)


def _script(text: Text) -> None:
    script = load_script(text)
    str(script)
    str(script.apply(_MATMUL.schedule))


def _c(text: Text) -> None:
    # The preprocessor would open whatever file a mutation happened to name.
    if "includ" not in text.content and "import" not in text.content:
        _schedule("text")(text)


def _pydsl(text: Text) -> None:
    _schedule("c")(text)
    with suppress(RecoverError):
        load_pairs(text, None)


def _stored_report(text: Text) -> None:
    results = baseline.results_of(baseline.stored_report(text))
    renamed = [replace(finding, target="a") for finding in results.findings]
    baseline.markdown(baseline.changes(results.findings, renamed), results)


_MATMUL = load_kernel(ROOT / "schedules/matmul.source.txt")

TARGETS = {
    "plain": Target(_as_target_too, (".txt",)),
    "script": Target(_script, (".script",)),
    "openscop": Target(_schedule("openscop"), (".scop",)),
    "pluto": Target(_as_target_too, (".log",)),
    "isl": Target(_schedule("isl"), (".isl",)),
    "isl-tree": Target(_schedule("isl-tree"), (".tree",)),
    "jscop": Target(_schedule("jscop"), (".jscop",)),
    "pet": Target(_schedule("isl"), (".pet",)),
    "cloog": Target(_schedule("openscop"), (".cloog",)),
    "graphite": Target(lambda text: load_pairs(text, None), (".graphite",)),
    "knobs": Target(lambda text: str(Script.read(text)), (".knobs",)),
    "c": Target(_c, (".c",)),
    "mlir": Target(_schedule("text"), (".mlir", ".tune")),
    "pydsl": Target(_pydsl, (".py",)),
    "report": Target(_stored_report, (".report",)),
    "mlir-knobs": Target(lambda text: str(tune_ops.read(text)), (".tune",)),
}
