"""The two sides of a check, as functions and as SCoPs."""

from collections.abc import Mapping
from typing import NamedTuple

from recover.ir.nodes import Function, Module, Var
from recover.poly.domain import Domain
from recover.poly.scop.reading import Scop


class Program(NamedTuple):
    """A function as it was lowered, with the module that holds its callees."""

    module: Module
    function: Function


class FunctionPair(NamedTuple):
    """`variables` has the source's for each argument, result and global that the target shares.

    Between languages, a scalar may stand for a pointer to one, and a local for an argument.
    """

    source: Program
    target: Program
    variables: Mapping[Var, Var]
    may_reassociate: bool = False


class ScopPair(NamedTuple):
    """Two SCoPs in which one name means one array or parameter, with one value at the start.

    They must leave the same in all that either writes, but for the `dead` arrays and scalars, at
    all parameters in the `context`.
    """

    source: Scop
    target: Scop
    dead: frozenset[str]
    context: Domain
    may_reassociate: bool = False
    spellings: Mapping[str, str] = {}
    """What the target's own file calls its variables, for messages."""
