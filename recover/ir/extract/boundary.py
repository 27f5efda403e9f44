"""What the rest of a function says about a run of its statements."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from recover.ir import walk
from recover.ir.aliases import Aliases, Pairs
from recover.ir.liveness import Live, Liveness
from recover.ir.nodes import (
    AddressOf,
    Body,
    Declare,
    Function,
    Module,
    Read,
    Var,
    While,
)
from recover.ir.reaching import Known, Reaching


class Boundary(NamedTuple):
    known: Known
    """What holds where the run starts."""
    aliases: Pairs
    live_out: Live
    escaped: frozenset[Var]
    """The variables of which code outside the run takes an address, less its own."""
    read_outside: frozenset[Var]


class Boundaries:
    def __init__(self, module: Module, function: Function) -> None:
        self.function, body = function, function.body
        self._reaching, self._aliases = Reaching(body), Aliases(body, module.functions)
        self._liveness = Liveness(body, frozenset(function.results))
        self._uses = Counter(_uses(body))

    @cached_property
    def assigned(self) -> frozenset[Var]:
        """The variables that the function may change."""
        addressed = (var for var, is_address in self._uses if is_address)
        return walk.assigned(self.function.body).union(addressed)

    def around(self, run: Body) -> Boundary:
        """The run is of the function's own statements, which follow each other in one body."""
        outside = self._uses - Counter(_uses(run))
        escaped = frozenset(var for var, is_address in outside if is_address)
        read = frozenset(var for var, _ in outside)
        lasting = {var for var in walk.variables(run) if var.outlives_call}
        # Nothing shows what follows a bare region. Its author will not have needed its counters.
        lasting -= {var for var in _stepped(run) if not var.is_declared and var not in read}
        declared = {node.var for node in walk.statements(run) if isinstance(node, Declare)}
        inner = declared.difference(walk.declared_in(run))
        live = (self._liveness.after(run[-1]) | escaped | lasting) - inner
        known, aliases = self._reaching.before(run[0]), self._aliases.before(run[0])
        return Boundary(known, aliases, live, escaped - declared, read)


def _uses(body: Body) -> Iterator[tuple[Var, bool]]:
    """Each variable that a statement reads or takes an address of, and which it is."""
    for node in walk.statements(body):
        for value in walk.subexpressions(*walk.own_expressions(node)):
            if isinstance(value, Read | AddressOf) and (var := walk.root(value.place)):
                yield var, isinstance(value, AddressOf)


def _stepped(body: Body) -> Iterator[Var]:
    loops = (node for node in walk.statements(body) if isinstance(node, While))
    return (var for loop in loops for var in walk.assigned(loop.step))
