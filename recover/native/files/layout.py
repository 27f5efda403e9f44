"""The memory that a call needs at given sizes: each of the source's variables and its extents."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from recover.analysis.sizes import Box, Sizes, volume
from recover.native.files import formula
from recover.native.files.formula import Formula
from recover.native.files.function import Function, Variable
from recover.native.files.model import Model, parameter_values
from recover.poly.row import Row
from recover.poly.scop import c_types
from recover.poly.scop.kernel import Kernel, accesses_of
from recover.support.errors import InputError
from recover.support.phrases import listing


@dataclass(frozen=True, slots=True)
class Trial:
    """`boxes` has the subscripts of each variable, and `work` estimates the instances."""

    sizes: dict[str, int]
    boxes: tuple[Box, ...]
    work: int

    @property
    def elements(self) -> int:
        return sum(map(volume, self.boxes))

    @property
    def cost(self) -> int:
        """In instances. To seed and digest an element takes as long as several."""
        return self.work + 8 * self.elements


class Layout:
    """An extent is the one that is given, or else declared, or else touched in the model."""

    def __init__(self, source: Function, kernel: Kernel | None, given: Mapping[str, str]) -> None:
        kernel = kernel if kernel and kernel.has_accesses else None
        values = parameter_values(kernel, source) if kernel else None
        self._types = {v.name: v.type for v in source.variables if v.is_size}
        self._types |= {
            n: "long" for f in (values or {}).values() for n in sorted(f.names - {*self._types})
        }
        if values is None and not self._types and any(map(_is_dynamic, source.arguments)):
            self._types = {"dim": "long"}
        self.names = tuple(self._types)
        """Those of the sizes."""
        known = {name: Formula.named(name) for name in self.names}
        known |= {v.name: Formula.number(v.value) for v in source.globals if v.value is not None}
        if strangers := sorted(given.keys() - {v.name for v in source.variables if v.extents}):
            raise InputError(f"--extent names {strangers[0]}, which is no array of {source.name}")
        self.variables = tuple(_with_extents(v, known, given.get(v.name)) for v in source.variables)
        self.guessed = {v.name: v for v in self.variables if None in v.extents}
        """The arrays whose extents rest on the model."""
        self._model = None
        if kernel and values is not None:
            self._model = Model(kernel, values, set(self.guessed), set(given))
        self._dimensions = self._model_dimensions(source)
        accesses = accesses_of(kernel.computations if kernel else ())
        self.has_indices = not self._model or any(None in a.subscripts for a in accesses)
        """Whether integers in arrays may serve as subscripts."""

    def trial(self, wanted: Sizes) -> Trial | None:
        """At the nearest sizes that the source allows, if those are near."""
        sizes = {n: min(wanted.get(n, 1), c_types.largest(t)) for n, t in self._types.items()}
        found = self._model.nearest(sizes) if self._model else sizes
        if found is None or any(
            c_types.converted(found[n], t) != found[n] for n, t in self._types.items()
        ):
            return None
        touched = self._model.boxes(found) if self._model else {}
        boxes = tuple(self._box(variable, found, touched) for variable in self.variables)
        if any(span.stop <= span.start for box in boxes for span in box):
            return None
        if self._model:
            return Trial(found, boxes, self._model.instances(found))
        return Trial(found, boxes, max(map(volume, boxes)) * max([1, *found.values()]))

    def parameters(self, sizes: Sizes) -> Sizes | None:
        """The values of the model's parameters, if they follow from the sizes."""
        return self._model.parameters(sizes) if self._model else None

    def _model_dimensions(self, source: Function) -> dict[str, tuple[Row | None, ...]]:
        """The model's extents of each array that lacks some of its own."""
        arrays = self._model.arrays if self._model else {}
        missing = []
        for v in self.variables:
            rank = len(arrays[v.name].extents) if v.name in arrays else 0
            is_told = rank == len(v.extents) or (rank > 0 and len(v.extents) == 1)
            if None in v.extents and not (is_told or _is_dynamic(v) or v.name in source.unused):
                missing.append(v)
        if missing:
            cause = f"it cannot tell the extent of {listing([v.name for v in missing])}"
            raise source.refusal(f"{cause}; give {extent_options(missing)}")
        return {name: arrays[name].extents for name in self.guessed if name in arrays}

    def _box(self, variable: Variable, sizes: Sizes, touched: Mapping[str, Box]) -> Box:
        spans = touched.get(variable.name) or (range(1),) * len(variable.extents)
        if self._model and len(spans) > len(variable.extents):
            spans = (self._model.flat_span(variable.name, spans, sizes),)
        # A subscript that is not affine may be any, so its array gets room for the largest size.
        room = max([1, *sizes.values()]) if self.has_indices else 1
        rows = self._dimensions.get(variable.name, ()) if variable.passing == "memref" else ()
        box = []
        for d, (extent, span) in enumerate(zip(variable.extents, spans, strict=True)):
            if extent:
                box.append(range(extent.at(sizes)))
            elif rows and (row := rows[d]) is not None:
                box.append(range(row.evaluate((), sizes)))
            else:
                start = min(span.start, 0) if variable.passing == "pointer" and not d else 0
                box.append(range(start, max(span.stop, room)))
        return tuple(box)


def _is_dynamic(variable: Variable) -> bool:
    """A memref tells the function its extents, so those of the largest size will do."""
    return variable.passing == "memref" and None in variable.extents


def extent_options(variables: Iterable[Variable]) -> str:
    """The options that would give these arrays their extents."""
    counts = {v.name: len(v.extents) if None in v.extents[1:] else 1 for v in variables}
    return " ".join(f"--extent {name}={','.join(['FORMULA'] * n)}" for name, n in counts.items())


def _with_extents(variable: Variable, known: Mapping[str, Formula], given: str | None) -> Variable:
    """With the given extents in the place of its first ones, and all in terms of the sizes."""
    extents = [extent and extent.within(known) for extent in variable.extents]
    if given is not None:
        option, parsed = f"--extent {variable.name}={given}", formula.parse(given)
        if parsed is None:
            raise InputError(f"{option} is no formula of integers, such as n*(m+1)")
        if unknown := sorted({name for part in parsed for name in part.names} - known.keys()):
            sizes = f"; the sizes are {listing(list(known))}" if known else ""
            raise InputError(f"{option} has {unknown[0]}, which is no size{sizes}")
        if len(parsed) > len(extents):
            raise InputError(f"{option} has more formulas than {variable.name} has subscripts")
        extents[: len(parsed)] = [part.within(known) for part in parsed]
    return replace(variable, extents=tuple(extents))
