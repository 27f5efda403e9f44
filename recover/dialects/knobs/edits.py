"""Whether a module with knobs still is what its stored steps stand for.

Stock ops cannot be read back as steps, so the steps are exported again, and the two are compared.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, zip_longest

from recover.dialects.directives import Cursor
from recover.dialects.knobs import reader, writer
from recover.frontends.mlir.text import blanked, sequences_in
from recover.poly.scop.kernel import Kernel
from recover.support.errors import CheckFailedError, Location, Text, ToolError
from recover.system.llvm import mlir_opt
from recover.transform.script import Script

_AROUND_CONSTRAINTS = {
    "<", '"constraints"', ">", "selected_region", "=", "0", "{", "transform.yield", "}", ",",
}  # fmt: skip


def first_edit(module: Text, kernel: Kernel, tunable: Script) -> Location | None:
    """Where the module differs from the export of `tunable`, which was read from it."""
    has_own_ops, whole_file = reader.start_of_own_ops(module) is not None, Location(module.name)
    payload = [token for token, _ in _tokens(_without_sequence(module))]
    names = [name for op, name in pairwise(payload) if op == "func.func"]
    if len(names) == 1 and re.fullmatch(r"@.+", names[0]):  # It is named after the source's file.
        kernel = replace(kernel, name=names[0][1:])
    has_payload = any("func.func" in token for token in payload)
    if has_own_ops and not has_payload:
        return None
    try:
        export = writer.export(kernel, tunable, "recover" if has_own_ops else "upstream")
    except CheckFailedError:
        return whole_file

    def difference(ours: Text, theirs: Text) -> int | None:
        """The reader has held recover's own ops against the steps, which leaves the payload."""
        part = _without_sequence if has_own_ops else _whole if has_payload else _sequences
        both = zip_longest(_tokens(part(ours)), _tokens(part(theirs)), fillvalue=("", 0))
        return next((at for (own, at), (other, _) in both if own != other), None)

    if (at := difference(module, Text("", export))) is None:
        return None
    with suppress(ToolError):  # Without mlir-opt, another spelling counts as an edit.
        texts = (mlir_opt(text, "--canonicalize", "--cse") for text in (module.content, export))
        if not has_own_ops and difference(*(Text("", text) for text in texts)) is None:
            return None
    # In a file that a tool has printed anew, the first difference is not the edit.
    return module.locate(at) if at > next(_tokens(module))[1] else whole_file


def _whole(text: Text) -> Text:
    return text


def _without_sequence(text: Text) -> Text:
    return Text(text.name, blanked(text.content, sequences_in(text)[:1]))


def _sequences(text: Text) -> Text:
    start = next((start for start, _ in sequences_in(text)), 0)
    return Text(text.name, blanked(text.content, [(0, start)]))


def _tokens(text: Text) -> Iterator[tuple[str, int]]:
    """Each with its offset. Options and constraints are left out: they are read as they stand."""
    cursor, is_in_wrapper = Cursor(text, 0, len(text.content)), False
    while cursor.next:
        start, token = cursor.start, cursor.take()
        if token == "transform.smt.constrain_params":
            _skip_to(cursor, "}")
            cursor.take()
        elif token == "transform.tune.alternatives":
            is_in_wrapper = True
        elif not (is_in_wrapper := is_in_wrapper and token in _AROUND_CONSTRAINTS):
            yield token, start
        if token == "transform.tune.knob":
            cursor.accept("<")
            yield cursor.next, start
            _skip_to(cursor, "->")


def _skip_to(cursor: Cursor, token: str) -> None:
    while cursor.next not in (token, ""):
        cursor.take()
