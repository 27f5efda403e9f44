"""The SCoPs of a PyDSL file's kernels, as they are written."""

from dataclasses import replace

from recover.frontends.memrefs import with_arguments
from recover.frontends.pydsl.kernels import Compiled, kernels_in
from recover.frontends.pydsl.lowering import lower_kernel
from recover.ir.extract.detect import outline
from recover.ir.extract.model import Model, Refusal
from recover.ir.nodes import Module
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.origin import Origin
from recover.poly.scop.reading import Scop


def kernel_names(module: Module) -> list[str]:
    return list(module.own)


def scops_of(module: Module, options: ReadOptions) -> tuple[Scop, ...]:
    return tuple(read_kernel(kernel, options)[0] for kernel in kernels_in(module.text, options))


def read_kernel(kernel: Compiled, options: ReadOptions) -> tuple[Scop, Model]:
    """A kernel is one SCoP as a whole."""
    function, source = lower_kernel(kernel.function), kernel.function.names.source
    name, start = function.name, source.span(kernel.function.node).start
    parts = outline(Module("pydsl", source.text, {name: function}, (name,)), function).parts
    if not parts:
        raise source.error("there is no statement in it", kernel.function.node)
    if isinstance(model := parts[0], Refusal):
        raise model.error
    lines = model.scop.stages[0].flat.lines()
    origin = Origin("pydsl", source.text, start, function=name, options=options, lines=lines)
    notes, arrays = (*kernel.notes, *model.scop.notes), with_arguments(model, function)
    return replace(model.scop, name=name, arrays=arrays, origin=origin, notes=notes), model
