"""Errors that point at the nodes of the IR."""

from collections.abc import Iterator
from contextlib import contextmanager

from recover.ir.nodes import Expr, Stmt
from recover.support.errors import InputError, RecoverError


def refusal(cause: str, *nodes: Expr | Stmt | None) -> InputError:
    """An error at the first of the nodes that has a place. `blaming` may yet give it one."""
    span = next((node.span for node in nodes if node and node.span), None)
    return InputError(cause, span.locate() if span else None)


@contextmanager
def blaming(node: Stmt) -> Iterator[None]:
    """Give the node's place to any error raised within that has none."""
    try:
        yield
    except RecoverError as error:
        if error.location is not None or node.span is None:
            raise
        raise type(error)(error.cause, node.span.locate()) from None
