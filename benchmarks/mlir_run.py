"""Running a module's kernel with stock `mlir-opt` and `mlir-runner`, on seeded finite data."""

import re
import struct
from collections.abc import Sequence
from math import prod
from pathlib import Path
from random import Random

from recover.analysis.sizes import Sizes
from recover.codegen.mlir.emitter import Emitter, integer
from recover.codegen.mlir.signature import (
    FrameSlot,
    Signature,
    memref_type,
    shapes_of,
    signature_of,
)
from recover.frontends.mlir.vocabulary import symbol
from recover.poly.scop.kernel import Kernel
from recover.support.errors import InputError, ToolError
from recover.system import tools
from recover.system.llvm import find_tool, lowered, mlir_opt
from recover.system.tools import MissingToolError

_PACKING = {"f32": "f", "f64": "d", "i8": "b", "i16": "h", "i32": "i", "i64": "q"}
_ENTRY = "@recover.main"
_PRINT = """\
llvm.mlir.global internal constant @recover.format("%llu\\0A\\00")
llvm.func @printf(!llvm.ptr, ...) -> i32
func.func private @recover.print(%bits: i64) {
  %format = llvm.mlir.addressof @recover.format : !llvm.ptr
  llvm.call @printf(%format, %bits) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i64) -> i32
  return
}"""


def run_module(
    module: str,
    kernel: Kernel,
    sizes: Sizes,
    static: bool = False,
    passes: Sequence[str] = (),
    *,
    signature: Signature | None = None,
    threads: bool = False,
) -> dict[str, tuple[int, ...]]:
    """The bits of every element of each memref argument after one call of the kernel.

    `passes` are flags for `mlir-opt`, run first; what transform ops remain are dropped. `static`
    says that the function was written for these `sizes`. `threads` runs parallel loops by OpenMP.
    """
    signature = signature or signature_of(kernel, sizes if static else None)
    shapes = shapes_of(kernel, sizes)
    arguments = [slot for slot in signature.slots if slot.kind == "argument"]
    memrefs = [slot for slot in arguments if slot.type.startswith("memref")]
    driver = _driver(signature, sizes, shapes)
    program = f"{_payload(module, passes)}\n{_PRINT}\n{driver}"
    ready = lowered(program, threads)
    command = [find_tool("mlir-runner"), "-e", _ENTRY[1:], "--entry-point-result=void"]
    if threads:
        command.append(f"--shared-libs={find_library('libomp.so')}")
    words = [int(word) for word in tools.run(command, "mlir-runner", stdin=ready).out.split()]
    if len(words) != sum(prod(shapes[slot.name]) for slot in memrefs):
        raise ToolError("mlir-runner did not print every element")
    rest = iter(words)
    return {s.name: tuple(next(rest) for _ in range(prod(shapes[s.name]))) for s in memrefs}


def _payload(module: str, passes: Sequence[str]) -> str:
    """The ops of the outermost module, less its transform sequences."""
    printed = mlir_opt(module, *passes, "--mlir-print-local-scope")
    printed = re.sub(r"(?ms)^( +)transform\.(named_)?sequence\b.*?^\1\}\n", "", printed)
    return "\n".join(printed.strip().splitlines()[1:-1])


def _driver(signature: Signature, sizes: Sizes, shapes: dict[str, tuple[int, ...]]) -> str:
    out, random = Emitter(), Random(0)
    arguments = [slot for slot in signature.slots if slot.kind == "argument"]
    memrefs = [slot for slot in arguments if slot.type.startswith("memref")]
    types = {s.name: memref_type([*map(str, shapes[s.name])], _element(s)) for s in memrefs}
    for k, slot in enumerate(memrefs):
        data = _data(random, shapes[slot.name], _element(slot))
        out.line(f'memref.global "private" @recover.{k} : {types[slot.name]} = dense<"0x{data}">')
    with out.block(f"func.func {_ENTRY}() {{"):
        arrays = {
            slot.name: out.value(f"memref.get_global @recover.{k} : {types[slot.name]}")
            for k, slot in enumerate(memrefs)
        }
        values = []
        for slot in arguments:
            if slot.name in arrays:
                operation = f"memref.cast {arrays[slot.name]} : {types[slot.name]} to {slot.type}"
            else:
                value = integer(sizes[slot.name]) if slot.is_parameter else _scalar(random, slot)
                operation = f"arith.constant {value} : {slot.type}"
            values.append(out.value(operation))
        given = ", ".join(slot.type for slot in arguments)
        returned = ", ".join(_element(slot) for slot in signature.slots if slot.kind == "result")
        out.line(f"call {symbol(signature.name)}({', '.join(values)}) : ({given}) -> ({returned})")
        for slot in memrefs:
            _print(out, arrays[slot.name], shapes[slot.name], _element(slot), [])
        out.line("return")
    return out.text()


def _element(slot: FrameSlot) -> str:
    element = slot.type.removesuffix(">").replace("<", "x").rpartition("x")[2]
    if element not in _PACKING:
        raise InputError(f"cannot make data for {slot.name}, a {slot.type}")
    return element


def _scalar(random: Random, slot: FrameSlot) -> str:
    return f"{random.uniform(0.5, 1.5):.6f}" if slot.type[0] == "f" else str(random.randint(1, 9))


def _data(random: Random, shape: tuple[int, ...], element: str) -> str:
    """Matrices get a heavy diagonal and vectors a small sum, so that solvers stay finite."""
    count = prod(shape)
    values: list[float]
    if element[0] == "i":
        values = [random.randint(1, 3) for _ in range(count)]
    else:
        scale = 0.5 / count if len(shape) == 1 else 1
        values = [random.uniform(0.25, 1) * scale for _ in range(count)]
        for k in range(min(shape) if len(shape) == 2 else 0):
            values[k * shape[1] + k] += max(shape)
    return struct.pack(f"<{count}{_PACKING[element]}", *values).hex()


def _print(out: Emitter, array: str, shape: tuple[int, ...], element: str, at: list[str]) -> None:
    if len(at) < len(shape):
        with out.block(f"affine.for {(index := out.name())} = 0 to {shape[len(at)]} {{"):
            _print(out, array, shape, element, [*at, index])
        return
    type_, word = memref_type([*map(str, shape)], element), f"i{element[1:]}"
    bits = out.value(f"affine.load {array}[{', '.join(at)}] : {type_}")
    if element != word:
        bits = out.value(f"arith.bitcast {bits} : {element} to {word}")
    if word != "i64":
        bits = out.value(f"arith.extui {bits} : {word} to i64")
    out.line(f"func.call @recover.print({bits}) : (i64) -> ()")


def find_library(name: str) -> str:
    """A shared library, such as `libomp.so`, of the installation that has `mlir-runner`."""
    folder = Path(find_tool("mlir-runner")).resolve().parent.parent / "lib"
    if found := min(folder.glob(f"{name}*"), default=None):
        return str(found)
    raise MissingToolError(f"{name} is not in {folder}")
