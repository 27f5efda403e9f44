"""The native check: run a kernel under two schedules and compare every output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from recover.analysis.shape import to_schedule
from recover.analysis.sizes import Box, Sizes, spelled
from recover.native import harness, trial_sizes, values
from recover.native.harness import Program, Run
from recover.native.program import ORDER, Method, method_for
from recover.poly.flat import FlatSchedule
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.support.errors import UndecidedError
from recover.system import tools

_FLAGS = ("-O1", "-fno-builtin")
"""A compiler that works out `sin(3)` itself may round it otherwise than the library does."""

_METHODS = {
    "bodies": "the statements' own bodies",
    "stand-ins": "order-sensitive stand-in bodies, for want of typed ones",
    "traces": "traces of instances, for want of accesses",
    "files": "the two files as they are written",
}


@dataclass(frozen=True, slots=True)
class Difference:
    """The first element that differs, with both its values. `count` is of its whole array.

    A target that left no values to compare has a `fault` instead, such as "crashes".
    """

    sizes: dict[str, int]
    place: str
    source: str
    target: str
    count: int
    fault: str = ""
    threads: int = 1
    is_rounding: bool = False
    """Whether it is known to be within the tolerance that `--reassociate` would grant."""

    @classmethod
    def between(
        cls, dumps: values.Dumps, sizes: dict[str, int], array: str, box: Box, tolerance: float
    ) -> Self | None:
        unequal = dumps.unequal(tolerance)
        if (first := next(unequal, None)) is None:
            return None
        place = array + values.spelled_subscripts(first[0], box)
        source, target = (values.spelled_value(words, dumps.type) for words in first[1:])
        return cls(sizes, place, source, target, 1 + sum(1 for _ in unequal))

    def __str__(self) -> str:
        where = f"at {spelled(self.sizes)}, " if self.sizes else ""
        where += f"with {self.threads} threads, " * (self.threads > 1)
        if self.fault:
            return f"{where}the target {self.fault}"
        others = f"; {self.count:,} elements of that array differ" if self.count > 1 else ""
        both = f"{self.source} from the source and {self.target} from the target"
        advice = "; no difference seen is more than rounding, which --reassociate allows"
        return f"{where}{self.place} is {both}{others}{advice * self.is_rounding}"


@dataclass(frozen=True, slots=True)
class NativeCheck:
    """What running both schedules showed. `compared` counts finite values.

    Traces can show only that both run the same instances, and whether in the `same_order`.
    """

    method: Method
    sizes: tuple[dict[str, int], ...] = ()
    compared: int = 0
    difference: Difference | None = None
    same_order: bool | None = None
    notes: tuple[str, ...] = ()
    tolerance: float = 0
    """By how much reals may differ, as a share of the largest in their array."""

    @property
    def agrees(self) -> bool:
        return self.difference is None

    def __str__(self) -> str:
        sizes = f"{len(self.sizes)} size{'s' * (len(self.sizes) != 1)}"
        if self.method == "files":
            sizes = f"{sizes} ({_ranges(self.sizes)})" if any(self.sizes) else "their own sizes"
        if self.difference:
            finding = str(self.difference)
        elif self.method == "traces":
            order = "the same" if self.same_order else "another"
            finding = f"at {sizes}, the target runs the same instances, in {order} order"
        elif self.tolerance:
            finding = (
                f"at {sizes}, all {self.compared:,} values agree: reals within {self.tolerance:g}"
                " of the largest in their array, and integers exactly"
            )
        else:
            finding = f"at {sizes}, all {self.compared:,} values agree bit for bit"
        return f"ran {_METHODS[self.method]}: {finding}"


def _ranges(sizes: Sequence[Sizes]) -> str:
    ends = {n: (min(s[n] for s in sizes), max(s[n] for s in sizes)) for n in sizes[0]}
    return ", ".join(
        f"{name} = {low}" if low == high else f"{name} from {low} to {high}"
        for name, (low, high) in ends.items()
    )


def compare(
    kernel: Kernel,
    target: Schedule,
    *,
    also_at: Sequence[Sizes] = (),
    seconds: float = tools.DEFAULT_SECONDS,
) -> NativeCheck:
    """Compile and run the kernel as it is and under `target`, until an output differs.

    `also_at` has more values for the parameters, such as a witness's. `seconds` limits each run.
    """
    tools.c_compiler()
    trials = trial_sizes.plan(kernel, target, also_at)
    kernel = trials.measures.kernel
    tolerance = values.tolerance_for(kernel, target) if method_for(kernel) == "bodies" else 0
    # Threads would make a race a matter of luck. Run backwards, its loop shows it every time.
    runs = [(target, trials.notes)]
    if any(mark.is_concurrent for s in target for mark in s.marks):
        backwards = to_schedule(FlatSchedule.of(target).backwards(lambda mark: mark.is_concurrent))
        runs.append((backwards, (*trials.notes, "the marked loops were also run backwards")))
    with tools.scratch_folder() as folder:

        def built(schedule: Schedule, what: str) -> Program:
            plain, shared = schedule.with_marks({}), trials.measures
            return harness.build(kernel, plain, folder, flags=_FLAGS, what=what, measures=shared)

        before = built(kernel.schedule, "the source's program")
        for schedule, notes in runs:
            after = built(schedule, "the target's program")
            check = NativeCheck(before.method, notes=notes, tolerance=tolerance)
            for sizes in trials.sizes:
                check = _Trial(before, after, sizes, seconds).added_to(check)
                if check.difference:
                    return check
    if not check.compared:
        raise UndecidedError(
            "the native run shows nothing: the kernel has no output that stays finite"
            f" on any kind of data tried ({', '.join(harness.DATA)})"
        )
    return check


@dataclass(frozen=True, slots=True)
class _Trial:
    """Both programs at one size."""

    source: Program
    target: Program
    sizes: dict[str, int]
    seconds: float

    def added_to(self, check: NativeCheck) -> NativeCheck:
        data, expected = self._most_finite_run()
        found = self.target.run(self.sizes, data=data, seconds=self.seconds)
        differing = [name for name, bits in expected.digests.items() if bits != found.digests[name]]
        if check.method == "traces":
            check = replace(
                check, same_order=check.same_order is not False and ORDER not in differing
            )
            differing = [name for name in differing if name != ORDER]
        if expected.not_finite:
            where = f"at {spelled(self.sizes)}, " if self.sizes else ""
            share = f"{expected.not_finite:,} of {expected.values:,} values"
            note = f"{where}{share} were not finite on the best data tried, and prove nothing"
            check = replace(check, notes=(*check.notes, note))
        differences = (self._difference(name, data, check.tolerance) for name in differing)
        return replace(
            check,
            sizes=(*check.sizes, self.sizes),
            compared=check.compared + expected.values - expected.not_finite,
            difference=next(filter(None, differences), None),
        )

    def _most_finite_run(self) -> tuple[int, Run]:
        runs = []
        for data in range(len(harness.DATA)):
            runs.append((data, self.source.run(self.sizes, data=data, seconds=self.seconds)))
            if not runs[-1][1].not_finite:
                break
        return min(runs, key=lambda run: run[1].not_finite)

    def _difference(self, array: str, data: int, tolerance: float) -> Difference | None:
        for program in (self.source, self.target):
            program.run(self.sizes, data=data, seconds=self.seconds, dump=array)
        paths = self.source.dump_path, self.target.dump_path
        dumps, box = values.Dumps(*paths, self.source.type_of(array)), self.source.boxes(self.sizes)
        difference = Difference.between(dumps, self.sizes, array, box[array], tolerance)
        if not (difference or tolerance):
            raise UndecidedError(f"two runs of one program gave other values in {array}")
        return difference
