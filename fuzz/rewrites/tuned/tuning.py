"""A plain kernel and a tuned one, in which each technique is taken or not, and perhaps one slip."""

import re
from random import Random

from fuzz.rewrites.programs import Function, Program
from fuzz.rewrites.tuned.kernels import Kernel, Row, names_in, random_kernel
from fuzz.rewrites.tuned.lanes import Intrinsics, Scalars, Vectors, counted, nest
from fuzz.rewrites.tuned.rows import RowLoop

_PARAMETERS = {
    "n": ("int n", "n"), "m": ("int m", "m"), "k": ("int k", "k"),
    "s": ("int s", "row_stride"), "t": ("int t", "column_stride"), "tile": ("int tile", "tile"),
    "c": ("ELEMENT c", "((ELEMENT *) arrays[0])[-1]"),
    **{name: (f"ELEMENT *{name}", f"(void *) arrays[{k}]") for k, name in enumerate("ABxyz")},
}  # fmt: skip
"""Each with its declaration, and what the harness passes for it."""
_SLIP = re.compile("«([^«»¦]*)¦([^«»]*)»")


class Tuning:
    """`done` names the techniques. `regroups` says whether they may change how reals round."""

    def __init__(self, rng: Random) -> None:
        self._rng, self._share = rng, rng.choice([0.15, 0.3, 0.5])
        self._element = rng.choice(["float", "float", "double", "double", "int", "unsigned"])
        self._is_real = self._element in ("float", "double")
        self._kernel: Kernel = random_kernel(rng, self._is_real)
        self._is_guarded = rng.random() < 0.6
        self._definitions: list[str] = []
        self.done: list[str] = []
        self.script = ""

    @property
    def regroups(self) -> bool:
        is_inexact = self._kernel.total or {"fma", "reciprocal"} & {*self.done}
        return self._is_real and bool(is_inexact) and not self.script

    def _takes(self, technique: str, weight: float = 1) -> bool:
        is_taken = self._rng.random() < weight * self._share
        self.done += [technique] * is_taken
        return is_taken

    def pair(self) -> tuple[Program, Program]:
        if self._rng.random() < 0.08:
            self.script, self.done = self._packing_script(), ["script"]
        has_accumulator = not self.script and self._rng.random() < 0.5
        plain, tuned = self._kernel.plain(self._element, has_accumulator), []
        while not self.done:
            tuned = self._tuned()
        words = {*re.findall(r"\w+", " ".join([*plain, *tuned]))}
        names = [name for name in _PARAMETERS if name in words]
        text = self._slipped("\n".join(self._definitions) + "\f" + "\n".join(tuned))
        definitions, tuned = (part.splitlines() for part in text.split("\f"))
        return self._program(names, [], plain), self._program(names, definitions, tuned)

    def _program(self, names: list[str], definitions: list[str], body: list[str]) -> Program:
        opening = ["assert(tile > 0);"] * ("tile" in names)
        if self._is_guarded:
            empty = " || ".join(f"{name} <= 0" for name in names if name in ("n", "m", "k"))
            opening.append(f"if ({empty}) return;")
        declarations, arguments = zip(*map(_PARAMETERS.get, names), strict=True)
        kernel = Function(f"void kernel({', '.join(declarations)})", opening, [*body])
        program = Program(self._element, "int", True, False, False, definitions, [kernel])
        program.arguments = ", ".join(arguments).replace("ELEMENT", self._element)
        return program

    def _slipped(self, text: str) -> str:
        """Inner places come first, so a slip within another's unused text changes nothing."""
        count = text.count("«")
        chosen = self._rng.randrange(count) if count and self._rng.random() < 0.5 else None
        self.done += ["slip"] * (chosen is not None)
        for number in range(count):
            text = _SLIP.sub(r"\2" if number == chosen else r"\1", text, count=1)
        return text

    def _packing_script(self) -> str:
        kernel, rng = self._kernel, self._rng
        kernel.cleared, depth = None, len(kernel.outer) + 1
        loop = [0] * rng.randint(1, depth)
        array = rng.choice([row.base for row in kernel.rows.values()])
        return f"Stripmine({loop}, {rng.choice([3, 4, 8])}); Pack({loop}, {array})"

    def _tuned(self) -> list[str]:
        kernel = self._kernel
        clearing = kernel.clearing()
        if kernel.cleared and self._takes("memset", 3):
            array, count = kernel.cleared
            clearing = [f"memset({array}, 0, {count} * «sizeof(ELEMENT)¦2»);"]
        if not self._takes("blocks", 1.3):
            return [*clearing, *self._outer(self._row(kernel.rows, kernel.length))]
        size = "tile" if self._takes("tile_argument", 0.8) else self._rng.choice([6, 8, 16, 24, 32])
        rows = {
            name: row._replace(start=f"«e0 * {row.stride}¦e0»" if row.stride else "«e0¦0»")
            for name, row in kernel.rows.items()
        }
        before, packing, after = self._packing(rows, size) if self._takes("pack", 2) else [[]] * 3
        left = f"{kernel.length} - e0"
        length = f"int count = {left} < {size} ? «{left}¦{size}» : «{size}¦{size} - 1»;"
        head = f"for (int e0 = 0; e0 «¦+ 1 »< {kernel.length}; e0 += {size})"
        body = length, *packing, *self._outer(self._row(rows, "count"))
        return [*clearing, *before, *nest(head, *body), *after]

    def _packing(self, rows: dict[str, Row], size: object) -> list[list[str]]:
        """What comes before, in and after the loop over blocks. One of the rows is replaced."""
        name = self._rng.choice([name for name in rows if name != "out"])
        row = rows[name]
        height = self._kernel.outer.get(row.counter)
        rows[name] = packed = Row("buffer", row.counter, str(size))
        count = f"{height} * «{size}¦({size} - 1)»" if height else f"«{size}¦{size} - 1»"
        forms = [
            f"ELEMENT *buffer = malloc(sizeof(ELEMENT) * ({count}));",
            f"ELEMENT *buffer = calloc({count}, sizeof(ELEMENT));",
            f"ELEMENT buffer[{count}];",
        ]
        before = [self._rng.choice(forms[: 2 + (self._is_guarded or not height)])]
        after = ["free(buffer);"] * ("alloc" in before[0])
        if after and self._is_guarded and self._rng.random() < 0.5:
            before.append("if (!buffer) abort();")
        copy = counted("e", "«count¦count - 1»", f"{packed.at('e')} = ⟨{row.at('e')}⟩;")
        if not row.stride and self._takes("memcpy", 2):
            copy = [f"memcpy(&{packed.at('0')}, &{row.at('0')}, count * «sizeof(ELEMENT)¦2»);"]
        return [before, counted(row.counter, height, *copy) if height else copy, after]

    def _outer(self, body: list[str]) -> list[str]:
        lines = self._kernel.nested(*body)
        if not (self._kernel.outer and self._takes("sections", 0.5)):
            return lines
        sections = []
        for first, end in ("0", "«n / 2¦(n + 1) / 2»"), ("«n / 2¦n / 2 + 1»", "n"):
            half = f"for (int i = {first}; i < {end}; i++) {{", *lines[1:]
            sections += ["#pragma omp section", *nest("", *half)]
        return ["#pragma omp parallel sections", *nest("", *sections)]

    def _lanes(self) -> Scalars:
        bits = 64 if self._element == "double" else 32
        width = self._rng.choice([128, 256]) // bits
        if self._takes("gcc_vectors", 0.5):
            return Vectors(self._element, width)
        fuses = self._is_real and self._takes("fma")
        if self._takes("intrinsics", 1.3):
            return Intrinsics(self._element, width, fuses)
        return Scalars(self._element, 1, fuses)

    def _row(self, rows: dict[str, Row], length: str) -> list[str]:
        kernel, lanes = self._kernel, self._lanes()
        formula, factor, total, lines = kernel.formula, kernel.factor, "sum", []
        if kernel.total and "c" in names_in(formula) and self._takes("factor", 2):
            sign, *operands = formula
            [formula], total = {*operands} - {"c"}, f"sum«¦ + 1» {sign} c"
        elif "/" in names_in(formula) and self._takes("reciprocal", 2):
            lines, factor = ["ELEMENT inverse = «1¦2» / c;"], "inverse"
            product = "*", "a", "c"
            formula = product if formula[0] == "/" else (*formula[:2], product)
        is_unrolled = self._takes("accumulators" if kernel.total else "unrolled", 1.3)
        copies = self._rng.choice([2, 2, 3, 4]) if is_unrolled else 1
        self._definitions += lanes.definitions()
        loop = RowLoop(self._rng, self.done, formula, rows, length, factor, lanes, copies)
        if self._takes("helper"):
            call = self._outlined(loop)
            lines.append(f"ELEMENT sum = {call};" if kernel.total else f"{call};")
        else:
            lines += [*["ELEMENT sum = «0¦1»;"] * bool(kernel.total), *loop.lines()]
        return [*lines, f"⟦{kernel.total}⟧ «+=¦=» {total};"] if kernel.total else lines

    def _outlined(self, loop: RowLoop) -> str:
        """Defines a helper that takes a pointer into each row, and gives its call."""
        given = {"int count": loop.length}
        given |= {f"ELEMENT *{name}": f"&{row.at('«0¦1»')}" for name, row in loop.rows.items()}
        given |= {"int t": "t"} if any(row.stride for row in loop.rows.values()) else {}
        given |= {"ELEMENT c": loop.factor} if "c" in names_in(loop.formula) else {}
        loop.rows = {name: Row(name, stride=row.stride) for name, row in loop.rows.items()}
        loop.length, loop.factor = "count", "c"
        result, body = "void", loop.lines()
        if self._kernel.total:
            result, body = "ELEMENT", ["ELEMENT sum = 0;", *body, "return sum;"]
        self._definitions += nest(f"static {result} part1({', '.join(given)})", *body)
        return f"part1({', '.join(given.values())})"
