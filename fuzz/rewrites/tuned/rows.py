"""The innermost loop, unrolled and in vectors, with its tail and its dispatch."""

from dataclasses import dataclass, replace
from functools import reduce
from random import Random

from fuzz.rewrites.tuned.kernels import Row, names_in
from fuzz.rewrites.tuned.lanes import Formula, Intrinsics, Scalars, counted, nest


@dataclass
class RowLoop:
    """Without a row `out`, it adds up the formula in `sum`. `done` collects the rewrites' names."""

    rng: Random
    done: list[str]
    formula: Formula
    rows: dict[str, Row]
    length: str
    factor: str
    lanes: Scalars
    copies: int = 1
    aligned: str = ""

    @property
    def _scalars(self) -> Scalars:
        return Scalars(self.lanes.element, fuses=self.lanes.fuses)

    def lines(self) -> list[str]:
        step, length, lanes = self.lanes.width * self.copies, self.length, self.lanes
        strides = {row.stride for row in self.rows.values() if row.stride}
        if strides and lanes.width > 1:
            [stride] = strides
            units = {name: row._replace(stride="") for name, row in self.rows.items()}
            return self._dispatch(
                "stride", f"{stride} «==¦>=» 1", replace(self, rows=units).lines()
            )
        if step == 1:
            return self._plain()
        choice = self.rng.random()
        if choice < 0.1:
            return self._dispatch("size", f"{length} % «{step}¦{step // 2}» == 0", self._tuned(""))
        tail = self.rng.choice(["scalar", "scalar", "padded"][: 2 + (lanes.width > 1)])
        if isinstance(lanes, Intrinsics) and self.rng.random() < 0.3:
            tail = "masked"
        if choice < 0.2:
            least = self.rng.choice([step, 20, 48])
            return self._dispatch("size", f"{length} >= {least}", self._tuned(tail))
        if choice < 0.4 and isinstance(lanes, Intrinsics):
            address, size = f"(uintptr_t) &{self.rows['a'].at('0')}", lanes.bits // 8
            test = self.rng.choice([
                f"{address} % «{size}¦{size // 2}» == 0",
                f"({address} & «{size - 1}¦{size // 2 - 1}») == 0",
            ])  # fmt: skip
            return self._dispatch("alignment", test, replace(self, aligned="a")._tuned(tail))
        return self._tuned(tail)

    def _dispatch(self, kind: str, test: str, tuned: list[str]) -> list[str]:
        self.done.append(f"dispatch_on_{kind}")
        return [*nest(f"if ({test})", *tuned), *nest("else", *self._plain())]

    def _plain(self) -> list[str]:
        return counted("e", f"«{self.length}¦{self.length} - 1»", self._step(self._scalars, "e"))

    def _value(self, lanes: Scalars, loaded: dict[str, str], total: str) -> str:
        names = loaded | {"c": lanes.splat(self.factor), "total": total}
        return lanes.value(self.formula if "out" in loaded else ("+", "total", self.formula), names)

    def _step(self, lanes: Scalars, e: str, total: str = "sum") -> str:
        loaded = {n: lanes.load(row.at(e), n == self.aligned) for n, row in self.rows.items()}
        value = self._value(lanes, loaded, total)
        return (
            lanes.store(self.rows["out"].at(e), value) if "out" in loaded else f"{total} = {value};"
        )

    def _loop(self, totals: list[str]) -> list[str]:
        length, width = self.length, self.lanes.width
        step = width * len(totals)
        tests = [
            f"e + {step} «<= {length}¦<= {length} + 1»",
            f"e «<¦<=» {length} - {step - 1}",
            f"e < {length} / «{step} * {step}¦2 * 2»",
            f"e < ({length} & «~{step - 1}¦~1»)",
        ]
        test = self.rng.choice(tests[: 3 + (step.bit_count() == 1)])
        places = ["e", *(f"e + «{k}¦{k - 1}»" for k in range(width, step, width))]
        body = (self._step(self.lanes, e, own) for e, own in zip(places, totals, strict=True))
        return nest(f"for (; {test}; e += «{step}¦{step + width}»)", *body)

    def _tuned(self, tail: str) -> list[str]:
        lanes, totals = self.lanes, [f"sum{k}" for k in range(self.copies)]
        lines = ["int e = 0;", *self._loop(totals)]
        if tail and self.copies > 1 and (tail != "scalar" or lanes.width == 4):
            lines += self._loop(totals[:1])
        if tail == "scalar":
            head = f"for («¦e++»; e < {self.length}; e++)"
            lines += nest(head, self._step(self._scalars, "e"))
        elif tail:
            self.done.append(f"{tail}_tail")
            last = self._masked() if tail == "masked" else self._padded()
            rest = f"int rest = {self.length} - e«¦ - 1»;"
            lines += nest(f"if (e < {self.length})", rest, *last)
        if "out" in self.rows:
            return lines
        opening = [f"{lanes.type} {total} = {lanes.splat('0')};" for total in totals]
        if self.copies > 1:
            last = f"«{totals[-1]}¦sum0»"
            both = reduce(lambda a, b: lanes.operation("+", a, b), [*totals[:-1], last])
            lines.append(f"sum0 = {both};")
        return [*opening, *lines, *lanes.horizontal_sum("sum0", self.rng.randrange(6))]

    def _masked(self) -> list[str]:
        lanes = self.lanes
        assert isinstance(lanes, Intrinsics)
        loaded = {
            name: f"«{lanes.masked_load(row.at('e'), 'rest')}¦{lanes.load(row.at('e'))}»"
            for name, row in self.rows.items()
        }
        value = self._value(lanes, loaded, "sum0")
        if "out" not in self.rows:
            return [lanes.mask("rest"), f"sum0 = {value};"]
        return [lanes.mask("rest"), lanes.masked_store(self.rows["out"].at("e"), "rest", value)]

    def _padded(self) -> list[str]:
        lines, size = [], "rest * «sizeof(ELEMENT)¦2»"
        for name, row in self.rows.items():
            lines.append(f"ELEMENT last_{name}[{self.lanes.width}]« = {{0}}¦»;")
            if name in names_in(self.formula):
                lines.append(f"memcpy(last_{name}, &{row.at('e')}, rest * sizeof(ELEMENT));")
        padded = replace(self, rows={name: Row(f"last_{name}") for name in self.rows}, aligned="")
        lines.append(padded._step(self.lanes, "0", "sum0"))
        if "out" in self.rows:
            lines.append(f"memcpy(&{self.rows['out'].at('e')}, last_out, {size});")
        return lines
