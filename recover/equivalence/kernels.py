"""A SCoP as a source: its schedule in normal form, and its private variables."""

from dataclasses import replace

from recover.analysis.shape import checked, to_schedule
from recover.equivalence.domains import completed
from recover.equivalence.statements import declared, in_natural_order, parameters_of
from recover.poly.flat import FlatSchedule
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.reading import Scop


def kernel_of(scop: Scop) -> Kernel:
    """A SCoP read as a source, on its own."""
    flat = source_side(scop)
    statements = [declared(s, None, flat.parameters) for s in flat.statements]
    domains = completed(statements, [s.domain for s in statements])
    statements = [replace(s, domain=domain) for s, domain in zip(statements, domains, strict=True)]
    flat = FlatSchedule(parameters_of(flat.parameters, statements), tuple(statements))
    return kernel_under(scop, to_schedule(checked(flat)))


def kernel_under(scop: Scop, schedule: Schedule) -> Kernel:
    """Private variables are found once, while the schedule is still the one that was written."""
    kernel = scop.kernel(schedule)
    if scop.variables and scop.variables.concurrent:
        from recover.check.memory.reductions import with_licences

        kernel = with_licences(kernel)
    if not (scop.variables and kernel.dead) or any(c.webs for c in kernel.computations):
        return kernel
    from recover.check.memory.privatization import with_copies

    return with_copies(kernel, () if is_labelled(scop) else scop.variables.locals)


def is_labelled(scop: Scop) -> bool:
    """Whether a program's statements say which instances they are, whatever its own loops."""
    return scop.holds_source or bool(scop.origin and scop.origin.labels_instances)


def source_side(scop: Scop) -> FlatSchedule:
    """The schedule that a SCoP stands for as a source, its statements in statement order."""
    flat = scop.stages[0 if scop.holds_source else -1].flat
    if len({s.name.rstrip("0123456789") for s in flat.statements}) > 1:
        return flat
    return FlatSchedule(flat.parameters, tuple(in_natural_order(flat.statements)))
