"""Where a SCoP stands in its file, and what the names mean there."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property

from recover.frontends.c.lowering import CModule
from recover.frontends.c.preprocessing.file_index import Definition
from recover.frontends.c.preprocessing.preprocessor import SCOP
from recover.ir import walk
from recover.ir.extract.model import Model
from recover.ir.nodes import Apply, Const, Expr, Function, Var
from recover.poly.scop.assumptions import Doubt


class Site:
    """`tokens` are the region's, and `span` its text, unless a macro or a callee holds an end."""

    def __init__(self, module: CModule, function: Function, model: Model) -> None:
        assert isinstance(function.tag, Definition)
        self.module, self.function, self.model = module, function, model
        self.source, self.unit, self.definition = module.source, module.unit, function.tag
        tags = [node.tag for node in model.region.body if isinstance(node.tag, range)]
        self.is_inlined = not tags or any(tag.start not in self.definition.body for tag in tags)
        whole = model.region.tag
        self.is_marked = isinstance(whole, range) and self.source.word(whole.start - 1) == SCOP
        if self.is_marked and isinstance(whole, range):
            self.tokens, self.is_inlined = whole, False
        elif self.is_inlined:
            self.tokens = self.definition.body
        else:
            self.tokens = range(tags[0].start, max(tag.stop for tag in tags))
        start = self.unit.tokens[self.tokens.start - 1].offset
        end = self.unit.tokens[self.tokens.stop if self.is_marked else self.tokens[-1]].offset
        self.span = None if start is None or end is None else (start, end)
        self.text = self.unit.text.content[slice(*self.span)] if self.span else ""
        self.macros = self.unit.macros_at(self.tokens.start - 1)
        self.meaning = cache(lambda name: module.meaning(name, self.tokens.start - 1))

    @cached_property
    def names(self) -> dict[Var, str]:
        """Those of the variables that new loops declare: the counters, and the region's own."""
        counters = (var for placed in self.model.statements.values() for var in placed.counters)
        return {var: self.model.names[var] for var in (*counters, *self.model.declared)}

    @cached_property
    def new_names(self) -> frozenset[str]:
        return frozenset(self.names.values())

    @cached_property
    def sizes(self) -> dict[str, Expr]:
        """The parameters that new loops may need. The model has more, for its facts and probes."""
        model = self.model
        used = {*model.scop.stages[0].flat.parameters, *model.condition.atoms()}
        used.update(name for product in model.narrow_products for name in product.parameters)
        used.update(atom for extent in model.extents for atom in extent.domain.atoms())
        return {name: value for name, value in model.parameters.items() if name in used}

    @cached_property
    def dead(self) -> frozenset[str]:
        return self.model.scop.variables.dead if self.model.scop.variables else frozenset()

    @cached_property
    def lasting(self) -> list[Var]:
        """The variables that the region declares, and that code after it mentions."""
        return [
            var
            for name, scope, var in self.module.file.locals
            if isinstance(var, Var) and scope.start in self.tokens
            if name in self.source.words[self.tokens.stop : scope.stop]
        ]

    def holds(self, tag: object) -> bool:
        """Whether a statement with this tag is written in the region, and not in a callee."""
        return isinstance(tag, range) and tag.start in self.tokens

    def holds_pragma(self, following: int) -> bool:
        return following in self.tokens or (self.is_marked and following == self.tokens.stop)

    def sees(self, var: Var) -> bool:
        """Whether the variable's name stands for it where the region starts."""
        is_it = self.meaning(var.name) is var or not var.is_declared
        return is_it and self._is_declared_before(var.name)

    def sees_constant(self, name: str, value: object) -> bool:
        if name in self.macros:
            return self.macros[name].number == value
        found = self.meaning(name)
        if isinstance(found, Var) and name not in self.model.folded:
            found = self.module.file.constants.get(found)
        is_it = found.value == value if isinstance(found, Const) else isinstance(found, Var)
        return is_it and self._is_declared_before(name) and name not in self.new_names

    def _is_declared_before(self, name: str) -> bool:
        index, start = self.module.file.index, self.tokens.start
        if any(own == name and start - 1 in scope for own, scope, _ in self.module.file.locals):
            return True
        places = [tokens.start for tokens in index.declarations.get(name, ())]
        return min(places, default=index.tagged.get(name, 0)) <= start

    def hidden_in(self, *values: Expr) -> Iterator[str]:
        """The variables and functions in these values that new loops could not name."""
        for var in dict.fromkeys(var for value in values for var in walk.variables(value)):
            if var not in self.names and (var.name in self.new_names or not self.sees(var)):
                yield var.name
        for part in walk.subexpressions(*values):
            if isinstance(part, Apply):
                name = part.function
                is_variable = isinstance(self.meaning(name), Var) or name in self.new_names
                if is_variable or not self._is_declared_before(name):
                    yield name

    def lines(self) -> Iterator[tuple[str, int]]:
        """That of each statement that is written in the region."""
        for name, placed in self.model.statements.items():
            if isinstance(tag := placed.node.tag, range) and self.holds(tag):
                yield name, self.unit.tokens[tag.start].line

    def hidden_pragmas(self) -> list[Doubt]:
        """Under `#ifdef _OPENMP`, a pragma is there for the user's compiler but not for us."""
        tokens, body = self.unit.tokens, self.definition.body
        first, last = tokens[max(body.start - 1, 0)], tokens[min(body.stop, len(tokens) - 1)]
        hidden = [p for p in self.module.hidden_pragmas if first.line <= p.line <= last.line]
        cause = "an #if hides this pragma; -D_OPENMP may show it"
        return [Doubt(cause, self.unit.line_of(pragma)) for pragma in hidden[:1]]

    def localized(self, value: Expr) -> Expr:
        """The value with a number for each named constant that means something else here."""
        if isinstance(value, Const) and value.name:
            return value if self.sees_constant(value.name, value.value) else replace(value, name="")
        return walk.with_operands(value, self.localized)
