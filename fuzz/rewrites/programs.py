"""Random whole functions of C, as trees whose leaves are text.

In the text, ⟨a⟩ is a load and ⟦a⟧ a store, which the oracle traces. ELEMENT and SIZE stand for
the types of the data and of the sizes.
"""

import re
from dataclasses import dataclass, field
from random import Random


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
    clauses: str | None = None
    """Those of its `omp parallel for`, if it has one."""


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
    definitions: list[str] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    locals: dict[str, str] = field(default_factory=dict)

    @property
    def parameters(self) -> dict[str, str]:
        grids = {g: f"ELEMENT *{g}" if self.is_flat else f"ELEMENT {g}[n][m]" for g in "AB"}
        rows = {name: f"ELEMENT *{name}" for name in "xyz"}
        return {"n": "SIZE n", "m": "SIZE m", "k": "int k", **grids, **rows, "at": "const int *at"}

    def text(self, is_traced: bool = False) -> str:
        lines = list(self.definitions)
        for function in self.functions:
            counters = ["SIZE i, j;"] if self.shares_counters else []
            nodes = [*function.opening, *counters, *function.body, *function.ending]
            lines += [f"{function.head} {{", *self._lines(nodes, is_traced), "}"]
        used = "\n".join(lines)
        brackets = {"⟨": "LOAD(", "⟩": ")", "⟦": "STORE(", "⟧": ")"}
        used = used.translate(str.maketrans(brackets if is_traced else dict.fromkeys(brackets)))
        return used.replace("ELEMENT", self.element).replace("SIZE", self.size) + "\n"

    def _lines(self, nodes: list[Node], is_traced: bool) -> list[str]:
        lines = []
        for node in nodes:
            if isinstance(node, Loop):
                lines += self._loop(node, is_traced)
            elif isinstance(node, Block):
                opening = f"if ({node.test}) {{" if node.test else "{"
                lines += [opening, *self._lines(node.body, is_traced), "}"]
            elif is_traced and (name := declared(node)):
                lines.append(f"{node} PRIVATE({name});")
            else:
                lines.append(node)
        return [f"  {line}" for line in lines]

    def _loop(self, loop: Loop, is_traced: bool) -> list[str]:
        i, body = loop.counter, self._lines(loop.body, is_traced)
        is_shared = not loop.lower or (self.shares_counters and i in ("i", "j"))
        first, test = loop.lower, f"{i} < {loop.upper}"
        step = f"{i}++" if loop.step == 1 else f"{i} += {loop.step}"
        if loop.is_reversed:
            first, test, step = loop.upper, f"{i} > {loop.lower}", f"{i}--"
        start = f"{'' if is_shared else 'SIZE '}{i} = {first}" if first else ""
        head = f"for ({start}; {test}; {step})"
        if loop.clauses is not None and is_traced:
            names = re.findall(r"(?:private\(|\+: )(\w+)", loop.clauses)
            own = "".join(f" PRIVATE({name});" for name in names)
            return [f"{head} defer({i});", f"while (resume()) {{ SIZE {i} = now;{own}", *body, "}"]
        if loop.clauses is not None:
            return [f"#pragma omp parallel for {loop.clauses}", f"{head} {{", *body, "}"]
        traced = [f"STORE({i});"] if is_traced and is_shared else []
        if loop.is_while:
            return [*traced, f"{{ {start};", f"while ({test}) {{", *body, f"  {step};", "} }"]
        return [*traced, f"{head} {{", *body, "}"]


def declared(node: Node) -> str | None:
    found = isinstance(node, str) and re.match(r"(?:ELEMENT|SIZE) \*?(\w+) =", node)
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
    "sweep": "static void sweep(SIZE len, ELEMENT *v) {\n"
    "  for (SIZE e = 1; e < len; e++) ⟦v[e]⟧ -= ⟨v[e - 1]⟩;\n}",
}
LOCALS = {
    "len": ("SIZE len", ["n", "n - 1", "n / 2", "n < m ? n : m"]),
    "c": ("ELEMENT c", ["k + 2", "⟨z[0]⟩", "7"]),
    "s": ("ELEMENT s", ["0", "1"]),
    "u": ("ELEMENT u", ["0"]),
}
GUARDS = ["n < 2", "n <= 0 || m <= 0", "n % 2 != 0", "n % 4", "k == 0", "m > n"]


class Generator:
    def __init__(self, rng: Random) -> None:
        self.rng, self.has_buffer = rng, False
        self.program = Program(
            element=rng.choice(ELEMENTS),
            size=rng.choice(SIZES),
            is_flat=rng.random() < 0.25,
            shares_counters=rng.random() < 0.25,
        )

    def generate(self) -> Program:
        rng, program = self.rng, self.program
        body: list[Node] = []
        if rng.random() < 0.25:
            body.append(Loop("i", "0", "n", [f"⟦t[i]⟧ = {self._value({'i': ['i']})};"]))
            self.has_buffer = True
        for _ in range(rng.choice([1, 1, 2, 2, 3])):
            if body and rng.random() < 0.25:
                between = ["observe(y);", "sweep(n, x);", "⟦y[0]⟧ = k;", "⟦total⟧ = 0;"]
                body.append(rng.choice(between))
            body.append(self._nest())
        used = set(re.findall(r"\w+", str(body)))
        result = "⟨s⟩" if "s" in used else rng.choice(["", "", "", "k", "⟨y[0]⟩"])
        opening = []
        if rng.random() < 0.35:
            guard, leave = rng.choice(GUARDS), "return 0;" if result else "return;"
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
        match rng.choice(["line"] * 5 + ["grid"] * 5 + ["mixed", "sum", "row", "walk"]):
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
            case _:
                outer.body = [f"⟦*p⟧ = {self._value(one)};", "⟦p⟧++;"]
                return Block(["ELEMENT *p = y;", outer])
        return Block([outer], rng.choice(["k > 0", "n > 3"])) if rng.random() < 0.08 else outer

    def _statement(self, scope: dict[str, list[str]]) -> Node:
        rng = self.rng
        place, value = self._place(scope, "AAB", "xyy"), self._value(scope)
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
        return rng.choice(unusual) if rng.random() < 0.35 else store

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
                return f"⟨{self._place(scope, 'ABB', 'xxyz')}⟩"
            return rng.choice(["2", "3", "SCALE", "LIMIT", "k", "c", "i", "weights[i % 4]"])
        a, b = self._value(scope, depth + 1), self._value(scope, depth + 1)
        forms = [f"{a} + {b}", f"{a} - {b}", f"{a} * {b}"] * 3 + [f"mix({a}, {b})"]
        if self.program.element not in ("float", "double"):
            forms += [f"{a} ^ {b}", f"(unsigned char) ({a} - {b})"]
        return f"({rng.choice(forms)})" if depth else rng.choice(forms)
