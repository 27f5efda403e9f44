"""Targets with OpenMP's sections or with reductions over array sections, whose truth is known."""

from tests.claims.verdict_cases import Case, edit

HEAD = "unsigned both(int len, unsigned *up, unsigned *down) {\nint p; unsigned sum = 5;\n"
UP = "for (p = 0; p < len; p++) up[p] += p;"
DOWN = "for (p = 0; p < len; p++) down[p] -= p;"
FOLLOWING = edit(DOWN, "-= p", "-= up[p]")
SUMS = "for (p = 0; p < len; p++) sum += up[p];", "for (p = 0; p < len; p++) sum += down[p];"
SECTION = "\n#pragma omp section\n"


def pair(source, target):
    return Case(*(f"{HEAD}{body}\nreturn sum;\n}}" for body in (source, target)))


def apart(clauses, *parts, opening=SECTION):
    block = f"{{{opening}{SECTION.join(parts)}\n}}"
    return pair("\n".join(parts), f"#pragma omp parallel sections {clauses}\n{block}")


def in_team(clauses, first, second):
    """Two constructs, of one section each."""
    shared = f"#pragma omp sections {clauses}\n{{ {first} }}\n#pragma omp sections\n{{ {second} }}"
    return pair(first + second, f"#pragma omp parallel private(p)\n{{\n{shared}\n}}")


SPREAD = "for (p = 0; p < len; p++) for (int q = 0; q <= p; q++) up[q] += down[p];"
COUNTING = "for (p = 0; p < len; p++) { unsigned bin = down[p] % 16; up[bin]++; }"


def reduced(section, loops=SPREAD, operator="+"):
    return pair(loops, f"#pragma omp parallel for reduction({operator} : {section})\n{loops}")


def of_reals(case):
    return Case(*(text.replace("unsigned *", "float *") for text in (case.source, case.target)))


IN_PARALLEL = "\n#pragma omp parallel for\n"
IN_LANES = edit(SPREAD, "for (int q", "\n#pragma omp simd\nfor (int q")
ALL_TO_ONE = edit(SPREAD, "up[q] += down[p]", "up[p] += down[q]")
BESIDE = "for (p = 0; p < len; p++) { up[len] += down[p]; same[p] = 1; }"
ONE_EACH = of_reals(reduced("up[:len]", ALL_TO_ONE))
TOO_FEW = reduced("up[:15]", COUNTING)
MASKED = "for (p = 0; p < len; p++) up[down[p] & 15]++;"
FLAT = edit(SPREAD, "up[q]", "up[p * len + q]")
ROWS = "unsigned rows[2][4] = {{0}};{}for (p = 0; p < len; p++) rows[1][p % 4] += down[p];"


def in_rows(section):
    pragmas = "", f"\n#pragma omp parallel for reduction(+ : {section})\n"
    return pair(*(ROWS.format(pragma) + " sum = rows[1][3];" for pragma in pragmas))


RIGHT = {
    "an array section for a masked subscript": reduced("up[:16]", MASKED),
    "an array section that is one row": in_rows("rows[1:1][:4]"),
    "an array section": reduced("up[:len]"),
    "an array section for a histogram": reduced("up[0:16]", COUNTING),
    "an array section around lanes": reduced("up[:len]", IN_LANES),
    "sections with a private counter": apart("private(p) num_threads(2)", UP, DOWN),
    "a first section with no pragma": apart("private(p)", UP + UP, DOWN, opening="\n"),
    "a size that sections copy": apart("private(p) firstprivate(len)", UP, DOWN),
    "a reduction over sections": apart("private(p) reduction(+ : sum)", *SUMS),
    "sections that a barrier parts": in_team("", UP, FOLLOWING),
    "sections that need no barrier": in_team("nowait", UP, DOWN),
}
UNDEFINED = {
    "an array section that is too short": reduced("up[:len - 1]"),
    "an array section that is shorter than a mask": reduced("up[:15]", MASKED),
    "an array section that is one row of a flat array": reduced("up[:len]", FLAT),
    "an array section that is part of a row": in_rows("rows[1:1][:3]"),
    "an array section that starts too late": reduced("up[1:len]"),
    "an array section that leaves out a declared element": Case(
        *(
            edit(text, "unsigned *up", "unsigned up[16]")
            for text in (TOO_FEW.source, TOO_FEW.target)
        )
    ),
    "an array section that outer threads share": pair(
        SPREAD, IN_PARALLEL + edit(IN_LANES, "simd", "simd reduction(+ : up[:len])")
    ),
    "a section of the other array": reduced(
        "up[:len]", edit(SPREAD, "up[q] += down[p];", "{ up[q] += 1; down[q] += 1; }")
    ),
    "a counter that sections share": apart("", UP, DOWN),
    "a section that reads what another writes": apart("private(p)", UP, FOLLOWING),
    "sections that need their barrier": in_team("nowait", UP, FOLLOWING),
    "a sum that sections share": apart("private(p)", *SUMS),
    "a private sum": apart("private(p, sum)", *SUMS),
    "a sum that one section copies": apart("private(p) firstprivate(sum)", SUMS[0], DOWN),
}
UNPROVED = {
    "an array section whose copy inner threads share": pair(
        ALL_TO_ONE,
        "#pragma omp parallel for reduction(+ : up[:len])\n"
        + edit(ALL_TO_ONE, "for (int q", f"{IN_PARALLEL}for (int q"),
    ),
    "an array section whose original is stored to": pair(
        edit(BESIDE, "same", "up"),
        f"unsigned *same = up;\n#pragma omp parallel for reduction(+ : up[:len + 1])\n{BESIDE}",
    ),
    "an array section that is read": reduced("up[:len]", edit(SPREAD, "down[p]", "up[p]")),
    "an array section with another operator": reduced("up[:len]", operator="*"),
    "an array section that regroups reals with no conflict": ONE_EACH,
    "a reduction that a section reads": apart(
        "private(p) reduction(+ : sum)", edit(UP, "+= p", "+= sum"), SUMS[1]
    ),
    "a reduction with another operator": apart("private(p) reduction(* : sum)", *SUMS),
}
REGROUPED = {"an array section of reals": of_reals(reduced("up[:len]"))}
