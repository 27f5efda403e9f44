"""The file's own functions, and GNU's statement expressions, as plain expressions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pycparser import c_ast

from recover.frontends.c import jumps, trees
from recover.frontends.c.declarations import Declarations
from recover.frontends.c.scope import Scope
from recover.frontends.c.syntax import INFERRED
from recover.frontends.c.trees import STEPS, Node, assigned_by, descendants, quoted

_STATEMENTS = (c_ast.Compound, c_ast.If, c_ast.Label, *trees.LOOPS)


class _UnfollowedError(Exception):
    """Its argument says what the code does that an expression cannot."""


class _Local(NamedTuple):
    declarator: Node
    value: Node | None = None


_Locals = dict[str, _Local]


class _EndOfBlock(NamedTuple):
    """What the names that a block declares meant before it."""

    hidden: dict[str, _Local | None]


def is_own_call(node: Node, scope: Scope) -> bool:
    is_call = isinstance(node, c_ast.FuncCall) and isinstance(node.name, c_ast.ID)
    return is_call and scope.names.declarations.defines(node.name.name)


def inlined(call: Node, scope: Scope, may_store: bool = False) -> Node:
    """What a call of the file's own function comes to. Only a whole statement `may_store`."""
    try:
        inliner = _Inliner(scope.names.declarations, scope, may_store)
        inliner.called.update(trees.names_called(*trees.arguments_of(call)))
        return inliner.complete(inliner.call(call))
    except _UnfollowedError as why:
        cause = f"cannot follow {call.name.name}: {why}; write out what it does here"
        raise scope.error(cause, call) from None


def without_statement_expressions(node: Node, declarations: Declarations) -> Node:
    """A statement with each `({ … })` in it as the value that it has."""

    def plain(part: Node, is_statement: bool) -> Node:
        if trees.is_assertion(part):
            return part
        if isinstance(part, c_ast.Compound) and not is_statement:
            *first, last = [plain(item, True) for item in part.block_items or [part]]
            try:
                inliner = _Inliner(declarations)
                return inliner.complete(inliner.outcome([*first, c_ast.Return(last)], {}))
            except _UnfollowedError as why:
                cause = f"cannot follow this statement expression: {why}"
                raise declarations.syntax.error(cause, part) from None
        holds = isinstance(part, _STATEMENTS)
        heads = [getattr(part, slot, None) for slot in ("init", "cond", "next")]
        return trees.with_children(part, lambda n: plain(n, holds and n not in heads))

    return plain(node, True)


@dataclass(frozen=True, slots=True)
class _Inliner:
    """Without a `scope`, the code stands in the region and may use its names."""

    declarations: Declarations
    scope: Scope | None = None
    may_store: bool = False
    result: Node | None = None
    callers: tuple[str, ...] = ()
    called: set[str] = field(default_factory=set)
    """The functions whose calls were left as they are."""

    def complete(self, value: Node) -> Node:
        """A call whose value goes unused is no part of the result, yet may do anything."""
        lost = self.called and self.called - trees.names_called(value)
        if unknown := [name for name in sorted(lost) if not self.declarations.is_pure(name)]:
            raise _UnfollowedError(f"it calls {unknown[0]} and leaves the value unused")
        return value

    def call(self, call: Node) -> Node:
        name, arguments = call.name.name, trees.arguments_of(call)
        head, body = self.declarations.function(name)
        declared = [d for d in getattr(head.args, "params", ()) if getattr(d, "name", "")]
        if name in self.callers:
            raise _UnfollowedError("it is recursive")
        if len(declared) != len(arguments) or not all(isinstance(d, c_ast.Decl) for d in declared):
            raise _UnfollowedError("its arguments are not those that it declares")
        if any(map(trees.has_effects, arguments)):
            raise _UnfollowedError("an argument assigns to a variable")
        given = {d.name: value for d, value in zip(declared, arguments, strict=True)}
        own = {d.name: self._argument(d, given) for d in declared}
        inner = replace(self, result=head.type, callers=(*self.callers, name))
        value = inner.outcome(body, own)
        if trees.is_huge(value):
            raise _UnfollowedError("as one expression it is too long")
        return value if inner._is_void or isinstance(value, c_ast.Cast) else inner._returned(value)

    @property
    def _is_void(self) -> bool:
        return self.result is not None and trees.spelled(self.result).endswith("void")

    def _returned(self, value: Node) -> Node:
        return self._local(self.result, value).value if self.result else value

    def _argument(self, declaration: Node, given: dict[str, Node]) -> _Local:
        """An array is a pointer, and earlier arguments may give the extents of its rows."""
        declarator, value = declaration.type, given[declaration.name]
        if isinstance(declarator, c_ast.ArrayDecl):
            declarator = c_ast.PtrDecl([], declarator.type)
        if not any(self.declarations.typed(declarator).extents):
            return self._local(declarator, value)
        declarator = self._value(declarator, {n: _Local(None, v) for n, v in given.items()})
        return _Local(declarator, trees.cast_as(declarator, value))

    def _local(self, declarator: Node, value: Node | None) -> _Local:
        """With the cast by which C converts the value."""
        variable = self.declarations.typed(declarator)
        if isinstance(declarator, c_ast.ArrayDecl) or any(variable.extents[1:]):
            raise _UnfollowedError("it declares an array")
        if value is None or not (variable.type or variable.extents):
            is_known = variable.record or variable.type or variable.extents
            if not is_known and INFERRED not in trees.spelled(declarator):
                raise _UnfollowedError("it has a variable of a type that is not read")
            return _Local(declarator, value)
        converted = trees.cast_as(declarator, value)
        wanted = trees.spelled(converted.to_type)
        is_done = isinstance(value, c_ast.Cast) and trees.spelled(value.to_type) == wanted
        return _Local(declarator, value if is_done else converted)

    def outcome(self, statements: Sequence[Node | _EndOfBlock], own: _Locals) -> Node:
        """The value that the statements return, after any stores."""
        own, waiting = dict(own), list(statements)
        while waiting:
            match node := waiting.pop(0):
                case c_ast.Return(expr=None) if self._is_void:
                    break
                case c_ast.Return():
                    return self._returned(self._value(node.expr, own))
                case c_ast.Switch() if tests := jumps.as_tests(node):
                    waiting.insert(0, tests)
                case c_ast.If() if not _only_sets(node, own):
                    arms = (
                        self.outcome([*filter(None, [arm]), *waiting], own)
                        for arm in (node.iftrue, node.iffalse)
                    )
                    return c_ast.TernaryOp(self._value(node.cond, own), *arms, node.cond.coord)
                case _ if store := self._run(node, own, waiting):
                    rest = self.outcome(waiting, self._after(store, own))
                    return c_ast.ExprList([store, rest], store.coord)
        if not self._is_void:
            raise _UnfollowedError("it can end without a value")
        return c_ast.Constant("int", "0", self.result and self.result.coord)

    def _run(self, node: Node, own: _Locals, waiting: list[Node]) -> Node | None:
        """Take in one statement. What it stores, if anything, is the result."""
        target = None if isinstance(node, _EndOfBlock) else assigned_by(node)
        match node:
            case _EndOfBlock():
                for name, local in node.hidden.items():
                    own.pop(name, None)
                    own.update({name: local} if local else {})
            case c_ast.Compound():
                items = node.block_items or []
                hidden = {d.name: own.get(d.name) for d in items if isinstance(d, c_ast.Decl)}
                waiting[:0] = [*items, _EndOfBlock(hidden)]
            case c_ast.Decl() if not {*node.storage} - {"register"}:
                own[node.name] = self._local(node.type, node.init and self._value(node.init, own))
            case c_ast.If():
                self._merge(node, own)
            case _ if trees.is_idle(node) or trees.is_assertion(node):
                pass
            case _ if isinstance(target, c_ast.ID) and target.name in own:
                declarator = own[target.name].declarator
                if INFERRED in trees.spelled(declarator):
                    raise _UnfollowedError(f"it changes {target.name}, whose type is inferred")
                own[target.name] = self._local(declarator, self._value(_new_value(node), own))
            case c_ast.FuncCall(name=c_ast.ID()) if self.may_store and self._is_own(node):
                return self.call(self._with_values(node, own))
            case _ if target and self.may_store and self._is_callers(target, own):
                return trees.with_children(node, lambda part: self._value(part, own))
            case _:
                raise _UnfollowedError(f"it has {_described(node)}")
        return None

    def _merge(self, test: Node, own: _Locals) -> None:
        sides, holds = [dict(own), dict(own)], self._value(test.cond, own)
        for side, arm in zip(sides, (test.iftrue, test.iffalse), strict=True):
            waiting = [arm] if arm else []
            while waiting:
                self._run(waiting.pop(0), side, waiting)
        for name, local in own.items():
            one, other = (side[name].value for side in sides)
            merged = one and other and c_ast.TernaryOp(holds, one, other, holds.coord)
            own[name] = local._replace(value=one if one is other else merged)

    def _is_own(self, call: Node) -> bool:
        return self.declarations.defines(call.name.name)

    def _is_callers(self, target: Node, own: _Locals) -> bool:
        """Whether a store goes through a pointer, and not into a variable or a copy of a struct."""
        whole = target
        while isinstance(whole, c_ast.ArrayRef) or getattr(whole, "type", "") == ".":
            whole = whole.name
        if not isinstance(whole, c_ast.ID):
            return True
        local = own.get(whole.name)
        variable = local and self.declarations.typed(local.declarator)
        if variable and variable.record and not variable.extents:
            member = getattr(getattr(target, "name", None), "field", None)
            found = member and self.declarations.fields(variable.record).get(member.name)
            return bool(found and self.declarations.typed(found.declaration.type).is_address)
        return whole is not target

    def _after(self, store: Node, own: _Locals) -> _Locals:
        """What was read from memory cannot be read again after a store."""
        sets_field = any(isinstance(assigned_by(n), c_ast.StructRef) for n in descendants(store))
        addressed = self.scope.names.addressed if self.scope else frozenset()

        def lasts(local: _Local) -> bool:
            variable = self.declarations.typed(local.declarator)
            is_struct = variable.record and not variable.extents
            return not (
                (sets_field and is_struct)
                or _reads_memory(local.value, sets_field)
                or addressed.intersection(trees.names_read(local.value))
            )

        return {n: v if v.value and lasts(v) else v._replace(value=None) for n, v in own.items()}

    def _value(self, node: Node, own: _Locals) -> Node:
        match node:
            case c_ast.ID() if node.name in own:
                if (value := own[node.name].value) is None:
                    raise _UnfollowedError(f"{node.name} is not set, or was set before a store")
                return value
            case c_ast.ID() if self.scope:
                self._need_global(node.name, self.scope)
            case c_ast.FuncCall(name=c_ast.ID()) if node.name.name not in own:
                call = self._with_values(node, own)
                if self.scope and self._is_own(node):
                    return replace(self, may_store=False).call(call)
                self.called.add(node.name.name)
                return call
            case c_ast.FuncCall():
                raise _UnfollowedError(f"it calls through a pointer, in {quoted(node)}")
            case c_ast.Compound():
                plain = without_statement_expressions(c_ast.ExprList([node]), self.declarations)
                return self._value(plain.exprs[0], own)
            case c_ast.UnaryOp(op="&", expr=c_ast.ID()) | None:
                raise _UnfollowedError("it takes the address of a variable, or returns nothing")
            case _ if assigned_by(node):
                raise _UnfollowedError(f"it assigns within an expression, in {quoted(node)}")
        return trees.with_children(node, lambda part: self._value(part, own))

    def _with_values(self, call: Node, own: _Locals) -> Node:
        return trees.with_children(call, lambda n: n if n is call.name else self._value(n, own))

    def _need_global(self, name: str, scope: Scope) -> None:
        variable = self.declarations.variable(name)
        is_hidden = name in scope.local or self.declarations.local(name)
        if variable is None or is_hidden or name in scope.names.assigned:
            raise _UnfollowedError(f"its {name} is hidden, or changes, here")


def _only_sets(test: Node, own: _Locals) -> bool:
    """Whether an `if` does nothing but set local variables."""

    def sets(node: Node | None) -> bool:
        match node:
            case None | c_ast.Decl():
                return True
            case c_ast.Compound():
                return all(map(sets, node.block_items or ()))
            case c_ast.If():
                return sets(node.iftrue) and sets(node.iffalse)
        return isinstance(target := assigned_by(node), c_ast.ID) and target.name in own

    return sets(test)


def _new_value(change: Node) -> Node:
    if isinstance(change, c_ast.UnaryOp):
        return trees.binary(change.expr, "+", trees.integer(STEPS[change.op], change))
    operator = change.op[:-1]
    return trees.binary(change.lvalue, operator, change.rvalue) if operator else change.rvalue


def _reads_memory(node: Node, counts_fields: bool) -> bool:
    match node:
        case c_ast.UnaryOp(op="&"):  # No store changes a pointer, so only subscripts count.
            place, subscripts = node.expr, []
            while isinstance(place, c_ast.ArrayRef | c_ast.StructRef):
                subscripts += [place.subscript] if isinstance(place, c_ast.ArrayRef) else []
                place = place.name
            return any(_reads_memory(part, counts_fields) for part in (place, *subscripts))
        case c_ast.UnaryOp(op="*") | c_ast.ArrayRef() | c_ast.FuncCall():
            return True
        case c_ast.StructRef() if counts_fields:
            return True
    return any(_reads_memory(part, counts_fields) for _, part in trees.children(node))


def _described(node: Node) -> str:
    if isinstance(node, trees.LOOPS):
        return "a loop"
    return "a 'switch' whose cases run on" if isinstance(node, c_ast.Switch) else quoted(node)
