"""What shows that a target is wrong, set out so that its author can act on it."""

from collections.abc import Iterable
from typing import Any

from recover.poly.scop.findings import GIVEN, Violation
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.mismatch import COMPUTED, Mismatch, spelled_sizes
from recover.report.console import Page
from recover.support.errors import Location

_MOST_LINES = 3


def place_json(place: Location | None) -> dict[str, Any] | None:
    return None if place is None else {"file": place.file, "line": place.line or None}


def mismatch_json(mismatch: Mismatch) -> dict[str, Any]:
    return {
        "reason": mismatch.reason,
        "subject": mismatch.subject,
        "parameters": dict(mismatch.parameters),
        "place": place_json(mismatch.location),
        "formulas": dict(zip(("source", "target"), mismatch.formulas, strict=False)) or None,
        "message": str(mismatch),
    }


def add_place(page: Page, place: Location | None, indent: int) -> None:
    """The file and the line, as an editor takes them, and the text there."""
    if place and place.line:
        _add_code(page, f"{place.file}:{place.line}:", place.text, indent)


def add_legend(page: Page, kernel: Kernel, names: Iterable[str]) -> None:
    """What the statements of a witness are, for an author who has never seen their names."""
    if kernel.origin is None:
        return
    file, lines = kernel.origin.text, dict(kernel.origin.lines)
    texts = {c.statement: c.text for c in kernel.computations}
    heads = {s.whole: f"{s.whole}({', '.join(s.iterators)})" for s in kernel.schedule}
    page.gap()
    for name in dict.fromkeys(name for name in names if name in lines):
        text = texts.get(name) or file.content.split("\n")[lines[name] - 1]
        _add_code(page, f"{heads[name]} is {file.name}:{lines[name]}:", text, 2)


def _add_code(page: Page, head: str, code: str, indent: int) -> None:
    code, room = " ".join(code.split()), page.width - indent
    if len(head) + len(code) < room:
        page.add((head, "faint"), f" {code}", indent=indent)
        return
    page.add((head, "faint"), indent=indent)
    is_long = len(code) > _MOST_LINES * room
    page.add(f"{code[: _MOST_LINES * room]} …" if is_long else code, indent=indent + 2)


def add_mismatch(page: Page, mismatch: Mismatch, kernel: Kernel) -> None:
    if mismatch.parameters:
        page.add((f"when {spelled_sizes(mismatch.parameters)}", "faint"), indent=2)
    page.gap()
    add_place(page, mismatch.location, 2)
    if mismatch.reason in ("missing", "repeated"):
        add_legend(page, kernel, [mismatch.subject.partition("(")[0]])
    if not mismatch.formulas:
        return
    source, target = mismatch.formulas
    page.add(("source  ", "faint"), source, indent=4, hang=10)
    page.add(("target  ", "faint"), (target, "bad"), indent=4, hang=10)
    if COMPUTED in source + target:
        page.add((f"{COMPUTED} marks a value that was computed earlier", "faint"), indent=4)


def add_violation(page: Page, violation: Violation, indent: int = 2) -> None:
    since = f", broken from step {violation.step} on" if violation.step else ""
    ends = f"{violation.source.statement} → {violation.sink.statement}"
    if violation.kind == GIVEN:
        page.add((f"dependence {ends}", "title"), since, indent=indent)
        page.add(str(violation), indent=indent + 2)
        return
    heading = f"{violation.kind} dependence {ends} on {violation.array}"
    page.add((heading, "title"), since, indent=indent)
    source, sink = str(violation.source), str(violation.sink)
    first, second = violation.verbs
    width = max(len(source), len(sink))
    page.add(f"{source:{width}}  {first} {violation.element}", indent=indent + 2)
    if violation.places[0] != violation.places[1]:
        add_place(page, violation.places[0], indent + 4)
    fault = "but now runs first"
    if violation.claim:
        moment = "at the same time" if violation.reason == "race" else "first"
        fault = f"but may run {moment}: {violation.claim_text}"
    elif violation.loop == ():
        fault = "but may run at the same time: no barrier is between them"
    elif violation.loop:
        fault = (
            f"but may run at the same time: loop {list(violation.loop)} is marked {violation.mark}"
        )
    page.add(f"{sink:{width}}  then {second} it, ", (fault, "bad"), indent=indent + 2)
    add_place(page, violation.pragma, indent + 4)
    add_place(page, violation.places[1], indent + 4)
    if violation.sizes:
        page.add((f"when {violation.sizes}", "faint"), indent=indent + 2)


def mismatch_text(mismatch: Mismatch, kernel: Kernel) -> str:
    page = Page()
    page.add(f"The target is wrong: {mismatch.fault}")
    add_mismatch(page, mismatch, kernel)
    return str(page)
