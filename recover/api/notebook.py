"""IPython's hook for results, which a notebook shows as the command prints them."""

from importlib import import_module
from typing import Any


def as_printed(result: object, printer: Any, is_cycle: bool) -> None:
    # The one call from the api up to a report: IPython asks the value, and nothing else.
    printer.text(import_module("recover.report.notebook").text_of(result))


def as_its_text(result: Any, printer: Any, is_cycle: bool) -> None:
    printer.text("".join(f"note: {note}\n" for note in result.notes) + result.text.rstrip())
