"""Why other loops cannot take a region's place without changing the code around it."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from recover.frontends.c.preprocessing.preprocessor import whole_line
from recover.frontends.c.splice.site import Site
from recover.frontends.c.tokens import scan
from recover.frontends.c.vectors.variables import vector_in
from recover.ir import build, walk
from recover.ir.nodes import For, Storage, Var
from recover.poly.scop.assumptions import Doubt

_LOOP_PRAGMA = re.compile(
    r"#\s*pragma\s+(?:(?:omp|acc)\b.*\b(?:for|simd|loop|taskloop)|GCC\s+(?:ivdep|unroll))\b"
)


def obstacles(site: Site) -> Iterator[Doubt]:
    here = site.unit.locate(site.tokens.start)
    if _has_vectors(site):
        yield Doubt("new loops are not written for code with vectors; start from plain loops", here)
    elif site.is_inlined:
        yield Doubt("its loops are in a function that it calls; pick that with --function", here)
    elif site.span is None:
        yield Doubt("a macro holds the start or the end of this region", here)
    else:
        yield from _directives(site, *site.span)
        yield from _openmp(site)
        yield from (Doubt(cause, here) for cause in _names(site))


def _has_vectors(site: Site) -> bool:
    body = site.model.region.body
    has_lanes = any(isinstance(node, For) and node.lanes for node in walk.statements(body))
    return has_lanes or any(vector_in(var.type) for var in walk.variables(body))


def _directives(site: Site, start: int, end: int) -> Iterator[Doubt]:
    unit, text = site.unit, site.unit.text
    for token in scan(text.content, start, end):
        if re.match(r"#\s*+(?!pragma\b)", token[0]):
            yield Doubt("this directive would be lost; move it out", text.locate(token.start()))
    cause = "this would apply to another loop; move it into the region"
    tokens = _tokens_of(text.content)
    count = bisect_right(tokens, start, key=lambda token: token.end())
    before = (tokens[k] for k in reversed(range(count)))
    for token in takewhile(lambda token: token[0].startswith("#"), before):
        if _LOOP_PRAGMA.match(token[0]):
            yield Doubt(cause, text.locate(token.start()))
    opening = site.tokens.start - 1
    lines = range(unit.tokens[max(opening - 1, 0)].line, unit.tokens[opening].line)
    above = [pragma for at, pragma in unit.pragmas if at == opening]
    for pragma in (*above, *(p for p in site.module.hidden_pragmas if p.line in lines)):
        if site.is_marked and _LOOP_PRAGMA.match(f"#pragma {pragma.text}"):  # From a macro.
            yield Doubt(cause, whole_line(text, pragma.line))


@lru_cache(maxsize=1)  # Each of a file's SCoPs asks for them.
def _tokens_of(content: str) -> list[re.Match[str]]:
    return [*scan(content)]


def _openmp(site: Site) -> Iterator[Doubt]:
    own = [pragma for at, pragma in site.unit.pragmas if site.holds_pragma(at)]
    shares = [pragma for pragma in own if re.match(r"omp\s+(?!simd|unroll)", pragma.text)]
    if shares and not any(re.match(r"omp\s+(?:parallel|target)", p.text) for p in shares):
        cause = "this pragma is for threads that start outside the region"
        yield Doubt(cause, site.unit.line_of(shares[0]))
    for loop, _ in site.model.loops:
        if mode := loop.concurrency:
            for var in site.model.exits.keys() & {mode.counter, *mode.private, *mode.shared}:
                cause = f"{var.name} may be read later, and OpenMP changes what it then holds"
                yield Doubt(cause, loop.span and loop.span.locate())


def _names(site: Site) -> Iterator[str]:
    model = site.model
    for name, scope, meaning in site.module.file.locals:
        is_automatic = isinstance(meaning, Var) and meaning.storage is Storage.AUTOMATIC
        if scope.start in site.tokens and not is_automatic:
            yield f"the declaration of {name} would be lost; move it out"
    for extent in (e for e in model.extents if not e.is_certain and e.row is None):
        yield f"the data decides whether {extent.var.name} is declared; move it out of the test"
    renamed = (var.name for var in site.lasting if site.names.get(var, var.name) != var.name)
    values = [*site.sizes.values(), *(build.read(m.root) for m in model.arrays.values())]
    for placed in model.statements.values():
        values += (*placed.guards, *walk.expressions((placed.node,)))
    in_exits = (var for value in model.exits.values() for var in walk.variables(value))
    after = (v.name for v in (*model.exits, *in_exits) if not (site.sees(v) or v in site.lasting))
    for name in (
        *renamed,
        *site.hidden_in(*values),
        *after,
        *(site.new_names & site.macros.keys()),
    ):
        yield f"its statements need {name}, which means something else here; rename it, or move it"
