"""Targets with tiles whose size is an argument, whose truth is known."""

from tests.claims.verdict_cases import Case, edit

MIN = "#define MIN(a, b) ((a) < (b) ? (a) : (b))\n"
HEAD = "void walk(int h, int w, int ty, int tx, float *out, const float *in)"
COPY = "out[y * w + x] += in[x * h + y];"
SMEAR = "if (y > 0 && x > 0) out[y * w + x] += out[(y - 1) * w + x - 1];"
SLANT = "if (y > 0 && x < w - 1) out[y * w + x] += out[(y - 1) * w + x + 1];"
TOTAL = "out[0] += in[y * w + x];"
THROUGH = "{ held = in[x * h + y]; out[y * w + x] += held * held; }"
ROWS = "for (int y = 0; y < h; y++)\n"
PLAIN = ROWS + "for (int x = 0; x < w; x++)\n"
TILES = """for (int top = 0; top < h; top += ty)
for (int left = 0; left < w; left += tx)
for (int y = top; y < MIN(top + ty, h); y++)
for (int x = left; x < left + tx && x < w; x++)
"""
COUNTED = """for (int b = 0; b < (w + tx - 1) / tx; b++)
for (int y = 0; y < h; y++)
for (int x = b * tx; x < MIN((b + 1) * tx, w); x++)
"""
CHUNKS = """const int share = (h + ty - 1) / ty;
#pragma omp parallel for
for (int b = 0; b < ty; b++)
for (int y = b * share; y < MIN(b * share + share, h); y++)
for (int x = 0; x < w; x++)
"""
TWO_LEVELS = """for (int far = 0; far < w; far += ty)
for (int left = far; left < MIN(far + ty, w); left += tx)
for (int y = 0; y < h; y++)
for (int x = left; x < MIN(left + tx, MIN(far + ty, w)); x++)
"""
BLOCK = """static void block(int rows, int columns, int h, int w, float *out, const float *in) {
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < columns; x++) out[y * w + x] += in[x * h + y];
}
"""
BLOCKS = """for (int top = 0; top < h; top += ty)
for (int left = 0; left < w; left += tx)
block(MIN(ty, h - top), MIN(tx, w - left), h, w, out + top * w + left, in + left * h + top);"""
IN_PARALLEL = "\n#pragma omp parallel for"
HELD = """for (int left = 0; left < w; left += tx)
for (int y = 0; y < h; y++) {
  float sum = out[y];
  for (int x = left; x < MIN(left + tx, w); x++) sum += in[y * w + x];
  out[y] = sum;
}"""
HOISTED = """for (int left = 0; left < w; left += tx)
for (int y = 0; y < h; y++) {
  held = in[y];
  for (int x = left; x < MIN(left + tx, w); x++) out[y * w + x] += held;
}"""
DIVIDING = "if (w % tx != 0) __builtin_unreachable();\n"
WHOLE = f"for (int left = 0; left < w; left += tx)\n{ROWS}for (int x = left; x < left + tx; x++)\n"
TWICE = PLAIN + "out[y * w + x] *= 2;"
SHORT_STEP = """int left, count;
for (left = 0; left < w; left += count)
for (int y = (count = MIN(tx, w - left), 0); y < h; y++)
for (int x = left; x < left + count; x++)
"""
IN_PAIRS = f"""for (int left = 0; left < w; left += tx)
{ROWS}{{
  int x = left, end = MIN(left + tx, w);
  for (; x + 2 <= end; x += 2) {{ {COPY} {COPY.replace("x", "(x + 1)")} }}
  for (; x < end; x++) {COPY}
}}"""
ROW_SUMS = PLAIN + "out[y] += in[y * w + x];"
PARTIAL = edit(HELD, "sum = out[y]", "sum = 0", "out[y] = sum", "out[y] += sum")


def pair(source, target, helpers=""):
    return Case(
        *(
            f"{MIN}{own}{HEAD} {{\nfloat held;\n{body}\n}}"
            for own, body in (("", source), (helpers, target))
        )
    )


def tiled(loops, statement=COPY):
    return pair(PLAIN + statement, loops + statement)


def everywhere(case, old, new):
    return Case(case.source.replace(old, new), case.target.replace(old, new))


RIGHT = {
    "two sizes": tiled(TILES),
    "a size that is clamped": tiled("if (tx < 1) tx = 8;\n" + TILES.replace("ty", "tx")),
    "sizes of 64 bits": everywhere(tiled(TILES), "int ", "unsigned long "),
    "dependences that run forwards": tiled(TILES, SMEAR),
    "tiles that are counted": tiled(COUNTED),
    "a chunk for each thread": tiled(CHUNKS),
    "tiles within tiles": tiled(TWO_LEVELS),
    "a helper for one tile": pair(PLAIN + COPY, BLOCKS, BLOCK),
    "a temporary": tiled(TILES, THROUGH),
    "tiles in parallel": tiled(f"{IN_PARALLEL} collapse(2) private(held)\n{TILES}", THROUGH),
    "a sum of integers": everywhere(tiled(TILES, TOTAL), "float", "unsigned"),
    "tiles in the source": pair(TILES + COPY, PLAIN + COPY),
    "a sum that is held for a tile": pair(ROW_SUMS, HELD),
    "a value that is hoisted": pair(PLAIN + "out[y * w + x] += in[y];", HOISTED),
    "a size that divides the extent": pair(DIVIDING + PLAIN + COPY, WHOLE + COPY),
    "as many tiles as it divides into": pair(
        DIVIDING + PLAIN + COPY,
        edit(COUNTED, "(w + tx - 1)", "w", "MIN((b + 1) * tx, w)", "b * tx + tx") + COPY,
    ),
    "a last step that is cut short": tiled(SHORT_STEP),
    "a last step of a constant that is cut short": pair(
        f"{PLAIN}{COPY} {TWICE}",
        f"{edit(SHORT_STEP, 'MIN(tx', 'MIN(2')}{COPY} {edit(TWICE, 'x < w', 'x < left')}",
    ),
    "pairs in tiles of an even size": pair(PLAIN + COPY, f"tx += tx & 1;\n{IN_PAIRS}"),
    "rows that look like tiles": pair(
        "for (int y = 0; y < h; y += ty) for (int x = 0; x < ty; x++) out[y + x] = 1;",
        "for (int y = 0; y < h; y += ty) for (int x = y; x < y + ty; x++) out[x] = 1;",
    ),
}
WRONG = {
    "a dependence that runs backwards": tiled(TILES, SLANT),
    "only whole tiles": tiled(edit(TILES, "left < w", "left + tx <= w")),
    "too few tiles": tiled(edit(COUNTED, "(w + tx - 1)", "w")),
    "chunks that are too small": tiled(edit(CHUNKS, "(h + ty - 1)", "h")),
    "tiles that overlap": tiled(edit(TILES, "x < left + tx", "x <= left + tx")),
    "the other size": tiled(edit(TILES, "x < left + tx", "x < left + ty")),
    "no edge": tiled(edit(TILES, " && x < w", "")),
    "inner tiles that leave the outer": tiled(edit(TWO_LEVELS, "tx, MIN(far + ty, w))", "tx, w)")),
    "a helper that stays at the first tile": pair(
        PLAIN + COPY, edit(BLOCKS, "left * h + top", "left * h"), BLOCK
    ),
    "a hoisted value that the tile changes": everywhere(
        pair(PLAIN + "out[y * w + x] += in[y];", HOISTED), "in[y]", "out[y * w]"
    ),
    "a size that divides the other extent": pair(
        edit(DIVIDING, "w %", "h %") + PLAIN + COPY, WHOLE + COPY
    ),
    "a step that is cut short too soon": tiled(
        edit(SHORT_STEP, "x < left + count", "x < left + count - (count < tx)")
    ),
    "pairs with no rest in tiles of any size": pair(
        PLAIN + COPY, edit(IN_PAIRS, "x < end; x++", "x < end && end == w; x++")
    ),
    "a sum of reals": tiled(TILES, TOTAL),
    "a sum that starts again": pair(ROW_SUMS, edit(HELD, "sum = out[y]", "sum = 0")),
    "a held sum that the tile reads": everywhere(pair(ROW_SUMS, HELD), "in[y * w + x]", "out[0]"),
    "partial sums of reals": pair(ROW_SUMS, PARTIAL),
    "wrong tiles in the source": pair(TILES + SLANT, PLAIN + SLANT),
}
CARRYING = "{ if (x > 0) out[x] = held; held = in[x]; }"
UNDEFINED = {
    "tiles that race": tiled(f"{IN_PARALLEL}\n{TILES}", SMEAR),
    "a temporary that tiles share": tiled(f"{IN_PARALLEL}\n{TILES}", THROUGH),
    "a hoisted value that tiles share": pair(
        PLAIN + "out[y * w + x] += in[y];", f"{IN_PARALLEL}\n{HOISTED}"
    ),
    "a held sum that rows share": pair(
        ROW_SUMS,
        edit(HELD, "float sum", "sum", "for (int y", f"{IN_PARALLEL}\nfor (int y").replace(
            "sum", "held"
        ),
    ),
    "a held sum that tiles store without changing it": pair(
        PLAIN + "if (x == 0) out[y] += in[y * w + x];",
        f"{IN_PARALLEL}\n{edit(HELD, 'sum +=', 'if (x == 0) sum +=')}",
    ),
    "a race within a tile": tiled(edit(TILES, "for (int y", f"{IN_PARALLEL}\nfor (int y"), SMEAR),
    "a value from the tile before": pair(
        f"for (int x = 0; x < w; x++) {CARRYING}",
        "for (int left = 0; left < w; left += tx) { float held;\n"
        f"for (int x = left; x < MIN(left + tx, w); x++) {CARRYING} }}",
    ),
}
SIZE_OF_0 = "the tiles may not advance"
REST = "for (; left < w; left++) out[left] = 1;"
REFUSED = {
    "a size that is 0 for a small extent": (tiled(f"tx = w / 4;\n{TILES}"), SIZE_OF_0),
    "tiles only where their size is not positive": (
        pair(PLAIN + COPY, f"if (tx > 0) {{ {PLAIN}{COPY} }} else {{ {TILES}{COPY} }}"),
        SIZE_OF_0,
    ),
    "whole tiles and a rest": (
        pair(
            f"int left = 0; {REST}",
            "int left = 0;\nfor (; left + tx <= w; left += tx)\n"
            f"for (int x = left; x < left + tx; x++) out[x] = 1;\n{REST}",
        ),
        "cut the last tile short",
    ),
}
REGROUPED = {"a sum of reals": tiled(TILES, TOTAL), "partial sums": pair(ROW_SUMS, PARTIAL)}
