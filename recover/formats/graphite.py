"""GCC's dump from `-floop-nest-optimize -fdump-tree-graphite-details`, which holds both sides."""

import re
from dataclasses import replace

from recover.formats.effects import arrays_of
from recover.formats.isl import syntax
from recover.formats.isl.trees import read_tree
from recover.poly.flat import FlatSchedule
from recover.poly.scop.kernel import Access, Computation
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import Scop, Stage
from recover.support.errors import InputError, Location, Span, Text

_EVENT = re.compile(
    r"""^[^\S\n]*+(?: ;;\ Function\ (?P<function>\S+)
                    | \[sese-to-poly\]\ original\ schedule:(?P<modelled>)
                    | \[scheduler\]\ original\ schedule:(?P<original>)
                    | \[scheduler\]\ isl\ transformed\ schedule:(?P<transformed>)
                    | (?:reads|must_writes|may_writes):(?P<references>[^\n]*))
      | ^[^\n]*?optimized\ schedule\ is\ identical\ to\ original(?P<unchanged>)""",
    re.MULTILINE | re.VERBOSE,
)


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    if not (scops := scops_in(text)):
        raise InputError(
            "GCC scheduled no loop nest in this dump; it takes"
            " -O2 -floop-nest-optimize -fdump-tree-graphite-details",
            Location(text.name),
        )
    return scops


def scops_in(text: Text) -> tuple[Scop, ...]:
    scops: list[Scop] = []
    function, original = "", None
    modelled = waiting = None
    references: dict[str, Span] = {}
    for event in _EVENT.finditer(text.content):
        if event.lastgroup == "function":
            function = event["function"]
        elif event.lastgroup == "modelled":
            modelled, references = event.end(), {}
        elif event.lastgroup == "references":
            references[event[0].split(":")[0].strip()] = Span(text, *event.span("references"))
        elif event.lastgroup == "unchanged" and modelled is not None:
            same = read_tree(text, modelled)[0]
            scops.append(_scop(function, same, same, references))
            modelled, references = None, {}
        elif event.lastgroup == "original":
            _refuse_unpaired(text, waiting)
            original, waiting = read_tree(text, event.end())[0], event.start()
        elif event.lastgroup == "transformed":
            if original is None:
                raise text.error("no original schedule comes before this one", event.start())
            scops.append(_scop(function, original, read_tree(text, event.end())[0], references))
            original, modelled, waiting, references = None, None, None, {}
    _refuse_unpaired(text, waiting)
    return tuple(scops)


def _refuse_unpaired(text: Text, start: int | None) -> None:
    if start is not None:
        raise text.error("no transformed schedule follows this one; is the dump cut short?", start)


def _scop(name: str, original: Scop, result: Scop, references: dict[str, Span]) -> Scop:
    before, after = original.stages[0].flat, result.stages[0]
    computations = _computations(before, references) if len(references) == 3 else ()
    return replace(
        original,
        name=name,
        stages=(
            Stage("original schedule", before),
            after._replace(title="isl transformed schedule"),
        ),
        holds_source=True,
        notes=result.notes,
        computations=computations,
        arrays=arrays_of(computations),
    )


def _computations(flat: FlatSchedule, references: dict[str, Span]) -> tuple[Computation, ...]:
    """GCC names no arrays: an access begins with the number of its alias set or its scalar."""
    statements = {statement.name: statement for statement in flat.statements}
    accesses: dict[str, list[Access]] = {name: [] for name in statements}
    for kind, span in references.items():
        declared, entries = syntax.whole(span)
        if not set(declared) <= set(flat.parameters):
            return ()
        for entry in entries:
            if entry.name not in statements:
                continue  # A block that never runs is in no tree.
            for access in entry.accesses(statements[entry.name], kind != "reads"):
                number, *subscripts = access.subscripts or (None,)
                if number is None or not number.is_number:
                    raise entry.error("an access begins with the number of its alias set")
                array = f"{'array' if subscripts else 'scalar'}{abs(number.constant)}"
                accesses[entry.name].append(
                    replace(access, array=array, subscripts=tuple(subscripts))
                )
    return tuple(Computation(name, tuple(found)) for name, found in accesses.items())
