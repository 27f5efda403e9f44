"""Ways to line up two functions: how much their SCoPs take in, and which variable is which."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeGuard

from recover.check.alignment import Part, Reading, goes_by_name
from recover.check.correspondence import variables_of
from recover.check.pairs import FunctionPair, Program
from recover.check.skeletons import place_of, skeleton_of
from recover.check.verdict import Refuted
from recover.equivalence.functions.versions import versioned
from recover.equivalence.renaming import array_renamings, parameter_renamings
from recover.ir import build, nodes as ir, walk
from recover.ir.calls import outside_variables, reached
from recover.ir.congruence import is_local
from recover.ir.extract.detect import outline
from recover.ir.extract.model import Model, Outline, Scope
from recover.ir.nodes import Array, Const, Function, Pointer, Storage, Type, Var
from recover.ir.reaching import Reaching
from recover.poly.scop.assumptions import Doubt
from recover.support.errors import Span

_SCOPES = (
    (Scope.AS_WRITTEN, Scope.AS_WRITTEN),
    (Scope.AS_WRITTEN, Scope.INLINED),
    (Scope.WHOLE, Scope.WHOLE),
    (Scope.LIBRARY, Scope.LIBRARY),
    (Scope.LIBRARY, Scope.SCRATCH),
    (Scope.RESHAPED, Scope.RESHAPED),
)
_PARAMETER_GUESSES = 2


def readings(source: Program, target: Program, start: Reading) -> Iterator[Reading]:
    """The nearest to the text first, and each with named sizes at any value, then at the file's."""
    seen = []
    ways = [(scopes, frozenset[Span]()) for scopes in (_SCOPES[:1] if start.only else _SCOPES)]
    if not start.only and (tests := versioned(source, target)):
        ways[:0] = [(_SCOPES[0], tests), ((Scope.AS_WRITTEN, Scope.LIBRARY), tests)]
    for scopes, tests in ways:
        if scopes[0] is Scope.RESHAPED and not any(map(_has_products, (source, target))):
            continue
        ours, theirs = outline(*source, scopes[0]), outline(*target, scopes[1], tests)
        # Calls that only one side has stop this reading at once, and it then says why.
        is_lone = [each.cause for each in ours.unread] != [each.cause for each in theirs.unread]
        if (shapes := (_shape(ours), _shape(theirs), is_lone)) in seen:
            continue
        seen.append(shapes)
        owns, others = ours.models, theirs.models
        if start.only:
            owns, others = [owns[start.only[0]]], [others[start.only[1]]]
        variables, guesses = _locals(owns, others), [dict[str, str]()]
        if goes_by_name(source, target) and owns and others:
            guesses = [*_names(owns[0], others[0], ours.function, theirs.function)]
        elif start.only:
            taken = {var.name for var in walk.variables(ours.function.body)}
            renamed = (
                (b, a) for b, a in variables.items() if b.name == a.name or b.name not in taken
            )
            guesses = [{others[0].names[b]: owns[0].names[a] for b, a in renamed}]
        for names in guesses:
            reading = replace(
                start, scopes=scopes, variables=variables, guesses=names, versioned=tests
            )
            yield reading
            if any(variables_of(model.scop).named_sizes for model in owns):
                yield replace(reading, fixes_sizes=True)


def _has_products(side: Program) -> bool:
    """Whether some loop's bound is a product of sizes."""
    return any(
        isinstance(value := model.parameters.get(str(atom)), ir.Op) and value.operator == "*"
        for model in outline(*side, Scope.LIBRARY).models
        for statement in model.scop.stages[-1].flat.statements
        for atom in (statement.domain.atoms() if statement.domain else ())
    )


def _shape(side: Outline) -> object:
    """What tells one way to read a function from another."""
    around = [type(node) for node in skeleton_of(side).nodes], side.library
    return around, [
        (
            len(model.statements),
            len(model.loops),
            len(model.strips),
            model.unread_tiles is None,
            [m.fields_after for m in model.arrays.values()],
        )
        for model in side.models
    ]


def _locals(owns: Sequence[Model], others: Sequence[Model]) -> dict[Var, Var]:
    """By name, and any that are left by their type and first use."""

    def used(models: Sequence[Model]) -> list[Var]:
        roots = [memory.root for model in models for memory in model.arrays.values()]
        roots += (v for m in models for size in m.parameters.values() for v in walk.variables(size))
        return [*filter(is_local, dict.fromkeys(roots))]

    free, pairs = used(owns), dict[Var, Var]()
    for key in (
        lambda var: var.name,
        lambda var: (type(var.type), not walk.extents(var.type) and var.type),
    ):
        for other in (other for other in used(others) if other not in pairs):
            if own := next((own for own in free if key(own) == key(other)), None):
                pairs[other] = own
                free.remove(own)
    return pairs


def _names(
    own: Model, other: Model, source: Function, target: Function
) -> Iterator[dict[str, str]]:
    results = zip(source.results, target.results, strict=False)
    given = {
        other.names[b]: own.names[a] for a, b in results if a in own.names and b in other.names
    }
    sizes = [name for name, value in other.parameters.items() if not isinstance(value, Const)]
    found: list[dict[str, str]] = []
    taken = {var.name for var in source.arguments}
    for guess in islice(parameter_renamings([*own.parameters], sizes), _PARAMETER_GUESSES):
        for names in array_renamings(own.scop, other.scop, given | guess):
            # A name that the source gives to another of its arguments is no stranger.
            names = {a: b for a, b in names.items() if a not in taken or given.get(a) == b}
            if names not in found:
                found.append(names)
                yield names


def reordering(source: Function, target: Function, paired: Mapping[Var, Var]) -> Doubt | None:
    """Where two signatures line up, a guess that permutes arguments would hide that very fault."""
    ours, theirs = ([var for var in f.arguments if not var.is_extent] for f in (source, target))
    if [_kind(var.type) for var in ours] != [_kind(var.type) for var in theirs]:
        return None
    for own, other in zip(ours, theirs, strict=True):
        partner = paired.get(other, own)
        if partner is not own and partner in ours and partner.name != other.name.lstrip("%"):
            cause = (
                f"the target is right if {other.name} is {partner.name}, but it stands where the"
                f" source has {own.name}; if that is meant, give it the source's name"
            )
            return Doubt(cause, place_of(other) or place_of(target))
    return None


def _kind(type_: Type) -> object:
    if isinstance(type_, Pointer | Array):
        return Pointer, _kind(type_.target if isinstance(type_, Pointer) else type_.element)
    return build.is_integer(type_) or type_


def run_pair(
    source: Program, target: Program, paired: dict[Var, Var], may_reassociate: bool
) -> FunctionPair:
    """The two as they are to be run. Between languages, `paired` has what a reading has guessed."""
    ours, theirs = (outside_variables(reached(*side)) for side in (source, target))
    if goes_by_name(source, target):
        named = {var.name.lstrip("%"): var for var in ours if var not in paired.values()}
        variables = {var: own for var in theirs if (own := named.get(var.name.lstrip("%")))}
        variables.update(paired)
    else:
        named = {var.name: var for var in ours if var.outlives_call}
        variables = {
            var: named[var.name] for var in theirs if var.outlives_call and var.name in named
        }
        if len(source.function.arguments) == len(target.function.arguments):
            variables.update(zip(target.function.arguments, source.function.arguments, strict=True))
    variables.update(zip(target.function.results, source.function.results, strict=False))
    return FunctionPair(source, target, variables, may_reassociate)


def alone(program: Program, model: Model) -> tuple[Program, dict[Var, Var]]:
    """A function of one SCoP, and the argument that it has for each local that it is given."""
    body, declared = model.region.body, {*model.declared}
    given = [memory.root for memory in model.arrays.values()]
    given += (var for size in model.parameters.values() for var in walk.variables(size))
    new = {
        var: replace(var, storage=Storage.ARGUMENT)
        for var in given
        if is_local(var) and var not in declared
    }
    arguments = (*program.function.arguments, *new.values())
    body = walk.renamed(body, lambda var: new.get(var, var))
    return Program(program.module, Function(program.function.name, arguments, (), body)), new


def is_possible(witness: Refuted, source: Outline, part: Part) -> bool:
    """Whether the code around a SCoP is known to allow the sizes at which it was run alone."""
    sizes = dict((witness.mismatch or witness.violations[0]).parameters)
    known = {*Reaching(source.function.body).before(part.both.source.region).tests}
    for node in filter(_is_guard, skeleton_of(source).nodes):
        is_kept = any(
            known >= {*build.conjuncts(t)} for t in (node.test, build.negation(node.test))
        )
        if not is_kept and any(var.name in sizes for var in walk.variables(node.test)):
            return False
    context = part.context.domain
    names = {atom for atom in context.atoms() if isinstance(atom, str)}
    return not sizes.keys() >= names or context.contains((), sizes)


def _is_guard(node: ir.Stmt) -> TypeGuard[ir.Assume | ir.If]:
    """Whether its test may keep a SCoP from running."""
    inner = walk.statements((node,)) if isinstance(node, ir.If) else ()
    return isinstance(node, ir.Assume) or any(
        isinstance(each, ir.Return | ir.Region) or walk.jumps(each) for each in inner
    )
