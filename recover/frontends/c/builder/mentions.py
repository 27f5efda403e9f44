"""What the tokens around a name tell of its use, where there is no tree to ask."""

from collections.abc import Iterator

from recover.frontends.c.builder.context import Context
from recover.frontends.c.preprocessing.preprocessor import reached_names
from recover.frontends.c.preprocessing.source import Source
from recover.frontends.c.tokens import KEYWORDS, names_in
from recover.ir.nodes import Array, Scalar, Storage, Type, Var, Vector

_STEPS = ("++", "--")
_ARITHMETIC = frozenset([*"+-/%&|^~<>", "<<", ">>", "<=", ">=", "==", "!="])
_ASSIGNMENTS = frozenset(f"{sign}=" for sign in ("", *"+-*/%&|^", "<<", ">>"))


def _neighbours(source: Source, at: int) -> tuple[int, str]:
    """The token before a name and the word after it, parentheses around it aside."""
    before, after = at - 1, at + 1
    while source.word(before) in ("(", "__extension__"):
        before -= 1
    while source.word(after) == ")":
        after += 1
    return before, source.word(after)


def is_addressed(source: Source, at: int) -> bool:
    """Whether `&` may be applied to the variable itself."""
    before, after = _neighbours(source, at)
    left = source.word(before - 1)
    is_binary = left == "]" or (left[:1].isalnum() and left not in KEYWORDS)
    if left == ")":  # A cast has none of these.
        inside = source.outermost(source.inside(source.partner[before - 1]))
        is_binary = any(source.words[at] in _ARITHMETIC for at in inside)
    return source.word(before) == "&" and not is_binary and after not in ("[", "->")


def is_changed(source: Source, at: int) -> bool:
    """Whether a scalar or a pointer may be set at this mention."""
    before, after = _neighbours(source, at)
    is_set = after in _ASSIGNMENTS or after in _STEPS or source.word(before) in _STEPS
    return is_set or is_addressed(source, at)


def is_taken_apart(source: Source, at: int) -> bool:
    return is_addressed(source, at) or _neighbours(source, at)[1] == "["


def is_private_vector(cx: Context, var: Var) -> bool:
    """Whether it is a local vector, or an array of them, to which no pointer leads."""
    source, type_, rank = cx.source, var.type, 0
    while isinstance(type_, Array) and not isinstance(type_, Vector):
        type_, rank = type_.element, rank + 1
    if var.outlives_call or not isinstance(type_, Vector) or type_.record:
        return False

    def may_escape(at: int) -> bool:
        after = at + 1
        for _ in range(rank):
            if source.word(after) != "[":
                return True
            after = source.after(after)
        return source.word(_neighbours(source, at)[0]) == "&"

    return var.span is None or not any(map(may_escape, uses(cx, var.name)))


def uses(cx: Context, name: str) -> Iterator[int]:
    """The tokens of the function's body that have this name, and are not a field's."""
    source = cx.file.index.source
    words, body = source.words, cx.function.body if cx.function else range(0)
    at = body.start
    while True:
        try:
            at = words.index(name, at, body.stop) + 1
        except ValueError:
            return
        if source.word(at - 2) not in (".", "->"):
            yield at - 1


def is_listed(cx: Context, name: str, clause: str) -> bool:
    """Whether a pragma, with its macros, has this name and a word that ends in the clause."""
    unit = cx.source.unit
    for at, pragma in unit.pragmas:
        names = reached_names(pragma.text, unit.macros_at(at)).union(names_in(pragma.text))
        if name in names and any(each.endswith(clause) for each in names):
            return True
    return False


def may_change(cx: Context, name: str, start: int) -> bool:
    """Whether a local variable may be set after this token."""
    source = cx.file.index.source
    if cx.function and "__asm__" in source.words_in(cx.function.body):
        return True
    return any((is_changed if at > start else is_addressed)(source, at) for at in uses(cx, name))


def guessed(cx: Context, name: str) -> Var:
    """A variable that nothing declares: an `int`, or an array with the subscripts that it gets."""
    source, rank, is_index = cx.file.index.source, 0, False
    for at in uses(cx, name):
        before = source.word(at - 2)
        is_followed = source.word(at - 1) == "*" and not (before[:1].isalnum() or before in ")]")
        count, after = int(is_followed), at + 1
        while source.word(after) == "[":
            count, after = count + 1, source.after(after)
        rank = max(rank, count)
        is_index |= count > 0 and _is_in_index(source, at)
    type_: Type = Scalar.INT if is_index or not rank else Scalar.DOUBLE
    for _ in range(rank):
        type_ = Array(type_, None)
    var = cx.file.scope.names[name] = Var(name, type_, Storage.GLOBAL, is_declared=False)
    return var


def _is_in_index(source: Source, at: int) -> bool:
    """Whether a token is in a subscript or in the head of a `for`."""
    first = at
    while (at := at - 1) >= 0 and (word := source.words[at]) not in ("{", "}"):
        if word == "[" or (word == "(" and source.word(at - 1) == "for"):
            return True
        at = min(at, source.partner.get(at, at))
        if first - at > 200:  # No head is this long.
            break
    return False
