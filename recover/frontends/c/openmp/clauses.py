"""Reading the constructs and the clauses of one pragma of OpenMP."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from recover.frontends.c.builder import mentions, operands, parsing
from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import Context, UnreadError
from recover.frontends.c.builder.directives import Directive, Map
from recover.frontends.c.preprocessing.preprocessor import Macro, Token, Unit
from recover.frontends.c.preprocessing.source import Source
from recover.frontends.c.tokens import TOKEN
from recover.ir import build, ranges, walk
from recover.ir.nodes import Evaluate, Expr, Op, Read, Var
from recover.support.errors import InputError

_CONSTRUCTS = frozenset([
    "target", "data", "teams", "distribute", "parallel", "for", "loop", "simd", "sections",
    "section", "single", "master", "masked", "barrier", "atomic", "critical",
])  # fmt: skip
LOCKS = ("atomic", "critical")
_OPERATORS = ("+", "-", "*", "&", "|", "^", "min", "max")
_SCHEDULES = ("static", "dynamic", "guided", "auto", "runtime")
_THREAD_COUNTS = ("omp_get_max_threads", "omp_get_num_procs")


def directive_of(cx: Context, pragma: Token, at: int) -> Directive:
    """The clauses are lowered from a source of their own, in the scope of the statement."""
    unit = cx.source.unit
    words = _expanded(re.findall(TOKEN, pragma.text)[1:], unit.macros_at(at))
    try:
        source = Source(Unit(unit.text, [replace(pragma, text=word) for word in words], [], []))
    except InputError:
        raise UnreadError("its brackets do not match") from None
    count = next((k for k, w in enumerate(source.words) if w not in _CONSTRUCTS), len(source.words))
    if not count:
        raise UnreadError(f"'omp {source.word(0)}' is not read")
    directive = Directive(tuple(source.words[:count]), cx.source.spans.of_line(pragma))
    inner = replace(cx, source=source, out=[])
    if directive.constructs == ("critical",) and source.word(1) == "(":
        directive.lock, count = source.word(2), source.after(1)
    for start in source.outermost(range(count, len(source.words))):
        if (name := source.words[start]) not in ("(", ","):
            within = source.inside(start + 1) if source.word(start + 1) == "(" else range(0)
            text = f"{name}({_spelled(source, within)})" if within else name
            if _add_clause(inner, directive, name, within, text):
                cx.drop(at, f"{unit.line_of(pragma)}: dropped the clause {text}")
    return directive


def _expanded(words: list[str], macros: Mapping[str, Macro]) -> Iterator[str]:
    """Without `-fopenmp`, the preprocessor leaves the macros in a pragma."""
    for word in words:
        if (macro := macros.get(word)) is None or macro.body == word:
            yield word
        elif macro.arguments is not None:
            raise UnreadError(f"the macro {word} is not expanded in it; use a variable")
        else:
            others = {name: each for name, each in macros.items() if name != word}
            yield from _expanded(re.findall(TOKEN, macro.body), others)


def _spelled(source: Source, tokens: range) -> str:
    return re.sub(r" (?=[][(),:])|(?<=[\[(]) ", "", " ".join(source.words_in(tokens)))


def _add_clause(cx: Context, directive: Directive, name: str, within: range, text: str) -> bool:
    """True for a clause that new loops do not get, and that a note must mention."""
    source, words = cx.source, cx.source.words_in(within)
    has_modifier = words[1:2] == [":"]
    modifier, rest = (words[0], within[2:]) if has_modifier else ("", within)
    match name:
        case "private" | "firstprivate" | "lastprivate" if not modifier:
            getattr(directive, name).extend(_variables(cx, rest, text))
        case "reduction" if modifier in _OPERATORS:
            operator = "+" if modifier == "-" else modifier
            for item in source.split(rest, ","):
                if item[1:]:
                    given = _section(cx, operator, item, text)
                    given = given._replace(text=given.text.replace(": ", ":"))
                    directive.reduced_sections.append(given)
                else:
                    directive.reductions |= dict.fromkeys(_variables(cx, item, text), operator)
        case "collapse":
            directive.collapse = _positive_constant(cx, within, text)
        case "safelen":
            directive.safelen = _positive_constant(cx, within, text)
            return True
        case "nowait" if not words and "target" not in directive.constructs:
            directive.waits = False
        case "if" if modifier in ("", "parallel", "simd") and "target" not in directive.constructs:
            holds = _value(cx, rest, text)
            if any(site.may_overflow for site in _arithmetic(holds)):
                cx.allow(f"the clause {text} does not overflow", holds.span)
            if modifier != "simd":
                _restrict(directive, holds)
            if modifier != "parallel":
                directive.lane_condition = holds
            return True
        case "num_threads" | "num_teams" | "thread_limit" | "simdlen":
            count = _positive(cx, within, directive)
            directive.has_team_size |= count is not None and name != "simdlen"
            if count and (evaluate(count) or 1) == 1 and name == "num_threads":
                several = build.binary(count, ">", build.cast(build.ONE, count.type))
                _restrict(directive, build.ZERO if evaluate(count) else several)
            elif count and (evaluate(count) or 1) == 1:
                directive.is_limited = True
            return True
        case "schedule" | "dist_schedule":
            kind, *chunk = source.split(within, ",")
            if source.word(kind.stop - 1) not in _SCHEDULES or chunk[1:]:
                raise UnreadError(f"its clause {text} is not read")
            directive.is_static |= source.word(kind.stop - 1) == "static"
            for size in chunk:
                count = _positive(cx, size, directive)
                directive.chunk_sizes += filter(None, [count])
                known = evaluate(count) if count else None
                if known and name == "schedule" and len(kind) == 1:
                    directive.chunk = known
                else:
                    directive.is_limited = True
            return True
        case "aligned":
            cx.allow(f"the pointers in the clause {text} are so aligned", directive.span)
            return True
        case "map" if "target" in directive.constructs:
            directive.maps += _maps(cx, within, text)
        case "default" if words in (["shared"], ["none"]):
            pass
        case "proc_bind" | "order" | "shared" | "nontemporal":
            return name != "shared"
        case "update" | "seq_cst" | "relaxed" | "hint" if directive.constructs[0] in LOCKS:
            pass
        case _:
            raise UnreadError(f"its clause {text} is not read")
    return False


def _restrict(directive: Directive, test: Expr) -> None:
    """There is one thread where this test fails, too."""
    before = directive.condition
    directive.condition = build.binary(before, "&&", test) if before else test


def _variables(cx: Context, tokens: range, text: str) -> Iterator[Var]:
    for part in cx.source.split(tokens, ","):
        if len(part) != 1:
            raise UnreadError(f"its clause {text} is not read")
        name = cx.source.words[part.start]
        if (found := cx.lookup(name)) is None:
            found = mentions.guessed(cx, name)
        if not isinstance(found, Var):
            raise UnreadError(f"{name} in its clause {text} is no variable")
        yield found


def _value(cx: Context, tokens: range, text: str) -> Expr:
    try:
        found = operands.test(cx, parsing.expression(cx, tokens))
    except UnreadError:
        raise UnreadError(f"its clause {text} is not read; use a variable") from None
    if cx.out:
        raise UnreadError(f"its clause {text} has a call or an effect; use a variable")
    for part in walk.subexpressions(found):
        is_division = isinstance(part, Op) and part.operator in ("/", "%")
        is_load = isinstance(part, Read) and walk.root(part.place) is not part.place
        if is_load or (is_division and not evaluate(walk.operands(part)[-1])):
            cx.allow(f"the clause {text} can be evaluated", found.span)
    return found


def _arithmetic(value: Expr) -> Iterator[ranges.Site]:
    """Its signed sums and products, for any values of the variables."""
    integers = (var for var in walk.variables(value) if build.is_integer(var.type))
    sites = ranges.sites((Evaluate(value),), {var: ranges.type_range(var) for var in integers})
    return (site for site in sites if ranges.type_range(site.value)[0] < 0)


def _positive_constant(cx: Context, tokens: range, text: str) -> int:
    known = evaluate(_value(cx, tokens, text))
    if known is None or known < 1:
        raise UnreadError(f"its clause {text} needs a positive constant")
    return known


def _positive(cx: Context, tokens: range, directive: Directive) -> Expr | None:
    """OpenMP leaves a count that is not positive undefined."""
    text = _spelled(cx.source, tokens)
    if text.removesuffix("()") in _THREAD_COUNTS:
        return None
    value = _value(cx, tokens, f"with {text}")
    if (known := evaluate(value)) is None:
        cx.allow(f"{text} is positive, as OpenMP needs", directive.span)
    elif known < 1:
        raise UnreadError(f"{text} in it must be positive")
    return value


def _maps(cx: Context, tokens: range, text: str) -> Iterator[Map]:
    source = cx.source
    *kinds, items = source.split(tokens, ":")
    words = [w for part in kinds for w in source.words_in(part) if w not in ("always", ",")]
    if words not in ([], ["to"], ["from"], ["tofrom"], ["alloc"]):
        raise UnreadError(f"its clause {text} is not read")
    for item in source.split(items, ","):
        yield _section(cx, words[0] if words else "tofrom", item, text)


def _section(cx: Context, kind: str, item: range, text: str) -> Map:
    source, section = cx.source, []
    for at in source.outermost(item[1:]):
        parts = source.split(source.inside(at), ":") if source.words[at] == "[" else []
        if len(parts) != 2:
            raise UnreadError(f"its clause {text} is not read")
        first, count = (_value(cx, part, text) if part else None for part in parts)
        section.append((first or build.ZERO, count))
    (var,) = _variables(cx, item[:1], text)
    return Map(kind, var, _spelled(source, item), tuple(section))
