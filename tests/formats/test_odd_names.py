"""A program's names may be recover's keywords, or isl's, or have signs that isl does not take."""

import pytest

from recover.api import notations
from recover.api.inputs import load_kernel, read
from recover.api.verify import verify
from recover.poly.workspace import isl_name, model_name
from recover.support.errors import InputError
from recover.transform.script import Script

KEYWORDS = ["mod", "and", "or", "not", "true", "false", "floor", "ceild", "min", "exists", "NaN"]
NAMES = [*KEYWORDS, "MOD", "mod_", "implies", "parameters", "a$b", "$n", "größe", "σ", "_u_1"]


def schedule(size, counter):
    return read(
        f"parameters: {size}\n"
        f"S1({counter}, j): [0 {counter} 0 floor(j/4) 0 j+{size} 0] :"
        f" 0 <= {counter} < {size} and {counter} <= j <= 2*{size}\n"
        f"S2({counter}): [1 {counter} 0] : {counter} = {size} or 0 <= {counter} <= 1"
    )


@pytest.mark.parametrize("notation", ["text", "isl", "isl-tree", "jscop", "openscop"])
@pytest.mark.parametrize("name", NAMES)
def test_what_is_written_reads_back(name, notation):
    for size, counter in ((name, "i"), ("n", name)):
        kernel = load_kernel(schedule(size, counter))
        back = read(notations.write(kernel, kernel.schedule, notation))
        assert (back.parameters, back["S1"].iterators[-2]) == ((size,), counter)
        assert notation != "text" or back == kernel.schedule


@pytest.mark.parametrize("notation", ["text", "isl", "isl-tree", "jscop", "openscop", "mlir"])
@pytest.mark.parametrize("name", ["mod", "true", "a$b"])
def test_a_program_with_such_a_size_gets_its_verdict(name, notation, cc, request):
    if notation == "mlir":
        request.getfixturevalue("mlir_tools")
    source = f"void f(int {name}, float *v) {{ for (int k = 0; k < {name}; k++) v[k + 1] = v[k]; }}"
    kernel = load_kernel(source)
    for script, is_legal in (("Reverse([S1], 1)", False), ("Stripmine([0], 2)", True)):
        target = notations.write(kernel, Script.parse(script).apply(kernel.schedule), notation)
        assert verify(source, target).legal is is_legal


def test_names_for_isl_stay_apart():
    names = [*NAMES, "_u_a_24_b", "a_24_b", "mod__"]
    assert [model_name(isl_name(name)) for name in names] == names
    assert all(isl_name(name).isascii() and isl_name(name).isidentifier() for name in names)


def test_keywords_that_are_not_declared_keep_their_meaning():
    assert read("S(i): [i mod 2, i] : true and not i < 0") == read("S(i): [i % 2, i] : i >= 0")


def test_an_empty_domain_is_not_taken_for_a_size():
    assert not read("parameters: false\nS(i): [i] : false\nT(i): [i] : i < false")["S"].domain.parts


def test_a_foreign_letter_must_be_declared():
    with pytest.raises(InputError, match="αi cannot be the name of a variable"):
        read("S(i): [0 αi 0]")
