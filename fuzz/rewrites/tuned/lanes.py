"""How C spells arithmetic on some lanes: scalars, GCC's vectors, SSE and AVX2.

In the text, «a¦b» is a place where `b` is a slip for `a`. ⟪n:p⟫ is a pointer through which `n`
elements are loaded, and ⟬n:p⟭ one through which they are stored.
"""

from dataclasses import dataclass

Formula = str | tuple[str, "Formula", "Formula"]
"""A name, or an operator with its operands."""

_NAMES = {"+": "add", "-": "sub", "*": "mul", "/": "div"}


def nest(head: str, *body: str) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"  {line}" for line in body), "}"]


def counted(counter: str, bound: object, *body: str) -> list[str]:
    return nest(f"for (int {counter} = 0; {counter} < {bound}; {counter}++)", *body)


@dataclass
class Scalars:
    """With `fuses`, a sum of a product is a fused multiply-add."""

    element: str
    width: int = 1
    fuses: bool = False

    @property
    def type(self) -> str:
        return "ELEMENT"

    def definitions(self) -> list[str]:
        return []

    def splat(self, value: str) -> str:
        return value

    def load(self, place: str, is_aligned: bool = False) -> str:
        return f"⟨{place}⟩"

    def store(self, place: str, value: str) -> str:
        return f"⟦{place}⟧ = {value};"

    def operation(self, sign: str, left: str, right: str) -> str:
        return f"({left} {sign} {right})"

    def fused(self, left: str, right: str, addend: str) -> str:
        name = "fmaf" if self.element == "float" else "fma"
        return f"{name}(«{left}, {right}, {addend}¦{left}, {addend}, {right}»)"

    def value(self, formula: Formula, names: dict[str, str]) -> str:
        match formula:
            case ("+", addend, ("*", left, right)) if self.fuses:
                return self.fused(*(self.value(each, names) for each in (left, right, addend)))
            case (sign, left, right):
                return self.operation(sign, self.value(left, names), self.value(right, names))
        return names[formula]

    def horizontal_sum(self, vector: str, style: int) -> list[str]:
        """Lines that add all lanes to `sum`."""
        return [f"sum += {vector};"]


class Vectors(Scalars):
    @property
    def type(self) -> str:
        return "lanes"

    def definitions(self) -> list[str]:
        size = f"vector_size({self.width} * sizeof(ELEMENT))"
        return [f"typedef ELEMENT lanes __attribute__(({size}, aligned(sizeof(ELEMENT))));"]

    def splat(self, value: str) -> str:
        return f"((lanes) {{{', '.join([value] * self.width)}}})"

    def load(self, place: str, is_aligned: bool = False) -> str:
        return f"(*(const lanes *) ⟪{self.width}:&{place}⟫)"

    def store(self, place: str, value: str) -> str:
        return f"*(lanes *) ⟬{self.width}:&{place}⟭ = {value};"

    def horizontal_sum(self, vector: str, style: int) -> list[str]:
        if style % 2:
            return counted("l", f"«{self.width}¦{self.width - 1}»", f"sum += {vector}[l];")
        rest = "".join(f" + {vector}[{lane}]" for lane in range(1, self.width))
        return [f"sum += {vector}[«0¦1»]{rest};"]


class Intrinsics(Scalars):
    @property
    def bits(self) -> int:
        return self.width * (64 if self.element == "double" else 32)

    @property
    def type(self) -> str:
        return f"__m{self.bits}" + {"float": "", "double": "d"}.get(self.element, "i")

    @property
    def _prefix(self) -> str:
        return "_mm" if self.bits == 128 else "_mm256"

    def _call(self, name: str, *operands: str) -> str:
        suffix = {"float": "ps", "double": "pd"}.get(self.element, "epi32")
        if suffix == "epi32" and name in ("load", "«loadu¦load»", "storeu"):
            suffix, operands = f"si{self.bits}", (f"({self.type} *) {operands[0]}", *operands[1:])
        elif suffix == "epi32" and name.startswith("mask"):
            operands = f"(int *) {operands[0]}", *operands[1:]
        elif suffix == "epi32" and name == "mul":
            name = "«mullo¦mul»"
        return f"{self._prefix}_{name}_{suffix}({', '.join(operands)})"

    def splat(self, value: str) -> str:
        return self._call("set1", value)

    def load(self, place: str, is_aligned: bool = False) -> str:
        return self._call("load" if is_aligned else "«loadu¦load»", f"⟪{self.width}:&{place}⟫")

    def store(self, place: str, value: str) -> str:
        return self._call("storeu", f"⟬{self.width}:&{place}⟭", value) + ";"

    def operation(self, sign: str, left: str, right: str) -> str:
        return self._call(_NAMES[sign], left, right)

    def fused(self, left: str, right: str, addend: str) -> str:
        return self._call("«fmadd¦fnmadd»", left, right, addend)

    def mask(self, count: str) -> str:
        """A line that declares `mask`, in which the first lanes are set."""
        step = self.bits // 32 // self.width
        lanes = ", ".join(str(k // step) for k in range(self.bits // 32))
        operands = f"{self._prefix}_set1_epi32({count}), {self._prefix}_setr_epi32({lanes})"
        return f"__m{self.bits}i mask = {self._prefix}_cmpgt_epi32({operands});"

    def masked_load(self, place: str, count: str) -> str:
        return self._call("maskload", f"⟪{count}:&{place}⟫", "mask")

    def masked_store(self, place: str, count: str, value: str) -> str:
        return self._call("maskstore", f"⟬{count}:&{place}⟭", "mask", value) + ";"

    def horizontal_sum(self, vector: str, style: int) -> list[str]:
        if style % 3 == 0 or self.element not in ("float", "double"):
            return [
                f"ELEMENT parts[{self.width}];",
                self._call("storeu", "parts", vector) + ";",
                *counted("l", f"«{self.width}¦{self.width - 1}»", "sum += parts[l];"),
            ]
        half, kind = Intrinsics(self.element, 128 * self.width // self.bits), self.type[6:] or "s"
        if self.bits == 256:
            low = f"_mm256_castp{kind}256_p{kind}128({vector})"
            vector = half.operation("+", low, self._call("extractf128", vector, "«1¦0»"))
        if style % 3 == 1:
            folds = [half._call("«hadd¦add»", "half", "half")] * (half.width // 2)
        elif kind == "d":
            folds = ["_mm_add_sd(half, _mm_«unpackhi¦unpacklo»_pd(half, half))"]
        else:
            folds = [
                "_mm_add_ps(half, _mm_«movehl¦movelh»_ps(half, half))",
                "_mm_add_ss(half, _mm_shuffle_ps(half, half, «1¦2»))",
            ]
        first = "_mm_cvtsd_f64" if kind == "d" else "_mm_cvtss_f32"
        steps = (f"half = {fold};" for fold in folds)
        return [f"{half.type} half = {vector};", *steps, f"sum += {first}(half);"]
