"""Compiling a kernel under a schedule, and running it on seeded data to compare or to time it."""

import pathlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from recover.analysis.sizes import Box, Measures, Sizes, spelled, volume
from recover.codegen.loops import magnitudes
from recover.codegen.loops.generated import generate
from recover.codegen.loops.nodes import Node
from recover.native.program import Buffer, Method, buffers_of, method_for, program_text
from recover.poly.marks import PARALLEL, VECTORIZE
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.support.errors import InputError, LimitError, ToolError
from recover.system import tools

DATA = ("signed", "positive", "diagonally dominant", "small", "near 1")
"""The kinds of seeded data, in the order of the driver's `enum data`."""

ELEMENTS = 2**29
_OPENMP = {PARALLEL: "-fopenmp", VECTORIZE: "-fopenmp-simd"}
EXACT_REALS = ("-fno-fast-math", "-ffp-contract=off")
EXACT = (*EXACT_REALS, "-fwrapv")
"""These follow all other flags, so that no compiler reorders or merges operations."""


@dataclass(frozen=True, slots=True)
class Run:
    """`seconds` has the kernel's time in each repeat; the rest is about the outputs."""

    seconds: tuple[float, ...]
    digests: Mapping[str, str]
    values: int
    not_finite: int

    @property
    def digest(self) -> str:
        """Equal for two runs just if they computed the same bits, but for a chance of 2^-64."""
        return "-".join(self.digests.values())


class Program:
    """A compiled kernel, with its C `source`. It lasts as long as the folder it was built in."""

    def __init__(
        self,
        path: pathlib.Path,
        what: str,
        source: str,
        measures: Measures,
        nodes: Sequence[Node],
    ) -> None:
        self.path, self.what, self.source, self.measures = path, what, source, measures
        self.method: Method = method_for(measures.kernel)
        self.buffers: list[Buffer] = buffers_of(measures.kernel)
        self._nodes = nodes
        self._boxes: dict[tuple[int, ...], dict[str, Box]] = {}

    def run(
        self,
        sizes: Sizes,
        *,
        data: int = 0,
        repeats: int = 1,
        threads: int | None = None,
        seconds: float = tools.DEFAULT_SECONDS,
        dump: str | None = None,
    ) -> Run:
        """Run on the kind of data numbered `data`, seeded anew for each repeat.

        The final values of the array `dump` go to the file `dump_path`.
        """
        boxes = self.boxes(sizes)
        names = [buffer.name for buffer in self.buffers]
        numbers = [data, repeats, -1 if dump is None else names.index(dump), *self._values(sizes)]
        numbers += (n for name in names for span in boxes[name] for n in (span.start, len(span)))
        output = tools.run(
            [self.path, self.dump_path],
            f"{self.what}, at {spelled(sizes)}," if sizes else self.what,
            stdin=" ".join(map(str, numbers)),
            environment=None if threads is None else {"OMP_NUM_THREADS": str(threads)},
            seconds=seconds,
        ).out
        try:
            return self._results(output, boxes)
        except ValueError:
            raise ToolError(
                f"{self.what} did not print its results{tools.quoted(output)}"
            ) from None

    def type_of(self, array: str) -> str:
        return next(buffer.type for buffer in self.buffers if buffer.name == array)

    @property
    def dump_path(self) -> pathlib.Path:
        return self.path.with_suffix(".values")

    def boxes(self, sizes: Sizes) -> dict[str, Box]:
        """The subscripts of each buffer, once it is clear that a run can be made."""
        values = self._values(sizes)
        if values not in self._boxes:
            magnitudes.check_fits(self._nodes, {name: (v, v) for name, v in sizes.items()})
            touched = self.measures.boxes(sizes)
            boxes = {buffer.name: touched.get(buffer.name, ()) for buffer in self.buffers}
            if sum(map(volume, boxes.values())) > ELEMENTS:
                raise LimitError(f"the arrays have more elements than the limit, {ELEMENTS:,}")
            ends = [end for box in boxes.values() for s in box for end in (s.start, s.stop)]
            if any(abs(number) >= 2**63 for number in (*values, *ends)):
                raise LimitError("a size or a subscript would overflow 64-bit integers")
            self._boxes[values] = boxes
        return self._boxes[values]

    def _values(self, sizes: Sizes) -> tuple[int, ...]:
        if missing := [name for name in self.measures.workspace.parameters if name not in sizes]:
            raise InputError(f"there is no value for the parameter {missing[0]}")
        return tuple(sizes[name] for name in self.measures.workspace.parameters)

    def _results(self, output: str, boxes: dict[str, Box]) -> Run:
        times, *lines = output.splitlines()
        outputs = [buffer.name for buffer in self.buffers if buffer.is_output]
        digests, not_finite = {}, 0
        for name, line in zip(outputs, lines, strict=True):
            digests[name], count = line.split()
            not_finite += int(count)
        values = sum(volume(boxes[name]) for name in outputs)
        return Run(tuple(map(float, times.split())), digests, values, not_finite)


def openmp_flags(*schedules: Schedule) -> list[str]:
    """Those without which a compiler passes over the marks."""
    kinds = {mark.kind for schedule in schedules for s in schedule for mark in s.marks}
    return [flag for kind, flag in _OPENMP.items() if kind in kinds][:1]


def build(
    kernel: Kernel,
    schedule: Schedule,
    folder: pathlib.Path,
    *,
    compiler: Sequence[str] | None = None,
    flags: Sequence[str] = ("-O2",),
    what: str = "the compiled kernel",
    measures: Measures | None = None,
) -> Program:
    """Compile, by default with `$CC`. Marked loops get their pragmas.

    Programs of one kernel may share their `measures`.
    """
    compiler = compiler or tools.c_compiler()
    nodes = generate(schedule, kernel.context)
    measures = measures or Measures(kernel, kernel.under(schedule).parameters)
    parameters = measures.workspace.parameters
    magnitudes.check_fits(nodes, dict.fromkeys(parameters, (0, 0)))
    path = pathlib.Path(tempfile.mkdtemp(dir=folder)).absolute() / "kernel"
    source = program_text(kernel, schedule, nodes, parameters)
    flags = [*flags, *openmp_flags(schedule), *EXACT, "-w"]
    tools.run(
        [*compiler, *flags, "-x", "c", "-", "-o", path, "-lm"],
        f"the C compiler, building {what},",
        stdin=source,
        environment={"TMPDIR": str(path.parent)},  # Its own files go too, if it has to be ended.
    )
    return Program(path, what, source, measures, nodes)
