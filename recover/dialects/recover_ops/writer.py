"""A script as a module of these ops."""

from collections.abc import Sequence

from recover.codegen.mlir.emitter import Emitter, comment
from recover.codegen.mlir.writer import write_payload
from recover.dialects.recover_ops.ops import START, VERSION, attributes_of, op_name, spelled
from recover.frontends.mlir.vocabulary import STATEMENT_TAG
from recover.poly.normal_form import normal_form
from recover.poly.scop.kernel import Kernel
from recover.support.errors import InputError
from recover.transform.script import Script

_PREFACE = (
    "Check it:  recover export --to irdl -o recover.irdl.mlir",
    "           mlir-opt --irdl-file=recover.irdl.mlir FILE",
    "Run it:    recover apply FILE",
)


def export(kernel: Kernel, script: Script, preamble: Sequence[str] = ()) -> str:
    """One module: the payload if the kernel has bodies, and the sequence, `preamble` first."""
    source = kernel.schedule
    if normal_form(source) != source:
        raise InputError("a module starts from a schedule in normal form, and this one is not")
    out = Emitter()
    out.line(comment(f"{kernel.name or 'A script'}, in the ops of the recover dialect."))
    for line in _PREFACE:
        out.line(comment(line))
    if not kernel.has_bodies:
        out.line(
            comment("There is no payload, for want of statement bodies. It is expected to have")
        )
        out.line(comment("the schedule under `source`, and these tags on its stores:"))
        for name in dict.fromkeys(statement.whole for statement in source):
            out.line(comment(f"  {spelled({STATEMENT_TAG: name})}"))
    out.line("!op = !transform.any_op")
    with out.block("module attributes {transform.with_named_sequence} {"):
        if kernel.has_bodies:
            write_payload(out, kernel, source)
        head = "transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {"
        with out.block(head):
            for line in preamble:
                out.line(line)
            start = {"version": VERSION, "source": str(source), "parameters": script.parameters}
            out.line(f'%0 = "{START}"(%root) {spelled(start)} : (!op) -> !op')
            for k, (step, before) in enumerate(zip(script, script.trace(source), strict=False)):
                out.line(comment(f"{k + 1}. {step}: {step.describe(before)}"))
                op = f'"{op_name(type(step))}"(%{k}) {spelled(attributes_of(step))}'
                out.line(f"%{k + 1} = {op} : (!op) -> !op")
            out.line("transform.yield")
    return out.text()
