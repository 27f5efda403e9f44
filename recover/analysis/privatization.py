"""The private variables of a kernel, as the checker's privatization has found them."""

from dataclasses import replace

import islpy as isl

from recover.analysis.findings import Temporary
from recover.analysis.footprints import access_map
from recover.check.memory.privatization import Webs, webs_of
from recover.poly.schedule import Statement
from recover.poly.scop.kernel import Access, Kernel, Web, accesses_of
from recover.poly.workspace import Workspace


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
    return webs_of(kernel, array) if is_candidate else {}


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
    subscripts = (*web.rows, *access.subscripts)
    relation = access_map(workspace, statement, replace(access, subscripts=subscripts, array=""))
    return relation.set_tuple_name(isl.dim_type.out, f"{web.array} {web.number}")
