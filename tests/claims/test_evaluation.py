"""Evaluating a model gives, bit for bit, what the compiled file gives."""

import itertools
import random

import pytest

from recover.api.inputs import load_kernel
from recover.equivalence.evaluation.arithmetic import NoValueError
from recover.equivalence.evaluation.instances import Budget, Instances, TooMuchWorkError
from recover.equivalence.evaluation.machine import Machine, Program
from recover.equivalence.evaluation.memory import LARGE, SIGNED, TIED, Start, Variables
from recover.equivalence.evaluation.terms import Tracer, are_equal
from recover.poly.domain import Constraint, Domain
from recover.poly.flat import FlatSchedule, FlatStatement, Piece
from recover.poly.row import Row
from tests.claims.random_programs import random_program

SIZE = 9
TYPES = {
    "D": "double", "F": "float", "I": "int", "U": "unsigned", "L": "long", "H": "short",
    "C": "unsigned char", "B": "_Bool",
}  # fmt: skip
HEAD = f"void f(int n, {', '.join(f'{type_} {name}[n]' for name, type_ in TYPES.items())})"


def looped(body):
    headers = "#include <math.h>\n#include <stdlib.h>\n"
    return f"{headers}{HEAD} {{ for (int i = 0; i < n; i++) {{ {body} }} }}"


def evaluated(source, sizes, data=SIGNED, kind=Machine):
    kernel = load_kernel(source)
    arrays = {array.name: array for array in kernel.arrays}
    sizes = {name: sizes[name] for name in kernel.parameters}
    start = Start(Variables(arrays, frozenset(arrays), frozenset(arrays)), sizes, data)
    program = Program(FlatSchedule.of(kernel.schedule), kernel.computations, start.variables)
    machine = kind(program, start)
    machine.run(program.instances(sizes, Budget(10**7))[0])
    return start, machine.memory


@pytest.mark.parametrize(
    ("body", "data"),
    [
        ("F[i] = F[i] * 0.1f + F[n - 1 - i] / 3; D[i] += F[i] * 0.1 - (float)D[i];", SIGNED),
        ("I[i] = I[i] / 7 + I[i] % 7 + (I[i] >> 2) - ~I[i]; L[i] = labs(L[i]) << 20;", SIGNED),
        ("U[i] = U[i] * 2654435761u - i; I[i] = (I[i] < U[i]) + (U[i] >> 9 ^ 77 | 3);", LARGE),
        ("H[i] += 30000; C[i] = C[i] * 3 + H[i]; B[i] = H[i] & 4; I[i] = -C[i];", LARGE),
        ("I[i] = D[i]; F[i] = L[i] * 0 + (1L << 60) + (1L << 36) + i % 2; D[i] = U[i];", LARGE),
        ("D[i] = sqrt(D[i]); F[i] = expf(F[i]) + powf(F[i], 0.5f); I[i] = D[i] != D[i];", SIGNED),
        ("D[i] = D[i] / F[i]; F[i] = fmaxf(F[i] / F[i], -1) * 1e38f * 9; I[i] = !D[i];", TIED),
        ("if (D[i] > 0 && I[i]++ > 3) F[i] = 1; else if (D[i] < -1 || H[i]--) L[i] = 2;", SIGNED),
        ("D[I[i]] += F[C[i] + i % 4]; L[i] = I[i] ? H[i] / I[i] : (U[i] = 5);", TIED),
        ("for (int j = n - 1; j > i; j -= 3) if ((i + j) % 2) D[j] = D[j] / 3 - D[i] * j;", SIGNED),
    ],
)
def test_each_type_has_the_arithmetic_of_c(printed, body, data):
    start, memory = evaluated(source := looped(body), {"n": SIZE}, data)
    traced = evaluated(source, {"n": SIZE}, data, Tracer)[1]
    lines = []
    for name, type_ in TYPES.items():
        values = [start.value(name, (k,)) if name in memory else 0 for k in range(SIZE)]
        lines.append(f"{type_} {name}[] = {{{', '.join(map(repr, values))}}};")
    lines.append(f"f({SIZE}, {', '.join(TYPES)});")
    lines += (f'for (int k = 0; k < {SIZE}; k++) printf("%a ", (double){n}[k]);' for n in memory)
    main = f"#include <stdio.h>\nint main(void) {{ {' '.join(lines)} }}"
    expected = printed(f"{source}\n{main}", "-ffp-contract=off").split()
    for (name, k), word in zip(itertools.product(memory, range(SIZE)), expected, strict=True):
        assert are_equal(memory[name][k,], float.fromhex(word)), (name, k)
        assert are_equal(traced[name][k,].value, float.fromhex(word)), (name, k)


@pytest.mark.parametrize("seed", range(8))
def test_random_loops_run_in_the_order_of_c(printed, seed):
    source = random_program(random.Random(seed)).partition("\nint printf")[0]
    source = source.replace("unsigned t = 5;", "unsigned t;")
    if "t = t * 3" in source and "t = 3;" not in source:
        source = source.replace("#pragma scop", "#pragma scop\nt = 5;")
    start, memory = evaluated(source, {"n": 6, "m": 5})
    touched = [(name, at) for name in "ABCW" for at in memory.get(name, ())]
    elements = [name + "".join(f"[{k}]" for k in at) for name, at in touched]
    main = [
        "#include <stdio.h>\nunsigned A[16][16], B[16][16], C[16][16], W[16];\nint main(void) {",
        *(f"{e} = {start.value(*cell)}u;" for e, cell in zip(elements, touched, strict=True)),
        "f(6, 5, A, B, C, W);",
        *(f'printf("%u ", {element});' for element in elements),
        "}",
    ]
    assert touched
    assert printed("\n".join([source, *main])).split() == [str(memory[n][at]) for n, at in touched]


@pytest.mark.parametrize(
    "body",
    [
        "I[i] = (I[i] | 1024) * 2000000000;",
        "I[i] /= I[i] - I[i];",
        "U[i] <<= 32 + C[i];",
        "I[i] = D[i] * 1e30;",
        "D[i] = D[i] * 0.1L;",
    ],
)
def test_what_c_leaves_open_has_no_value(body):
    with pytest.raises(NoValueError):
        evaluated(looped(body), {"n": SIZE})


def triangle():
    """`0 <= j <= i and j + i < n`, in which nothing bounds `i` by itself."""
    i, j, n = map(Row.atom, (0, 1, "n"))
    domain = Domain.of(*map(Constraint, (j, i - j, n - i - j - 1)))
    statement = FlatStatement("S", ("i", "j"), (Piece((-j, i)),), domain)
    return Instances(FlatSchedule(("n",), (statement,)), [1])


def test_a_bound_that_only_inner_loops_show_is_found():
    instances, _ = triangle().at({"n": 4}, Budget(1000))
    assert [point for *_, point in instances] == [(1, 1), (2, 1), (0, 0), (1, 0), (2, 0), (3, 0)]


def test_the_work_is_bounded_before_it_is_done():
    with pytest.raises(TooMuchWorkError):
        triangle().at({"n": 10**12}, Budget(1000))
