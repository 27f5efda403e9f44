"""Structural equality of IR, up to a one-to-one map of variables (alpha-equivalence)."""

import struct
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import NamedTuple

from recover.ir import walk
from recover.ir.nodes import (
    Assume,
    Body,
    Const,
    Evaluate,
    ExitValue,
    Record,
    Region,
    Stmt,
    Storage,
    Var,
)

_LOCAL = (Storage.AUTOMATIC, Storage.TEMPORARY)


class Divergence(NamedTuple):
    """The innermost statements at which two bodies first differ. None is the end of a body."""

    source: Stmt | None
    target: Stmt | None


def is_local(var: Var) -> bool:
    return var.storage in _LOCAL


class Congruence:
    """Compares the source's nodes with the target's, and pairs their variables as it meets them.

    Variables that outlive the call pair only by name and owner, and with one type and first value.
    If the two are `skeletons`, any region stands for any other, and the source may have assertions
    and evaluations that the target lacks.
    """

    def __init__(self, variables: Mapping[Var, Var], *, skeletons: bool = False) -> None:
        self.variables = dict(variables)
        """The source's variable for each of the target's."""
        self.regions: list[tuple[Region, Region]] = []
        self.pairs_locals = True
        self.owners: dict[str, str] = {}
        """The source's name for a function of the target, if the two differ."""
        self.clash: Var | None = None
        """The last variable of the target that is declared otherwise than its namesake."""
        self._skeletons = skeletons
        self._equal: dict[tuple[int, int], object] = {}

    @property
    def lasting(self) -> dict[Var, Var]:
        """The pairs of variables that outlive the call."""
        return {other: own for other, own in self.variables.items() if other.outlives_call}

    def holds(self, source: object, target: object) -> bool:
        """Whether two nodes, or tuples of them, are congruent. If not, nothing is paired."""
        counts = len(self.variables), len(self._equal), len(self.regions)
        if self._same(source, target):
            return True
        while len(self.variables) > counts[0]:
            self.variables.popitem()
        while len(self._equal) > counts[1]:
            self._equal.popitem()
        del self.regions[counts[2] :]
        return False

    def divergence(self, source: Body, target: Body) -> Divergence | None:
        waiting = list(reversed(target))
        for own in source:
            other = waiting[-1] if waiting else None
            if self._skeletons and isinstance(own, Assume | Evaluate):
                if self.holds(own, other):
                    waiting.pop()
                continue
            if other is None or not self.holds(_head(own), _head(other)):
                return Divergence(own, other)
            waiting.pop()
            if self._skeletons and isinstance(own, Region) and isinstance(other, Region):
                self.regions.append((own, other))
                continue
            for bodies in zip(walk.bodies(own), walk.bodies(other), strict=True):
                if found := self.divergence(*bodies):
                    return found
        return Divergence(None, waiting[-1]) if waiting else None

    def pair(self, source: Var, target: Var) -> bool:
        """Pair two variables whatever their types, unless one has another partner."""
        if target in self.variables or source in self.variables.values():
            return self.variables.get(target) is source
        self.variables[target] = source
        return True

    def _same(self, source: object, target: object) -> bool:
        if isinstance(source, tuple | list) and isinstance(target, tuple | list):
            return len(source) == len(target) and all(map(self._same, source, target))
        if type(source) is not type(target) or not is_dataclass(source):
            return source == target
        if isinstance(source, Var) and isinstance(target, Var):
            return self._same_variable(source, target)
        if isinstance(source, ExitValue) and isinstance(target, ExitValue):
            self.pair(source.counter, target.counter)
        # Subtrees are shared, and a record may point to itself.
        if (key := (id(source), id(target))) in self._equal:
            return True
        self._equal[key] = source, target
        return self._same(_parts(source), _parts(target))

    def _same_variable(self, source: Var, target: Var) -> bool:
        if target in self.variables:
            return self.variables[target] is source
        if source.outlives_call or target.outlives_call:
            owner = self.owners.get(target.owner, target.owner)
            may_pair = (source.name, source.owner) == (target.name, owner)
        else:
            may_pair = self.pairs_locals
        if not (may_pair and self.pair(source, target)):
            return False
        is_alike = self._same(_declaration(source), _declaration(target))
        if is_alike and _can_replace(source, target):
            return True
        if source.name == target.name:
            self.clash = target
        return False


def _head(node: Stmt) -> object:
    """A statement less those within it."""
    return "region" if isinstance(node, Region) else walk.with_bodies(node, lambda _: ())


def _parts(node: object) -> list[object]:
    """What a node's meaning depends on. The name of a constant or a record is no part of it."""
    if isinstance(node, Const):
        bits = struct.pack("d", node.value) if isinstance(node.value, float) else node.value
        return [node.type, bits, node.digits]
    if isinstance(node, Record):
        return [node.size, node.overlapping, *node.fields.values()]
    assert is_dataclass(node)
    return [getattr(node, field.name) for field in fields(node) if field.compare]


def _can_replace(source: Var, target: Var) -> bool:
    """The target's asks no more of other code, and offers it no less."""
    offers = target.alignment >= source.alignment and target.is_on_heap >= source.is_on_heap
    return offers and (source.is_restrict or not target.is_restrict)


def _declaration(var: Var) -> list[object]:
    storage = None if is_local(var) else var.storage
    lasting = (var.initial, var.is_const, var.is_thread_local) if var.outlives_call else None
    return [storage, var.type, var.is_volatile, lasting]
