"""The plain notation: one statement a line.

parameters: N
S0(i, j): [0 i 0 j 0] : 0 <= i < N and 0 <= j <= i
"""

from dataclasses import replace

from recover.formats.scop import ReadOptions, Scop, Stage
from recover.model.domain import EVERYWHERE
from recover.model.errors import InputError, Location, Span, Text
from recover.model.expression import ExpressionParser
from recover.model.flat import FlatSchedule, FlatStatement, Piece
from recover.model.kernel import Kernel
from recover.model.row import Row
from recover.model.schedule import Schedule
from recover.model.tokens import Token, Tokens


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    tokens = Tokens(text)
    parameters: dict[str, None] = {}
    statements: dict[str, FlatStatement] = {}
    while tokens.next.kind != "end":
        if tokens.accept("\n", ";"):
            continue
        if tokens.next.text == "parameters" and tokens.peek().text == ":":
            tokens.take(), tokens.take()
            parameters.update(dict.fromkeys(_names(tokens)))
            continue
        statement = _statement(tokens, parameters)
        earlier = statements.get(statement.name)
        statements[statement.name] = _joined(earlier, statement) if earlier else statement
    if not statements:
        raise InputError("there is no statement in it", Location(text.name))
    flat = FlatSchedule(tuple(parameters), tuple(map(_with_domain, statements.values())))
    return (Scop("", (Stage("", flat),)),)


def write(kernel: Kernel, schedule: Schedule) -> str:
    return f"{schedule}\n"


def _names(tokens: Tokens) -> tuple[str, ...]:
    names: list[str] = []
    while tokens.next.kind == "name":
        if tokens.take().text in names:
            raise tokens.error(f"{tokens.last.text} is declared twice", tokens.last.start)
        names.append(tokens.last.text)
        tokens.accept(",")
    return tuple(names)


def _statement(tokens: Tokens, parameters: dict[str, None]) -> FlatStatement:
    start = tokens.next.start
    name, dot, label = tokens.name("a statement, such as 'S0: [0 i 0]'").partition(".")
    iterators = None
    if tokens.accept("("):
        iterators = _names(tokens)
        tokens.expect(")")
    tokens.expect(":")
    seen: dict[str, None] = {}

    def resolve(token: Token) -> Row:
        if iterators is not None and token.text in iterators:
            return Row.atom(iterators.index(token.text))
        (seen if iterators is None else parameters)[token.text] = None
        return Row.atom(token.text)

    parser = ExpressionParser(tokens, resolve)
    rows = _vector(tokens, parser)
    span, in_rows = Span(tokens.text, start, tokens.last.end), tuple(seen)
    guard = parser.condition() if tokens.accept(":") else EVERYWHERE
    return FlatStatement(name, iterators, (Piece(rows, guard, dot + label),), None, in_rows, span)


def _vector(tokens: Tokens, parser: ExpressionParser) -> tuple[Row, ...]:
    has_commas = _has_commas(tokens)
    tokens.expect("[")
    rows = []
    while not tokens.accept("]"):
        if tokens.next.kind == "end" or tokens.next.text == ":":
            raise tokens.unexpected("']'")
        rows.append(parser.row(spaces_separate=not has_commas))
        separated = tokens.accept(",") if has_commas else tokens.next.spaced
        if not separated and tokens.next.text != "]":
            raise tokens.unexpected("',' or ']'" if has_commas else "a space or ']'")
    return tuple(rows)


def _has_commas(tokens: Tokens) -> bool:
    """Whether commas separate the entries of the vector at the cursor."""
    ahead, depth = Tokens(tokens.text, tokens.next.start), 0
    while ahead.next.kind != "end" and (word := ahead.take().text) != "]":
        depth += (word == "(") - (word == ")")
        if word == "," and not depth:
            return True
    return False


def _joined(earlier: FlatStatement, piece: FlatStatement) -> FlatStatement:
    if EVERYWHERE in (earlier.pieces[0].guard, piece.pieces[0].guard):
        raise piece.error(f"{piece.name} is given twice; pieces each need a condition after ':'")
    if earlier.iterators != piece.iterators:
        raise piece.error(f"the pieces of {piece.name} declare different iterators")
    seen = tuple(dict.fromkeys(earlier.names_seen + piece.names_seen))
    return replace(earlier, pieces=earlier.pieces + piece.pieces, names_seen=seen)


def _with_domain(statement: FlatStatement) -> FlatStatement:
    """A statement's domain is where any of its lines applies."""
    first, *others = statement.pieces
    domain = first.guard
    for piece in others:
        domain |= piece.guard
    pieces = statement.pieces if others else (Piece(first.rows),)
    return replace(statement, pieces=pieces, domain=None if domain == EVERYWHERE else domain)
