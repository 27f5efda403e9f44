"""What the compiler that `CC` names takes C to mean is what recover takes it to mean."""

import pytest

import recover

WIDEN = """void widen(int count, const char *restrict bytes, long *restrict words) {{
  for (int k = 0; k < count; k++) words[k] = 3 * {}bytes[k];
}}
"""
SCAN = """void scan(int count, float *sums) {{
{}
  for (int k = 1; k < count; k++) sums[k] += sums[k - 1];
}}
"""


@pytest.mark.parametrize(
    ("sign", "other", "extension"),
    [("signed", "unsigned", "extsi"), ("unsigned", "signed", "extui")],
)
def test_char_has_the_compilers_sign(run, files, cc, monkeypatch, sign, other, extension):
    monkeypatch.setenv("CC", f"{cc} -f{sign}-char")
    casts = {"plain_c": "", "same_c": f"({sign} char)", "other_c": f"({other} char)"}
    plain, same, different = files(**{name: WIDEN.format(cast) for name, cast in casts.items()})
    assert [run("verify", plain, target).status for target in (same, different)] == [0, 1]
    module = recover.apply(plain, "Stripmine([0], 4)", to="mlir").text
    assert [f"arith.{extension}"] == [
        line.split()[2] for line in module.splitlines() if ": i8 to " in line
    ]


def test_openmp_has_the_compilers_version(run, files, mlir_tools, monkeypatch):
    monkeypatch.setenv("CC", mlir_tools["clang"])
    macro = '#if _OPENMP > 201600\n#define SPREAD _Pragma("omp parallel for")\n#else\n'
    code = f"{macro}#define SPREAD\n#endif\n{SCAN.format('SPREAD')}"
    serial, racing = files(serial_c=SCAN.format(""), racing_c=code)
    assert run("verify", serial, racing).status == 1
    assert "an #if hides this pragma" in run("apply", racing, "Stripmine([0], 4)").err
