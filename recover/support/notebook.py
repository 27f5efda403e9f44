"""IPython's hook, for values whose text says more than their fields."""

from typing import Any


def as_text(value: object, printer: Any, is_cycle: bool) -> None:
    printer.text(str(value))
