"""What the dependence test reports, as plain values."""

from dataclasses import dataclass, field

from recover.poly.schedule import Path
from recover.poly.scop.bands import COINCIDENT
from recover.support.errors import Location

GIVEN, NO_ARRAY = "given", ""
"""The kind and the array of a dependence that a caller gave as such."""


@dataclass(frozen=True, slots=True)
class Instance:
    statement: str
    point: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.statement}({', '.join(map(str, self.point))})"


@dataclass(frozen=True, slots=True)
class Violation:
    """`source` must run before `sink`, as both touch `element`; a schedule runs `sink` first.

    In a race they are in order, but in two iterations of a `loop` whose `mark` lets both run.
    That is the root, with no mark, if they are in two nests with no barrier between them.
    """

    kind: str
    array: str
    subscripts: tuple[int | None, ...]
    source: Instance
    sink: Instance
    parameters: tuple[tuple[str, int], ...]
    step: int | None = None
    """The step of a script, counting from 1, from which this dependence stays broken."""
    loop: Path | None = None
    mark: str = ""
    are_exact: tuple[bool, bool] = (True, True)
    """Whether the source, and the sink, touch the element whatever the data."""
    places: tuple[Location | None, Location | None] = field(default=(None, None), compare=False)
    """Where a target that is a program runs the source, and the sink."""
    pragma: Location | None = field(default=None, compare=False)
    """Where such a target marks the racing `loop`, or a tree makes the `claim`."""
    claim: str = ""
    """The claim of a schedule tree that is false, if the two are in order as the tree stands."""
    claim_text: str = field(default="", compare=False)
    """What that claim allows, as the end of a sentence."""

    @property
    def reason(self) -> str:
        is_race = self.claim == COINCIDENT if self.claim else self.loop is not None
        return "race" if is_race else "order"

    @property
    def element(self) -> str:
        return self.array + "".join(f"[{'?' if k is None else k}]" for k in self.subscripts)

    @property
    def verbs(self) -> tuple[str, str]:
        """What the source does to the element, and what the sink does."""
        verbs = (
            "read" if self.kind == "anti" else "write",
            "read" if self.kind == "flow" else "overwrite",
        )
        first, second = (
            f"{verb}s" if is_exact else f"may {verb}"
            for verb, is_exact in zip(verbs, self.are_exact, strict=True)
        )
        return first, second

    @property
    def sizes(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.parameters)

    def __str__(self) -> str:
        first, second = self.verbs
        when = f" when {self.sizes}" if self.sizes else ""
        why = f", as the loop {list(self.loop)} is marked {self.mark}" if self.loop else ""
        if self.loop == ():
            why = ", as no barrier is between them"
        if self.claim:
            why = f", as {self.claim_text}"
        if self.kind == GIVEN:
            fault = "may run beside" if self.reason == "race" else "runs before"
            return (
                f"{self.sink} {fault} {self.source}, on which it depends{when and ','}{when}{why}"
            )
        moment = "while" if self.reason == "race" else "before"
        return f"{self.sink} {second} {self.element} {moment} {self.source} {first} it{when}{why}"


@dataclass(frozen=True, slots=True)
class Reduction:
    """A statement that only combines a value with an element of `array`."""

    statement: str
    array: str
    operator: str
