"""Turns formulas into functions of Python, which is faster than a closure for each node.

A formula holds only operators, integers and names that are made here, and never a user's text.
"""

from collections.abc import Callable
from typing import Any

Code = Callable[[], Any]

_MOST_BRACKETS = 80
"""Python's parser allows 200 within each other."""


class Compiler:
    def __init__(self) -> None:
        self._objects: dict[str, object] = {}
        self._names: dict[int, str] = {}

    def name(self, value: object) -> str:
        """What a formula calls this object."""
        if type(value) is int:
            return f"({value})" if value < 0 else str(value)
        if id(value) not in self._names:
            self._names[id(value)] = name = f"_{len(self._names)}"
            self._objects[name] = value
        return self._names[id(value)]

    def call(self, function: Callable[..., object], *formulas: str) -> str:
        return f"{self.name(function)}({', '.join(formulas)})"

    def shallow(self, formula: str) -> str:
        """The formula, or a call of it if it is too long to be a part of another."""
        return self.call(self.code(formula)) if formula.count("(") > _MOST_BRACKETS else formula

    def code(self, formula: str) -> Code:
        return self.procedure(f"return {formula}")

    def procedure(self, *lines: str) -> Code:
        made: dict[str, Code] = {}
        exec("\n ".join(("def run():", *lines)), self._objects, made)
        return made["run"]
