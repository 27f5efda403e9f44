"""The one way to say what becomes of a source: a target, a script, or a scheduler."""

from recover.api.inputs import (
    DEFAULTS,
    Input,
    ScriptInput,
    load_kernel,
    load_kernels,
    load_pairs,
    load_script,
    need_one,
)
from recover.equivalence.pair import Pair as Pair
from recover.poly.scheduler import Scheduler
from recover.poly.scop.reading import ReadOptions
from recover.support.compiler import Compiler
from recover.support.errors import InputError

Target = Input | Scheduler | Compiler | None
"""Without one, the source is a file that holds both sides."""


def load_changes(
    source: Input, target: Target, script: ScriptInput | None, options: ReadOptions
) -> list[Pair]:
    """A pair for each SCoP. A script is for one."""
    need_one_way(target, script)
    if script is not None:
        return [Pair.of(load_kernel(source, options), load_script(script))]
    if isinstance(target, Scheduler):
        from recover.analysis.scheduler import scheduled

        kernels = load_kernels(source, options)
        return [Pair(kernel, *scheduled(kernel, target), kernel.notes) for kernel in kernels]
    if isinstance(target, Compiler):
        from recover.api.compiled import load_compiled

        return load_compiled(source, target, options)
    return load_pairs(source, target, options)


def load_change(
    source: Input,
    target: Target,
    script: ScriptInput | None = None,
    options: ReadOptions = DEFAULTS,
) -> Pair:
    pairs = load_changes(source, target, script, options)
    need_one([pair.kernel.name for pair in pairs])
    return pairs[0]


def need_one_way(target: Target, script: ScriptInput | None) -> None:
    if script is not None and target is not None:
        raise InputError("give a target or a script, not both")
