"""The system's preprocessor, run so that its output can be traced back to the user's text.

A marker with its offset follows each token that can end a statement or come before one. What lies
between two markers in the output is thus the expansion of what lies between them in the file.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from recover.frontends.c.tokens import TOKEN, names_in, scan
from recover.poly.scop.options import ReadOptions
from recover.support import limits
from recover.support.errors import InputError, LimitError, Location, Text
from recover.system import tools

SCOP, ENDSCOP = "__recover_scop", "__recover_endscop"
OPENMP = "_OPENMP=201511"
"""For a compiler that has no OpenMP of its own."""
INTRINSICS = Path(__file__).parents[1] / "templates" / "intrinsics"
STAND_INS = ("-isystem", str(INTRINSICS))
"""The flags that put short headers in the place of `immintrin.h`, `arm_neon.h` and their kin."""
SECONDS = 20
_MEMORY = 2 * 2**30
_MAIN = "<stdin>"
_MARKER = "__recover_at_"
_TOKEN = re.compile(TOKEN)
_WORD = re.compile(r"\w+")
_DEFINITION = re.compile(r"#define (\w+)(?:\((.*?)\))?(.*)")
_LINE_MARKER = re.compile(r'#(?:line)? (\d+) "(.*)"')
_KEPT_MACRO = re.compile(r"\(\s*__recover_macro_(\w+)\s*\+\s*\d+\s*\)")
_Kept = Iterable[tuple[int, int, Mapping[str, int]]]


@dataclass(slots=True)
class Token:
    """`offset` is where a marked token ends in the user's text; for `ENDSCOP`, where it starts."""

    text: str
    file: str
    line: int
    offset: int | None = None
    macro: str = ""
    """For a number, the macro such as `#define N 100` that it came from."""


class Macro(NamedTuple):
    arguments: tuple[str, ...] | None
    body: str

    @property
    def number(self) -> int | None:
        """The value of a macro that is a plain `int`."""
        found = re.fullmatch(r"(0|[1-9]\d{0,8})|\(\s*(0|[1-9]\d{0,8})\s*\)", self.body, re.ASCII)
        return int(found[1] or found[2]) if found and self.arguments is None else None


@dataclass(frozen=True, slots=True)
class Unit:
    """A preprocessed file. Each `#define`, `#undef` and `#pragma` goes by the next token."""

    text: Text
    tokens: list[Token]
    definitions: list[tuple[int, str, Macro | None]]
    pragmas: list[tuple[int, Token]]
    own_headers: set[str] = field(default_factory=set)
    system_headers: set[str] = field(default_factory=set)

    def macros_at(self, position: int) -> dict[str, Macro]:
        latest = {name: macro for at, name, macro in self.definitions if at <= position}
        return {name: macro for name, macro in latest.items() if macro}

    def is_users(self, position: int) -> bool:
        return self.tokens[position].file == _MAIN

    def line_of(self, token: Token) -> Location:
        if token.file != _MAIN:
            return Location(token.file, token.line)
        return whole_line(self.text, token.line)

    def locate(self, position: int) -> Location:
        """Where the user wrote a token, or else the line of the macro that it came from."""
        token = self.tokens[position]
        whole = self.line_of(token)
        written = [found for found in scan(whole.text) if found[0] == token.text]
        if not written:
            return whole
        rank = sum(
            (t.text, t.line, t.file) == (token.text, token.line, _MAIN)
            for t in self.tokens[:position]
        )
        column = written[min(rank, len(written) - 1)].start() + 1
        return Location(whole.file, whole.line, column, len(token.text), whole.text)

    def error(self, cause: str, position: int) -> InputError:
        return InputError(cause, self.locate(position))


def reached_names(text: str, macros: Mapping[str, Macro]) -> set[str]:
    """The names in the macros that a text uses, directly or not, their own arguments aside."""
    reached: set[str] = set()
    waiting = list(names_in(text))
    while waiting:
        if macro := macros.get(waiting.pop()):
            new = names_in(macro.body) - reached - set(macro.arguments or ())
            reached |= new
            waiting += new
    return reached


def preprocess(text: Text, options: ReadOptions) -> Unit:
    return _unit(text, _run(_marked(text), text, options))


def hidden_pragmas(unit: Unit, options: ReadOptions) -> list[Token]:
    """The pragmas of the user's file that only a compiler with OpenMP sees."""
    with suppress(InputError, OSError):
        headers = (Path(name).read_bytes() for name in unit.own_headers)
        if "_OPENMP" in unit.text.content or any(b"_OPENMP" in header for header in headers):
            macros = compile_c("", unit.text, options, ["-fopenmp", "-E", "-dM"]).out
            version = re.search(r"#define _OPENMP (\d+)", macros)
            defines = (*options.defines, f"_OPENMP={version[1]}" if version else OPENMP)
            threaded = preprocess(unit.text, replace(options, defines=defines))
            shown = [pragma for _, pragma in unit.pragmas]
            return [p for _, p in threaded.pragmas if p.file == _MAIN and p not in shown]
    return []


def tokens_with_names(unit: Unit, options: ReadOptions, kept: _Kept) -> list[Token]:
    """The user's tokens. `kept` has spans of the text, each with macros to leave as names there."""
    output = _KEPT_MACRO.sub(r" \1 ", _run(_marked(unit.text, kept), unit.text, options))
    return _unit(unit.text, output, has_headers=False).tokens


def _marked(text: Text, kept: _Kept = ()) -> str:
    edits = list(_markers(text.content))
    for start, end, values in kept:
        # The name counts as 0 in an `#if`, which therefore still sees the value.
        enter = "".join(
            f'#pragma push_macro("{name}")\n#undef {name}\n'
            f"#define {name} (__recover_macro_{name} + {value})\n"
            for name, value in values.items()
        )
        leave = "".join(f'#pragma pop_macro("{name}")\n' for name in values)
        for at, directives in ((start, enter), (end, leave)):
            edits.append((at, at, f"\n{directives}#line {text.locate(at).line}\n"))
    pieces: list[str] = []
    done = 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        pieces += (text.content[done:start], new)
        done = end
    return "".join(pieces) + text.content[done:] + "\n"


def _markers(content: str) -> Iterator[tuple[int, int, str]]:
    """Edits that keep every line's number. Within parentheses, text may be a macro's argument."""
    openers: list[str] = []
    previous = ""
    for token in scan(content):
        word, (start, end) = token[0], token.span()
        breaks = "\n" * word.count("\n")
        if re.match(r"#\s*pragma\s+scop\b", word):
            yield start, end, f"{SCOP} {_MARKER}{end}{breaks}"
        elif re.match(r"#\s*pragma\s+endscop\b", word):
            yield start, end, f"{ENDSCOP} {_MARKER}{start}{breaks}"
        elif re.match(r"#\s*(line\b|\d)", word):
            yield start, end, breaks
        elif word == "(":
            openers.append(previous)
        elif word == ")":
            if openers and openers.pop() in ("for", "if", "while") and not openers:
                yield end, end, f" {_MARKER}{end} "
        elif word in (";", "{", "}", "else", "do") and not openers:
            yield end, end, f" {_MARKER}{end} "
        previous = word


def compile_c(
    source: str, text: Text, options: ReadOptions, flags: Sequence[str], warns: bool = False
) -> tools.Finished:
    """Run the compiler on `source`, as if that stood in the place of the file."""
    for define in options.defines:
        if not re.match(r"[A-Za-z_]\w*($|=|\()", define):
            raise InputError(f"-D takes NAME or NAME=VALUE, not {define!r}")
    command = [
        *tools.c_compiler(), *options.cflags, *flags, "-Wno-error" if warns else "-w", "-x", "c",
        *(f"-I{Path(folder).absolute()}" for folder in options.include_dirs),
        *(f"-D{define}" for define in options.defines),
        "-idirafter", ".", "-idirafter", str(Path(__file__).parents[1] / "templates"), "-",
    ]  # fmt: skip
    folder = Path(text.name).parent
    return tools.run(
        command,
        "the C preprocessor" if "-E" in flags else "the C compiler",
        stdin=source,
        folder=folder if folder.is_dir() else None,
        environment={"LC_ALL": "C"},
        seconds=SECONDS,
        memory=_MEMORY,
        check=False,
    )


def _run(source: str, text: Text, options: ReadOptions) -> str:
    finished = compile_c(source, text, options, ["-E", "-dD", *STAND_INS])
    if finished.status:
        raise first_error(finished.err, text)
    if len(finished.out) > limits.FILE_BYTES:
        cause = f"expands to more than the limit, {limits.FILE_BYTES >> 20} MiB"
        raise LimitError(cause, Location(text.name))
    return finished.out


def first_error(messages: str, text: Text) -> InputError:
    found = re.search(r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)", messages, re.MULTILINE)
    if not found:
        return InputError(f"the C preprocessor failed{tools.quoted(messages)}", Location(text.name))
    file, line, cause = found[1], int(found[2]), found[3]
    if header := re.fullmatch(r"(.*): No such file or directory|'(.*)' file not found.*", cause):
        cause = f"cannot find {header[1] or header[2]}; give its folder with -I"
    place = whole_line(text, line) if file == _MAIN else Location(_path(file, text.name), line)
    return InputError(cause, place)


@lru_cache(maxsize=1024)
def _path(file: str, main: str) -> str:
    """The preprocessor runs in the file's folder, and the user elsewhere."""
    return file if file.startswith("<") else str(Path(main).parent / file)


def whole_line(text: Text, number: int) -> Location:
    line = "".join(text.content.split("\n")[number - 1 : number])
    indent = len(line) - len(line.lstrip())
    return Location(text.name, number, indent + 1, len(line.strip()), line)


def _unit(text: Text, output: str, has_headers: bool = True) -> Unit:
    unit = Unit(text, [], [], [])
    tokens, file, number = unit.tokens, _MAIN, 0
    for line in output.split("\n"):
        number += 1
        if not line or not (has_headers or file == _MAIN or _LINE_MARKER.match(line)):
            continue
        if found := _DEFINITION.match(line):
            name, listed, body = found.groups()
            arguments = None if listed is None else tuple(_WORD.findall(listed))
            unit.definitions.append((len(tokens), name, Macro(arguments, body.strip())))
        elif not line.lstrip().startswith("#"):
            if _MARKER not in line:  # As in all headers, which hold most of the tokens.
                tokens += [Token(word, file, number) for word in _TOKEN.findall(line)]
                continue
            for word in _TOKEN.findall(line):
                if (offset := word.removeprefix(_MARKER)) == word or not offset.isdecimal():
                    tokens.append(Token(word, file, number))
                elif tokens:
                    tokens[-1].offset = int(offset)
        elif found := _LINE_MARKER.match(line):
            file, number = _path(found[2], text.name), int(found[1]) - 1
            if line.endswith((" 1 3", " 1 3 4")):
                unit.system_headers.add(file)
            elif line.endswith('" 1') and not file.startswith("<"):
                unit.own_headers.add(file)
        elif line.startswith("#undef "):
            unit.definitions.append((len(tokens), line.split()[1], None))
        elif found := re.match(r"\s*#\s*pragma\s+(?!push_macro|pop_macro)(.*\S)", line):
            unit.pragmas.append((len(tokens), Token(found[1], file, number)))
    return unit
