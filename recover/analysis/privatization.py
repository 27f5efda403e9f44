"""Which iterations can each have their own copy of a variable, by where its values flow."""

from collections.abc import Sequence
from dataclasses import replace

import islpy as isl

from recover.analysis.footprints import access_map
from recover.poly.row import Row
from recover.poly.schedule import Statement, shared_loops
from recover.poly.scop.findings import Temporary
from recover.poly.scop.kernel import Access, Kernel, Web, accesses_of
from recover.poly.scop.variables import Local
from recover.poly.workspace import Workspace, model_name
from recover.support.errors import UndecidedError

Webs = dict[str, Web]
"""The web of each statement that uses one variable."""


def with_copies(kernel: Kernel, declared: Sequence[Local]) -> Kernel:
    """The kernel, as it was written, with the webs of its private variables."""
    written = (a.array for a in accesses_of(kernel.computations) if a.is_write)
    found = [
        _webs(kernel, array, [local for local in declared if local.name == array])
        for array in dict.fromkeys(written)
        if array in kernel.dead
    ]
    computations = (
        replace(c, webs=tuple(webs[c.statement] for webs in found if c.statement in webs))
        for c in kernel.computations
    )
    return replace(kernel, computations=tuple(computations))


def private_webs(kernel: Kernel) -> dict[str, Webs]:
    """By variable."""
    found: dict[str, Webs] = {}
    for computation in kernel.computations:
        for web in computation.webs:
            found.setdefault(web.array, {})[computation.statement] = web
    return found


def scratch_webs(kernel: Kernel, array: str) -> Webs:
    """Those of a program's variable that would be private, were its last values not kept."""
    uses = [access for access in accesses_of(kernel.computations) if access.array == array]
    is_candidate = (
        kernel.variables is not None
        and array not in kernel.dead
        and any(not access.is_write for access in uses)
        and all(access.is_exact for access in uses if access.is_write)
    )
    return _webs(kernel, array, ()) if is_candidate else {}


def temporaries(kernel: Kernel) -> list[Temporary]:
    """One for each web."""
    iterators = {s.whole: s.iterators for s in kernel.schedule}
    members: dict[Web, list[str]] = {}
    for webs in private_webs(kernel).values():
        for statement, web in webs.items():
            members.setdefault(web, []).append(statement)
    return [
        Temporary(web.array, tuple(names), iterators[names[0]][: web.depth])
        for web, names in members.items()
    ]


def copy_map(workspace: Workspace, statement: Statement, access: Access, web: Web) -> isl.Map:
    """From each instance to the elements that the access touches in the instance's own copy."""
    subscripts = (*map(Row.atom, range(web.depth)), *access.subscripts)
    relation = access_map(workspace, statement, replace(access, subscripts=subscripts, array=""))
    return relation.set_tuple_name(isl.dim_type.out, f"{web.array} {web.number}")


def _webs(kernel: Kernel, array: str, declared: Sequence[Local]) -> Webs:
    """Nothing if the variable has to stay one."""
    uses = {
        c.statement: own
        for c in kernel.computations
        if (own := [access for access in c.accesses or () if access.array == array])
    }
    pieces = [s for s in kernel.schedule if s.whole in uses]
    if len({len(access.subscripts) for own in uses.values() for access in own}) > 1:
        return {}
    workspace = Workspace(kernel.parameters)
    try:
        with workspace.query(f"where the values of {array} flow"):
            flows = _flows(workspace, kernel, uses, _declarations(declared, pieces))
            if flows is None:
                return {}
            webs: Webs = {}
            for number, names in enumerate(_joined(list(uses), flows)):
                inner = [flow for ends, flow in flows.items() if ends[0] in names]
                depth = _depth(inner, [s for s in pieces if s.whole in names])
                webs |= dict.fromkeys(names, Web(array, number, depth))
    except UndecidedError:  # One variable for all iterations only adds dependences.
        return {}
    return {} if set(webs.values()) == {Web(array, 0, 0)} else webs


def _declarations(declared: Sequence[Local], pieces: Sequence[Statement]) -> Webs:
    """The copies that declarations make. Each starts without a value."""
    found: Webs = {}
    for number, local in enumerate(declared, 1):
        seeing = [s for s in pieces if s.whole in local.statements]
        if seeing and local.depth <= _common_loops(seeing):
            found |= {s.whole: Web(local.name, number, local.depth) for s in seeing}
    return found


def _flows(
    workspace: Workspace, kernel: Kernel, uses: dict[str, list[Access]], declarations: Webs
) -> dict[tuple[str, str], isl.Map] | None:
    """From writes to the reads that may see them; None if one may see a value from before."""
    schedule = kernel.schedule.with_statements(s for s in kernel.schedule if s.whole in uses)
    statements = {s.whole: s for s in schedule}
    known = workspace.set("", (), kernel.for_any_size().context).params()
    reads = certain = possible = isl.UnionMap.read_from_str(workspace.context, "{ }")
    for name, accesses in uses.items():
        for access in accesses:
            web = declarations.get(name, Web(access.array, 0, 0))
            cells = copy_map(workspace, statements[name], access, web).intersect_params(known)
            if not access.is_write:
                reads = reads.union(cells.to_union_map())
            elif access.is_exact:
                certain = certain.union(cells.to_union_map())
            else:
                possible = possible.union(cells.to_union_map())
    info = isl.UnionAccessInfo.from_sink(reads).set_must_source(certain).set_may_source(possible)
    flow = info.set_schedule_map(workspace.dates(schedule)).compute_flow()
    if any(
        _name(unset, isl.dim_type.in_) not in declarations
        for unset in _maps(flow.get_may_no_source())
    ):
        return None
    return {
        (_name(each, isl.dim_type.in_), _name(each, isl.dim_type.out)): each
        for each in _maps(flow.get_may_dependence())
    }


def _maps(union: isl.UnionMap) -> list[isl.Map]:
    maps = union.get_map_list()
    return [each for each in map(maps.get_at, range(len(maps))) if not each.is_empty()]


def _name(relation: isl.Map, side: isl.dim_type) -> str:
    return model_name(relation.get_tuple_name(side) or "")


def _joined(names: list[str], flows: dict[tuple[str, str], isl.Map]) -> list[list[str]]:
    """The connected components, in the order of the statements."""
    groups = {name: frozenset([name]) for name in names}
    for source, sink in flows:
        both = groups[source] | groups[sink]
        groups |= dict.fromkeys(both, both)
    return [[name for name in names if name in group] for group in dict.fromkeys(groups.values())]


def _common_loops(pieces: Sequence[Statement]) -> int:
    return min(min(shared_loops(s.beta, pieces[0].beta), len(s.iterators)) for s in pieces)


def _depth(flows: Sequence[isl.Map], pieces: Sequence[Statement]) -> int:
    """How many outer iterators no flow changes."""
    most = _common_loops(pieces)
    for k in range(most):
        if not all(f.is_subset(f.equate(isl.dim_type.in_, k, isl.dim_type.out, k)) for f in flows):
            return k
    return most
