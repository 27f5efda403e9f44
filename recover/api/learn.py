"""Adding what a target or a script does to a library, for `optimize` to try on other nests."""

import os
from collections.abc import Iterable
from pathlib import Path

from recover.analysis.dependences import Dependences
from recover.api.changes import Target, load_changes
from recover.api.inputs import DEFAULTS, Input, ScriptInput
from recover.api.legality import legality_of
from recover.poly.scop.options import ReadOptions
from recover.support.errors import CheckFailedError, InputError, Location
from recover.tuning.library.entries import Entry, entries_for, save


def learn(
    source: Input,
    target: Target = None,
    *,
    script: ScriptInput | None = None,
    library: str | os.PathLike[str],
    options: ReadOptions = DEFAULTS,
) -> list[Path]:
    """Save an entry for each nest that changes, and give their files. Nothing is compiled."""
    entries: list[Entry] = []
    for pair in load_changes(source, target, script, options):
        dependences = Dependences(pair.kernel)
        legality = legality_of(pair, dependences=dependences).settled()
        if not legality.legal:
            raise CheckFailedError(f"an illegal change is not worth learning: {legality.witness}")
        entries += entries_for(dependences, pair.target, None)
    return saved(entries, library)


def make_library(folder: str | os.PathLike[str]) -> None:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"cannot make this folder: {error.strerror}"
        raise InputError(cause, Location(os.fspath(folder))) from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError("cannot write in this folder", Location(os.fspath(folder)))


def saved(entries: Iterable[Entry], folder: str | os.PathLike[str]) -> list[Path]:
    make_library(folder)
    return [save(entry, folder) for entry in entries]
