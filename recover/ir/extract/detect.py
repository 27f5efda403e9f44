"""SCoP detection: the longest runs of a function's statements that can be extracted."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

from recover.ir import nodes as ir, walk
from recover.ir.extract import obstacles
from recover.ir.extract.boundary import Boundaries
from recover.ir.extract.model import Model, Outline, Refusal, Scope
from recover.ir.extract.promises import broken_promises
from recover.ir.extract.scop import extracted
from recover.ir.extract.sizes import StripError
from recover.ir.extract.strips import strip_error
from recover.ir.extract.versions import tests_overlap, with_versions
from recover.ir.nodes import Body, Function, Module, Region, Splitting, Stmt
from recover.ir.passes.inline import inlined, without_regions
from recover.ir.passes.jumps import with_one_status, without_returns
from recover.ir.passes.library.calls import may_lower
from recover.support.errors import InputError, LimitError, Location, Span

_INNER_LOOPS = "; to read inner loops alone, put '#pragma scop' round them"


def outline(
    module: Module,
    function: Function,
    scope: Scope = Scope.AS_WRITTEN,
    versioned: frozenset[Span] = frozenset(),
) -> Outline:
    """The function with its SCoPs. The same arguments give the very same result.

    Of each `if` at the `versioned` places, the first arm is one SCoP and the second is left unread.
    """
    known: dict[object, Outline] = vars(function).setdefault(__name__, {})
    if (key := (module, scope, versioned)) not in known:
        try:
            known[key] = _outline(module, function, scope, versioned)
        except RecursionError:
            cause = f"{function.name or 'its code'} nests too deeply to be read"
            raise LimitError(cause, Location(module.text.name)) from None
    return known[key]


def _outline(
    module: Module, function: Function, scope: Scope, versioned: frozenset[Span]
) -> Outline:
    if scope is Scope.RESHAPED:
        plain = outline(module, function, Scope.LIBRARY)
        new = _detected(module, _whole(plain.function), scope, frozenset())
        return replace(plain, function=new.function, parts=new.parts)
    if scope is Scope.LIBRARY and versioned:
        return _versions_with_library(module, function, versioned)
    if scope in (Scope.LIBRARY, Scope.SCRATCH):
        return _with_library(module, function, scope is Scope.SCRATCH)
    if scope is Scope.INLINED and {*walk.callees(function.body)}.isdisjoint(module.functions):
        return outline(module, function, Scope.AS_WRITTEN, versioned)
    if scope is Scope.WHOLE:
        function = _whole(function)
    if versioned:
        function = replace(function, body=with_versions(function.body, versioned))
    function = inlined(module, function, with_loops=scope is not Scope.AS_WRITTEN)
    return _detected(module, function, scope, versioned)


def _whole(function: Function) -> Function:
    body = with_one_status(without_returns(without_regions(function.body)), function.results)
    return replace(function, body=(Region(body, Splitting.ANYWHERE, span=function.span),))


def _with_library(module: Module, function: Function, for_target: bool) -> Outline:
    """The outline of a narrower scope, where this one adds nothing."""
    if not may_lower(module, function):
        return outline(module, function, Scope.WHOLE)
    from recover.ir.passes.library.lowering import lowered  # Most functions need none of it.

    new, library, unread = lowered(module, inlined(module, _whole(function)), for_target)
    if for_target and not library.is_for_target:
        return outline(module, function, Scope.LIBRARY)
    if not any(library):
        return replace(outline(module, function, Scope.WHOLE), unread=unread)
    return replace(_detected(module, new, Scope.WHOLE, frozenset()), library=library, unread=unread)


def _versions_with_library(
    module: Module, function: Function, versioned: frozenset[Span]
) -> Outline:
    """New loops may allocate their buffers within the first arm."""
    if not may_lower(module, function):
        return outline(module, function, Scope.AS_WRITTEN, versioned)
    from recover.ir.passes.library.lowering import lowered

    marked = replace(function, body=with_versions(function.body, versioned))
    new, library, _ = lowered(module, inlined(module, marked, with_loops=False), False)
    return replace(_detected(module, new, Scope.AS_WRITTEN, versioned), library=library)


def _detected(
    module: Module, function: Function, scope: Scope, versioned: frozenset[Span]
) -> Outline:
    detector = _Detector(module, Boundaries(module, function), scope, versioned)
    body = detector.around_regions(function.body)
    risks = tuple(broken_promises(module, function.body))
    return Outline(replace(function, body=body), tuple(detector.parts), risks)


class _Detector:
    """Short of `Scope.WHOLE`, a run begins and ends with a nest, or in MLIR with a store."""

    def __init__(
        self, module: Module, around: Boundaries, scope: Scope, versioned: frozenset[Span]
    ) -> None:
        self._versioned = versioned
        self._module, self._around, self._scope = module, around, scope
        self._is_trimmed = scope not in (Scope.WHOLE, Scope.RESHAPED)
        self.parts: list[Model | Refusal] = []

    def around_regions(self, body: Body) -> Body:
        found: list[Stmt] = []
        for node in body:
            if isinstance(node, Region):
                found += self._region(node)
            elif isinstance(node, ir.If) and node.span in self._versioned:
                found.append(self._first_version(node))
            else:
                found.append(walk.with_bodies(node, self.around_regions))
        return tuple(found)

    def _first_version(self, node: ir.If) -> ir.If:
        then = self.around_regions(node.then)
        return replace(node, then=then, otherwise=without_regions(node.otherwise))

    def _has_versions(self, body: Body) -> bool:
        nodes = walk.statements(body) if self._versioned else ()
        return any(isinstance(node, ir.If) and node.span in self._versioned for node in nodes)

    def _region(self, region: Region) -> Body:
        if self._has_versions(region.body):
            return self._split(region.body, region)
        whole = self._attempt(region, (region,))
        if isinstance(whole, Model):
            self.parts.append(whole)
            return (region,)
        before, body = len(self.parts), without_regions(region.body)
        if region.splitting is not Splitting.NEVER:
            body = self._split(region.body, region)
        if len(self.parts) == before or isinstance(whole, StripError):
            self.parts.append(Refusal(region, whole))
        return body

    def _attempt(self, region: Region, run: Body) -> Model | InputError:
        read = partial(extracted, region, run, self._module, self._around)
        try:
            return _without_origins(read(self._scope))
        except StripError as error:
            with suppress(InputError):  # What looked like tiles may be the rows of a flat array.
                return replace(read(Scope.INLINED), unread_tiles=error)
            return error
        except InputError as error:
            return error

    def _read(self, run: Body, whole: Region) -> Model | InputError:
        spans = [node.span for node in run if node.span]
        is_one_text = (
            spans and spans[0].text is spans[-1].text and spans[0].start <= spans[-1].start
        )
        span = spans[0]._replace(end=spans[-1].end) if is_one_text else whole.span
        return self._attempt(Region(run, span=span, tag=whole.tag), run)

    def _split(self, body: Body, whole: Region) -> Body:
        def may_join(node: Stmt) -> bool:
            if isinstance(node, ir.Declare) and whole.splitting is Splitting.NESTS:
                return False
            return not (
                self._has_versions((node,)) or obstacles.foreign_part((node,), self._module)
            )

        found: list[Stmt] = []
        for is_run, group in groupby(body, may_join):
            nodes = tuple(group)
            found += self._runs(nodes, whole) if is_run else (self._unread(n, whole) for n in nodes)
        return tuple(found)

    def _runs(self, nodes: Body, whole: Region) -> Iterator[Stmt]:
        """All of the statements as one SCoP, or else each as long as it can grow."""
        ends = [k for k, node in enumerate(nodes) if self._may_end_run(node, whole)]
        if self._is_trimmed and not walk.has_loops(nodes):
            ends = []
        done = 0
        while ends:
            start, model, last = ends[0], None, 0
            if isinstance(everything := self._read(nodes[start : ends[-1] + 1], whole), Model):
                model, last = everything, ends[-1]
            for end in ends[:-1] if model is None else ():
                if isinstance(longer := self._read(nodes[start : end + 1], whole), Model):
                    model, last = longer, end
                elif model or walk.has_loops(nodes[start : end + 1]):
                    break
            yield from nodes[done:start]
            if model and (walk.has_loops(model.body) or not self._is_trimmed):
                self.parts.append(model)
                yield model.region
                done = last + 1
            else:
                yield self._unread(nodes[start], whole)
                done = start + 1
            ends = [end for end in ends if end >= done]
        yield from nodes[done:]

    def _may_end_run(self, node: Stmt, whole: Region) -> bool:
        if not self._is_trimmed or walk.has_loops((node,)):
            return True
        has_store = any(isinstance(inner, ir.Written) for inner in walk.statements((node,)))
        return has_store and whole.splitting is Splitting.ANYWHERE

    def _unread(self, node: Stmt, whole: Region) -> Stmt:
        """A statement that starts no SCoP, with any that lie within it.

        In C, an inner loop is never read in its nest's place: `[0]` would mean another loop.
        """
        if not walk.has_loops((node,)):
            return node
        if isinstance(node, ir.If) and node.span in self._versioned:
            return self._first_version(node)
        if self._has_versions((node,)):
            return walk.with_bodies(node, partial(self._split, whole=whole))
        if isinstance(node, ir.If) and self._is_trimmed and tests_overlap(node):
            return replace(node, then=self._split(node.then, whole))
        loop = _loop_of(node)
        if loop or isinstance(node, ir.Opaque):
            error = self._read((node,), whole)
            if isinstance(error, Model):
                self.parts.append(error)
                return error.region
            is_nest = loop and walk.has_loops(loop.body)
            if whole.splitting is Splitting.NESTS and is_nest:
                error = type(error)(error.cause + _INNER_LOOPS, error.location)
            refusals = (part for part in self.parts if isinstance(part, Refusal))
            if all(error.location != part.error.location for part in refusals):
                self.parts.append(Refusal(node, error))
            if whole.splitting is Splitting.NESTS or not isinstance(loop, ir.Loop):
                return node
            new = walk.with_bodies(loop, partial(self._split, whole=whole))
            return new if loop is node else _with_last(node, new)
        return walk.with_bodies(node, partial(self._split, whole=whole))


def _without_origins(model: Model) -> Model:
    for strip in model.strips:
        if any(strip.origin in walk.variables(value) for value in model.parameters.values()):
            cause = "what these loops do depends on where a tile starts"
            raise strip_error(strip.size, cause, Stmt(span=strip.span))
    return model


def _loop_of(node: Stmt) -> ir.Loop | None:
    """The loop that a statement is. C's `for` is a block, which sets its counter first."""
    if isinstance(node, ir.Block | ir.Written) and node.body and isinstance(node.body[-1], ir.Loop):
        is_own = isinstance(node, ir.Written) or node.tag == node.body[-1].tag
        return node.body[-1] if is_own and not walk.has_loops(node.body[:-1]) else None
    return node if isinstance(node, ir.Loop) else None


def _with_last(node: Stmt, last: Stmt) -> Stmt:
    return walk.with_bodies(node, lambda body: (*body[:-1], last))
