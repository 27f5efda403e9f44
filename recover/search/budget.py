"""Effort is counted in work done, never in time, so that every machine finds the same script."""


class Budget:
    """An allowance of work. A unit is about a microsecond of CPython."""

    def __init__(self, units: int) -> None:
        self._units = units
        self.spent = 0

    def spend(self, units: int) -> bool:
        """Take the units, and say whether the allowance covered them."""
        self.spent += units
        return self.spent <= self._units

    def __bool__(self) -> bool:
        return self.spent < self._units
