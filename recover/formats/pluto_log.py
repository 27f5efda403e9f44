"""What Pluto prints while it runs: a block of `T(S1): (t, 2t+i)` lines for each stage."""

import re
from dataclasses import dataclass, field, replace

from recover.poly.flat import FlatSchedule, FlatStatement, Piece
from recover.poly.row import Row
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import Scop, Stage, check_statement_count
from recover.support.errors import InputError, Location, Span, Text
from recover.transform.syntax.expression import ExpressionParser
from recover.transform.syntax.tokens import Token, Tokens

_LINE = re.compile(
    r"""^[^\S\n]*+(?: (?P<statement>T\()
                    | \[[pP]luto\][^\S\n]*+(?: Number\ of\ statements:[^\S\n]*+(?P<count>[0-9]{1,9})
                                          | (?P<title>(?:After|Affine)\b[^\n\[:]*)))""",
    re.MULTILINE | re.VERBOSE,
)
_OPAQUE = re.compile(r"zT[0-9]+")
_TILE_ROW = re.compile(r"(?:\([^()]*\)|-?\w+)\s*/\s*([0-9]{1,20})")


@dataclass(frozen=True, slots=True)
class _Line:
    statement: FlatStatement
    spellings: tuple[str, ...]

    @property
    def rows(self) -> tuple[Row, ...]:
        return self.statement.pieces[0].rows

    def size(self, column: int) -> int | None:
        """The tile size that a column shows."""
        tile = column < len(self.spellings) and _TILE_ROW.fullmatch(self.spellings[column])
        return int(tile[1]) if tile else None


@dataclass(slots=True)
class _Block:
    title: str
    lines: dict[str, _Line] = field(default_factory=dict)


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    runs: list[tuple[int | None, list[_Block]]] = [(None, [])]
    title = ""
    for match in _LINE.finditer(text.content):
        if match["count"]:
            runs.append((int(match["count"]), []))
        elif match["title"]:
            title = match["title"].strip()
        else:
            line, blocks = _line(text, match.start("statement")), runs[-1][1]
            if title or not blocks or line.statement.name in blocks[-1].lines:
                blocks.append(_Block(title or f"stage {len(blocks) + 1}"))
            blocks[-1].lines[line.statement.name] = line
            check_statement_count(len(blocks[-1].lines), line.statement.span)
            title = ""
    if not any(blocks for _, blocks in runs):
        raise InputError("this log of Pluto's holds no 'T(S1): (…)' line", Location(text.name))
    return tuple(_scop(count, blocks) for count, blocks in runs if blocks)


def _line(text: Text, start: int) -> _Line:
    end = text.content.find("\n", start)
    tokens = Tokens(text, start, None if end < 0 else end)
    tokens.expect("T")
    tokens.expect("(")
    name = tokens.identifier("a statement, such as S1")
    for sign in "):(":
        tokens.expect(sign)
    seen: dict[str, None] = {}

    def resolve(token: Token) -> Row:
        seen[token.text] = None
        return Row.atom(token.text)

    parser, rows, spellings = ExpressionParser(tokens, resolve), [], []
    while not tokens.accept(")"):
        first = tokens.next.start
        rows.append(parser.row())
        tokens.check_width(len(rows))
        spellings.append(text.content[first : tokens.last.end])
        if not tokens.accept(",") and tokens.next.text != ")":
            raise tokens.unexpected("',' or ')'")
    if tokens.next.kind != "end":
        raise tokens.unexpected("the end of the line")
    span = Span(text, start, tokens.last.end)
    statement = FlatStatement(name, None, (Piece(tuple(rows)),), None, tuple(seen), span)
    return _Line(statement, tuple(spellings))


def _scop(count: int | None, blocks: list[_Block]) -> Scop:
    count = count or max(len(block.lines) for block in blocks)
    values: dict[str, dict[int | str, Row]] = {}
    stages = []
    for previous, block in zip([_Block(""), *blocks], blocks, strict=False):
        if len(block.lines) != count:
            last = next(reversed(block.lines.values())).statement
            raise last.error(f"this stage has {len(block.lines)} of the {count} statements")
        statements = []
        sizes = _TileSizes(block)
        for name, line in block.lines.items():
            known = values.setdefault(name, {})
            statement = line.statement
            if opaque := [n for n in statement.names_seen if _OPAQUE.fullmatch(n)]:
                if not known and name in previous.lines:
                    known.update(_tile_iterators(line, previous.lines[name].rows, sizes))
                if unknown := [n for n in opaque if n not in known]:
                    raise statement.error(
                        f"the log does not hold what the tile row {unknown[0]} of {name} is;"
                        " Pluto's OpenScop output does"
                    )
                seen = tuple(n for n in statement.names_seen if n not in known)
                statement = replace(statement.substitute(known), names_seen=seen)
            statements.append(statement)
        stages.append(Stage(block.title, FlatSchedule((), tuple(statements))))
    return Scop("", tuple(stages))


class _TileSizes:
    """The tile sizes that the statements of a band show, since all of them share each size."""

    def __init__(self, block: _Block) -> None:
        self._block = block
        self._sizes: dict[tuple[tuple[int | None, ...], int], set[int]] = {}

    def at(self, line: _Line, start: int, column: int) -> int | None:
        if not self._sizes:
            for other in self._block.lines.values():
                band = self._band(other, _first_tile_column(other))
                for k in range(len(other.rows)):
                    if size := other.size(k):
                        self._sizes.setdefault((band, k), set()).add(size)
        sizes = self._sizes.get((self._band(line, start), column), set())
        return next(iter(sizes)) if len(sizes) == 1 else None

    @staticmethod
    def _band(line: _Line, start: int) -> tuple[int | None, ...]:
        return tuple(row.constant if row.is_number else None for row in line.rows[:start])


def _first_tile_column(line: _Line) -> int:
    tiles = (k for k, s in enumerate(line.spellings) if line.size(k) or _OPAQUE.fullmatch(s))
    return next(tiles, 0)


def _tile_iterators(
    line: _Line, before: tuple[Row, ...], sizes: _TileSizes
) -> dict[int | str, Row]:
    """What the `zT` names of a line stand for, given its rows before tiling; empty if unsure.

    Pluto prints the name of a tile iterator where the tiled row has a constant, and within the
    rows of a second level of tiles. Tiling puts its rows just before the band that it tiles.
    """
    rows, start = line.rows, _first_tile_column(line)
    band = before[start:]
    ends = (k for k in range(start + 1, len(rows)) if rows[k : k + len(band)] == band)
    end = next(ends, None)
    if end is None or rows[:start] != before[:start]:
        return {}
    outer = {
        k: name[0]
        for k in range(start, end)
        if line.size(k) and (name := _OPAQUE.match(line.spellings[k]))
    }
    width = (end - start) // 2 if outer else end - start
    values: dict[int | str, Row] = {}
    for column, point in zip(range(end - width, end), band, strict=False):
        if size := line.size(column):
            tile = point.floor(size)
            if rows[column] != tile:
                return {}
        elif _OPAQUE.fullmatch(line.spellings[column]):
            size = sizes.at(line, start, column)
            if size is None or not point.constant:
                return {}
            values[line.spellings[column]] = tile = point.floor(size)
        else:
            continue
        if column - width in outer:
            values[outer[column - width]] = tile
    return values
