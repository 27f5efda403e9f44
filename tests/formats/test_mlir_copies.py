"""Temporaries that a new order needs copies of, and the bodies that data steers, run under MLIR."""

import pytest

from benchmarks.mlir_run import run_module
from recover.api.apply import apply
from recover.api.export import export_script
from recover.api.inputs import load_kernel
from recover.api.verify import verify
from recover.codegen.mlir.writer import own_signature
from recover.support.errors import CheckFailedError

pytestmark = [pytest.mark.usefixtures("mlir_tools"), pytest.mark.usefixtures("short_read_back")]

V, M = "memref<12xf64>", "memref<12x12xf64>"
IN_C = """void sums(int n, double A[12][12], double y[12]) {
  for (int i = 0; i < n; i++) {
    double t = 0;
    for (int j = 0; j < n; j++) t += A[i][j];
    y[i] = t;
  }
}"""
CARRIED = f"""func.func @sums(%n: index, %A: {M}, %y: {V}) {{
  %zero = arith.constant 0.0 : f64
  affine.for %i = 0 to %n {{
    %t = affine.for %j = 0 to %n iter_args(%sum = %zero) -> f64 {{
      %a = affine.load %A[%i, %j] : {M}
      %more = arith.addf %sum, %a : f64
      affine.yield %more : f64
    }}
    affine.store %t, %y[%i] : {V}
  }}
  return
}}"""
AMONG_CALLS = CARRIED.replace("  return", "  call @done() : () -> ()\n  return")
AMONG_CALLS += "\nfunc.func @done() { return }"
APART = "Split([0, 2]); Split([0, 1])"
SCRIPTS = [APART, f"{APART}; Interchange([S2], 1, 3)", "Parallel([0])"]


def sums(module, source, passes=()):
    kernel = load_kernel(source if source is IN_C else CARRIED)
    signature = own_signature(kernel)
    return run_module(module, kernel, {"n": 9}, passes=passes, signature=signature)["y"]


def expected(source):
    return sums(apply(source, "\n", to="mlir").text if source is IN_C else source, source)


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("source", [IN_C, CARRIED, AMONG_CALLS], ids=["c", "carried", "stretch"])
def test_new_loops_allocate_and_free_their_copies(source, script):
    written = apply(source, script, to="mlir").text
    assert written.count("memref.alloc(") == written.count("memref.dealloc") == 1
    assert sums(written, source) == expected(source)


def test_an_order_that_needs_no_copies_gets_none():
    assert "memref.alloc(" not in apply(CARRIED, "Stripmine([0], 4)", to="mlir").text


@pytest.mark.parametrize("ops", ["upstream", "polymorphous", "recover"])
@pytest.mark.parametrize("source", [IN_C, CARRIED], ids=["c", "carried"])
def test_a_payload_comes_with_its_copies(source, ops):
    module = export_script(source, script=SCRIPTS[1], ops=ops).text
    if ops == "upstream":
        assert sums(module, source, ["--transform-interpreter"]) == expected(source)
    else:
        assert not verify(module).assumptions[1:]
        assert sums(apply(module).text, source) == expected(source)


@pytest.mark.parametrize(
    ("script", "to"),
    [(APART, "clay"), (f"knob t = 4 in [2, 4]\n{APART}; Tile([1], [t, t])", "transform")],
)
def test_an_export_that_would_lack_its_copies_is_refused(script, to):
    with pytest.raises(CheckFailedError, match="the new order needs copies of t"):
        export_script(IN_C, script=script, to=to)


LOOP = '!transform.op<"affine.for">'
SWAP = f"""func.func @swap(%n: index, %x: {V}, %y: {V}) {{
  %held = memref.alloca() {{schedule.expand = [12]}} : memref<f64>
  affine.for %k = 0 to %n {{
    %0 = affine.load %y[%k] : {V}
    affine.store %0, %held[] {{set = 0}} : memref<f64>
    %1 = affine.load %x[%k] : {V}
    affine.store %1, %y[%k] {{set = 0}} : {V}
    %2 = affine.load %held[] : memref<f64>
    affine.store %2, %x[%k] {{set = 1}} : {V}
  }} {{whole}}
  return
}}
transform.sequence failures(propagate) {{
^bb0(%all: !transform.any_op):
  %k = transform.structured.match attributes {{whole}} in %all : (!transform.any_op) -> {LOOP}
  %parts:2 = transform.validator.distribute %k : ({LOOP}) -> ({LOOP}, {LOOP})
}}"""


def test_a_buffer_that_is_tagged_is_expanded():
    payload = SWAP.partition("transform.sequence")[0]
    kernel = load_kernel(payload)
    before, after = (
        run_module(text, kernel, {"n": 9}, signature=own_signature(kernel))
        for text in (payload, apply(SWAP).text)
    )
    assert before == after


def test_a_buffer_without_the_tag_is_not():
    with pytest.raises(CheckFailedError, match="overwrites held"):
        apply(SWAP.replace("{schedule.expand = [12]}", ""))


def test_a_tag_that_cannot_be_honoured_gets_a_note():
    module = SWAP.replace("set = 1", "set = 0").replace(
        "%0 = affine.load %y[%k] : " + V, "%0 = affine.load %held[] : memref<f64>"
    )
    module = module.replace("%parts:2 = transform.validator.distribute %k", "//")
    assert "schedule.expand at line 2 is not carried out" in apply(module).notes[0]
