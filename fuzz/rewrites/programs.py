"""Random whole functions of C, as trees whose leaves are text.

In the text, ⟨a⟩ is a load and ⟦a⟧ a store, which the oracle traces. ELEMENT and SIZE stand for
the types of the data and of the sizes.
"""

import re
from dataclasses import dataclass, field
from random import Random


@dataclass
class Pragma:
    """`clauses` has, for each variable that has copies, the clause that says so."""

    construct: str
    clauses: dict[str, str]
    condition: str = ""
    collapses: bool = False


@dataclass
class Loop:
    """From `lower` up to `upper`, or the other way. Without `lower`, its counter runs on."""

    counter: str
    lower: str
    upper: str
    body: list["Node"]
    step: int = 1
    is_reversed: bool = False
    is_while: bool = False
    counter_type: str = "SIZE"
    pragma: Pragma | None = None


@dataclass
class Block:
    body: list["Node"]
    test: str = ""


Node = Loop | Block | str


@dataclass
class Function:
    head: str
    opening: list[str]
    body: list[Node]
    ending: list[str] = field(default_factory=list)


@dataclass
class Program:
    """The last of the `functions` is the kernel. `locals` declares those that a helper may need."""

    element: str
    size: str
    is_flat: bool
    shares_counters: bool
    has_scop_pragmas: bool
    definitions: list[str] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    locals: dict[str, str] = field(default_factory=dict)
    names: int = 0
    """How many the rewrites have made up."""
    arguments: str = "ARGUMENTS"
    """What the harness calls the kernel with."""

    @property
    def parameters(self) -> dict[str, str]:
        grids = {g: f"ELEMENT *{g}" if self.is_flat else f"ELEMENT {g}[n][m]" for g in "AB"}
        rows = {name: f"ELEMENT *{name}" for name in "xyz"}
        return {"n": "SIZE n", "m": "SIZE m", "k": "int k", **grids, **rows, "at": "const int *at"}

    @property
    def is_real(self) -> bool:
        return self.element in ("float", "double")


def declared(node: Node) -> str | None:
    found = isinstance(node, str) and re.match(r"(?:\w+ )+\*?(\w+) =", node)
    return found[1] if found else None


ELEMENTS = ["double", "double", "float", "int", "int", "unsigned", "long", "short", "unsigned char"]
SIZES = ["int"] * 7 + ["long", "long", "unsigned", "unsigned long"]
DEFINITIONS = {
    "SCALE": "enum { BASE = 2, SCALE = BASE + 1 };",
    "LIMIT": "#define LIMIT 5",
    "MIN": "#define MIN(a, b) ((a) < (b) ? (a) : (b))",
    "weights": "static const ELEMENT weights[4] = {3, 1, 2, 5};",
    "total": "ELEMENT total;",
    "mix": "static ELEMENT mix(ELEMENT a, ELEMENT b) { return a > b ? a - b : b * 2; }",
    "observe": "void observe(ELEMENT *);",
    "note": "void note(long);",
    "sweep": "static void sweep(SIZE len, ELEMENT *v) {\n"
    "  for (SIZE e = 1; e < len; e++) ⟦v[e]⟧ -= ⟨v[e - 1]⟩;\n}",
}
LOCALS = {
    "len": ("SIZE len", ["n", "n - 1", "n / 2", "n < m ? n : m"]),
    "c": ("ELEMENT c", ["k + 2", "⟨z[0]⟩", "7"]),
    "w": ("ELEMENT *w", ["y", "y + 1", "x + k", "k > 0 ? x : y", "k > 0 ? x : z"]),
    "s": ("ELEMENT s", ["0", "1"]),
    "u": ("ELEMENT u", ["0", "3"]),
}
BETWEEN = [
    "observe(y);", "sweep(n, x);", "⟦y[0]⟧ = k;", "⟦total⟧ = 0;", "note(⟨u⟩ > 2);", "note(len);",
    "len /= 2;", "k++;", "x++;", "z = y;", "⟦c⟧ = ⟨y[1]⟩;", "if (⟨y[0]⟩ > 2) LEAVE",
    "if (n > 4) LEAVE", "switch (k) { case 1: ⟦x[0]⟧ = 2; default: ⟦u⟧ = 1; }",
    "for (int e = 0; e < 3 && ⟨x[e]⟩ > 0; e++) ⟦u⟧ += 1;",
]  # fmt: skip
"""What may stand between two nests, or after the last."""
GUARDS = ["n < 2", "n <= 0 || m <= 0", "n % 2 != 0", "n % 4", "k == 0", "m > n"]


class Generator:
    def __init__(self, rng: Random) -> None:
        self.rng, self.has_buffer = rng, False
        self.program = Program(
            element=rng.choice(ELEMENTS),
            size=rng.choice(SIZES),
            is_flat=rng.random() < 0.25,
            shares_counters=rng.random() < 0.25,
            has_scop_pragmas=rng.random() < 0.15,
        )

    def generate(self) -> Program:
        rng, program = self.rng, self.program
        body: list[Node] = []
        if rng.random() < 0.25:
            body.append(Loop("i", "0", "n", [f"⟦t[i]⟧ = {self._value({'i': ['i']})};"]))
            self.has_buffer = True
        for _ in range(rng.choice([1, 1, 1, 2, 2])):
            body.append(self._nest())
            if rng.random() < 0.3:
                body.append(rng.choice(BETWEEN))
        used = set(re.findall(r"\w+", str(body)))
        result = "⟨s⟩" if "s" in used else rng.choice(["", "", "", "k", "⟨y[0]⟩"])
        result = rng.choice([result, "⟨u⟩"]) if "u" in used else result
        result = rng.choice([result, "i + 2 * j"]) if program.shares_counters else result
        opening, leave = [], "return 0;" if result else "return;"
        body = [node.replace("LEAVE", leave) if isinstance(node, str) else node for node in body]
        if rng.random() < 0.35:
            guard = rng.choice(GUARDS)
            opening.append(rng.choice([f"assert(!({guard}));", f"if ({guard}) {leave}"]))
        for name, (declaration, values) in LOCALS.items():
            if name in used:
                opening.append(f"{declaration} = {rng.choice(values)};")
                program.locals[name] = declaration
        if self.has_buffer:
            opening.append(f"ELEMENT t[{rng.choice(['n', 'n + 1', '32'])}];")
            program.locals["t"] = "ELEMENT *t"
        head = f"{'ELEMENT' if result else 'void'} kernel({', '.join(program.parameters.values())})"
        program.functions = [Function(head, opening, body, [f"return {result};"] if result else [])]
        program.definitions = [
            text for name, text in DEFINITIONS.items() if name in used or name == "MIN"
        ]
        return program

    def _loop(self, counter: str, size: str) -> tuple[Loop, list[str]]:
        """An empty loop, and the subscripts in its counter that stay below the size."""
        lower = self.rng.choice("0001")
        uppers = [size] * 6 + [f"{size} - 1", f"MIN({size}, LIMIT)"]
        upper = self.rng.choice([*uppers, "len" if counter == "i" else "MIN(i, m)"])
        subscripts = [counter] * 5 + [f"{size} - 1 - {counter}"]
        if lower == "1":
            subscripts += [f"{counter} - 1"] * 3
        if upper.endswith("- 1"):
            subscripts += [f"{counter} + 1"] * 3
        return Loop(counter, lower, upper, []), subscripts

    def _nest(self) -> Node:
        rng = self.rng
        outer, rows = self._loop("i", "n")
        inner, columns = self._loop("j", "m")
        one, two = {"i": rows}, {"i": rows, "j": columns}
        inner.body = [self._statement(two) for _ in range(rng.choice([1, 1, 2]))]
        match rng.choice(["line", "grid"] * 5 + ["mixed", "sum", "row", "walk", "fill"]):
            case "line":
                outer.body = [self._statement(one) for _ in range(rng.choice([1, 1, 2]))]
            case "grid":
                outer.body = [inner]
            case "mixed":
                outer.body = [self._statement(one), inner]
            case "sum":
                inner.body = [f"⟦sum⟧ += {self._value(two)};"]
                outer.body = ["ELEMENT sum = 0;", inner, "⟦y[i]⟧ = ⟨sum⟩;"]
            case "row":
                row = "A + i * m" if self.program.is_flat else "A[i]"
                inner.body = [f"⟦row[j]⟧ += {self._value(two)};"]
                outer.body = [f"ELEMENT *row = {row};", inner]
            case "fill":
                return Loop("i", "0", "n", [rng.choice(["⟦y[i]⟧ = 0;", "⟦y[i]⟧ = ⟨z[i]⟩;"])])
            case _:
                outer.body = [f"⟦*p⟧ = {self._value(one)};", "⟦p⟧++;"]
                return Block(["ELEMENT *p = y;", outer])
        return Block([outer], rng.choice(["k > 0", "n > 3"])) if rng.random() < 0.08 else outer

    def _statement(self, scope: dict[str, list[str]]) -> Node:
        rng = self.rng
        place, value = self._place(scope, "AAB", "xxyyyw"), self._value(scope)
        store = f"⟦{place}⟧ {rng.choice(['=', '=', '+=', '-='])} {value};"
        other = f"⟨{self._place(scope, 'B', 'xz')}⟩"
        unusual: list[Node] = [
            Block([store], f"{other} > 2"),
            Block([store], rng.choice(["i % 2 == 0", "i > 1", "i != k", "i < m"])),
            Block([f"⟦{place}⟧ = {other} / k;"], "k > 0"),
            Block([f"⟦u⟧ = {value};", f"⟦{place}⟧ = ⟨u⟩ * ⟨u⟩;"]),
            f"⟦s⟧ += {value};",
            f"⟦s⟧ += {value};",
            f"⟦total⟧ {rng.choice(['=', '+='])} {value};",
            f"⟦y[⟨at[i]⟩]⟧ += {value};",
        ]
        return rng.choice(unusual) if rng.random() < 0.3 else store

    def _place(self, scope: dict[str, list[str]], grids: str, rows: str) -> str:
        rng = self.rng
        if "j" in scope and rng.random() < 0.7:
            grid, i, j = rng.choice(grids), rng.choice(scope["i"]), rng.choice(scope["j"])
            row = i if i == "i" else f"({i})"
            return f"{grid}[{row} * m + {j}]" if self.program.is_flat else f"{grid}[{i}][{j}]"
        subscript = rng.choice(scope[rng.choice(list(scope))])
        return f"{rng.choice(rows)}[{rng.choice([subscript] * 9 + ['0', '2 * i', 'i + k'])}]"

    def _value(self, scope: dict[str, list[str]], depth: int = 0) -> str:
        rng = self.rng
        if depth == 2 or rng.random() < (0.15, 0.75)[depth]:
            if self.has_buffer and rng.random() < 0.4:
                return f"⟨t[{rng.choice(scope['i'])}]⟩"
            if rng.random() < 0.7:
                return f"⟨{self._place(scope, 'ABB', 'xxxyyzzw')}⟩"
            return rng.choice(["2", "3", "SCALE", "LIMIT", "k", "c", "i", "weights[i % 4]"])
        a, b = self._value(scope, depth + 1), self._value(scope, depth + 1)
        forms = [f"{a} + {b}", f"{a} - {b}", f"{a} * {b}"] * 3 + [f"mix({a}, {b})"]
        if not self.program.is_real:
            forms += [f"{a} ^ {b}", f"(unsigned char) ({a} - {b})"]
        return f"({rng.choice(forms)})" if depth else rng.choice(forms)
