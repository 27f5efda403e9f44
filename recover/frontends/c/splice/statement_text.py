"""The C for each statement of a SCoP: the author's own text where that holds, or else the IR's."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from itertools import dropwhile, pairwise

from recover.frontends.c.preprocessing.preprocessor import reached_names
from recover.frontends.c.splice.site import Site
from recover.frontends.c.tokens import names_in, one_line, scan, with_names_for
from recover.ir import build, nodes as ir, walk
from recover.ir.c_expressions import is_sum
from recover.ir.extract.model import Placed
from recover.ir.nodes import Body, Expr, Function, If, Stmt, Var, Written
from recover.ir.printer import as_c
from recover.poly.scop.kernel import Computation, Reference

_OF_THE_PLACE = {"__LINE__", "__COUNTER__"}


class StatementTexts:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.verbatim: list[Stmt] = []
        """The statements so far that keep the author's text."""
        self._lowered = _self_contained_in(site.function)
        declared = (n for n in walk.statements(site.model.region.body) if isinstance(n, ir.Declare))
        self._own_names = site.new_names | {node.var.name for node in declared}

    def described(self, computation: Computation) -> Computation:
        """The computation with its `text` and `references`."""
        site, placed = self._site, self._site.model.statements[computation.statement]
        lowered = self._lowered.get(placed.node.tag)
        written = lowered and self._authors_text(placed.node, lowered)
        text = written or as_c(self._tidied((placed.node,))[0], site.names)
        if written:
            self.verbatim.append(placed.node)
        if placed.guards:
            test = reduce(lambda a, b: build.binary(a, "&&", b), map(site.localized, placed.guards))
            text = f"{{ {text} }}" if text.startswith("if") else text
            text = f"if ({as_c(test, site.names)}) {text}"
        has_calls = bool(written and lowered and walk.callees((lowered,)))
        return replace(computation, text=text, references=self._references(placed, text, has_calls))

    def _tidied(self, body: Body) -> Body:
        """Without what is there only to be checked. New loops declare their variables first."""
        kept = (n for n in body if not isinstance(n, ir.Declare | ir.Assume | ir.Evaluate))
        nodes = (walk.with_expressions(node, self._site.localized) for node in kept)
        return tuple(walk.with_bodies(node, self._tidied) for node in nodes)

    def _authors_text(self, node: Stmt, lowered: Stmt) -> str | None:
        """The statement with its macros, unless these could mean something else in other loops."""
        macros = self._site.macros
        text = self._text_of(lowered) if _is_verbatim(node, lowered) else None
        values = self._values(node, lowered) if text else None
        if text is None or values is None:
            return None
        reached = reached_names(text, macros)
        used = reached | names_in(text)
        bodies = " ".join(macros[name].body for name in used & macros.keys())
        words = pairwise(["", *(token[0] for token in scan(text))])
        named = {word for before, word in words if before not in (".", "->")}
        mentioned = {var.name for var in walk.variables(lowered)}
        is_hidden = any(name in values or self._may_move(name) for name in reached)
        is_stray = not self._own_names.isdisjoint(named - mentioned)
        if is_hidden or is_stray or "#" in bodies or "{" in bodies or used & _OF_THE_PLACE:
            return None
        return one_line(text, values)

    def _text_of(self, node: Stmt) -> str | None:
        """None if a macro holds its start or its end, or if it has directives or variables."""
        assert isinstance(node.tag, range)
        unit = self._site.unit
        start, end = (unit.tokens[at].offset for at in (node.tag.start - 1, node.tag[-1]))
        if start is None or end is None:
            return None
        found = scan(unit.text.content, start, end)
        tokens = [*dropwhile(lambda token: token[0].startswith("#"), found)]
        words = [token[0] for token in tokens]
        if not words or ("(", "{") in pairwise(words) or any(w.startswith("#") for w in words):
            return None
        return unit.text.content[tokens[0].start() : end]

    def _values(self, node: Stmt, lowered: Stmt) -> dict[str, str] | None:
        """What to put for the names in the text. None if one has no single value."""
        site = self._site
        found: dict[Var, set[Expr]] = {
            var: set() for var in walk.variables(lowered) if var.storage is not ir.Storage.TEMPORARY
        }
        for var, value in _uses(node, found):
            found[var].add(value)
        if any(len(values) != 1 for values in found.values()):
            return None
        texts = {}
        for var, (value,) in found.items():
            text = as_c(site.localized(value), site.names)
            if text != var.name:
                texts[var.name] = text if is_sum(value) else f"({text})"
        return texts

    def _may_move(self, name: str) -> bool:
        """Whether new loops may put something in the name's place, as for a temporary."""
        return name in self._own_names or name in self._site.dead

    def _references(self, placed: Placed, text: str, has_calls: bool) -> tuple[Reference, ...]:
        """A reference `is_replaceable` unless a macro or a call hides a use of its array."""
        site = self._site
        places = (walk.with_place_operands(use.place, site.localized) for use in placed.uses)
        references = dict.fromkeys(
            Reference(as_c(place, site.names), use.array, use.subscripts, use.guard, use.is_certain)
            for place, use in zip(places, placed.uses, strict=True)
        )
        if has_calls or "&" in (token[0] for token in scan(text)):
            return tuple(references)
        elements = [reference for reference in references if reference.subscripts]
        rest = with_names_for(text, {reference.text: "0" for reference in elements})
        hidden = names_in(rest) | reached_names(text, site.macros)
        lost = {r.array for r in elements if with_names_for(text, {r.text: "0"}) == text}
        for reference in references:
            root = site.model.arrays[reference.array].root
            if site.names.get(root, root.name) in hidden:
                lost.add(reference.array)
        return tuple(r._replace(is_replaceable=r.array not in lost) for r in references)


@walk.per_node
def _self_contained_in(function: Function) -> dict[object, Stmt]:
    return dict(_self_contained(function.body))


def _self_contained(body: Body) -> Iterator[tuple[object, Stmt]]:
    """The statements by their tokens, less each `if` of whose test a part is computed before it."""
    for before, node in zip((None, *body), body, strict=False):
        is_hoisted = before is not None and before.tag is None
        if node.tag and (isinstance(node, Written) or (isinstance(node, If) and not is_hoisted)):
            yield node.tag, node
        for inner in walk.bodies(node):
            yield from _self_contained(inner)


def _is_verbatim(node: Stmt, lowered: Stmt) -> bool:
    """Whether the passes have left all of the author's statement in the node, and no more."""
    if isinstance(lowered, Written):
        return isinstance(node, Written) and node.is_verbatim
    old, new = (
        [
            (type(n), n.tag)
            for n in walk.statements((each,))
            if isinstance(n, Written | If) and n.tag
        ]
        for each in (lowered, node)
    )
    moves = ir.Declare | ir.Break | ir.Continue | ir.Return | ir.Locked
    is_whole = isinstance(lowered, If) and not any(
        isinstance(n, moves) or (isinstance(n, Written) and not n.is_verbatim)
        for n in walk.statements((lowered, node))
    )
    return is_whole and old == new


def _uses(node: Stmt, wanted: Mapping[Var, object]) -> Iterator[tuple[Var, Expr]]:
    """Each use of the wanted variables, as itself or as the value that stands for it."""
    statements = [*walk.statements((node,))]
    targets = filter(None, map(walk.defined_by, statements))
    yield from ((var, build.read(var)) for var in targets if var in wanted)
    waiting = [value for each in statements for value in walk.own_expressions(each)]
    while waiting:
        if (value := waiting.pop()).alias and value.alias in wanted:
            yield value.alias, value
            continue
        var = walk.root(value.place) if isinstance(value, ir.Read | ir.AddressOf) else None
        if var and var in wanted:
            yield var, build.read(var)
        waiting += walk.operands(value)
