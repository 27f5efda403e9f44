from itertools import product

from hypothesis import given, strategies as st

from recover import Script
from recover.api.inputs import load_kernel
from recover.codegen.loops import magnitudes
from recover.codegen.loops.generated import generate
from recover.codegen.loops.nodes import For, If
from recover.poly.piecewise import Choice
from recover.poly.row import Row

SOURCE = load_kernel("""
    S0(i): [0 i 0] : 0 <= i < N
    S1(i, j): [0 i 1 j 0] : 0 <= i < N and i <= j < N and (j mod 2 = 0 or i = 1)
    S2(i, j): [1 -i 0 j 0] : -2 <= i < N and 0 <= 2*j <= N
""").schedule

STEPS = [
    "Reverse([S1], 3)", "Grain([S0, S1], 1, 3)", "Shift([S2], 1, 2, [1])", "Skew([S2], 1, 3, -2)",
    "Interchange([S1], 1, 3)", "Stripmine([0], 3)", "Reshape([S2], 3, 0, 5)",
]  # fmt: skip


def interpret(nodes, sizes, counters):
    def value(v):
        if isinstance(v, Row):
            return v.evaluate(counters, sizes)
        if isinstance(v, Choice):
            return value(v.left if v.condition.contains(counters, sizes) else v.right)
        return (min if v.is_min else max)(value(v.left), value(v.right))

    for node in nodes:
        if isinstance(node, For):
            assert all(s.beta[: node.level + 1] == node.path for s in node.statements)
            for counter in range(value(node.lower), value(node.upper) + 1, node.step):
                yield from interpret(node.body, sizes, counters | {node.level: counter})
        elif isinstance(node, If):
            branch = node.body if node.condition.contains(counters, sizes) else node.otherwise
            yield from interpret(branch, sizes, counters)
        else:
            yield node.statement, tuple(map(value, node.iterators)), counters


@given(
    st.lists(st.sampled_from(STEPS), max_size=4, unique=True),
    st.booleans(),
    st.integers(0, 7),
)
def test_the_loops_run_every_instance_in_order(steps, fused, size):
    schedule = Script.parse(";".join(steps + ["Fuse([0])"] * fused)).apply(SOURCE)
    sizes = {"N": size}
    expected = sorted(
        ([row.evaluate(point, sizes) for row in s.vector], s.name, point)
        for s in schedule
        for point in product(range(-2, 8), repeat=len(s.iterators))
        if s.instances.contains(point, sizes)
    )
    nodes = generate(schedule)
    ran = list(interpret(nodes, sizes, {}))
    assert [(s.name, point) for s, point, _ in ran] == [entry[1:] for entry in expected]
    peak = magnitudes.peak(nodes, {"N": (size, size)})
    for s, point, counters in ran:
        assert all(s.alpha[k].evaluate(point, sizes) == v for k, v in counters.items())
        assert all(abs(v) <= peak for v in (*point, *counters.values()))
