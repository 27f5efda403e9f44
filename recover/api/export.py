"""A script in the language of another tool: MLIR's transform dialect, or Clay."""

from collections import Counter
from dataclasses import dataclass

from recover.analysis.dependences import Dependences
from recover.api.diff import diff_pair
from recover.api.inputs import DEFAULTS, Input, load_kernel, load_pair, load_scops
from recover.api.knobs import TunableInput, load_tunable
from recover.api.matching import Pair
from recover.formats.scop import ReadOptions
from recover.model.errors import CheckFailedError, InputError, Text
from recover.model.kernel import Kernel
from recover.model.knobs import TunableScript
from recover.model.schedule import Schedule
from recover.model.script import Script

LANGUAGES = ("transform", "clay")
OP_SETS = ("upstream", "polymorphous", "recover")


@dataclass(frozen=True)
class Export:
    """The text of the file, the script that it stands for, and what its user should know."""

    text: str
    script: Script
    notes: tuple[str, ...] = ()


def export_script(
    source: Input,
    target: Input | None = None,
    *,
    script: TunableInput | None = None,
    to: str = "transform",
    ops: str | None = None,
    force: bool = False,
    exact: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Export:
    """The script from `source` to `target`, or else the given `script`, for another tool.

    `to` is "transform" or "clay". For the former, `ops` is "upstream" (the default),
    "polymorphous" or "recover". `CheckFailedError` names the step that they cannot express, or
    without `force` the dependence that the target breaks.
    """
    dialect = dialect_of(to, ops)
    if script is None:
        pair = load_pair(source, target, options)
        return export_pair(pair, diff_pair(pair, exact=exact).script, dialect, force=force)
    if target is not None:
        raise InputError("give a target or a script, not both")
    kernel, tunable = load_kernel(source, options), load_tunable(script)
    keeps_knobs = bool(tunable.knobs) and dialect in ("upstream", "recover")
    steps = tunable.script if keeps_knobs and tunable.selection is None else tunable.selected()
    pair = Pair.of(kernel, steps.apply(kernel.schedule))
    return export_pair(pair, steps, dialect, force=force, knobs=tunable if keeps_knobs else None)


def dialect_of(to: str, ops: str | None) -> str:
    """`clay`, or one of the sets of ops."""
    if to not in LANGUAGES:
        raise InputError(f"cannot export to {to!r}; choose from {', '.join(LANGUAGES)}")
    if ops is not None and to != "transform":
        raise InputError("--ops goes with --to transform")
    if ops is not None and ops not in OP_SETS:
        raise InputError(f"there is no set of ops {ops!r}; choose from {', '.join(OP_SETS)}")
    return "clay" if to == "clay" else ops or OP_SETS[0]


def export_pair(
    pair: Pair,
    script: Script,
    dialect: str,
    *,
    force: bool = False,
    knobs: TunableScript | None = None,
) -> Export:
    """Export a script that leads from a pair's source to its target's order."""
    notes, warning = list(pair.notes), ""
    if knobs and knobs.selection is None:
        notes.append("some knobs are not selected, so legality was not checked, and it cannot run")
    elif not pair.kernel.has_accesses:
        notes.append("the source has no accesses, so legality was not checked")
    elif violation := next(Dependences(pair.kernel).violations(pair.target), None):
        if not force:
            raise CheckFailedError(
                f"the target is illegal: {violation}; 'recover correct' may repair it,"
                " and --force exports it as it is"
            )
        notes.append(f"the target is illegal: {violation}")
        warning = f"{'#' if dialect == 'clay' else '//'} WARNING: {notes[-1]}\n"
    if dialect == "clay":
        notes += _clay_notes(pair.kernel)
    elif not pair.kernel.has_bodies:
        notes.append("the source has no statement bodies, so the file has no payload")
    if knobs:
        from recover.export.knobs import export

        text = export(pair.kernel, knobs, dialect)
    else:
        text = _written(pair.kernel, script, pair.target, dialect)
    return Export(warning + text, script, tuple(notes))


def _written(kernel: Kernel, script: Script, target: Schedule, dialect: str) -> str:
    if dialect == "clay":
        from recover.export import clay

        return clay.export(kernel.schedule, script)
    if dialect == "upstream":
        from recover.export import upstream

        return upstream.export(kernel, script, alike=target)
    if dialect == "polymorphous":
        from recover.export import polymorphous

        return polymorphous.export(kernel, script)
    from recover.export import recover_ops

    return recover_ops.export(kernel, script)


def _clay_notes(kernel: Kernel) -> list[str]:
    """Clay takes a file's scatterings as they stand, and the script starts from the normal form."""
    if (origin := kernel.origin) and origin.notation == "openscop":
        [scop] = load_scops(Text(origin.text.name, origin.text.content[origin.start : origin.end]))
        vectors = [piece.rows for s in scop.stages[-1].flat.statements for piece in s.pieces]
        as_read = Counter((len(vector), vector[1::2]) for vector in vectors)
        if as_read == Counter((len(s.vector), s.alpha) for s in kernel.schedule):
            return []
    return ["run Clay on the source's normal form: recover apply SOURCE /dev/null --to openscop"]
