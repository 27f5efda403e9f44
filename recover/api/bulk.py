"""Diffs by the thousand."""

from __future__ import annotations

import os
import re
from collections.abc import Generator, Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from recover.api.changes import Target
from recover.api.diff import Diff, diff
from recover.api.inputs import DEFAULTS, Input, isl_text, load_text
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError, RecoverError, Text

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from recover.system.clusters import Client
    from recover.system.workers import Outcome

_Side = TypeVar("_Side", bound=Target)
_FOLDER_FLAGS = ("-I", "-iquote", "-isystem", "-idirafter")


def diff_many(
    pairs: Iterable[tuple[Input, Target]],
    *,
    executor: Executor | Client | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    ordered: bool = True,
    exact: bool = False,
    effort: int = 1,
    options: ReadOptions = DEFAULTS,
) -> Generator[Outcome[Diff], None, None]:
    """`diff` for each (source, target), as a stream: `pairs` may be endless.

    Each outcome has the pair's `index`, the `seconds` it took, and a `result` or else an `error`.
    A bad pair, a dead worker or a pair that takes over `timeout` seconds stops no other.

    The work runs in `jobs` processes, by default one for each core, or else on `executor`, which
    may be a Dask client. It is handed up to 32 × `jobs` pairs at a time and is not shut down.
    Outcomes come in the order of `pairs`, or without `ordered` as they finish. Closing the stream
    ends the processes.
    """
    # Imported here, so that `import recover` does not pay for processes and threads.
    from recover.system.workers import run_all

    if executor is not None:
        options = portable_options(options)
    work = partial(_diff, exact=exact, effort=effort, options=options)
    portable = (_portable(pair, is_remote=executor is not None) for pair in pairs)
    return run_all(work, portable, executor=executor, jobs=jobs, timeout=timeout, ordered=ordered)


_Sides = tuple[Input, Target]


def portable_text(text: Text) -> Text:
    """The text under a name by which a worker in another folder finds its headers."""
    if re.search(r"#\s*include", text.content) and os.path.isfile(text.name):  # noqa: PTH113
        return replace(text, name=str(Path(text.name).absolute()))
    return text


def portable_options(options: ReadOptions) -> ReadOptions:
    """The options with the folders of headers as a worker in another folder finds them."""
    flags: list[str] = []
    for before, flag in pairwise(("", *options.cflags)):
        own = next((name for name in _FOLDER_FLAGS if flag.startswith(name) and flag != name), "")
        is_folder = own or before in _FOLDER_FLAGS
        flags.append(f"{own}{Path(flag.removeprefix(own)).absolute()}" if is_folder else flag)
    folders = tuple(str(Path(folder).absolute()) for folder in options.include_dirs)
    return replace(options, include_dirs=folders, cflags=tuple(flags))


def _portable(pair: _Sides, is_remote: bool) -> _Sides | RecoverError:
    """The pair as another machine can take it, which has neither our files nor our isl."""
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        return InputError("a pair is a (source, target) tuple")
    source, target = pair
    try:
        return _as_value(source, is_remote), _as_value(target, is_remote)
    except RecoverError as error:
        return error


def _as_value(given: _Side, is_remote: bool) -> _Side | Text:
    if isinstance(given, str | os.PathLike | Text):
        return portable_text(load_text(given)) if is_remote else load_text(given)
    return isl_text(given) or given


def _diff(pair: _Sides | RecoverError, *, exact: bool, effort: int, options: ReadOptions) -> Diff:
    if isinstance(pair, RecoverError):
        raise pair
    return diff(*pair, exact=exact, effort=effort, options=options)
