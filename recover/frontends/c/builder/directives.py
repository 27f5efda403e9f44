"""What a pragma of OpenMP says, and the team of threads that one starts."""

from dataclasses import dataclass, field
from typing import NamedTuple

from recover.ir.nodes import Body, Expr, Stmt, Var
from recover.support.errors import Span


class Map(NamedTuple):
    """One item of a `map` clause. `section` has the first element and the count, by level."""

    kind: str
    var: Var
    text: str
    section: tuple[tuple[Expr, Expr | None], ...]


@dataclass
class Directive:
    constructs: tuple[str, ...]
    span: Span
    private: list[Var] = field(default_factory=list)
    firstprivate: list[Var] = field(default_factory=list)
    lastprivate: list[Var] = field(default_factory=list)
    reductions: dict[Var, str] = field(default_factory=dict)
    reduced_sections: list[Map] = field(default_factory=list)
    """The `kind` of each is its operator."""
    maps: list[Map] = field(default_factory=list)
    condition: Expr | None = None
    """Where this fails, there is one thread."""
    lane_condition: Expr | None = None
    """Where this fails, there is one lane."""
    collapse: int = 1
    safelen: int | None = None
    waits: bool = True
    is_static: bool = False
    """Whether it says `schedule(static)`, which fixes the thread of each iteration."""
    chunk: int = 1
    chunk_sizes: list[Expr] = field(default_factory=list)
    """As they are written. In a team, each thread evaluates them."""
    has_team_size: bool = False
    is_limited: bool = False
    """Whether its clauses limit concurrency in a way that no other field states."""
    lock: str = ""

    @property
    def limits_threads(self) -> bool:
        return self.is_limited or self.condition is not None


class Share(NamedTuple):
    """What the threads run once between them: `for`, `single`, `sections`, or a barrier."""

    node: Stmt
    directive: Directive


@dataclass
class Team:
    directive: Directive
    shares: dict[int, Share] = field(default_factory=dict)
    """By the identities of their nodes."""

    def share(self, node: Stmt, directive: Directive) -> Body:
        self.shares[id(node)] = Share(node, directive)
        return (node,)
