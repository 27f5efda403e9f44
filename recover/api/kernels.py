"""Kernels from files and from islpy's objects, and schedules back to islpy."""

from dataclasses import replace

import islpy as isl

from recover.api import notations
from recover.api.inputs import DEFAULTS, Input, load_kernel, load_scops, need_one
from recover.equivalence.kernels import kernel_of
from recover.equivalence.scops import picked
from recover.equivalence.statements import declared
from recover.formats.isl import objects
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError


def read_kernel(
    source: Input,
    *,
    domain: objects.Set | None = None,
    reads: objects.Map | None = None,
    writes: objects.Map | None = None,
    dependences: objects.Map | None = None,
    options: ReadOptions = DEFAULTS,
) -> Kernel:
    """A source with all that it tells, to be given to other functions without being read again.

    A bare schedule may get its `domain`, and its `reads` and `writes`, or its `dependences` as a
    map from each instance to those that must wait for it, or both.
    """
    if (reads is None) != (writes is None):
        raise InputError("give both reads and writes; one may be an empty map")
    kernel = load_kernel(source, options) if domain is None else _within(source, domain, options)
    has_effects = reads is not None or dependences is not None
    if kernel.computations and (has_effects or domain is not None):
        raise InputError("this source has its own domains and accesses")
    return objects.with_effects(kernel, reads, writes, dependences) if has_effects else kernel


def _within(source: Input, domain: objects.Set, options: ReadOptions) -> Kernel:
    scops = load_scops(source, options)
    chosen = [scops[k] for k in picked(scops, options)]
    need_one([scop.name for scop in chosen])
    stage = chosen[0].stages[-1]
    own = [declared(s, None, stage.flat.parameters) for s in stage.flat.statements]
    flat = replace(stage.flat, statements=objects.within(own, domain))
    return kernel_of(replace(chosen[0], stages=(stage._replace(flat=flat),)))


def isl_map(schedule: Input, *, options: ReadOptions = DEFAULTS) -> isl.UnionMap:
    """Each instance's 2d+1 vector, padded to one length, in islpy's default context."""
    return isl.UnionMap(_written(schedule, "isl", options))


def isl_tree(schedule: Input, *, options: ReadOptions = DEFAULTS) -> isl.Schedule:
    """A schedule tree in islpy's default context. Perfectly nested loops share a band."""
    return isl.Schedule(_written(schedule, "isl-tree", options))


def _written(schedule: Input, notation: str, options: ReadOptions) -> str:
    kernel = load_kernel(schedule, options)
    return notations.write(kernel, kernel.schedule, notation)
