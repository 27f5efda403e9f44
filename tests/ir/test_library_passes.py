"""Calls of the C library and swaps of pointers leave the same as the arrays and loops for them."""

from dataclasses import replace

import pytest

from recover.ir import walk
from recover.ir.nodes import Call, Region
from recover.ir.passes.inline import inlined, without_regions
from recover.ir.passes.library.lowering import lowered as without_library
from recover.ir.passes.rotation import rotations
from tests.ir.functions import HEADERS, function, interpreted, lowered, visible

pytestmark = pytest.mark.usefixtures("cc")

BODIES = {
    "bytes of integers": """
        memset(I, 0x81, n * sizeof *I); memset(H + 1, 300, 2 * m); memset(C, n - 9, m);
        memset(U, -1, sizeof(unsigned[3])); memset(L, 128, 16); memset(B, 256, n);""",
    "rows": "memset(&A[1][0], 1, m * sizeof A[0]); memcpy(U, A + 1, 2 * sizeof *A);",
    "products": """
        size_t bytes = (n << 2) * m; memcpy(I + 100, I, bytes); memset(F, 0, 3 * bytes + 8);
        for (int i = 0; i < m; i++) D[3 * i * n] = 1;
        memset(D + 1, 0, 24UL * m * n);""",
    "overlaps": "memmove(D + m, D + n, 9 * sizeof *D); memmove(A[1], A[0], n * sizeof *A);",
    "a count that is overwritten": "I[1] = n; int *p = memset(I, 0, 4 * I[1]); p[2] += 5;",
    "buffers": """
        double *t = calloc(n * m, 8); void *u;
        if (posix_memalign(&u, 16, 4 * n) != 0 || !t) abort();
        memcpy(u, F, n * sizeof *F); memcpy(F + 3, u, n * sizeof *F);
        memcpy(D, t, 8 * m * n); free(t); free(u);""",
    "turns": """
        double *a = D, *b = D + 1, *c = D + 2;
        for (int i = 0; i < n; i++) {
          *a += *b; if (i == m) continue;
          double *was = a; a = b; b = c; c = was;
          *c *= 3;
        }
        D[9] = *a - *c;""",
}


@pytest.mark.parametrize("name", BODIES)
def test_the_interpreter_cannot_tell_the_lowered_function_from_the_original(name):
    module, whole = lowered(HEADERS + function(BODIES[name]))
    region = replace(whole, body=(Region(without_regions(whole.body)),))
    new, _, _ = without_library(module, inlined(module, region), for_target=False)
    assert not any(isinstance(node, Call) for node in walk.statements(new.body))
    assert not [*rotations(new.body)]
    for sizes in (1, 1), (5, 2), (4, 7):
        before, after = (interpreted(module, each, *sizes) for each in (whole, new))
        assert (before.halt, before.unset, after.halt, after.unset) == (None,) * 4
        assert visible(before) == visible(after)
