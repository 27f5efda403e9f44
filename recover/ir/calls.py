"""The call graph: what a function reaches, and the variables that it shares with its caller."""

from recover.ir import walk
from recover.ir.nodes import Function, Module, Var
from recover.support.errors import InputError


def reached(module: Module, function: Function) -> list[Function]:
    """A function, and those of the module that it may call and that can be lowered."""
    found, names = [function], {function.name}
    for caller in found:
        for name in (name for name in walk.callees(caller.body) if name not in names):
            names.add(name)
            try:
                found.append(module.functions[name])
            except (KeyError, InputError):
                continue
    return found


def outside_variables(functions: list[Function]) -> list[Var]:
    """The arguments of the first function, and what any of them uses that outlives a call."""
    used = (var for function in functions for var in walk.variables(function.body))
    return [*functions[0].arguments, *dict.fromkeys(var for var in used if var.outlives_call)]
