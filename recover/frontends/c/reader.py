"""From a C file to its SCoPs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from recover.frontends.c import regions, spelling
from recover.frontends.c.lowering import CModule
from recover.frontends.c.preprocessor import SCOP, Unit, preprocess, reached_names, with_names_kept
from recover.frontends.c.region_reader import RegionReader
from recover.frontends.c.regions import Outline, Region
from recover.frontends.c.stretches import Refused, Splitter
from recover.frontends.c.syntax import Syntax
from recover.frontends.c.tokens import names_in
from recover.poly.scop.origin import Reading
from recover.poly.scop.reading import ReadOptions, Scop
from recover.support.errors import InputError, LimitError, Location, Text


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    try:
        return _named(text, _scops(text, options), options)
    except RecursionError:
        raise LimitError("its C nests too deeply to be read", Location(text.name)) from None


def read_with_opening(text: Text, reading: Reading, line: int) -> Scop | None:
    """The body with its opening declarations from this line on, if that is still one SCoP."""
    options = ReadOptions(None, *reading)
    with suppress(InputError, RecursionError):
        first, *others = _scops(text, options, line)
        return first if isinstance(first, Scop) and not others else None
    return None


def _chosen(unit: Unit, outline: Outline, options: ReadOptions, line: int | None) -> list[Region]:
    chosen = regions.chosen_regions(unit, outline, options.function)
    return chosen if line is None else [regions.with_opening(unit, chosen[0], line)]


def _scops(text: Text, options: ReadOptions, line: int | None = None) -> list[Scop | Refused]:
    unit = preprocess(text, options)
    outline = regions.outline(unit)
    chosen = _chosen(unit, outline, options, line)
    sizes = [_numeric_macros(unit, region) for region in chosen]
    are_named = False
    if any(sizes):
        spans = [spelling.span_of(unit, region) for region in chosen]
        kept = [(*span, macros) for span, macros in zip(spans, sizes, strict=True) if span]
        with suppress(InputError):  # A macro that is pasted to other text has to stay a number.
            unit, are_named = with_names_kept(unit, options, kept), True
        outline = regions.outline(unit)
        chosen = _chosen(unit, outline, options, line)

    def scop(region: Region, macros: Mapping[str, int]) -> Scop:
        reader = RegionReader(unit, region, outline.functions, macros)
        found = reader.scop(set(() if are_named else macros))
        if region.is_marked or region is not chosen[0] or not (found.origin and region.function):
            return found
        reading = Reading(region.function.name, options.include_dirs, options.defines)
        return replace(found, origin=found.origin._replace(reading=reading))

    try:
        return [scop(region, macros) for region, macros in zip(chosen, sizes, strict=False)]
    except InputError as error:
        if chosen[0].is_marked:
            raise
        parts = Splitter(Syntax(unit), chosen[0], lambda part: scop(part, sizes[0])).parts()
        if not any(isinstance(part, Region) for part in parts):
            raise next((part.error for part in parts if isinstance(part, Refused)), error) from None
        return [scop(part, sizes[0]) if isinstance(part, Region) else part for part in parts]


def _numeric_macros(unit: Unit, region: Region) -> dict[str, int]:
    """The macros such as `#define N 100` that a region uses, and does not itself define."""
    span = spelling.span_of(unit, region)
    written = unit.text.content[slice(*span)] if span else ""
    macros = unit.macros_at(region.tokens.start - 1)
    used = names_in(written) | reached_names(written, macros)
    used -= {
        name for at, name, _ in unit.definitions if region.tokens.start <= at <= region.tokens.stop
    }
    numbers = {name: macros[name].number for name in sorted(used & macros.keys())}
    return {name: number for name, number in numbers.items() if number is not None}


def _named(text: Text, parts: list[Scop | Refused], options: ReadOptions) -> tuple[Scop, ...]:
    """A file's only SCoP goes by the file's name, and several by those of their functions."""
    scops = {k: part for k, part in enumerate(parts, 1) if isinstance(part, Scop)}
    if len(parts) == 1 and not text.name.startswith("<"):
        return (replace(scops[1], name=""),)
    function = next(iter(scops.values())).name
    names = [part.name if isinstance(part, Scop) else function for part in parts]
    labels = [
        f"{name} #{names[:k].count(name)}".strip() if names.count(name) > 1 else name
        for k, name in enumerate(names, 1)
    ]
    notes = []
    for k, (part, label) in enumerate(zip(parts, labels, strict=True), 1):
        if isinstance(part, Refused):
            if str(options.scop) in (str(k), label):
                raise part.error
            notes += [f"left out {label}: {part.error.location}: {part.error.cause}"] * (
                not options.scop
            )
    return tuple(
        replace(scop, name=labels[k - 1], number=k, notes=(*scop.notes, *notes))
        for k, scop in scops.items()
    )


def marked_functions(module: CModule) -> list[str]:
    """Regions outside all functions count as one with no name."""
    index, words_in = module.file.index, module.source.words_in
    names = [name for name, each in index.definitions.items() if SCOP in words_in(each.body)]
    return ["", *names] if index.bare_regions else names
