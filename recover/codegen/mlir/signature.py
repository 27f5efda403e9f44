"""The function around a kernel's loops: where its sizes, arrays and scalars come from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from recover.analysis.sizes import Measures, Sizes, spelled
from recover.codegen.mlir.copies import Copies
from recover.codegen.mlir.emitter import Emitter, applied_map, integer, type_of
from recover.frontends.mlir.vocabulary import symbol
from recover.poly.row import ZERO, Row
from recover.poly.scop.kernel import Array, Kernel
from recover.support.errors import InputError


@dataclass(frozen=True, slots=True)
class FrameSlot:
    """One parameter or array, and how the function comes by it.

    A `local` is the result of `operation`, which has `{}` for each of its `operands`: earlier slots
    by name, or rows of parameters. A `result` is a scalar that the function returns.
    """

    name: str
    type: str
    kind: Literal["argument", "local", "result"] = "argument"
    is_parameter: bool = False
    operation: str = ""
    operands: tuple[str | Row, ...] = ()
    attributes: str = ""
    is_clamped: bool = False
    """Whether a row among its operands may be negative, and then stands for 0."""
    rows: tuple[tuple[Row, Row], ...] = ()
    """For a flat memref, the length and the offset of each subscript after the SCoP's first."""

    @property
    def is_global(self) -> bool:
        return self.operation.startswith("memref.get_global")

    def attributed(self, type_: str) -> str:
        return f"{type_} {self.attributes}" if self.attributes.strip("{}") else type_


@dataclass(frozen=True, slots=True)
class Signature:
    name: str
    slots: tuple[FrameSlot, ...]
    is_private: bool = False
    attributes: tuple[str, ...] = ()


def with_copies(signature: Signature, kernel: Kernel) -> Signature:
    """The signature with a local for each of the kernel's `Copies`."""
    slots = list(signature.slots)
    for array in kernel.arrays:
        if isinstance(array, Copies):
            if None in array.extents:
                raise InputError(f"{array.name} cannot be allocated, for want of an extent")
            type_ = memref_type(_known_shape(array), type_of(array.element))
            sizes = tuple(extent for extent in array.extents if extent and not extent.is_number)
            operation = f"memref.alloc({', '.join(['{}'] * len(sizes))}) : {type_}"
            slots.append(FrameSlot(array.name, type_, "local", False, operation, sizes, "", True))
    return replace(signature, slots=tuple(slots))


def signature_of(kernel: Kernel, sizes: Sizes | None = None) -> Signature:
    """An `index` for each parameter, then a memref for each array and each scalar.

    With `sizes` the parameters are constants, and the shapes static.
    """
    parameters = all_parameters(kernel)
    if sizes is None:
        slots = [FrameSlot(name, "index", is_parameter=True) for name in parameters]
        shapes = {array.name: _known_shape(array) for array in kernel.arrays}
    else:
        slots = [
            FrameSlot(
                name, "index", "local", True, f"arith.constant {integer(sizes[name])} : index"
            )
            for name in parameters
        ]
        shapes = {name: list(map(str, shape)) for name, shape in shapes_of(kernel, sizes).items()}
    given = (array for array in kernel.arrays if not isinstance(array, Copies))
    slots += [FrameSlot(a.name, memref_type(shapes[a.name], type_of(a.element))) for a in given]
    return with_copies(Signature(kernel.name or "kernel", tuple(slots)), kernel)


def _known_shape(array: Array) -> list[str]:
    return [integer(e.constant) if e and e.is_number else "?" for e in array.extents]


def memref_type(shape: Sequence[str], element: str) -> str:
    return f"memref<{'x'.join([*shape, element])}>"


def all_parameters(kernel: Kernel) -> tuple[str, ...]:
    """The parameters, those that only an array's extent has included."""
    extents = (extent for array in kernel.arrays for extent in array.extents if extent)
    further = (atom for extent in extents for atom in extent.atoms() if isinstance(atom, str))
    return tuple(dict.fromkeys((*kernel.parameters, *further)))


def shapes_of(kernel: Kernel, sizes: Sizes) -> dict[str, tuple[int, ...]]:
    """Each array's declared extents at these sizes, or else just enough for what is touched."""
    if missing := [name for name in all_parameters(kernel) if name not in sizes]:
        raise InputError(f"there is no value for {', '.join(missing)}")
    boxes = Measures(kernel, all_parameters(kernel)).boxes(sizes)
    shapes = {}
    for array in kernel.arrays:
        box = boxes.get(array.name) or [range(1)] * len(array.extents)
        shapes[array.name] = tuple(
            span.stop if extent is None else max(extent.evaluate((), sizes), 1)
            for extent, span in zip(array.extents, box, strict=True)
        )
        if any(s.start < 0 or s.stop > n for s, n in zip(box, shapes[array.name], strict=True)):
            raise InputError(f"{array.name} is accessed out of bounds when {spelled(sizes)}")
    return shapes


class Function:
    """A `func.func` being written. Once it is `opened`, it knows the SSA value of every slot."""

    def __init__(
        self, kernel: Kernel, sizes: Sizes | None = None, signature: Signature | None = None
    ) -> None:
        self.kernel = kernel
        self.signature = signature or signature_of(kernel, sizes)
        self.name = self.signature.name
        self.values: dict[str, str] = {}
        """Parameters as `index`, arrays as memrefs, and the scalars that are passed by value."""
        self.slots = {slot.name: slot for slot in self.signature.slots}

    @contextmanager
    def opened(self, out: Emitter, attributes: str = "") -> Iterator[None]:
        """Write the head and the locals, and after the caller's ops the `return`."""
        slots = self.signature.slots
        arguments = {slot: out.name(slot.name) for slot in slots if slot.kind == "argument"}
        results = [slot for slot in slots if slot.kind == "result"]
        types = {slot: slot.type.removeprefix("memref<")[:-1] for slot in results}
        returned = ", ".join(types.values())
        inputs = ", ".join(f"{value}: {s.attributed(s.type)}" for s, value in arguments.items())
        outputs = ", ".join(slot.attributed(type_) for slot, type_ in types.items())
        attributes = ", ".join(filter(None, (*self.signature.attributes, attributes)))
        head = [
            "func.func private" if self.signature.is_private else "func.func",
            f"{symbol(self.name)}({inputs})",
            f"-> ({outputs})" if results else "",
            f"attributes {{{attributes}}}" if attributes else "",
            "{",
        ]
        with out.block(" ".join(filter(None, head)), binds=arguments.values()):
            with self.bound(out, list(arguments.values()), [""] * len(results)) as loaded:
                yield
            out.line(f"return {', '.join(loaded)} : {returned}" if results else "return")

    @contextmanager
    def bound(self, out: Emitter, arguments: list[str], names: list[str]) -> Iterator[list[str]]:
        """Write the locals. After the caller's ops, give the results their `names`, or any."""
        slots, given = self.signature.slots, iter(arguments)
        for slot in slots:
            argument = next(given) if slot.kind == "argument" else None
            self.values[slot.name] = self._define(out, slot, argument)
        loaded: list[str] = []
        yield loaded
        for slot, name in zip((s for s in slots if s.kind == "result"), names, strict=True):
            loaded.append(name or out.name())
            out.line(f"{loaded[-1]} = affine.load {self.values[slot.name]}[] : {slot.type}")
        for slot in slots:
            if slot.operation.startswith("memref.alloc("):
                out.line(f"memref.dealloc {self.values[slot.name]} : {slot.type}")

    def _define(self, out: Emitter, slot: FrameSlot, argument: str | None) -> str:
        if argument is None:
            operands = [self._operand(out, each, slot.is_clamped) for each in slot.operands]
            operation = slot.operation
            for operand in operands:
                operation = operation.replace("{}", operand, 1)
            return out.value(operation, slot.name)
        if slot.is_parameter and slot.type != "index":
            return out.value(f"arith.index_cast {argument} : {slot.type} to index", slot.name)
        return argument

    def _operand(self, out: Emitter, operand: str | Row, is_clamped: bool) -> str:
        if isinstance(operand, str):
            return self.values[operand]
        variables: dict[int | str, str] = dict(self.values.items())
        if is_clamped:
            return out.value(f"affine.max {applied_map([ZERO, operand], variables)}")
        if operand.is_number:
            return out.value(f"arith.constant {integer(operand.constant)} : index")
        plain = (value for name, value in self.values.items() if Row.atom(name) == operand)
        return next(plain, "") or out.value(f"affine.apply {applied_map([operand], variables)}")
