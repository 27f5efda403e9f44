"""What every verdict shows, whichever command gives it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from recover.poly.scop.assumptions import Assumption
from recover.report.console import Page
from recover.report.witnesses import place_json

if TYPE_CHECKING:
    from recover.poly.scop.findings import Instance, Violation
    from recover.support.errors import Location


def proof_json(
    legal: bool | None, violations: Sequence[Violation], assumptions: Sequence[Assumption]
) -> dict[str, Any]:
    return {
        "legal": legal,
        "proved": legal is True,
        "reason": min((violation.reason for violation in violations), default=None),
        "assumptions": assumptions_json(assumptions),
    }


def assumptions_json(assumptions: Sequence[Assumption]) -> list[dict[str, Any]]:
    return [assumption._asdict() for assumption in assumptions]


def violation_json(violation: Violation) -> dict[str, Any]:
    def instance(own: Instance, place: Location | None) -> dict[str, Any]:
        found = {"statement": own.statement, "instance": list(own.point)}
        return found | ({"place": place_json(place)} if place else {})

    return {
        "kind": violation.kind,
        "array": violation.array,
        "element": list(violation.subscripts),
        "source": instance(violation.source, violation.places[0]),
        "sink": instance(violation.sink, violation.places[1]),
        "parameters": dict(violation.parameters),
        "reason": violation.reason,
        "loop": violation.loop,
        **({"pragma": place_json(violation.pragma)} if violation.pragma else {}),
        **({"claim": violation.claim} if violation.claim else {}),
        "step": violation.step,
        "message": str(violation),
    }


def add_assumptions(page: Page, assumptions: Sequence[Assumption]) -> None:
    for assumption in assumptions:
        page.add(("assuming", "warning"), f" that {assumption}")
