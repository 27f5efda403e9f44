"""A C function for each intrinsic, run by the interpreter and as a compiled program."""

import math
import random
import struct
import subprocess
from dataclasses import replace
from typing import NamedTuple

from recover.frontends.c.lowering import lower
from recover.frontends.c.vectors.definitions import Bits, Immediate, Memory, Register, Widened
from recover.frontends.c.vectors.terms import (
    F32,
    F64,
    REALS,
    SIGNED,
    U64,
    UNSIGNED,
    integer,
    size_of,
)
from recover.ir.interpreter.machine import Machine
from recover.ir.interpreter.state import Inputs
from recover.ir.nodes import Region, Scalar
from recover.ir.passes.inline import inlined, without_regions
from recover.ir.passes.pipeline import normalized
from recover.poly.scop import c_types
from recover.poly.scop.options import ReadOptions
from recover.support.errors import Text

SLOTS, BYTES = 7, 256
"""Each function takes so many pointers, each to so many bytes. The last is for the result."""
_REALS = [0.0, -0.0, math.nan, math.inf, -math.inf, 0.5, 1.5, -2.5, 2.0**31, -(2.0**31), 2.0**-140]
_DRIVER = """
#include <stdio.h>
static void (*const functions[])() = {%s};
static _Alignas(64) char slots[%d][%d];
int main(void) {
  for (int k; fread(&k, 4, 1, stdin) && fread(slots, sizeof slots, 1, stdin);) {
    functions[k](slots[0], slots[1], slots[2], slots[3], slots[4], slots[5], slots[6]);
    fwrite(slots, sizeof slots, 1, stdout);
  }
}
"""


class Case(NamedTuple):
    """`lanes` are the types that the pointers lead to. `size` bytes of the result count."""

    name: str
    body: str
    lanes: tuple
    size: int = BYTES
    is_exact: bool = False
    """Whether its reals are small whole numbers, since compilers differ in their order."""
    has_passes: bool = False
    """Whether it is also run as the passes leave it."""

    def text(self, number):
        lanes = (*self.lanes, *["void"] * (SLOTS - len(self.lanes)))
        arguments = ", ".join(f"{lane} *p{k}" for k, lane in enumerate(lanes))
        return f"void f{number}({arguments}) {{ {self.body} }}\n"


def cases_of(name, intrinsic, most):
    """One for each of at `most` so many values of its constant."""
    chance = random.Random(name)
    constants = [kind.values for kind in intrinsic.operands if isinstance(kind, Immediate)]
    values = [*constants[0]] if constants else [None]
    if len(values) == 256:  # Small counts of shifts are the telling ones.
        values = chance.sample(values[1:16], 8) + chance.sample(values[16:], 4) + [0]
    elif len(values) == 32:
        most = max(most, 32 * (name == "_mm256_cmp_ps"))
    return [
        _case(name, intrinsic, v, chance) for v in chance.sample(values, min(most, len(values)))
    ]


def _case(name, intrinsic, constant, chance):
    """An operand that may have any lanes gets integers of some width."""
    lanes, arguments, any_lane = [], [], chance.choice(SIGNED + UNSIGNED)
    for k, kind in enumerate(intrinsic.operands):
        if isinstance(kind, Immediate):
            arguments.append(str(constant))
        elif isinstance(kind, Scalar):
            lanes += [] if lanes[-1:] == [kind] else [kind]
            arguments.append(f"p{len(lanes) - 1}[{k}]")
        elif isinstance(kind, Bits):
            arguments.append(f"*p{len(lanes)}")
            lanes.append(U64)
        elif isinstance(kind, Memory):
            arguments.append(f"(void *)p{len(lanes)}")
            lanes.append(kind.lane or min(any_lane, integer(min(8, kind.size)), key=size_of))
        else:
            arguments.append(f"*({kind.name} *)p{len(lanes)}")
            lanes.append(any_lane if kind.is_whole else _of_any_sign(kind.lane, chance))
    call, result = f"{name}({', '.join(arguments)});", intrinsic.result
    type_ = result.name if isinstance(result, Register | Bits) else result
    size = intrinsic.operands[0].size if intrinsic.define is Widened else BYTES
    return Case(
        name,
        f"*({type_} *)p6 = {call}" if result else call,
        tuple(lanes),
        size,
        intrinsic.is_unordered,
    )


def _of_any_sign(lane, chance):
    return integer(size_of(lane), chance.random() < 0.5) if lane.is_integer else lane


def _format(lane):
    letter = {F32: "f", F64: "d"}.get(lane) or " bh i   q"[size_of(lane)]
    return letter.upper() if lane.is_integer and lane.is_unsigned else letter


def _numbers(lane, chance, earlier):
    """Some are those of an earlier operand, so that comparisons find them equal."""
    count = BYTES // size_of(lane)
    if lane in REALS:
        choices = _REALS + [chance.uniform(-300, 300) for _ in _REALS]
    else:
        low, high = c_types.span(lane)
        choices = [low, high, 0, 1, 3, low // 2, high // 2, c_types.converted(-1, lane)]
        choices += [*(chance.randint(low, high) for _ in range(8)), *chance.sample(range(70), 3)]
    numbers = chance.choices(choices, k=count)
    if earlier:
        numbers[1::3] = earlier[1::3]
    return numbers


def _inputs(case, chance):
    slots, latest = [], {}
    for k, lane in enumerate(case.lanes):
        numbers = _numbers(lane, chance, latest.get(lane))
        numbers = (
            chance.choices((-2, -1, 1, 2, 4), k=len(numbers))
            if case.is_exact and lane in REALS
            else numbers
        )
        latest[lane] = chance.choices(range(8), k=len(numbers)) if _is_index(case, k) else numbers
        slots.append(struct.pack(f"<{len(numbers)}{_format(lane)}", *latest[lane]))
    return slots + [bytes(BYTES)] * (SLOTS - len(slots))


def _is_index(case, slot):
    position = 2 if "mask" in case.name else 0 if "512" in case.name else 1
    return "gather" in case.name and slot == position


def _interpreted(machine, slots):
    """The cells that the function touches, as their slots, offsets, types and values."""

    def datum(key, index, lane):
        content = slots[-1 if key.startswith("unset") else int(key[1])]
        return struct.unpack_from(f"<{_format(lane)}", content, index * size_of(lane))[0]

    outcome = machine.run(Inputs({}, datum))
    assert outcome.halt is None, f"{machine.functions[0].span.locate()}: {outcome.halt}"
    return [
        (int(key[1]), offset, allocation.kind, value)
        for key, allocation in outcome.memory.items()
        for offset, value in allocation.cells.items()
        if key[1:].isdigit()
    ]


def _difference(case, slots, cells, real):
    """Where the real memory is not the input with the cells put in. Any NaN is as good."""
    expected = bytearray(b"".join(slots))
    for slot, offset, lane, value in cells:
        at, format_ = slot * BYTES + offset, f"<{_format(lane)}"
        if offset >= case.size or (
            value != value and math.isnan(*struct.unpack_from(format_, real, at))
        ):
            expected[at : at + size_of(lane)] = real[at : at + size_of(lane)]
        else:
            struct.pack_into(format_, expected, at, value)
    at = (
        next((k for k in range(len(real)) if real[k] != expected[k]), None)
        if real != expected
        else None
    )
    return None if at is None else f"{case.body} differs in byte {at % BYTES} of p{at // BYTES}"


def differences(cases, header, compiler, folder, rounds, runner=(), real_header=None):
    """A line for each case in which the interpreter does not leave what the program does."""
    functions = "".join(case.text(k) for k, case in enumerate(cases))
    names = ", ".join(f"f{k}" for k in range(len(cases)))
    source, program = folder / "intrinsics.c", folder / "intrinsics"
    source.write_text(f"{real_header or header}\n{functions}{_DRIVER % (names, SLOTS, BYTES)}")
    flags = "-w", "-ffp-contract=off", "-fno-strict-aliasing"
    subprocess.run([*compiler, *flags, source, "-o", program, "-lm"], check=True)
    chance = random.Random(23)
    runs = [
        (k, _inputs(case, chance))
        for k, case in enumerate(cases)
        for _ in range(rounds * (4 if case.has_passes else 1))
    ]
    given = b"".join(struct.pack("<i", k) + b"".join(slots) for k, slots in runs)
    real = subprocess.run([*runner, program], input=given, capture_output=True, check=True).stdout
    assert len(real) == len(runs) * SLOTS * BYTES
    module = lower(Text("intrinsics.c", f"{header}\n{functions}"), ReadOptions())
    machines = [_machines(module, module.functions[f"f{k}"], case) for k, case in enumerate(cases)]
    found = {}
    for n, (k, slots) in enumerate(runs):
        left = real[n * SLOTS * BYTES : (n + 1) * SLOTS * BYTES]
        for machine in machines[k]:
            if line := _difference(cases[k], slots, _interpreted(machine, slots), left):
                found.setdefault(k, line)
    return [*found.values()]


def _machines(module, function, case):
    versions = [function]
    if case.has_passes:
        whole = inlined(module, replace(function, body=(Region(function.body),)))
        body = normalized(without_regions(whole.body), frozenset(), {}, set()).body
        versions.append(replace(function, body=body))
    return [Machine(module, each) for each in versions]
