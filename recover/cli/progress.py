"""The progress bar of long commands."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from recover.report.console import console


@contextmanager
def progress_bar(first_stage: str) -> Iterator[Callable[[str, int, int], None]]:
    """A function to tell the stage, how much of it is done, and how much there is.

    The bar shows on a terminal. It is drawn only when told, so it takes no time from a timed run.
    """
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from rich import progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    with progress.Progress(
        "{task.description}",
        *columns,
        console=console(sys.stderr),
        transient=True,
        auto_refresh=False,
    ) as bar:
        task = bar.add_task(first_stage, total=None)

        def show(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total, refresh=True)

        yield show
