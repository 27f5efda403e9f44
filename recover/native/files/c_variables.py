"""The variables that a caller must provide for the declarations of a C file."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pycparser import c_ast

from recover.frontends.c import declarations
from recover.frontends.c.trees import Node, descendants
from recover.native.files import formula
from recover.native.files.formula import Formula
from recover.native.files.function import Passing, Record, Variable
from recover.poly.scop import c_types
from recover.support.errors import InputError

Declared = declarations.Variable


@dataclass(frozen=True, slots=True)
class Scope:
    """`refusal` makes the error for a cause."""

    declared: declarations.Declarations
    refusal: Callable[[str], InputError]

    def argument(self, name: str, follows_arrow: bool) -> list[Variable]:
        """One variable, or one for each member of a struct, named as the reader names them."""
        declared = self.declared.local(name) or Declared(None)
        is_single = not declared.extents or (declared.extents == (None,) and follows_arrow)
        if not (is_single and (members := self._members(declared))):
            return [self.variable(name, declared)]
        record = _record(f"recover_record_{name}", declared)
        return [
            replace(self.variable(f"{name}_{field}", member), home=home, record=record)
            for field, member in members.items()
            for home in [f"{record.name}.{field}"]
        ]

    def variable(self, name: str, declared: Declared) -> Variable:
        type_, extents = declared.type, [self._formula(extent) for extent in declared.extents]
        members = self._members(declared).values()
        if len({m.type for m in members}) == 1 and not any(m.extents for m in members):
            type_ = next(iter(members)).type
            extents.append(Formula.number(len(members)))
        if type_ is None:
            what = "structs of mixed members" if members else "neither integers nor reals"
            raise self.refusal(f"{name} holds {what}, for which it has no data")
        passing: Passing = "pointer" if declared.is_address else "value"
        if None in declared.extents[1:]:
            passing = "rows"
            if extents[2:] or not declared.is_address:
                raise self.refusal(f"{name} holds pointers, and is no pointer to rows")
        first = getattr(declared.declaration, "init", None)
        if isinstance(first, c_ast.InitList) and declared.extents[:1] == (None,):
            extents[0], passing = Formula.number(len(first.exprs)), "value"
        if first is not None and passing != "value":
            raise self.refusal(f"the global pointer {name} has a value of its own")
        value = self._formula(first) if c_types.is_integer(type_) else None
        home = "" if declared.home == "argument" else name
        preset = (first is not None, value.constant if value else None)
        return Variable(name, type_, passing, tuple(extents), home, *preset)

    def _members(self, declared: Declared) -> dict[str, Declared]:
        """Those of a struct without bit-fields or unions."""
        is_struct = isinstance(declared.record, c_ast.Struct)
        fields = self.declared.fields(declared.record) if is_struct else {}
        if any(field.is_in_union or field.declaration.bitsize for field in fields.values()):
            return {}
        return {name: self.declared.typed(field.declaration.type) for name, field in fields.items()}

    def _formula(self, node: Node | None) -> Formula | None:
        return formula.from_tree(node, self._constant)

    def _constant(self, word: str) -> int | None:
        variable = self.declared.variable(word)
        return variable.value if variable else None


def _record(name: str, declared: Declared) -> Record:
    node = declared.declaration
    assert node is not None
    base = next(n for n in descendants(node) if isinstance(n, c_ast.IdentifierType | c_ast.Struct))
    type_ = f"struct {base.name}" if isinstance(base, c_ast.Struct) else base.names[0]
    if declared.extents and isinstance(node.type, c_ast.TypeDecl):
        type_ = f"__typeof__(*({type_})0)"  # The name is that of the pointer's type.
    return Record(name, type_, bool(declared.extents))
