"""The C that hands the caller's arrays to a function. Its own names all begin with `recover_`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from recover.native.files.function import Function, Variable

ENTRIES = ("recover_prepare", "recover_call")
_HEAD = "void {}(void **recover_at, long **recover_counts) {{"
_MLIR_PRINTERS = (
    "F16", "BF16", "F32", "F64", "I64", "U64", "String", "Open", "Close", "Comma", "Newline",
    "MemrefF32", "MemrefF64", "MemrefI32", "MemrefI64",
)  # fmt: skip
"""MLIR's runner has these, for `vector.print`. Here they do nothing: only memory is compared."""


def c_string(text: str) -> str:
    """A literal in which no character has a meaning of its own."""
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode(errors="replace")) + '"'


def adapter(
    function: Function, slots: Sequence[Variable], pairs: Mapping[Variable, Variable]
) -> str:
    """`pairs` gives the slot of each of the function's variables. `slots` has them in order."""
    places = {variable: _Place(slots.index(own), own) for variable, own in pairs.items()}
    held = {v: place for v, place in places.items() if v.home and v.passing == "value"}
    seeded = [place.copy(v.home, inwards=not v.is_preset) for v, place in held.items()]
    before = [line for v, place in places.items() if v.passing == "rows" for line in place.rows()]
    before += [
        f"{v.home} = {place.values(v)[0][1]};"
        for v, place in places.items()
        if v.home and v not in held
    ]
    records = dict.fromkeys(v.record for v in function.arguments if v.record)
    declarations = [f"static {record.type} {record.name};" for record in records]
    typed = list(_arguments(function, places))
    callee = function.name
    if function.notation == "mlir":
        callee, returned = "recover_function", function.result.type if function.result else "void"
        types = ", ".join(type_ for type_, _ in typed) or "void"
        declarations.append(f"{returned} {callee}({types}) __asm__({c_string(function.name)});")
        declarations += (f"__attribute__((weak)) void print{p}(void) {{}}" for p in _MLIR_PRINTERS)
    call = f"{callee}({', '.join(value for _, value in typed)});"
    if function.result in places:
        call = f"{places[function.result].scalar} = {call}"
    after = [place.copy(variable.home, inwards=False) for variable, place in held.items()]
    prepare, run = (_HEAD.format(name) for name in ENTRIES)
    lines = [*declarations, prepare, *seeded, "}", run, *before, call, *after, "}"]
    return "\n".join(lines) + "\n"


def _arguments(function: Function, places: Mapping[Variable, _Place]) -> Iterator[tuple[str, str]]:
    """The type and the value of each argument of the call."""
    for record, variables in groupby(function.arguments, lambda variable: variable.record):
        if record:
            yield record.type, "&" * record.is_pointed_at + record.name
            continue
        for variable in variables:
            if variable not in places and (extent := function.extent_of(variable)):
                yield variable.type, places[extent[0]].counts[extent[1]]
            else:
                yield from places[variable].values(variable)


class _Place:
    """Where the caller keeps one of the source's variables."""

    def __init__(self, number: int, variable: Variable) -> None:
        self._number, self._type = number, variable.type
        self._address = f"recover_at[{number}]"
        self.counts = [f"recover_counts[{number}][{d}]" for d in range(len(variable.extents))]
        self.scalar = f"*({variable.type} *){self._address}"

    def values(self, variable: Variable) -> list[tuple[str, str]]:
        """The type and the value of each argument that stands for it in a call."""
        if variable.passing == "value":
            return [(variable.type, self.scalar)]
        if variable.passing == "pointer":
            return [("void *", self._address)]
        if variable.passing == "rows":
            return [("void *", f"(void *)recover_rows_{self._number}")]
        strides = [" * ".join(["1", *self.counts[d + 1 :]]) for d in range(len(self.counts))]
        numbers = ("0", *self.counts, *strides)
        return [("void *", self._address)] * 2 + [("long", number) for number in numbers]

    def rows(self) -> Iterator[str]:
        table, (height, width) = f"recover_rows_{self._number}", self.counts
        yield f"void *{table}[{height} + 1];"
        yield f"for (long recover_k = 0; recover_k <= {height}; recover_k++)"
        yield f"  {table}[recover_k] = ({self._type} *){self._address} + recover_k * {width};"

    def copy(self, name: str, inwards: bool) -> str:
        """Between a variable's home and the caller's array. The shorter sets the length."""
        ends = (f"(void *)&{name}", self._address)[:: 1 if inwards else -1]
        size = " * ".join([f"sizeof({self._type})", *self.counts])
        length = f"{size} < sizeof {name} ? {size} : sizeof {name}"
        return f"__builtin_memcpy({ends[0]}, {ends[1]}, {length});"
