"""The options with which inputs are read."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """How to read inputs.

    `scop` picks one of several SCoPs, by name or counting from 1. `function` names the C or MLIR
    function to read. `include_dirs` and `defines` are the C preprocessor's `-I` and `-D`.
    `reassociate` lets the updates of a reduction run in any order. `assume` has preconditions on a
    function's integer arguments, such as `n % 4 == 0`. `cflags` are those with which C is compiled.
    """

    scop: str | int | None = None
    function: str | None = None
    include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    reassociate: bool = False
    assume: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
