"""Which pairs a list of files and folders stands for."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from recover.support.errors import InputError, Location, Text

_NOT_SCHEDULES = ("readme", "license", "licence", "makefile", "notice")
_NOT_SCHEDULE_SUFFIXES = (
    ".csv", ".h", ".htm", ".html", ".md", ".o", ".pdf", ".png", ".py", ".script", ".sh", ".tex",
    ".trials.jsonl",
)  # fmt: skip
_LAYOUT = "a source is named after its folder (gemm/gemm.c), or source.*, or NAME.source.*"


@dataclass(frozen=True, slots=True)
class Case:
    """A pair of files, under the names that a report gives them. A dump has no `target`."""

    kernel: str
    label: str
    source: Path | Text
    target: Path | Text | None


def cases_of_files(source: Text, targets: Sequence[Text]) -> list[Case]:
    kernel = _kernel_name(Path(source.name))
    if not targets:
        return [Case(kernel, "dump", source, None)]
    labels = _labels([Path(target.name) for target in targets], kernel)
    return [Case(kernel, label, source, t) for label, t in zip(labels, targets, strict=True)]


def cases_of_folders(folders: Sequence[Path]) -> tuple[list[Case], list[Path]]:
    """The pairs at any depth beneath the folders, and the files that belong to no pair."""
    groups: list[tuple[Path, list[Path]]] = []
    strays: list[Path] = []
    for folder in folders:
        count = len(groups)
        for files in _listings(folder):
            found = [(source, targets) for source, targets in _groups(files) if targets]
            groups += found
            used = {path for source, targets in found for path in (source, *targets)}
            strays += [path for path in files if path not in used]
        if len(groups) == count:
            raise InputError(
                f"there is no source with targets here; {_LAYOUT}", Location(str(folder))
            )
    sources = [source for source, _ in groups]
    return [
        Case(name, label, source, target)
        for name, (source, targets) in zip(_distinct_names(sources), groups, strict=True)
        for label, target in zip(_labels(targets, _kernel_name(source)), targets, strict=True)
    ], strays


def _distinct_names(sources: Sequence[Path]) -> list[str]:
    """Each kernel's name or, where sources share one, their paths from where they part."""
    alike: dict[str, list[Path]] = {}
    for source in sources:
        alike.setdefault(_kernel_name(source), []).append(source.absolute())
    names = []
    for source in sources:
        name = _kernel_name(source)
        if alike[name][1:]:
            common = os.path.commonpath([path.parent for path in alike[name]])
            name = str(source.absolute().relative_to(common))
        names.append(name)
    return names


def _listings(folder: Path) -> Iterator[list[Path]]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read it: {error.strerror}", Location(str(error.filename)))

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = [Path(parent, name) for name in sorted(names) if _may_be_schedule(name)]
        links = [path for name in folders if (path := Path(parent, name)).is_symlink()]
        yield [path for path in files if path.is_file()]
        # They belong to no pair, and so get a note.
        yield from ([path] for path in (*links, *files) if path.is_symlink() and not path.is_file())


def _may_be_schedule(name: str) -> bool:
    is_prose = name.lower().partition(".")[0] in _NOT_SCHEDULES
    return not (name.startswith(".") or is_prose or name.endswith(_NOT_SCHEDULE_SUFFIXES))


def _groups(files: list[Path]) -> Iterator[tuple[Path, list[Path]]]:
    """Each source of one folder, with its targets."""
    named = [path for path in files if ".source." in f"{path.name}."]
    rest = [path for path in files if path not in named]
    for source in named:
        prefix = source.name.partition(".source")[0] + "."
        own = [path for path in rest if path.name.startswith(prefix)]
        files = [path for path in files if path not in (source, *own)]
        # One source in several notations goes with the targets in each notation.
        is_alone = sum(path.name.startswith(prefix) for path in named) == 1
        yield source, [path for path in own if is_alone or path.suffix == source.suffix]
    sources = [path for path in files if path.stem in ("source", path.resolve().parent.name)]
    if sources:
        source = min(sources, key=lambda path: (path.stem != "source", path.suffix != ".c"))
        yield source, [path for path in files if path != source]


def _kernel_name(source: Path) -> str:
    if source.stem == "source":
        return source.resolve().parent.name
    return source.stem.removesuffix(".source")


def _labels(targets: Sequence[Path], kernel: str) -> list[str]:
    """The shortest kind of name that tells the targets apart."""
    stems = [path.stem.removeprefix(f"{kernel}.") for path in targets]
    for labels in (stems, [path.name for path in targets], list(map(str, targets))):
        if len(set(labels)) == len(labels):
            return labels
    return [f"{stem} ({number})" for number, stem in enumerate(stems, 1)]
