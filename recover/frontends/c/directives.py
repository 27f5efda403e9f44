"""What one pragma of OpenMP says: its construct and its clauses."""

import re
from dataclasses import dataclass, field

_CONSTRUCT = re.compile(r"omp\s+((?:(?:parallel|for|simd)\b\s*)+)(.*)")
_LOCK = re.compile(r"omp\s+(?:(atomic)(?:\s+update)?|(critical)\s*(?:\(\s*(\w+)\s*\))?)\s*")
_CLAUSE = re.compile(r"(\w+)\s*(?:\(((?:[^()]|\([^()]*\))*)\))?")
_SERIAL = re.compile(r"num_threads\s*\(\s*1\s*\)|if\s*\(\s*0\s*\)")
_NAMES = r"\s*\w+\s*(?:,\s*\w+\s*)*"
_REDUCTION = re.compile(rf"\s*([-+*&|^]|min|max)\s*:({_NAMES})")
_CONSTRUCTS = ("parallel", "for", "simd", "for simd", "parallel for", "parallel for simd")
_TUNING = ("schedule", "num_threads", "if", "proc_bind", "simdlen", "order")


class UnreadError(Exception):
    """A pragma means more than a mark can say."""


@dataclass(slots=True)
class Directive:
    construct: tuple[str, ...] = ()
    """Some of `parallel`, `for` and `simd`."""
    private: set[str] = field(default_factory=set)
    firstprivate: set[str] = field(default_factory=set)
    lastprivate: set[str] = field(default_factory=set)
    reductions: dict[str, str] = field(default_factory=dict)
    """The operator for each variable."""
    collapse: int = 1
    waits: bool = True
    tuning: list[str] = field(default_factory=list)
    """The clauses that have no bearing on the results."""

    @property
    def listed(self) -> set[str]:
        """The variables of which each thread or lane has its own, reductions aside."""
        return self.private | self.firstprivate | self.lastprivate

    def take_from(self, team: "Directive") -> None:
        """Add the clauses of the `omp parallel` around an `omp for`."""
        if twice := team.listed & (self.firstprivate | self.lastprivate | self.reductions.keys()):
            raise UnreadError(f"{min(twice)} is already private to each thread")
        self.private |= team.private
        self.firstprivate |= team.firstprivate

    def _add(self, clause: re.Match[str]) -> None:
        name, within = clause[1], clause[2] or ""
        if name in _TUNING and not _SERIAL.fullmatch(clause[0]):
            self.tuning.append(clause[0])
        elif name in ("private", "firstprivate", "lastprivate") and re.fullmatch(_NAMES, within):
            getattr(self, name).update(re.findall(r"\w+", within))
        elif name == "reduction" and (found := _REDUCTION.fullmatch(within)):
            operator = "+" if found[1] == "-" else found[1]
            self.reductions |= dict.fromkeys(re.findall(r"\w+", found[2]), operator)
        elif name == "collapse" and re.fullmatch(r"\s*[0-9]{1,2}\s*", within):
            self.collapse = max(int(within), 1)
        elif name == "nowait" and not within:
            self.waits = False
        elif name != "shared" and (name != "default" or within.strip() not in ("shared", "none")):
            raise UnreadError(f"its clause {clause[0].strip()} is not read")


def directive_of(text: str) -> Directive | None:
    """None for a pragma that starts no threads or lanes, and shares no loop among them."""
    found = _CONSTRUCT.match(text)
    if not found or " ".join(found[1].split()) not in _CONSTRUCTS:
        return None
    directive = Directive(tuple(found[1].split()))
    for clause in _CLAUSE.finditer(found[2]):
        directive._add(clause)
    return directive


def lock_of(text: str) -> str | None:
    """Statements keep each other out if their pragmas give the same name here."""
    found = _LOCK.fullmatch(text)
    return " ".join(filter(None, found.groups())) if found else None
