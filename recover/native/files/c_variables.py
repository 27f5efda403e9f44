"""The variables that a caller must provide for the arguments and the globals of a C function."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from recover.ir import nodes as ir
from recover.native.files.facts import formula_of
from recover.native.formula import Formula
from recover.native.variables import Passing, Record, Variable
from recover.support.errors import InputError


@dataclass(frozen=True, slots=True)
class Provider:
    """`refusal` makes the error for a cause."""

    refusal: Callable[[str], InputError]

    def argument(
        self, var: ir.Var, follows_arrow: bool, type_name: Callable[[ir.Record], str]
    ) -> list[Variable]:
        """One variable, or one for each member of a struct, named as the reader names them."""
        single = var.type
        if isinstance(single, ir.Pointer) and follows_arrow and var.length is None:
            single = single.target
        if not isinstance(single, ir.Record) or not _members(single):
            return [self._variable(var.name, var.type, var.length)]
        record = Record(f"recover_record_{var.name}", type_name(single), single is not var.type)
        return [
            replace(
                self._variable(f"{var.name}_{name}", type_),
                home=f"{record.name}.{name}",
                record=record,
            )
            for name, type_ in _members(single).items()
        ]

    @staticmethod
    def unused(var: ir.Var) -> list[Variable]:
        """For a pointer that is never followed, such as a context, to a type that has no data."""
        target = var.type
        while isinstance(target, ir.Pointer | ir.Array):
            target = target.target if isinstance(target, ir.Pointer) else target.element
        if isinstance(var.type, ir.Pointer) and not isinstance(target, ir.Scalar):
            return [Variable(var.name, "char", "pointer", (Formula.number(64),))]
        return []

    def global_(self, var: ir.Var, is_preset: bool) -> Variable:
        variable = self._variable(var.name, var.type)
        if is_preset and variable.passing != "value":
            raise self.refusal(f"the global pointer {var.name} has a value of its own")
        is_integer = isinstance(var.type, ir.Scalar) and var.type.is_integer
        first = formula_of(dict(var.initial or ()).get(())) if is_integer else None
        return replace(
            variable, home=var.name, is_preset=is_preset, value=first.constant if first else None
        )

    def _variable(self, name: str, type_: ir.Type, length: ir.Expr | None = None) -> Variable:
        passing: Passing = "pointer" if isinstance(type_, ir.Pointer) else "value"
        levels: list[ir.Expr | None] = []
        while isinstance(type_, ir.Pointer | ir.Array):
            levels.append(type_.extent if isinstance(type_, ir.Array) else None)
            type_ = type_.element if isinstance(type_, ir.Array) else type_.target
        extents = [formula_of(extent) for extent in ([length, *levels[1:]] if length else levels)]
        members = [*_members(type_).values()]
        if len({*members}) == 1 and isinstance(members[0], ir.Scalar):
            type_ = members[0]
            extents.append(Formula.number(len(members)))
        if not isinstance(type_, ir.Scalar):
            what = "structs of mixed members" if members else "neither integers nor reals"
            raise self.refusal(f"{name} holds {what}, for which it has no data")
        if None in levels[1:]:
            if extents[2:] or passing != "pointer":
                raise self.refusal(f"{name} holds pointers, and is no pointer to rows")
            passing = "rows"
        return Variable(name, type_.value, passing, tuple(extents))


def _members(type_: ir.Type) -> dict[str, ir.Type]:
    """Those of a struct without bit-fields or unions."""
    if not isinstance(type_, ir.Record) or type_.overlapping:
        return {}
    return {name: field.type for name, field in type_.fields.items()}
