"""Structs, unions and enumerations, laid out as the System V ABI says."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from pycparser import c_ast

from recover.frontends.c.builder import opaque, parsing
from recover.frontends.c.builder.context import Context, Layout, Qualified, Unread, UnreadError
from recover.frontends.c.builder.layouts import IncompleteTypeError, layout
from recover.frontends.c.builder.operands import constant_integer
from recover.frontends.c.declarations import declarators
from recover.frontends.c.preprocessing.file_index import declared_names
from recover.frontends.c.preprocessing.source import TAGS, Attribute
from recover.ir.nodes import Array, Const, Field, Foreign, Record, Scalar
from recover.poly.scop import c_types

_WITHOUT_BEARING = ("unused", "maybe_unused", "deprecated", "nonstring", "designated_init")


class _Member(NamedTuple):
    name: str
    type: Qualified
    width: int | None
    """That of a bit-field."""
    attributes: list[Attribute]


def alignment_of(cx: Context, attribute: Attribute) -> int:
    """What `aligned` or `_Alignas` asks for."""
    if not attribute.arguments:
        raise UnreadError("an alignment with no number depends on the machine")
    node = parsing.type_or_expression(cx, attribute.arguments)
    if isinstance(node, c_ast.Typename):
        type_ = declarators.declared_type(cx, node)
        return type_.alignment or layout(cx, type_.type).alignment
    return constant_integer(cx, attribute.arguments)


def tagged_type(cx: Context, keyword: int) -> Qualified:
    """The type that a `struct`, `union` or `enum` at this token names or defines."""
    source, kind = cx.source, cx.source.words[keyword]
    tag, brace, end = source.tagged(keyword)
    name = f"{kind} {tag}"
    if brace is None:
        is_forward = source.word(end) == ";" and source.word(keyword - 1) in (";", "{", "}")
        found = cx.scope.names.get(name) if is_forward and cx.scope.outer else cx.lookup(name)
        if not isinstance(found, Qualified):
            found = Qualified(Foreign(name) if kind == "enum" else Record(name))
            cx.declare(name, found, keyword)
        return found
    if keyword in cx.scope.defined:
        return cx.scope.defined[keyword]
    tokens = range(keyword, end)
    if kind == "enum":
        cx.scope.defined[keyword] = Qualified(Scalar.INT)
        type_ = _enumeration(cx, tokens, brace)
    else:
        earlier = cx.scope.names.get(name) if tag else None
        alias = source.word(end) if source.word(keyword - 1) == "typedef" else ""
        own_name = name if tag else alias if alias.isidentifier() else f"{kind} {{…}}"
        type_ = earlier if isinstance(earlier, Qualified) else Qualified(Record(own_name))
    cx.scope.defined[keyword] = type_
    if tag:
        cx.declare(name, type_, keyword)
    if isinstance(record := type_.type, Record):
        own = cx.apart()
        cx.file.postponed[record] = lambda: _fill(own, record, tokens, brace)
        if cx.scope.outer:
            cx.file.postponed.pop(record)()
            if own.out:  # GCC evaluates these, even within `sizeof`.
                raise UnreadError(f"{record.name} has a member of variable extent")
        # A record that is being filled may be a member of one that it points to.
        while cx.file.postponed and not cx.file.open_records:
            cx.file.postponed.popitem()[1]()
    return type_


def _own_attributes(cx: Context, tokens: range, brace: int) -> list[Attribute]:
    before, after = range(tokens.start + 1, brace), range(cx.source.after(brace), tokens.stop)
    return [*cx.source.attributes(before), *cx.source.attributes(after)]


def _enumeration(cx: Context, tokens: range, brace: int) -> Qualified:
    """GCC and Clang make one without negative values unsigned."""
    source, values = cx.source, [-1]
    parts = [*filter(None, source.split(source.inside(brace), ","))]
    for done, part in enumerate(parts):
        name, after = source.words[part.start], source.attributes_end(part.start + 1)
        try:
            given = range(after + 1, part.stop)
            values.append(constant_integer(cx, given) if given else values[-1] + 1)
            if c_types.converted(values[-1], "int") != values[-1]:
                raise UnreadError(f"the enumerator {name} does not fit an int", part)
        except UnreadError as problem:
            for rest in parts[done:]:
                cx.declare(source.words[rest.start], Unread((tokens,), problem), rest.start)
            return declarators.foreign(cx, tokens, problem.cause)
        cx.declare(name, Const(Scalar.INT, values[-1], name), part.start)
    if any(each.name not in _WITHOUT_BEARING for each in _own_attributes(cx, tokens, brace)):
        return declarators.foreign(cx, tokens, "an enumeration with attributes is not read")
    return Qualified(Scalar.INT if min(values[1:], default=0) < 0 else Scalar.UNSIGNED)


def _fill(cx: Context, record: Record, tokens: range, brace: int) -> None:
    """A record whose layout is not sure has one field, which stands for its whole definition."""
    cx.file.open_records.add(record)
    try:
        members = [*_members(cx, cx.source.inside(brace))]
        if cx.out:
            raise UnreadError("it has a variable extent")
        _lay_out(cx, record, members, tokens, _own_attributes(cx, tokens, brace))
    except UnreadError as problem:
        if isinstance(problem, IncompleteTypeError) and len(cx.file.open_records) > 1:
            cx.file.postponed[record] = lambda: _fill(cx, record, tokens, brace)
            return
        packing = [p.text for at, p in cx.source.unit.pragmas if at < brace and "pack" in p.text]
        whole = Foreign(" ".join([opaque.digest_of(cx, tokens), *packing]))
        record.fields = {"": Field("", whole, 0)}
        cx.file.causes[record] = f"the layout of {record.name} is not known: {problem.cause}"
    finally:
        cx.file.open_records.remove(record)


def _members(cx: Context, body: range) -> Iterator[_Member]:
    source = cx.source
    if any(at in body for at, _ in source.unit.pragmas):
        raise UnreadError("it holds a pragma")
    for tokens in filter(None, source.split(body, ";")):
        first = tokens.start + (source.words[tokens.start] == "__extension__")
        parts = [source.split(part, ":") for part in source.split(tokens, ",")]
        attributes = [*source.attributes(tokens)]
        if source.words[first] == "_Static_assert":
            continue
        if attributes and parts[1:]:
            raise UnreadError("one declaration gives attributes to several fields")
        if source.words[first] in TAGS and source.tagged(first)[2] == tokens.stop:
            type_ = tagged_type(cx, first)
            if not source.tagged(first)[0] and isinstance(type_.type, Record):
                yield _Member("", type_, None, [])
            continue
        widths = [constant_integer(cx, p[1]) if p[1:] else None for p in parts]
        if len(parts) == 1 and widths[0] is not None and _is_unnamed(cx, parts[0][0]):
            unnamed = parsing.type_or_expression(cx, parts[0][0])
            yield _Member("", declarators.declared_type(cx, unnamed), widths[0], attributes)
            continue
        skipped = [range(part[0].stop, part[1].stop) for part in parts if part[1:]]
        nodes = parsing.declarators(cx, tokens, skipped)
        if len(nodes) != len(parts):
            raise UnreadError("one of its fields is not read")
        for node, width in zip(nodes, widths, strict=True):
            yield _Member(node.name, declarators.declared_type(cx, node), width, attributes)


def _is_unnamed(cx: Context, tokens: range) -> bool:
    return all(at == tokens.start for at in declared_names(cx.source, tokens))


def _lay_out(
    cx: Context, record: Record, members: list[_Member], tokens: range, own: list[Attribute]
) -> None:
    is_union, limit = cx.source.words[tokens.start] == "union", _packing(cx, tokens.start)
    is_packed, widest = _packed_and_aligned(cx, own)
    fields: dict[str, Field] = {}
    overlapping: set[str] = set()
    end = 0  # In bits.
    for member in members:
        type_ = member.type.type
        is_flexible = isinstance(type_, Array) and type_.extent is None
        size, alignment = layout(
            cx, type_.element if isinstance(type_, Array) and is_flexible else type_
        )
        is_tight, asked = _packed_and_aligned(cx, member.attributes)
        alignment = max(1 if is_packed or is_tight else member.type.alignment or alignment, asked)
        alignment = min(alignment, limit or alignment)
        start, bits = 0 if is_union else end, 0 if is_flexible else 8 * size
        if member.width is None:
            start = _rounded_up(start, 8 * alignment)
        elif alignment != size or limit or not member.name:
            raise UnreadError("it has a bit-field that is packed, or has no name")
        else:
            fits = start // bits == (start + member.width - 1) // bits
            start, bits = start if fits else _rounded_up(start, bits), member.width
        for found in _fields(cx, member, start, Layout(size, alignment)):
            fields[found.name] = found
            if isinstance(type_, Record) and not member.name:
                overlapping |= type_.overlapping
        end, widest = max(end, start + bits), max(widest, alignment)
    record.fields, record.size = fields, _rounded_up(end, 8 * widest) // 8
    record.overlapping = frozenset(fields if is_union and members[1:] else overlapping)
    cx.file.layouts[record] = Layout(record.size, widest)


def _fields(cx: Context, member: _Member, start: int, own: Layout) -> Iterator[Field]:
    """`start` is in bits. A field that is no plain memory gets a foreign type."""
    type_ = member.type.type
    if isinstance(type_, Record) and not member.name:
        yield from (f._replace(offset=f.offset + start // 8) for f in type_.fields.values())
        return
    if member.width is not None or member.type.is_volatile or member.type.is_atomic:
        kind = "volatile" if member.type.is_volatile else "atomic"
        kind = kind if member.width is None else "a bit-field"
        described = opaque.described(cx, replace(member.type, alignment=own.alignment))
        type_ = Foreign(f"{member.name}: {described}, {member.width} bits at {start % 8}")
        cx.file.causes[type_] = f"{member.name} is {kind}; copy it to a variable before the loops"
    yield Field(member.name, type_, start // 8, member.type.is_restrict)


def _packed_and_aligned(cx: Context, attributes: list[Attribute]) -> tuple[bool, int]:
    for each in attributes:
        if each.name not in ("packed", "aligned", *_WITHOUT_BEARING):
            raise UnreadError(f"the attribute {each.name} is not read")
    asked = [alignment_of(cx, each) for each in attributes if each.name == "aligned"]
    return any(each.name == "packed" for each in attributes), max([1, *asked])


def _packing(cx: Context, position: int) -> int:
    """The greatest alignment that `#pragma pack` allows here, or 0."""
    limit, saved = 0, []
    for at, pragma in cx.source.unit.pragmas:
        if at <= position and re.match(r"pack\b", pragma.text):
            form = re.fullmatch(r"pack\((push|pop)?,?(1|2|4|8|16)?\)", "".join(pragma.text.split()))
            if not form:
                raise UnreadError(f"'#pragma {pragma.text}' is not read")
            if form[1] == "push":
                saved.append(limit)
            elif form[1] == "pop":
                with suppress(IndexError):
                    limit = saved.pop()
            if form[2] or not form[1]:
                limit = int(form[2] or 0)
    return limit


def _rounded_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
