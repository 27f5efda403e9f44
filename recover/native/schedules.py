"""A kernel under two schedules, as generated loops that the harness compares."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from recover.analysis.dependences import Dependences
from recover.analysis.shape import to_schedule
from recover.analysis.sizes import Measures, Sizes, spelled, volume
from recover.codegen.loops import magnitudes
from recover.native import harness, toolchain
from recover.native.caller import Caller
from recover.native.comparison import Comparison, NativeCheck
from recover.native.data import first_rounds
from recover.native.differential import DifferentialTest
from recover.native.generated import ORDER, buffers_of, library_text, loops_of, method_for
from recover.native.sizes import MOST_ELEMENTS, UNTILED, Plan, is_affordable, spread
from recover.native.timing_sizes import named
from recover.native.variables import Layout, Trial, Variable
from recover.poly.flat import FlatSchedule
from recover.poly.row import Floor
from recover.poly.schedule import Schedule
from recover.poly.scop import c_types
from recover.poly.scop.kernel import Kernel
from recover.support.errors import InputError, LimitError
from recover.system import tools

_ELEMENTS = 2**29
_FLAGS = ("-O1", "-fno-builtin")
"""A compiler that works out `sin(3)` itself may round it otherwise than the library does."""


class GeneratedLoops(Layout):
    """Each array holds just the elements that the kernel touches."""

    def __init__(self, kernel: Kernel, parameters: Iterable[str]) -> None:
        self.kernel, self.measures = kernel, Measures(kernel, parameters)
        self.names = tuple(self.measures.workspace.parameters)
        self._buffers = buffers = buffers_of(kernel)
        sizes = (Variable(name, "long") for name in self.names)
        self.variables = (*(buffer.variable for buffer in buffers), *sizes)
        self.ignored = frozenset(buffer.name for buffer in buffers if not buffer.is_output)

    def trial(self, wanted: Sizes) -> Trial:
        return self._trial(self.measures.nearest(wanted))

    def at(self, sizes: Sizes) -> Trial:
        """At just these sizes, however long that takes."""
        if (trial := self._trial(sizes)).elements > _ELEMENTS:
            raise LimitError(f"the arrays have more elements than the limit, {_ELEMENTS:,}")
        return trial

    def given(self, sizes: Sizes | int) -> Trial:
        """At the sizes of `--size`. Any others are small."""
        fixed = named(self.names, sizes)
        found = self.measures.nearest(spread(self.names, 5) | fixed)
        if not fixed.items() <= found.items():
            raise InputError(
                f"the kernel does not allow {spelled(fixed)}; it allows {spelled(found)}"
            )
        return self.at(found)

    def build(
        self,
        schedule: Schedule,
        sizes: Iterable[Sizes],
        compiler: toolchain.Compiler,
        flags: Sequence[str],
        path: Path,
    ) -> Path:
        """A library that is safe to call at these sizes. Marked loops get their pragmas."""
        nodes = loops_of(self.kernel, schedule)
        for own in sizes:
            magnitudes.check_fits(nodes, {name: (value, value) for name, value in own.items()})
        flags = [*flags, *toolchain.usable(compiler, harness.openmp_flags(schedule))]
        flags += (*toolchain.EXACT, *toolchain.shared_flags())
        tools.run(
            [*compiler, *flags, "-x", "c", "-", "-o", path, "-lm"],
            "the C compiler, building the kernel,",
            stdin=library_text(self.kernel, schedule, nodes, self.names),
            environment={"TMPDIR": str(path.parent)},  # Its own files go too, if it is ended.
        )
        return path

    def _trial(self, sizes: Sizes) -> Trial:
        touched, values = self.measures.boxes(sizes), {name: sizes[name] for name in self.names}
        boxes = [touched.get(buffer.name, ()) for buffer in self._buffers]
        ends = (end for box in boxes for span in box for end in (span.start, span.stop))
        if any(abs(number) >= 2**63 for number in (*values.values(), *ends)):
            raise LimitError("a size or a subscript would overflow 64-bit integers")
        work = sum(map(volume, self.measures.iterations(sizes).values()))
        return Trial(values, (*boxes, *[()] * len(values)), work)


def reassociates(kernel: Kernel, schedule: Schedule) -> bool:
    """Whether the schedule regroups a reduction of reals."""
    types = {array.name: array.element for array in kernel.arrays}
    if not any(c.reduced and types.get(c.reduced) in c_types.FLOATING for c in kernel.computations):
        return False
    return not Dependences(kernel.without_reassociation()).is_legal(schedule)


def compare(
    kernel: Kernel,
    target: Schedule,
    *,
    also_at: Sequence[Sizes] = (),
    sizes: Sequence[Sizes | int] = (),
) -> NativeCheck:
    """Compile and run the kernel as it is and under `target`, until an output differs.

    `also_at` has more values for the parameters, such as a witness's. `sizes` are the user's own,
    and are run at any cost.
    """
    compiler = tuple(tools.c_compiler())
    loops, plan = planned(kernel, target, also_at)
    for given in sizes:
        plan.take(loops.given(given))
    if not (trials := plan.trials):
        limits = f"{MOST_ELEMENTS:,} elements, or more instances than can be run"
        raise LimitError(f"at its least sizes, the kernel has more than {limits}")
    check = NativeCheck(method_for(loops.kernel), notes=tuple(plan.notes))
    # Threads would make a race a matter of luck. Run backwards, its loop shows it every time.
    orders = [target]
    if any(mark.is_concurrent for s in target for mark in s.marks):
        orders.append(to_schedule(FlatSchedule.of(target).backwards(lambda m: m.is_concurrent)))
        check = replace(check, notes=(*check.notes, "the marked loops were also run backwards"))
    with tools.scratch_folder() as folder:
        program, points = harness.installed(compiler, folder), [trial.sizes for trial in trials]
        callers = []
        for k, schedule in enumerate([kernel.schedule, *orders]):
            path = folder.absolute() / f"{k}.so"
            packs = {p: [m for m in own if m.array] for p, own in schedule.marks.items()}
            loops.build(
                schedule.with_marks(packs if check.method == "bodies" else {}),
                points,
                compiler,
                _FLAGS,
                path,
            )
            callers.append(Caller(program, path, loops, "the kernel"))
        is_inexact = check.method == "bodies" and reassociates(loops.kernel, target)
        comparison = Comparison(DifferentialTest(callers[0], callers[1:], is_inexact))
        rounds = first_rounds(trials)
        if check.method == "traces":
            pairs = (comparison.test.at(*each) for each in rounds)
            check = replace(check, same_order=not any(pair.difference for pair in pairs))
            loops.ignored |= {ORDER}
        comparison.run(rounds)
    return comparison.added_to(check)


def planned(
    kernel: Kernel, target: Schedule, also_at: Sequence[Sizes]
) -> tuple[GeneratedLoops, Plan]:
    """Generated loops have no code but the schedule's, so a few sizes reach all of it."""
    loops, notes = GeneratedLoops(kernel, kernel.under(target).parameters), []
    tile = max(_divisors(kernel.schedule, target), default=0)
    large = spread(loops.names, 2 * max(tile, UNTILED) + 5)
    if (own := dict(kernel.named_sizes)) and not is_affordable(loops.trial(large)):
        loops = GeneratedLoops(kernel.for_any_size(), loops.names)
        notes.append(f"{spelled(own)} is too much to run, so other values took its place")
    plan = Plan(loops)
    plan.notes += notes
    for sizes in also_at:
        if not plan.add(sizes):
            plan.notes.append(f"{spelled(sizes)} is too much to run")
    plan.add_few(tile)
    if not plan.add(loops.measures.nearest(large, running=target)):  # Every piece gets to run.
        plan.add(loops.measures.nearest(spread(loops.names, 5), running=target))
    return loops, plan


def _divisors(*schedules: Schedule) -> Iterator[int]:
    rows = (row for schedule in schedules for statement in schedule for row in statement.alpha)
    return (atom.divisor for row in rows for atom in row.atoms() if isinstance(atom, Floor))
