"""Plain kernels: some outer loops around one that maps or sums a row."""

from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from fuzz.rewrites.tuned.lanes import Formula, Scalars, counted

_MAPS: list[Formula] = [
    ("+", "out", ("*", "c", "a")), ("+", "a", "b"), ("*", ("-", "a", "b"), "c"),
    ("+", "out", ("*", "a", "b")), ("/", "a", "c"), ("+", "b", ("/", "a", "c")),
]  # fmt: skip
_TERMS: list[Formula] = [
    ("*", "a", "b"), ("*", "a", "b"), "a", ("*", "c", ("*", "a", "b")), ("*", "c", "a"),
    ("*", ("-", "a", "b"), ("-", "a", "b")), ("/", "a", "c"),
]  # fmt: skip
_UPDATE, _PRODUCT = _MAPS[0], _TERMS[0]


class Row(NamedTuple):
    """The elements `base[counter * pitch + start + e * stride]`. Empty parts are left out."""

    base: str
    counter: str = ""
    pitch: str = ""
    stride: str = ""
    start: str = ""

    def at(self, e: str) -> str:
        scaled = f"({e}) * {self.stride}" if self.stride else e
        parts = self.counter and f"{self.counter} * {self.pitch}", self.start, scaled
        return f"{self.base}[{' + '.join(filter(None, parts))}]"


def names_in(formula: Formula) -> list[str]:
    if isinstance(formula, str):
        return [formula]
    return [*dict.fromkeys((*names_in(formula[1]), formula[0], *names_in(formula[2])))]


@dataclass
class Kernel:
    """With a `total`, the formula is a term of that sum. Otherwise it is stored to the row `out`.

    `cleared` is an array that is set to zero first, and its length.
    """

    formula: Formula
    rows: dict[str, Row]
    outer: dict[str, str] = field(default_factory=dict)
    length: str = "m"
    total: str = ""
    factor: str = "c"
    cleared: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        used = (*names_in(self.formula), "out")
        self.rows = {name: row for name, row in self.rows.items() if name in used}

    def nested(self, *body: str) -> list[str]:
        for counter, bound in reversed(self.outer.items()):
            body = (*counted(counter, bound, *body),)
        return [*body]

    def clearing(self) -> list[str]:
        return counted("e", self.cleared[1], f"⟦{self.cleared[0]}[e]⟧ = 0;") if self.cleared else []

    def plain(self, element: str, has_accumulator: bool) -> list[str]:
        names = {name: f"⟨{row.at('e')}⟩" for name, row in self.rows.items()} | {"c": self.factor}
        value = Scalars(element).value(self.formula, names)
        if not self.total:
            row = counted("e", self.length, f"⟦{self.rows['out'].at('e')}⟧ = {value};")
        elif has_accumulator:
            loop = counted("e", self.length, f"sum += {value};")
            row = ["ELEMENT sum = 0;", *loop, f"⟦{self.total}⟧ += sum;"]
        else:
            row = counted("e", self.length, f"⟦{self.total}⟧ += {value};")
        return [*self.clearing(), *self.nested(*row)]


def random_kernel(rng: Random, is_real: bool) -> Kernel:
    mapped, term = (
        rng.choice([each for each in formulas if is_real or "/" not in names_in(each)])
        for formulas in (_MAPS, _TERMS)
    )
    x, y, z, rows = Row("x"), Row("y"), Row("z"), {"i": "n"}
    grid, strided = Row("A", "i", "m"), Row("A", "i", "s", "t")
    kernel, result = rng.choice([
        (Kernel(mapped, {"out": z, "a": x, "b": y}), None),
        (Kernel(mapped, {"out": Row("B", "i", "m"), "a": grid, "b": x}, rows), None),
        (Kernel(mapped, {"out": Row("B", "i", "s", "t"), "a": strided, "b": x}, rows), None),
        (Kernel(term, {"a": x, "b": y}, total="z[0]"), None),
        (Kernel(term, {"a": grid, "b": x}, rows, total="y[i]"), ("y", "n")),
        (Kernel(term, {"a": strided, "b": x}, rows, total="y[i]"), ("y", "n")),
        (Kernel(_UPDATE, {"out": y, "a": grid}, rows, factor="⟨x[i]⟩"), ("y", "m")),
        (Kernel(_UPDATE, {"out": Row("z", "i", "m"), "a": Row("B", "p", "m")}, rows | {"p": "k"},
                factor="⟨A[i * k + p]⟩"), ("z", "n * m")),
        (Kernel(_PRODUCT, {"a": grid, "b": Row("B", "p", "m")}, rows | {"p": "k"},
                total="z[i * k + p]"), ("z", "n * k")),
    ])  # fmt: skip
    kernel.cleared = result if rng.random() < 0.3 else None
    return kernel
