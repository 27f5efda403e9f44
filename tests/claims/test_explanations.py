"""Tuned code gets the script that its author would write, and no script claims too much."""

import json

import pytest

import recover

pytestmark = pytest.mark.usefixtures("cc")

HEAD = "void f(int m, int n, int k, float A[m][k], float B[k][n], float C[m][n])"
LANES = "\n#pragma omp simd\n"
REASSOCIATE = recover.ReadOptions(reassociate=True)


def loop(counter, end, start=0, step=1):
    return f"for (int {counter} = {start}; {counter} < {end}; {counter} += {step}) "


def update(i="i", j="j", p="p", to=None):
    return f"{to or f'C[{i}][{j}]'} += A[{i}][{p}] * B[{p}][{j}];"


def function(body):
    return f"{HEAD} {{\n{body}\n}}\n"


I, J, P = loop("i", "m"), loop("j", "n"), loop("p", "k")  # noqa: E741
PRODUCT = I + J + P + update()
STRIPS = loop("jj", "n - 7", step=8)
LAST_COLUMNS = loop("j", "n", "n - n % 8")
TAIL = (
    f"{I} {{ {STRIPS} {P} {loop('j', 'jj + 8', 'jj')} {update()} {LAST_COLUMNS} {P} {update()} }}"
)
BLOCK = loop("r", 4) + loop("s", 8)
REGISTERS = f"""{loop("i", "m - 3", step=4)} {STRIPS} {{ float t[4][8];
  {BLOCK} t[r][s] = C[i + r][jj + s];
  {P} {loop("r", 4)} {{ {LANES} {loop("s", 8)} {update("i + r", "jj + s", to="t[r][s]")} }}
  {BLOCK} C[i + r][jj + s] = t[r][s]; }}
{loop("i", "m - m % 4")} {LAST_COLUMNS} {P} {update()}
{loop("i", "m", "m - m % 4")} {J} {P} {update()}"""
JAMMED = ["Stripmine([0], 4)", "Interchange([S1], 3, 7)", "Unroll([0, 0, 0, 0], 4)"]


def jam(rows, start=0, end="m"):
    copies = " ".join(update(f"i + {r}") for r in rows)
    main = f"for (; i + 4 <= {end}; i += 4) {P} {J} {{ {copies} }}"
    return f"{{ int i = {start}; {main} for (; i < {end}; i++) {P} {J} {update()} }}"


def explained(source, target, **arguments):
    """The diff, once its script is seen to be legal by itself."""
    found = recover.diff(function(source), function(target), **arguments)
    options = arguments.get("options", recover.ReadOptions())
    assert found.legal
    assert recover.verify(function(source), script=found.script, options=options).proved
    assert (found.shortfall in found.notes) == (found.fit in ("remainders", "nearest"))
    return found


def steps(found):
    return [str(step) for step in found.script]


def said(found):
    return [change for nest in found.summary for change in nest.changes]


def test_a_tail_in_another_order_makes_no_piece_and_the_script_says_so(run, files):
    paths = files(source_c=function(PRODUCT), target_c=function(TAIL))
    result = json.loads(run("diff", *paths, "--format", "json").out)
    assert result["script"] == ["Stripmine([0, 0], 8)", "Interchange([S1], 5, 7)"]
    assert (result["fit"], result["same_order"]) == ("remainders", False)
    assert result["shortfall"] in result["notes"]
    assert "2 steps for the main loops" in run("diff", *paths).out


def test_exact_gives_the_tail_too():
    found = explained(PRODUCT, TAIL, exact=True)
    assert (found.fit, found.script[0].kind) == ("exact", "IndexSetSplit")


def test_a_register_tile_with_edges():
    found = explained(PRODUCT, REGISTERS)
    assert steps(found)[:3] == [
        "Tile([0], [4, 8])",
        "Interchange([S1], 5, 7)",
        "Interchange([S1], 5, 9)",
    ]
    assert said(found) == ["4×8 register tile", "j vectorized by 8"]


@pytest.mark.parametrize("rows", [(0, 1, 2, 3), (1, 3, 2, 0)])
def test_unroll_and_jam_with_a_remainder_whatever_the_order_of_its_copies(rows):
    found = explained(PRODUCT, jam(rows))
    assert (steps(found), found.fit) == (JAMMED, "remainders")
    assert "i unrolled and jammed by 4" in said(found)


def test_a_jam_within_a_tile_keeps_the_order_of_its_stores():
    rows = jam(range(4), "ii", "end")
    found = explained(
        PRODUCT, f"{loop('ii', 'm', step=32)} {{ int end = ii + 32 < m ? ii + 32 : m; {rows} }}"
    )
    assert (found.fit, found.script[0].kind) == ("exact", "IndexSetSplit")
    assert "i unrolled and jammed by 4" in said(found)


def test_halves_in_two_orders_are_no_remainders():
    target = loop("i", "m / 2") + P + J + update() + J + loop("i", "m", "m / 2") + P + update()
    found = explained(PRODUCT, target)
    assert (found.fit, found.script[0].kind) == ("exact", "IndexSetSplit")


def test_a_main_copy_whose_order_is_illegal_for_the_border_keeps_its_pieces():
    cell = "C[i][j] = j == 0 ? C[i - 1][n - 1] : 1;"
    source = loop("i", "m", 1) + J + cell
    first_column = loop("i", "m", 1) + loop("j", "(n > 0)") + cell
    target = loop("j", "n", 1) + loop("i", "m", 1) + cell + first_column
    found = explained(source, target)
    assert (found.fit, found.script[0].kind) == ("exact", "IndexSetSplit")


def test_an_unrolled_loop_of_tiles_is_one_mark():
    tiles = " ".join(loop("q", 4) + update(p=f"p + {4 * u} + q") for u in range(3))
    source = I + J + loop("p", 48) + update()
    found = explained(source, f"{I} {J} {loop('p', 48, step=12)} {{ {tiles} }}")
    assert (steps(found), found.fit) == (
        ["Stripmine([0, 0, 0], 4)", "Unroll([0, 0, 0], 3)"],
        "exact",
    )


def test_terms_that_are_written_out_are_an_unrolled_loop():
    terms = " + ".join(f"A[i][{p}] * B[{p}][j]" for p in range(3))
    found = explained(I + J + loop("p", 3) + update(), f"{I} {J} C[i][j] = C[i][j] + {terms};")
    assert steps(found) == ["Unroll([0, 0, 0], 3)"]


def test_accumulators_are_counted():
    pair = f"{update(to='a')} {update(p='p + 1', to='b')}"
    target = f"""{I} {J} {{ float a = C[i][j], b = 0; int p = 0;
      for (; p + 1 < k; p += 2) {{ {pair} }} if (p < k) {update(to="a")} C[i][j] = a + b; }}"""
    found = explained(PRODUCT, target, options=REASSOCIATE)
    assert steps(found) == ["Unroll([0, 0, 0], 2)"]
    assert "sum regrouped into 2 for C" in said(found)


def test_a_panel_is_packed():
    target = (
        f"{J} {{ float panel[k]; {P} panel[p] = B[p][j]; {I} {P} C[i][j] += A[i][p] * panel[p]; }}"
    )
    found = explained(PRODUCT, f"if (k < 1) return; {target}")
    assert steps(found) == ["Interchange([S1], 1, 3)", "Pack([0], B)"]
    assert "packed B" in said(found)


@pytest.mark.parametrize(
    ("test", "fallback"),
    [("m >= 64", PRODUCT), ("n % 8 == 0", J + I + P + update())],
    ids=["versioned", "two orders"],
)
def test_the_summary_names_the_branch_of_a_dispatch(test, fallback):
    found = explained(PRODUCT, f"if ({test}) {jam(range(4))} else {fallback}")
    assert (steps(found), found.branch) == (JAMMED, test)
    assert f"this is the branch where {test}" in said(found)


def test_coalesced_loops():
    source = loop("i", 6) + loop("j", 5) + "C[i][j] = 1;"
    assert "loops i,j coalesced" in said(explained(source, loop("t", 30) + "C[t / 5][t % 5] = 1;"))


def test_without_a_script_diff_and_report_tell_why_and_export_refuses(run, files):
    source = "for (int j = n - 1; j > 0; j--) C[0][j] += C[0][j - 1];"
    copied = f"if (n < 1) return; float t[n]; {J} t[j] = C[0][j];"
    target = f"{copied} {loop('j', 'n', 1)} C[0][j] += t[j - 1];"
    paths = files(source_c=function(source), target_c=function(target))
    compared = run("diff", *paths, "--format", "json")
    result = json.loads(compared.out)
    assert (compared.status, result["script"], result["fit"]) == (0, None, "none")
    assert (result["proved"], result["verified"]) == (True, False)
    assert "overwrite" in result["shortfall"]
    assert {"-j reversed", "packed C"} <= {*result["summary"][0]["changes"]}
    assert run("diff", *paths, "--exit-code").status == 1
    assert run("export", *paths, "--to", "clay").status == 2
    [entry] = json.loads(run("report", *paths, "--format", "json").out)["pairs"]
    assert (entry["legality"], entry["summary"]) == ("legal", result["summary"])


def test_verify_looks_for_no_script(monkeypatch):
    monkeypatch.setattr("recover.equivalence.proposal.Proposal.ordered", pytest.fail)
    assert recover.verify(function(PRODUCT), function(REGISTERS)).proved


def test_a_reordered_sum_of_integers_says_which_flag_its_script_takes():
    def total(loops):
        return f"void f(int m, int n, unsigned A[m][n], unsigned s[1]) {{ {loops} }}"

    source = total(I + J + "s[0] += A[i][j];")
    swapped = recover.diff(source, total(J + I + "s[0] += A[i][j];"))
    assert "takes --reassociate" in swapped.notes[-1]
    in_parts = total(f"{J} {{ unsigned t = 0; {I} t += A[i][j]; s[0] += t; }}")
    assert "only with --reassociate" in recover.diff(source, in_parts).shortfall
    assert recover.diff(source, in_parts, options=REASSOCIATE).script == swapped.script
