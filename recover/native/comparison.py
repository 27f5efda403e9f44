"""The native check: run a kernel under two schedules and compare every output bit for bit."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from recover.analysis.shape import to_schedule
from recover.analysis.sizes import Box, Sizes, spelled
from recover.model import c_types
from recover.model.errors import UndecidedError
from recover.model.flat import FlatSchedule
from recover.model.kernel import Kernel
from recover.model.schedule import Schedule
from recover.native import harness, trial_sizes
from recover.native.harness import Program, Run
from recover.native.program import HASH, ORDER, Method
from recover.system import tools

_FLAGS = ("-O1", "-fno-builtin")
"""A compiler that works out `sin(3)` itself may round it otherwise than the library does."""

_ELEMENT = struct.Struct("=QQ")
_METHODS = {
    "bodies": "the statements' own bodies",
    "stand-ins": "order-sensitive stand-in bodies, for want of typed ones",
    "traces": "traces of instances, for want of accesses",
}


@dataclass(frozen=True, slots=True)
class Difference:
    """The first element that differs, with both its values. `count` is of its whole array."""

    sizes: dict[str, int]
    place: str
    source: str
    target: str
    count: int

    def __str__(self) -> str:
        where = f"at {spelled(self.sizes)}, " if self.sizes else ""
        others = f"; {self.count:,} elements of that array differ" if self.count > 1 else ""
        values = f"{self.source} from the source and {self.target} from the target"
        return f"{where}{self.place} is {values}{others}"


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

    @property
    def agrees(self) -> bool:
        return self.difference is None

    def __str__(self) -> str:
        sizes = f"{len(self.sizes)} size{'s' * (len(self.sizes) != 1)}"
        if self.difference:
            finding = str(self.difference)
        elif self.method == "traces":
            order = "the same" if self.same_order else "another"
            finding = f"at {sizes}, the target runs the same instances, in {order} order"
        else:
            finding = f"at {sizes}, all {self.compared:,} values agree bit for bit"
        return f"ran {_METHODS[self.method]}: {finding}"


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
            check = NativeCheck(before.method, notes=notes)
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
        return replace(
            check,
            sizes=(*check.sizes, self.sizes),
            compared=check.compared + expected.values - expected.not_finite,
            difference=self._difference(differing[0], data) if differing else None,
        )

    def _most_finite_run(self) -> tuple[int, Run]:
        runs = []
        for data in range(len(harness.DATA)):
            runs.append((data, self.source.run(self.sizes, data=data, seconds=self.seconds)))
            if not runs[-1][1].not_finite:
                break
        return min(runs, key=lambda run: run[1].not_finite)

    def _difference(self, array: str, data: int) -> Difference:
        for program in (self.source, self.target):
            program.run(self.sizes, data=data, seconds=self.seconds, dump=array)
        pairs = enumerate(zip(_dumped(self.source), _dumped(self.target), strict=True))
        unequal = ((k, pair) for k, pair in pairs if pair[0] != pair[1])
        first = next(unequal, None)
        if first is None:
            raise UndecidedError(f"two runs of one program gave other values in {array}")
        type_ = next(buffer.type for buffer in self.source.buffers if buffer.name == array)
        place = array + _subscripts(first[0], self.source.boxes(self.sizes)[array])
        expected, found = (_spelled_value(words, type_) for words in first[1])
        return Difference(self.sizes, place, expected, found, 1 + sum(1 for _ in unequal))


def _dumped(program: Program) -> Iterator[tuple[int, int]]:
    with program.dump_path.open("rb") as file:
        while chunk := file.read(_ELEMENT.size << 16):
            yield from _ELEMENT.iter_unpack(chunk)


def _subscripts(offset: int, box: Box) -> str:
    text = ""
    for span in reversed(box):
        offset, within = divmod(offset, len(span))
        text = f"[{span[within]}]{text}"
    return text


def _spelled_value(words: tuple[int, int], type_: str) -> str:
    if type_ == HASH:
        return f"{words[0]:#018x}"
    if c_types.is_integer(type_):
        is_negative = words[0] > c_types.largest(type_)
        return str(words[0] - is_negative * 2 ** c_types.INTEGER_BITS[type_])
    value, rest = struct.unpack("=dd", _ELEMENT.pack(*words))
    return f"{value!r}{rest:+}" if rest else repr(value)
