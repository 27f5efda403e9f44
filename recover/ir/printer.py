"""The IR as text: exact C, quotations for messages, and listings for tests and debugging."""

from collections.abc import Iterator, Mapping

from recover.ir import build, nodes as ir
from recover.ir.c_expressions import (
    Code,
    ExpressionPrinter,
    bare_operands,
    may_wrap,
    unconverted,
)
from recover.ir.nodes import Assign, Body, Expr, Function, Op, Place, Stmt, Type, Var

_QUOTE_WIDTH = 60
_UPDATES = ("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>")


def as_c(
    node: Expr | Place | Stmt | Type,
    names: Mapping[Var, str] | None = None,
    elements: Mapping[Place, str] | None = None,
) -> str:
    """One line of exact C, with values in the place of their aliases."""
    return _Printer(lambda var: (names or {}).get(var, var.name), elements).text(node)


def quoted(node: Expr | Place) -> str:
    """An expression for a message: in quotes, in the author's names, and cut if it is long."""
    text = _Quoter(_authors_name).text(node)
    return f"'{text}'" if len(text) <= _QUOTE_WIDTH else f"'{text[:_QUOTE_WIDTH]}…'"


def show(node: Function | Body) -> str:
    """A listing in the style of C. Variables that share a name are told apart, as `i` and `i'`."""
    names: dict[Var, str] = {}

    def name(var: Var) -> str:
        if var not in names:
            names[var] = var.name + "'" * sum(other.name == var.name for other in names)
        return names[var]

    printer = _Lister(name)
    if not isinstance(node, Function):
        return "\n".join(line for each in node for line in printer.lines(each))
    arguments, results = (
        ", ".join(printer.declaration(var.type, name(var)) for var in variables)
        for variables in (node.arguments, node.results)
    )
    head = f"{node.name}({arguments})" + (f" -> {results}" if results else "")
    return "\n".join(printer.block(head, node.body))


def _authors_name(var: Var) -> str:
    """The result of a call goes by the call's text."""
    if not _is_authors(var):
        return "…"
    if var.storage is ir.Storage.TEMPORARY and var.span:
        written = " ".join(var.span.text.content[var.span.start : var.span.end].split())
        if written.startswith(f"{var.name}(") and written.endswith(")"):
            return written
    return var.name


def _is_authors(var: Var) -> bool:
    """A temporary is the author's if its span shows its name, as that of an SSA value does."""
    if var.storage != ir.Storage.TEMPORARY or var.name.startswith("%"):
        return True
    return var.span is not None and var.span.text.content.startswith(var.name, var.span.start)


class _Printer(ExpressionPrinter):
    def text(self, node: Expr | Place | Stmt | Type) -> str:
        if isinstance(node, Expr):
            return self.value(node).text
        if isinstance(node, Stmt):
            return " ".join(line.strip() for line in self.lines(node))
        return self.place(node).text if isinstance(node, Place) else self.declaration(node)

    def block(self, head: str, body: Body) -> list[str]:
        inner = (f"  {line}" for each in body for line in self.lines(each))
        return [f"{head} {{".strip(), *inner, "}"]

    def lines(self, node: Stmt) -> list[str]:
        match node:
            case ir.Written((only,)):
                return self.lines(only)
            case ir.Written(body) if body and all(isinstance(each, Assign) for each in body):
                return [", ".join(map(self._simple, body)) + ";"]
            case ir.Written(body) | ir.Block(body):
                return self.block("", body)
            case ir.Region(body) | ir.Together(body):
                return self.block(type(node).__name__.lower(), body)
            case ir.Locked(lock, body):
                return self.block(f"locked({lock})", body)
            case ir.If(test, then, otherwise):
                lines = self.block(f"if ({self.text(test)})", then)
                return lines[:-1] + self.block("} else", otherwise) if otherwise else lines
            case ir.Loop():
                return [*self._marks(node), *self._loop(node)]
        return [f"{self._simple(node)};"]

    def _simple(self, node: Stmt) -> str:
        match node:
            case Assign(place, value):
                return self._assignment(place, value)
            case ir.Evaluate(value, alignment) if alignment:
                return self.call("aligned", value, build.number(alignment)).text
            case ir.Evaluate(value):
                return self.converted(self.value(value), ir.VOID).text
            case ir.Declare(var, type_):
                return self.declaration(type_, self.name(var))
            case ir.Free(var):
                return f"free({self.name(var)})"
            case ir.Assume(test):
                return self.call("assert", test).text
            case ir.Call(callee, arguments, result):
                call = self.call(callee, *arguments).text
                return f"{self.name(result)} = {call}" if result else call
            case ir.Opaque(operands=operands):
                return self.call("opaque", *operands).text
        return type(node).__name__.lower()

    def _assignment(self, place: Place, value: Expr) -> str:
        target, value = self.text(place), unconverted(value)
        if isinstance(value, Op) and value.operator in _UPDATES and value.operands[1:]:
            left, right = bare_operands(value)
            if left == build.read(place) and not may_wrap(value):
                return f"{target} {value.operator}= {self.text(right)}"
        return f"{target} = {self.text(value)}"

    def _loop(self, loop: ir.Loop) -> list[str]:
        if isinstance(loop, ir.For):
            name = self.name(loop.counter)
            first = f"{self.declaration(loop.counter.type, name)} = {self.text(loop.first)}"
            step = {1: "++", -1: "--"}.get(loop.step, f" += {loop.step}")
            return self.block(f"for ({first}; {self.text(loop.test)}; {name}{step})", loop.body)
        assert isinstance(loop, ir.While)
        head = " ".join((*map(self.text, loop.head), self.text(loop.test)))
        lines = self.block("do" if loop.tests_last else f"while ({head})", loop.body)
        if loop.step:
            lines[-1:] = self.block("} step", loop.step)
        if loop.tests_last:
            lines[-1] += f" while ({head});"
        return lines

    def _marks(self, loop: ir.Loop) -> Iterator[str]:
        if loop.unroll != 1:
            yield f"unroll({loop.unroll})"
        if mode := loop.concurrency:
            clauses = {
                "private": ", ".join(map(self.name, mode.private)),
                "lastprivate": ", ".join(map(self.name, mode.lastprivate)),
                "reduction": ", ".join(f"{sign}: {self.name(v)}" for v, sign in mode.reductions),
                "shared": ", ".join(map(self.name, mode.shared)),
                "if": mode.condition and self.text(mode.condition),
                "safelen": mode.safelen,
            }
            yield " ".join((*mode.kinds, *(f"{k}({v})" for k, v in clauses.items() if v)))


class _Lister(_Printer):
    """Keeps the IR's own operators, which C has to spell out."""

    def operation(self, value: Op) -> Code:
        if value.operator.isalpha():
            return self.call(value.operator, *value.operands)
        return self.infix(value)


class _Quoter(_Lister):
    def as_written(self, value: Expr) -> Expr:
        if value.alias and _is_authors(value.alias):
            return build.read(value.alias)
        if isinstance(value, ir.ExitValue):
            return build.read(value.counter)
        if isinstance(value, ir.Cast) and value.is_exact:
            return self.as_written(value.operand)
        return value
