"""How a region that has been read sits in its file: its origin, and what had to be assumed."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from recover.formats.c import spelling
from recover.formats.c.bodies import Variables
from recover.formats.c.declarations import Variable
from recover.formats.c.fingerprint import Fingerprint
from recover.formats.c.nest import Nest, PlacedLoop
from recover.formats.c.outside import Outside
from recover.formats.c.pragmas import Pragmas
from recover.formats.c.preprocessor import reached_names
from recover.formats.c.regions import Region
from recover.formats.c.scope import Scope
from recover.formats.c.syntax import spelled
from recover.formats.c.tokens import names_in
from recover.model.assumptions import Assumption, Doubt, of_condition, of_values
from recover.model.kernel import Computation, no_overlap
from recover.model.origin import Declaration, Interface, Local, Origin, Surroundings
from recover.model.schedule import Statement


class Setting:
    def __init__(
        self,
        region: Region,
        nest: Nest,
        scope: Scope,
        computations: Sequence[Computation],
        variables: Variables,
    ) -> None:
        self._region, self._nest, self._scope = region, nest, scope
        self._computations, self._variables = computations, variables
        self._syntax = scope.names.declarations.syntax
        self._unit = unit = self._syntax.unit
        self._span = spelling.span_of(unit, region) or (0, 0)
        self._text = unit.text.content[slice(*self._span)]
        self._macros = unit.macros_at(region.tokens.start - 1)
        self._outside = Outside(scope.names.declarations, region)
        self._used = {name: found[0] for name, found in variables.items()} | scope.names.parameters
        written = {
            c.statement: {access.array for access in c.accesses or () if access.is_write}
            for c in computations
        }
        self._folded = tuple(self._folded_sizes())
        self._check_variables({name for names in written.values() for name in names})
        self.pragmas = Pragmas(self._syntax, nest, written, self._thread_local())
        self.pragmas.read(region)

    def origin(self) -> Origin:
        return Origin("c", self._unit.text, *self._span, self._surroundings(), self._interface())

    def assumptions(self) -> tuple[Assumption, ...]:
        pointers, exposed = [], []
        for name, (variable, rank, _) in self._variables.items():
            if variable.is_pointer if variable else rank:
                pointers += [] if variable and variable.is_restricted else [name]
            elif variable and self._outside.is_exposed(name, variable):
                exposed.append(name)
        return (
            *of_values(self._folded),
            *of_condition(self._scope.names.assumed, "so that no bound or counter wraps around"),
            *no_overlap(self._computations, pointers, exposed),
        )

    def _check_variables(self, written: set[str]) -> None:
        for label in self._nest.labels:
            if self._outside.is_jumped_to(label.name):
                raise self._scope.error("a 'goto' may enter the region here", label)
        counters = {loop.counter for loop in self._nest.loops}
        borrowed = {loop.counter for loop in self._nest.loops if loop.borrows_counter}
        users = {name: [name] for name in (*borrowed, *self._scope.names.parameters)}
        for name, (variable, _, node) in self._variables.items():
            if name in (borrowed if variable else counters):
                raise self._scope.error(f"the counter {name} is used outside its loop", node)
            targets = self._outside.targets(name) if variable and variable.is_pointer else ()
            for memory in sorted({name, *targets}):
                for other in users.setdefault(memory, []):
                    if {name, other} & (written | borrowed):
                        cause = f"{name} and {other} may be the same memory; use one name"
                        raise self._scope.error(cause, node)
                users[memory].append(name)

    def _thread_local(self) -> frozenset[str]:
        pragmas = (pragma.text for _, pragma in self._unit.pragmas)
        listed = names_in(" ".join(text for text in pragmas if "threadprivate" in text))
        declared = {n for n, v in self._used.items() if v and "_Thread_local" in v.storage}
        return frozenset(declared | (listed & self._used.keys()))

    def _folded_sizes(self) -> Iterator[tuple[str, int | str]]:
        for name in sorted(self._scope.names.folded):
            if (variable := self._scope.variable(name)) and variable.value is not None:
                yield name, variable.value
        yield from spelling.formula_macros(self._text, self._macros)

    def _surroundings(self) -> Surroundings:
        nest, names, region = self._nest, self._scope.names, self._region
        function, tokens = region.function, self._unit.tokens
        nearby = range(function.head.start, function.body.stop) if function else region.tokens
        words = {tokens[k].text for k in nearby} | self._macros.keys()
        counters = {loop.counter for loop in nest.loops} - self._used.keys()
        mentioned = names_in(self._text) | reached_names(self._text, self._macros)
        declared = {name: _declaration(name, variable) for name, variable in nest.declared.items()}
        lasting = {n for n in declared if n in self._scope.local and self._outside.can_see(n)}
        return Surroundings(
            parameter_types=tuple((name, v.type or "int") for name, v in names.parameters.items()),
            iterator_types=tuple(
                (s.name, tuple(s.scope.local[i].type or "int" for i in s.scope.iterators))
                for s in nest.statements
            ),
            lines=tuple(
                (s.name, tokens[self._syntax.position(s.node)].line) for s in nest.statements
            ),
            named_sizes=tuple(
                (name, v.value) for name, v in names.parameters.items() if v.value is not None
            ),
            folded_sizes=self._folded,
            macros=frozenset(mentioned & self._macros.keys()),
            condition=names.assumed,
            exits=tuple(self._exits()),
            declared=tuple(line for name, line in declared.items() if name in lasting),
            declared_within=tuple(line for name, line in declared.items() if name not in lasting),
            declared_before=tuple(
                _declaration(name, variable)
                for name, variable in self._used.items()
                if variable and name in self._hidden and name not in declared
            ),
            thread_local=frozenset(self.pragmas.thread_local),
            taken_names=frozenset(filter(str.isidentifier, words)) - counters,
            needs_braces=region.is_whole_body,
            dropped=tuple(self.pragmas.dropped),
            obstacle=spelling.obstacle(self._unit, region)
            or self.pragmas.obstacle
            or self._threaded_exit,
        )

    def _is_seen_later(self, loop: PlacedLoop) -> bool:
        name, body = loop.counter, loop.head.body
        is_declared = name in self._nest.declared
        lasts = not is_declared or self._scope.local.get(name) is body.local[name]
        return loop.borrows_counter and lasts and self._outside.may_read(name, is_declared)

    def _exits(self) -> Iterator[Statement]:
        """Each has its loop's date, backwards, so that the last instance is where that stops."""
        for number, loop in enumerate(filter(self._is_seen_later, self._nest.loops)):
            body, row, reached, runs = loop.head
            rows = (*loop.vector[1:-1:2], -row)
            places = (*(place.constant for place in loop.vector[::2]), 0)
            beyond = reached.within(reached.opposite(runs)).domain
            yield Statement(f"exit{number}", body.iterators, rows, places, beyond)

    @cached_property
    def _threaded_exit(self) -> Doubt | None:
        """OpenMP gives each thread or lane a counter of its own."""
        for loop in self._nest.loops:
            is_threaded = any(o is loop or o.holds(loop) for o in self.pragmas.under_openmp)
            if is_threaded and self._is_seen_later(loop):
                cause = f"{loop.counter} may be read later, and OpenMP changes what it then holds"
                return Doubt(cause, self._unit.locate(self._syntax.position(loop.node)))
        return None

    @cached_property
    def _hidden(self) -> frozenset[str]:
        own = (name for name, v in self._used.items() if v and not v.is_pointer)
        return frozenset(name for name in own if not self._outside.can_see(name))

    def _interface(self) -> Interface:
        declared = {name: variable for name, variable in self._used.items() if variable}
        fingerprint = Fingerprint(self._scope.names.declarations, self._region)
        return Interface(
            self._scope.names.declarations.arguments,
            tuple(fingerprint.declarations(declared)),
            self._hidden,
            tuple(
                Local(name, depth, frozenset(s.name for s in self._nest.seeing(name, variable)))
                for name, variable, depth in self._nest.locals
            ),
            fingerprint.code,
            self._threaded_exit,
            self._hidden,
        )


def _declaration(name: str, variable: Variable) -> Declaration:
    return Declaration(name, variable.type or "", tuple(map(spelled, variable.extents)))
