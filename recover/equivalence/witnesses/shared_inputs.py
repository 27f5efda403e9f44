"""Gives two functions one input. What has no sure counterpart gets no value, and stops a run."""

from collections.abc import Iterator

from recover.check.pairs import FunctionPair, Program
from recover.ir import walk
from recover.ir.calls import outside_variables, reached
from recover.ir.interpreter.halts import CannotRun, Fault, Trap
from recover.ir.interpreter.machine import Machine
from recover.ir.interpreter.state import Inputs, Outcome
from recover.ir.nodes import Array, Expr, Pointer, Read, Record, Scalar, Storage, Type, Var
from recover.poly.scop import c_types
from recover.support.errors import InputError


def extents_of(var: Var) -> list[Expr | None]:
    """Those of an array, or of what a pointer leads to."""
    type_, found = (
        (var.type.target, [var.length]) if isinstance(var.type, Pointer) else (var.type, [])
    )
    while isinstance(type_, Array):
        found.append(type_.extent)
        type_ = type_.element
    return found


def _layout(type_: Type) -> object:
    if isinstance(type_, Record):
        return [(f.name, f.offset, _layout(f.type)) for f in type_.fields.values()], type_.size
    if isinstance(type_, Array):
        return _layout(type_.element)
    return c_types.INTEGER_BITS.get(type_, type_) if isinstance(type_, Scalar) else type(type_)


def require_one_layout(before: Outcome, after: Outcome) -> None:
    """Rows may be taken as flat, but two declarations of rows may be meant for other data."""
    for key, ours in before.memory.items():
        theirs = after.memory.get(key, ours)
        if _layout(ours.element) != _layout(theirs.element):
            raise CannotRun(f"{key} has another type in the target")
        if ours.shape[1:] and theirs.shape[1:] and ours.shape[1:] != theirs.shape[1:]:
            raise CannotRun(f"{key} has another shape in the target")


def _hidden(program: Program, outside: list[Var]) -> set[Var]:
    """The statics that no caller can set or read. A run takes them as the first call finds them.

    If a function has nothing else to work on, they must be meant as its arguments.
    """
    module, function = program
    hidden = {var for var in outside if var.storage is Storage.STATIC}
    inner = {function.name, *(each.name for each in reached(*program) if not each.is_exported)}
    try:
        for name in (name for name in module.own if hidden and name not in inner):
            for other in reached(module, module.functions[name]):
                hidden -= set(walk.variables(other.body) if other.name != function.name else ())
    except InputError:
        return set()
    others = (var for var in outside if var not in hidden)
    is_seen = function.results or any(
        v.outlives_call or isinstance(v.type, Pointer) for v in others
    )
    return hidden if is_seen else set()


class SharedInputs:
    """`keys` has, for the source and for the target, the name of each variable as an input.

    `unseen` are the keys whose last values no caller sees, as they are passed by value.
    """

    def __init__(self, pair: FunctionPair) -> None:
        ours, theirs = (outside_variables(reached(*side)) for side in (pair.source, pair.target))
        hidden = _hidden(pair.source, ours)
        self._pairs = [
            (own, other)
            for other, own in pair.variables.items()
            if all(var.outlives_call or var.storage is Storage.ARGUMENT for var in (own, other))
            if own not in hidden
        ]
        self.keys = (
            {own: own.name for own, _ in self._pairs},
            {other: own.name for own, other in self._pairs},
        )
        is_one_language = pair.source.module.language == pair.target.module.language
        # Unless the target may have renamed it, a global that only the source uses still counts.
        if is_one_language and all(
            v in self.keys[1] for v in theirs if v.storage is Storage.GLOBAL
        ):
            self.keys[0].update((var, var.name) for var in ours if var.storage is Storage.GLOBAL)
        self.derived = dict(self._bind_extents())
        self.unseen = {
            key
            for keys in self.keys
            for var, key in keys.items()
            if var.storage is Storage.ARGUMENT and not isinstance(var.type, Pointer)
        }

    def _bind_extents(self) -> Iterator[tuple[str, tuple[int, Expr]]]:
        """A memref's extent is its counterpart's: each key, with the side and formula to take."""
        for own, other in self._pairs:
            shapes = extents_of(own), extents_of(other)
            for axis in zip(*shapes, strict=True) if len(shapes[0]) == len(shapes[1]) else ():
                free = [self._free_extent(side, extent) for side, extent in enumerate(axis)]
                if free[0] and free[1]:
                    self.keys[0][free[0]] = self.keys[1][free[1]] = free[0].name
                    continue
                for side, var in enumerate(free):
                    if var and (formula := axis[1 - side]):
                        self.keys[side][var] = key = f"extent {side} {var.name}"
                        yield key, (1 - side, formula)

    def _free_extent(self, side: int, extent: Expr | None) -> Var | None:
        var = extent.place if isinstance(extent, Read) else None
        return (
            var if isinstance(var, Var) and var.is_extent and var not in self.keys[side] else None
        )

    def completed(self, inputs: Inputs, *machines: Machine) -> Inputs:
        """The inputs, with the extents that follow from them."""
        for own, other in self._pairs:
            types = [var.type for var in (own, other) if isinstance(var.type, Scalar)]
            if len(set(types)) > 1 and not all(type_.is_integer for type_ in types):
                raise CannotRun(f"{own.name} has another type in the target")
        sizes = dict(inputs.sizes)
        for key, (side, formula) in self.derived.items():
            if (value := machines[side].on_entry(formula, inputs)) is None:
                raise CannotRun("the extents of an array are not known")
            sizes[key] = value
        return inputs._replace(sizes=sizes)

    def is_excused(self, trap: Trap, before: Outcome, after: Outcome) -> bool:
        """Whether the target only leaves an argument that is declared shorter in it."""
        for own, other in self._pairs if trap.fault is Fault.OUTSIDE else ():
            if other.storage is Storage.ARGUMENT and trap.element.partition("[")[0] == other.name:
                ours, theirs = before.memory.get(own.name), after.memory.get(own.name)
                return before.overruns or not (ours and theirs) or theirs.size < ours.size
        return False
