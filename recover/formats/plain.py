"""The plain notation: one statement a line.

parameters: N
S0(i, j): [0 i 0 j 0] : 0 <= i < N and 0 <= j <= i
"""

import re
from dataclasses import replace

from recover.analysis.relations import covered
from recover.formats.isl.text import instances, simplified
from recover.poly.domain import EVERYWHERE
from recover.poly.flat import FlatSchedule, FlatStatement, Piece
from recover.poly.marks import PACK, PARALLEL, UNROLL, VECTORIZE, Mark, Marks
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import Scop, Stage, blame, check_statement_count
from recover.poly.size import TOO_MANY_VARIABLES
from recover.support import limits
from recover.support.cleaning import after_titles
from recover.support.errors import InputError, LimitError, Location, Span, Text
from recover.support.names import fresh, is_identifier
from recover.transform.syntax.expression import ExpressionParser
from recover.transform.syntax.tokens import Token, Tokens

_CONTENT_LINE = re.compile(
    r"[\[\]]|^parameters?\s*+:|^[^\s(:=]++\s*+(?:\([^()]*+\)\s*+)?(?:[:=]|->)\s*+[-(0-9]",
    re.IGNORECASE,
)
_VECTOR = re.compile(r"(?:#[^\n]*|[^\]:=#]+)*+")
_SYMBOLS = tuple("φΦθΘσ")


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    tokens = Tokens(text, after_titles(text, _CONTENT_LINE))
    parameters: dict[str, None] = {}
    statements: dict[str, FlatStatement] = {}
    while tokens.next.kind != "end":
        if tokens.accept("\n", ";"):
            continue
        if tokens.next.text.lower() == "parameters" and tokens.peek().text == ":":
            tokens.take(), tokens.take()
            parameters.update(dict.fromkeys(_names(tokens)))
            continue
        statement = _statement(tokens, parameters)
        earlier = statements.get(statement.name)
        statements[statement.name] = _joined(earlier, statement) if earlier else statement
        check_statement_count(len(statements), statement.span)
    if not statements:
        raise InputError("there is no statement in it", Location(text.name))
    flat = FlatSchedule(tuple(parameters), tuple(map(_with_domain, statements.values())))
    return (Scop("", (Stage("", flat),)),)


def write(kernel: Kernel, schedule: Schedule) -> str:
    points = {
        s.name + piece.label: instances(s, piece, schedule.parameters)
        for s in simplified(schedule)
        for piece in s.pieces
    }
    statements = (
        replace(s, domain=points[s.name], cuts=()) if s.cuts else s for s in schedule.statements
    )
    return f"{schedule.with_statements(_unshadowed(s, schedule.parameters) for s in statements)}\n"


def _unshadowed(statement: Statement, parameters: tuple[str, ...]) -> Statement:
    """The statement with other names for the iterators that are spelt as a parameter is."""
    taken = (*parameters, *statement.iterators)
    names = (fresh(name, taken) if name in parameters else name for name in statement.iterators)
    return replace(statement, iterators=tuple(names))


def _names(tokens: Tokens) -> tuple[str, ...]:
    names: list[str] = []
    while tokens.next.kind == "name":
        if len(names) == limits.VARIABLES:
            raise LimitError(TOO_MANY_VARIABLES, tokens.text.locate(tokens.next.start))
        if tokens.identifier() in names:
            raise tokens.error(f"{tokens.last.text} is declared twice", tokens.last.start)
        names.append(tokens.last.text)
        tokens.accept(",")
    return tuple(names)


def _statement(tokens: Tokens, parameters: dict[str, None]) -> FlatStatement:
    start = tokens.next.start
    name, dot, label = _statement_name(tokens).partition(".")
    iterators = None
    if tokens.accept("("):
        iterators = _names(tokens)
        tokens.expect(")")
    if not tokens.accept("=", "->"):
        tokens.expect(":")
    seen: dict[str, None] = {}
    declared = {*parameters, *(iterators or ())}

    def resolve(token: Token) -> Row:
        if token.text not in declared and not is_identifier(token.text):
            raise tokens.error(f"{token.text} cannot be the name of a variable", token.start)
        if iterators is not None and token.text in iterators:
            return Row.atom(iterators.index(token.text))
        (seen if iterators is None else parameters)[token.text] = None
        return Row.atom(token.text)

    parser = ExpressionParser(tokens, resolve, declared)
    rows, marks = _vector(tokens, parser)
    span, in_rows = Span(tokens.text, start, tokens.last.end), tuple(seen)
    guard = parser.condition() if tokens.accept(":") else EVERYWHERE
    piece = Piece(rows, guard, dot + label, marks)
    return FlatStatement(name, iterators, (piece,), None, in_rows, span)


def _statement_name(tokens: Tokens) -> str:
    """`S0`, or as papers have it `φ_S0` or `θ_{S0}`."""
    after_symbol = tokens.accept_start(*_SYMBOLS)
    braced = after_symbol and (tokens.accept("_", "^") and tokens.accept("{"))
    if tokens.next.text.endswith("'"):
        raise tokens.unexpected("a name without a prime")
    name = tokens.name("a statement, such as 'S0: [0 i 0]'")
    if braced:
        tokens.expect("}")
    return name.removeprefix("_") if after_symbol and name[1:2].isalpha() else name


def _vector(tokens: Tokens, parser: ExpressionParser) -> tuple[tuple[Row, ...], Marks]:
    has_commas = _has_commas(tokens)
    closing = ")" if tokens.next.text == "(" else "]"
    if not tokens.accept("("):
        tokens.expect("[")
    rows, marks = [], []
    while not tokens.accept(closing):
        if tokens.next.kind == "end" or tokens.next.text == ":":
            raise tokens.unexpected(repr(closing))
        rows.append(parser.row(spaces_separate=not has_commas))
        tokens.check_width(len(rows))
        while tokens.accept("@"):
            marks.append(_mark(tokens, len(rows) - 1))
        separated = tokens.accept(",") if has_commas else tokens.next.spaced
        if not separated and tokens.next.text != closing:
            raise tokens.unexpected(("','" if has_commas else "a space") + f" or '{closing}'")
    return tuple(rows), frozenset(marks)


def _mark(tokens: Tokens, level: int) -> Mark:
    if tokens.accept(PARALLEL, VECTORIZE):
        return Mark(level, tokens.last.text)
    if tokens.accept(PACK):
        tokens.expect("(")
        is_quoted = tokens.next.kind == "string" and len(tokens.next.text) > 2
        array = tokens.take().text[1:-1] if is_quoted else tokens.name("the name of an array")
        tokens.expect(")")
        return Mark(level, PACK, array=array)
    if not tokens.accept(UNROLL):
        raise tokens.unexpected("a mark: parallel, vectorize, unroll(n) or pack(A)")
    tokens.expect("(")
    if (factor := tokens.integer()) < 2:
        raise tokens.error("a loop is unrolled by 2 at least", tokens.last.start)
    tokens.expect(")")
    return Mark(level, UNROLL, factor)


def _has_commas(tokens: Tokens) -> bool:
    """Whether commas separate the entries of the vector at the cursor."""
    vector = _VECTOR.match(tokens.text.content, tokens.next.end)
    depth = 1
    for sign in re.findall(r"#[^\n]*|[(),]", vector[0] if vector else ""):
        depth += (sign == "(") - (sign == ")")
        if not depth or (sign == "," and depth == 1):
            return bool(depth)
    return False


def _joined(earlier: FlatStatement, piece: FlatStatement) -> FlatStatement:
    if EVERYWHERE in (earlier.pieces[0].guard, piece.pieces[0].guard):
        raise piece.error(f"{piece.name} is given twice; pieces each need a condition after ':'")
    if len(earlier.pieces) == limits.DOMAIN_PARTS:
        cause = f"{piece.name} has more pieces than the limit, {limits.DOMAIN_PARTS}"
        raise LimitError(cause, piece.location)
    if earlier.iterators != piece.iterators:
        raise piece.error(f"the pieces of {piece.name} declare different iterators")
    seen = tuple(dict.fromkeys(earlier.names_seen + piece.names_seen))
    return replace(earlier, pieces=earlier.pieces + piece.pieces, names_seen=seen)


def _with_domain(statement: FlatStatement) -> FlatStatement:
    """A statement's domain is where any of its lines applies."""
    assert statement.span
    with blame(statement.span):
        domain = covered(len(statement.iterators or ()), statement.pieces)
    pieces = statement.pieces if statement.pieces[1:] else (statement.pieces[0].unguarded(),)
    return replace(statement, pieces=pieces, domain=domain)
