"""How a region that has been read sits in its file: its origin, and what had to be assumed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from pycparser import c_ast

from recover.frontends.c import spelling
from recover.frontends.c.arrays import Arrays
from recover.frontends.c.data_sharing import Variables
from recover.frontends.c.declarations import Variable
from recover.frontends.c.finals import Finals
from recover.frontends.c.fingerprint import Fingerprint
from recover.frontends.c.nest import Nest
from recover.frontends.c.overlaps import Overlaps
from recover.frontends.c.pragmas import Pragmas
from recover.frontends.c.preprocessor import reached_names
from recover.frontends.c.regions import Region
from recover.frontends.c.scope import Scope
from recover.frontends.c.tokens import KEYWORDS, names_in, scan
from recover.frontends.c.trees import Node, names_used, spelled
from recover.poly.domain import Domain
from recover.poly.row import ZERO
from recover.poly.scop.assumptions import Assumption, Doubt, of_condition, of_values
from recover.poly.scop.body import with_rows
from recover.poly.scop.kernel import Computation, accesses_of
from recover.poly.scop.origin import Declaration, Interface, Local, Origin, Surroundings, Words
from recover.support.phrases import listing


class Setting:
    def __init__(
        self,
        region: Region,
        nest: Nest,
        scope: Scope,
        computations: Sequence[Computation],
        arrays: Arrays,
        finals: Finals,
    ) -> None:
        self._region, self._nest, self._scope = region, nest, scope
        self._computations, self._arrays, self._finals = computations, arrays, finals
        self._names, self._outside = scope.names, scope.names.outside
        self._syntax = scope.names.declarations.syntax
        self._unit = unit = self._syntax.unit
        self._span = spelling.span_of(unit, region) or (0, 0)
        self._text = unit.text.content[slice(*self._span)]
        self._macros = unit.macros_at(region.tokens.start - 1)
        self.parameters = self._parameters()
        self._used = self._variables()
        self._folded = tuple(self._folded_sizes())
        self._overlaps = Overlaps(nest, arrays, computations)
        self._overlaps.check()
        for label in nest.labels:
            if self._outside.is_jumped_to(label.name):
                raise scope.error("a 'goto' may enter the region here", label)
        held = (s for s in arrays.found.values() if not (s.is_plain and s.root and s.is_pointer))
        holders = {stored.name: stored.place.path[0] for stored in held}
        by_name = {c.statement: c for c in computations}
        variables = Variables(by_name, holders, self._dead, self._thread_local())
        self.pragmas = Pragmas(self._syntax, nest, variables)
        self.pragmas.read(region)

    def _parameters(self) -> dict[str, Variable]:
        """Less those that were only made on the way to others."""
        names = self._names
        if not names.derived:
            return names.parameters
        domains = [names.assumed, *(a.guard for a in accesses_of(self._computations))]
        domains += (s.scope.domain for s in self._nest.statements)
        domains += (s.instances for s in self._finals.exits())
        layouts = [
            own for stored in self._arrays.found.values() for own in self._arrays.layouts(stored)
        ]
        rows = [row for layout in layouts for row in layout.extents]
        for part in (part for c in self._computations for part in c.body or c.sketch or ()):
            with_rows(part, lambda row: rows.append(row) or row)  # type: ignore[func-returns-value]
        atoms = {a for each in domains for a in each.atoms()} | {a for r in rows for a in r.atoms()}
        return {
            name: v for name, v in names.parameters.items() if name in atoms or v.value is not None
        }

    def _variables(self) -> dict[str, Variable | None]:
        """Those of the file that the statements and the sizes use."""
        names = self._names
        roots = {stored.place.path[0]: stored.root for stored in self._arrays.found.values()}
        within = (name for node in names.derived.values() for name in names_used(node))
        sizes = {name: v for name, v in names.parameters.items() if name not in names.derived}
        return roots | {name: self._scope.variable(name) for name in within} | sizes

    def context(self) -> Domain:
        return replace(self._names, parameters=self.parameters).context()

    def origin(self) -> Origin:
        return Origin("c", self._unit.text, *self._span, self._surroundings(), self._interface())

    def assumptions(self) -> tuple[Assumption, ...]:
        reasons = self._names.reasons.items()
        return (
            *of_values(self._folded),
            *(each for reason, part in reasons for each in of_condition(part, reason)),
            *(
                Assumption("no-wrap", (), f"each product of counters and sizes fits its {type_}")
                for type_ in sorted(self._names.narrow_products)
            ),
            *self._overlaps.assumptions(),
            *(
                Assumption("pure", (name,), f"nothing else reads or changes the volatile {name}")
                for name in self._volatile()
            ),
        )

    def _volatile(self) -> list[str]:
        elements = {s.name: s.place.variable for s in self._arrays.found.values()}
        return sorted(
            {n for n, v in (*self._used.items(), *elements.items()) if v and v.is_volatile}
        )

    def notes(self) -> Iterator[str]:
        """On the parameters whose names do not tell what they are."""
        own = {n: v for n, v in self._names.derived.items() if n in self.parameters}
        if sizes := [
            f"{n} is {spelled(v)}" for n, v in own.items() if not isinstance(v, c_ast.StructRef)
        ]:
            yield f"among the parameters, {listing(sizes)}"

    def _thread_local(self) -> frozenset[str]:
        pragmas = (pragma.text for _, pragma in self._unit.pragmas)
        listed = names_in(" ".join(text for text in pragmas if "threadprivate" in text))
        declared = {n for n, v in self._used.items() if v and "_Thread_local" in v.storage}
        own = declared | (listed & self._used.keys())
        fields = (s.name for path, s in self._arrays.found.items() if path[0] in own)
        sizes = (n for n, node in self._names.derived.items() if own.intersection(names_used(node)))
        return frozenset(own.union(fields, sizes))

    def _folded_sizes(self) -> Iterator[tuple[str, int | str]]:
        for name in sorted(self._names.choices.folded):
            if (variable := self._scope.variable(name)) and variable.value is not None:
                yield name, variable.value
        yield from self._names.constants.items()
        yield from spelling.formula_macros(self._text, self._macros)

    def _surroundings(self) -> Surroundings:
        nest, names, region, tokens = self._nest, self._names, self._region, self._unit.tokens
        counters = {loop.counter for loop in nest.loops} - self._used.keys()
        mentioned = names_in(self._text) | reached_names(self._text, self._macros)
        declared = {name: self._declaration(name, variable) for name, variable, _ in nest.locals}
        lasting = {n: v for n, v in self._scope.local.items() if self._outside.mentions(n)}
        return Surroundings(
            parameter_types=tuple((name, v.type or "int") for name, v in self.parameters.items()),
            spellings=tuple((name, _atomic(node)) for name, node in names.derived.items()),
            iterator_types=tuple(
                (s.name, tuple(s.scope.local[i].type or "int" for i in s.scope.iterators))
                for s in nest.statements
            ),
            lines=tuple(
                (s.name, tokens[self._syntax.position(s.position)].line) for s in nest.statements
            ),
            named_sizes=tuple(
                (name, v.value) for name, v in self.parameters.items() if v.value is not None
            ),
            folded_sizes=self._folded,
            macros=frozenset(mentioned & self._macros.keys()),
            condition=names.assumed,
            exits=tuple(self._finals.exits()),
            finals=self._finals.statements,
            declared=tuple(self._declaration(name, variable) for name, variable in lasting.items()),
            declared_within=tuple(line for name, line in declared.items() if name not in lasting),
            declared_before=tuple(
                self._declaration(name, variable)
                for name, variable in self._used.items()
                if variable and name in self._dead and name not in declared
            ),
            assumed_apart=self._overlaps.assumed_apart(),
            thread_local=frozenset(self.pragmas.variables.thread_local),
            taken_names=frozenset(filter(str.isidentifier, names.taken - KEYWORDS)) - counters,
            needs_braces=region.is_whole_body,
            dropped=tuple(self.pragmas.dropped),
            obstacle=spelling.obstacle(self._unit, region)
            or self.pragmas.obstacle
            or self._threaded_exit,
        )

    def _declaration(self, name: str, variable: Variable) -> Declaration:
        def extent(level: int, node: Node) -> str:
            is_steady = name in self._names.declared or all(
                self._outside.is_constant(other) for other in names_used(node)
            )
            row = name + "[0]" * level
            return spelled(node) if is_steady else f"sizeof {row} / sizeof {row}[0]"

        extents = (extent(level, node) for level, node in enumerate(variable.extents))
        return Declaration(name, variable.type or "", tuple(extents))

    @cached_property
    def _threaded_exit(self) -> Doubt | None:
        """OpenMP gives each thread or lane a counter of its own."""
        for loop in self._nest.loops:
            is_threaded = any(o is loop or o.holds(loop) for o in self.pragmas.under_openmp)
            if is_threaded and loop in self._finals.counted:
                cause = f"{loop.counter} may be read later, and OpenMP changes what it then holds"
                return Doubt(cause, self._unit.locate(self._syntax.position(loop.node)))
        return None

    @cached_property
    def _own(self) -> list[str]:
        """The variables that are not reached through a pointer, in the region or after it."""
        plain = (s for s in self._arrays.found.values() if s.is_plain and s.root)
        sizes = (name for name in self.parameters if name not in self._names.derived)
        direct = (s.name for s in plain if not s.is_pointer and s.name not in self._finals.used)
        return [*direct, *sizes]

    def _is_local(self, name: str) -> bool:
        """Whether the region declares the variable, and only the region uses it."""
        is_declared = any(name == local for local, _, _ in self._nest.locals)
        return is_declared and not (name in self._scope.local and self._outside.mentions(name))

    @cached_property
    def _dead(self) -> frozenset[str]:
        declared, outside = self._names.declared, self._outside
        written = {access.array for access in accesses_of(self._computations) if access.is_write}
        return frozenset(
            name
            for name in written.intersection(self._own)
            if self._is_local(name) or not (name in declared or outside.may_read(name, False))
        )

    def _interface(self) -> Interface:
        names = self._names
        hidden = (
            name
            for name in self._own
            if self._is_local(name) or not (name in names.declared or self._outside.can_see(name))
        )
        fingerprint = Fingerprint(names.declarations, self._region)
        declarations = dict(fingerprint.declarations({n: v for n, v in self._used.items() if v}))
        for name, words in self._addresses():
            declarations[name] = (*declarations.get(name, ()), *words)
        finals = (
            (_words(statement), self._unit.tokens[self._region.tokens.stop - 1].line)
            for statement in self._finals.statements
        )
        return Interface(
            names.declarations.arguments,
            tuple(declarations.items()),
            frozenset(hidden),
            (
                *(
                    Local(name, depth, frozenset(s.name for s in self._nest.seeing(name, variable)))
                    for name, variable, depth in self._nest.locals
                ),
                *self.pragmas.private,
            ),
            (*fingerprint.code, *finals),
            self._threaded_exit,
            self._dead,
            tuple(self.pragmas.marked),
            tuple(self._contiguous()),
        )

    def _contiguous(self) -> Iterator[tuple[str, int]]:
        arrays, arguments = self._arrays, self._names.declarations.arguments
        for stored in arrays.found.values():
            layouts, rank = arrays.layouts(stored), len(stored.place.subscripts)
            is_moved = any(offset != ZERO for layout in layouts for offset in layout.offsets)
            is_whole = not (is_moved or arrays.has_loose_rows(stored) or (layouts and rank > 1))
            if stored.name in arguments and stored.is_plain and rank and is_whole:
                yield stored.name, rank

    def _addresses(self) -> Iterator[tuple[str, Words]]:
        """What the model's arrays and parameters stand for, where that is not just a variable."""
        yield from ((name, _words(spelled(node))) for name, node in self._names.derived.items())
        for stored in self._arrays.found.values():
            layouts = self._arrays.layouts(stored)
            rows = (row for layout in layouts for row in (*layout.extents, *layout.offsets))
            words = [word for row in rows for word in (",", *_words(row.text(())))]
            if not stored.is_plain:
                shape = (s.extent and spelled(s.extent) for s in stored.place.subscripts)
                words += (
                    *_words(" ".join([stored.place.path[0], *map(str, shape)])),
                    ".".join(stored.place.path[1:]) + ".",
                    str(stored.type),
                )
            yield stored.name, tuple(words)


def _words(text: str) -> Words:
    return tuple(token[0] for token in scan(text))


def _atomic(node: Node) -> str:
    is_postfix = isinstance(node, c_ast.StructRef | c_ast.ArrayRef)
    return spelled(node) if is_postfix else f"({spelled(node)})"
