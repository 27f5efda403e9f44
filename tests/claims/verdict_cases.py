"""Pairs of programs whose truth is known: one or two for each way in which a rewrite can fail."""

from dataclasses import dataclass

import recover


@dataclass(frozen=True)
class Case:
    source: str
    target: str

    def saved(self, folder):
        """The two files, under names by which `report` pairs them."""
        folder.mkdir(parents=True, exist_ok=True)
        paths = []
        for stem, text in ("source", self.source), ("target", self.target):
            paths.append(folder / (f"{stem}.mlir" if "func.func" in text else f"{stem}.c"))
            paths[-1].write_text(text.lstrip("\n") + "\n")
        return paths

    def verdict(self, folder, **options):
        """What `verify` says, or the error that stands for no verdict."""
        try:
            return recover.verify(*self.saved(folder), options=recover.ReadOptions(**options))
        except (recover.InputError, recover.UndecidedError) as error:
            return error


def edit(text, *changes):
    """The text with each old piece, which occurs once, replaced by the new one after it."""
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def edited(source, *changes):
    return Case(source, edit(source, *changes))


def marked(source, loop, directive="omp parallel for"):
    """The source, and the same with a pragma before the loop that starts so."""
    return edited(source, loop, f"\n#pragma {directive}\n{loop}")


GAIN_LOOP = "for (int p = 0; p < len; p++) out[p] = in[p] * 0.75f - out[p];"
GAIN = f"""
void gain(int len, float *out, const float *in) {{
  {GAIN_LOOP}
}}"""
GAIN_HELPER = f"""
static void mix(int len, float *out, const float *in) {{
  {GAIN_LOOP}
}}"""
GAIN_BY_THREES = """
  for (int p = 0; p < len; p += 3) {
    out[p] = in[p] * 0.75f - out[p];
    out[p + 1] = in[p + 1] * 0.75f - out[p + 1];
    out[p + 2] = in[p + 2] * 0.75f - out[p + 2];
  }"""
GAIN_MLIR = """
func.func @gain(%len: index, %out: memref<?xf32>, %in: memref<?xf32>) {
  %factor = arith.constant 0.75 : f32
  affine.for %p = 0 to %len {
    %new = affine.load %in[%p] : memref<?xf32>
    %old = affine.load %out[%p] : memref<?xf32>
    %part = arith.mulf %new, %factor : f32
    %sum = arith.subf %part, %old : f32
    affine.store %sum, %out[%p] : memref<?xf32>
  }
  return
}"""
ROTATE = """
void rotate(int len, int *ring) {
  int old[len];
  for (int p = 0; p < len; p++) old[p] = ring[p];
  for (int p = 1; p < len; p++) ring[p] = old[p - 1];
}"""
ROTATE_MLIR = """
func.func @rotate(%len: index, %ring: memref<?xi32>) {
  %old = memref.alloc(%len) : memref<?xi32>
  affine.for %p = 0 to %len {
    %kept = affine.load %ring[%p] : memref<?xi32>
    affine.store %kept, %old[%p] : memref<?xi32>
  }
  affine.for %p = 1 to %len {
    %moved = affine.load %old[%p - 1] : memref<?xi32>
    affine.store %moved, %ring[%p] : memref<?xi32>
  }
  memref.dealloc %old : memref<?xi32>
  return
}"""
FREE = "memref.dealloc %old : memref<?xi32>"
DECAY = """
void decay(int len, float *level) {
  for (int p = 2; p < len; p++) level[p] -= level[p - 2] / 4;
}"""
DARKEN = """
void darken(int h, int w, int image[h][w]) {
  int y, x;
  for (y = 0; y < h; y++)
    for (x = 0; x < w; x++) image[y][x] /= 2;
}"""
ENERGY = """
double energy(int len, const double *wave) {
  double e = 0;
  for (int p = 0; p < len; p++) { e += wave[p] * wave[p]; }
  return e;
}"""
AVERAGE = """
void average(int len, int *mean, const int *total, const int *count) {
  for (int p = 0; p < len; p++) mean[p] = count[p] > 0 ? total[p] % count[p] : -1;
}"""
VOTES = """
void votes(int len, const unsigned char *ballot, unsigned *tally) {
  for (int p = 0; p < len; p++) tally[ballot[p]] += 2;
}"""
WRAP_MLIR = """
func.func @wrap(%len: index, %period: i64, %phase: memref<?xi64>) {
  %turn = arith.constant 360 : i64
  affine.for %p = 0 to %len {
    %rest = arith.remsi %turn, %period : i64
    affine.store %rest, %phase[%p] : memref<?xi64>
  }
  return
}"""
REMAINDER = "%rest = arith.remsi %turn, %period : i64"
STAMP_MLIR = """
func.func @stamp(%len: index, %time: memref<?xi64>) {
  affine.for %p = 0 to %len {
    %tick = arith.index_cast %p : index to i64
    affine.store %tick, %time[%p] : memref<?xi64>
  }
  return
}"""
STAMP = "void stamps(int len, int *stamp) { for (int p = 0; p < len; p++) stamp[p] = p; }"
TICK = "%tick = arith.index_cast %p : index to i64"
BACKWARDS = ("p = 0; p < len; p++", "p = len - 1; p > -1; p--")
TICKETS = """
static int next;
static int ticket(void) { return next++; }
static int gap(int first, int second) { return second - first; }
void draw(int len, int *v) { for (int p = 0; p < len; p++) v[p] = gap(ticket(), ticket()); }"""
TICKETS_IN_TURN = edited(
    TICKETS, "v[p] = gap(ticket(), ticket());", "{ int a = ticket(); v[p] = gap(a, ticket()); }"
)
HANDED_ON = """
func.func private @play(memref<8xf32>)
func.func @mute() {
  %zero = arith.constant 0.0 : f32
  %block = memref.alloc() {alignment = 64} : memref<8xf32>
  affine.for %p = 0 to 8 { affine.store %zero, %block[%p] : memref<8xf32> }
  call @play(%block) : (memref<8xf32>) -> ()
  return
}"""
TOTAL_MLIR = """
func.func @total(%in: memref<4xi32>, %sum: memref<i32>) {
  affine.for %p = 0 to 4 {
    %new = affine.load %in[%p] : memref<4xi32>
    %old = affine.load %sum[] : memref<i32>
    %both = arith.addi %old, %new : i32
    affine.store %both, %sum[] : memref<i32>
  }
  return
}"""
COPYING = """
func.func @copy(%from: memref<?xf32>, %to: memref<?xf32>) {{
  {}
  return
}}""".format
COPY = COPYING("memref.copy %from, %to : memref<?xf32> to memref<?xf32>")
LINALG_COPY = COPYING("linalg.copy ins(%from : memref<?xf32>) outs(%to : memref<?xf32>)")
COPY_LOOP = COPYING("""%first = arith.constant 0 : index
  %len = memref.dim %from, %first : memref<?xf32>
  affine.for %p = 0 to %len {
    %moved = affine.load %from[%p] : memref<?xf32>
    affine.store %moved, %to[%p] : memref<?xf32>
  }""")
WEIGH = """
void weigh(int *v) { static const int by[2] = {3, 5}; for (int p = 0; p < 2; p++) v[p] = by[p]; }"""
WEIGH_MLIR = """
memref.global "private" constant @by : memref<2xi32> = dense<[3, 5]>
func.func @weigh(%v: memref<2xi32>) {
  %by = memref.get_global @by : memref<2xi32>
  affine.for %p = 0 to 2 {
    %weight = affine.load %by[%p] : memref<2xi32>
    affine.store %weight, %v[%p] : memref<2xi32>
  }
  return
}"""
FIRST_FEW = """
void mute(signed char *count, float *v) { for (long p = 0; p < count[0]; p++) v[p] = 0; }"""
FIRST_FEW_MLIR = """
func.func @mute(%count: memref<?xi8>, %v: memref<?xf32>) {
  %zero = arith.constant 0.0 : f32
  %byte = affine.load %count[0] : memref<?xi8>
  %len = arith.index_cast %byte : i8 to index
  affine.for %p = 0 to %len { affine.store %zero, %v[%p] : memref<?xf32> }
  return
}"""
PAINT_MLIR = """
func.func @paint(%h: index, %w: index, %pitch: index, %image: memref<?xf32>) {
  %white = arith.constant 1.0 : f32
  affine.for %y = 0 to %h {
    affine.for %x = 0 to %w {
      %row = arith.muli %y, %w : index
      %at = arith.addi %row, %x : index
      memref.store %white, %image[%at] : memref<?xf32>
    }
  }
  return
}"""
SCALE = """
void scale(int len, int by, double gain, int *v) {
  for (int p = 0; p < len; p++) v[p] = TERM;
}"""


def gain_as(body, before=""):
    return Case(GAIN, before + edit(GAIN, GAIN_LOOP, body))


def hoisted(term):
    """The term is computed even if the loop does not run."""
    return Case(edit(SCALE, "TERM", term), edit(SCALE, "TERM", "t", "for", f"int t = {term}; for"))


def shifting(helper, calls):
    """A helper's loop is reversed, which is wrong if its two arguments are one."""
    source = f"""
struct view {{ int *data; }};
{helper}
static void shift(int len, int *to, int *from) {{
  for (int p = 0; p < len; p++) to[p + 1] = from[p];
}}
void spread(int len, int *v) {{ {calls} }}"""
    return edited(source, *BACKWARDS)


def narrowed_to(bits):
    cast = f"%low = arith.index_cast %p : index to i{bits}"
    return edited(STAMP_MLIR, TICK, f"{cast}\n%tick = arith.extsi %low : i{bits} to i64")


# A run shows each of these to be wrong.
COLUMN = """
void column(int h, int w, int pitch, float *image, float *out) {
  float (*rows)[w + 1] = (void *)image;
  for (int y = 0; y < h; y++) out[y] = rows[y][0];
}"""
DECLARED_COLUMN = """
void column(int h, int w, int pitch, float image[][w], float *out) {
  for (int y = 0; y < h; y++) out[y] = image[y][0];
}"""
COLUMN_BY_HELPER = """
static void pick(int h, int w, float rows[][w], float *out) {
  for (int y = 0; y < h; y++) out[y] = rows[y][0];
}
void column(int h, int w, int pitch, float *image, float *out) {
  pick(h, w + 1, (void *)image, out);
}"""
COLUMN_MLIR = """
func.func @column(%h: index, %image: memref<?x4xf32>, %out: memref<?xf32>) {
  affine.for %y = 0 to %h {
    %first = affine.load %image[%y, 0] : memref<?x4xf32>
    affine.store %first, %out[%y] : memref<?xf32>
  }
  return
}"""
RUNNING_TOTAL = """
void total(int len, int *v) {
  int p = 0;
  for (p = 0; p < len; p++) v[p] *= 2;
  for (p = 1; p < len; p++) v[p] += v[p - 1];
}"""
FILL_MLIR = """
func.func @fill(%w: i8, %h: i8, %v: memref<?xi32>) {
  %one = arith.constant 1 : i32
  %start = arith.constant 0 : index
  %step = arith.constant 1 : index
  %wide = arith.index_cast %w : i8 to index
  %high = arith.index_cast %h : i8 to index
  %len = arith.muli %wide, %high : index
  scf.for %p = %start to %len step %step { memref.store %one, %v[%p] : memref<?xi32> }
  return
}"""


POINTS = """
struct point { float x, y; };
struct path { struct point at[4], *next; };
void mark(int w, struct path *paths, struct point grid[4][4]) {
  for (int p = 0; p < 4; p++) grid[p][0].x = paths[p].at[0].y;
}"""
LEVEL = """
float level;
static void lift(void) { level += 1; }
void flood(int len, float *v) {
  float *gauge = &level;
  { float now = level;
    lift();
    for (int p = 0; p < len; p++) v[p] = now; }
}"""
QUARTERS = """
void quarters(int len, unsigned *v) { for (int p = 0; p < 4 * len; p++) v[p / 4] += p; }"""
MIRROR_MLIR = """
func.func private @mirror(%to: memref<8xi32>, %from: memref<8xi32>) {
  linalg.generic {
    indexing_maps = [affine_map<(p) -> (7 - p)>, affine_map<(p) -> (p)>],
    iterator_types = ["reduction"]
  } ins(%from : memref<8xi32>) outs(%to : memref<8xi32>) {
  ^bb0(%new: i32, %old: i32):
    linalg.yield %new : i32
  }
  return
}"""


NEXT_POINT = """
typedef struct { float x, y; } point;
static float x_if(point at, int is_there) { return is_there ? at.x : 0; }
void follow(int len, const point *path, float *out) {
  for (int p = 0; p < len; p++) out[p] = p + 1 < len ? path[p + 1].x : 0;
}"""
NEXT_ROW = """
float *rows[8];
void heads(float *out) { for (int p = 0; p < 8; p++) { out[p] = p < 7 ? rows[p + 1][0] : 0; } }"""
CURSOR = """
int start;
void seek(int *restrict offset, float *restrict v) {
  float *at;
  { for (int p = 0; p < 8; p++) offset[p] = p;
    at = v + offset[7]; }
  *at = 1;
}"""


CHECKED = """
#include <assert.h>
float floor_;
void clear(int len, float *out, float *in) {
  for (int p = 0; p < len; p++) { assert(in[p + 1] > 0); out[p] = -1; }
}"""
LINKS = """
struct node { int len; float *links[8]; };
void peek(struct node *node, float *restrict out) {
  for (int p = 0; p < node->len; p++) { if (p + 1 < node->len) out[p] = node->links[p + 1][0]; }
}"""


CLEAN_UP = """
int wipe(int len, int *v) {
  if (len > 3) goto fail;
  for (int p = 0; p < len; p++) v[p] = 0;
  return 0;
fail:
  v[0] = -1;
  return 1;
}"""
PRIMED = """
static int table[4];
static void prime(void) { for (int p = 0; p < 4; p++) table[p] = p + 1; }
void reset(void) { prime(); }
int look_up(int key) { return table[key & 3]; }"""
PRIMED_AT_START = edit(PRIMED, "static void", "__attribute__((constructor)) static void")


SIGNED_BY = """
func.func @sign(%v: memref<8xf32>, %w: memref<8xf32>) {
  affine.for %p = 0 to 8 {
    %nan = arith.constant 0x7FC00000 : f32
    %old = affine.load %v[%p] : memref<8xf32>
    %other = affine.load %w[%p] : memref<8xf32>
    %new = OP : f32
    affine.store %new, %v[%p] : memref<8xf32>
  }
  return
}"""


BORROWED = """
void show(float *);
void relay(const float *restrict in, float *restrict out) {
  float *last;
  out[0] = 0; float kept[8]; out[1] = 0;
  if (in[8] > 0) { show(out); for (int p = 0; p < 8; p++) kept[p] = in[p]; last = kept; }
  else return;
  out[0] = *last;
}"""
INTO_ARM = " float kept[8];", "", "show(out);", "show(out); float kept[8];"


def with_cursor(source, clause):
    """`CURSOR` or the like, and the same in a team whose loop has the clause."""
    team = f"\n#pragma omp parallel\n{{\n#pragma omp for {clause}\nfor"
    return edited(source, "{ for", team, "at = v", "\n#pragma omp single\nat = v")


def with_single(source, statement, clause=""):
    """`LEVEL` or the like, and the same in a team of which one thread runs the statement."""
    return edited(
        source,
        *("{ float now", f"\n#pragma omp parallel {clause}\n{{ float now"),
        *(statement, f"\n#pragma omp single\n{statement}"),
        *("for (int p", "\n#pragma omp for\nfor (int p"),
    )


def in_team(source, loop, clause):
    """The source, and the same with its last loop shared by a team."""
    team = f"\n#pragma omp parallel {clause}\n{{\n#pragma omp for\n{loop}"
    return Case(source, edit(source, loop, team) + "}")


WRONG = {
    "first column of structs taken for the first row": edited(
        POINTS, "grid[p][0]", "((struct point *)grid)[p]"
    ),
    "subscript moved from a struct to its field": edited(POINTS, "paths[p].at[0]", "paths->at[p]"),
    "chunks that cut through what shares an element": marked(
        QUARTERS, "for", "omp parallel for schedule(dynamic, 18)"
    ),
    "cast to longer rows": edited(COLUMN, "w + 1", "w + 2"),
    "declared rows read through a cast": edited(
        DECLARED_COLUMN, "image[y][0]", "((float (*)[pitch])image)[y][0]"
    ),
    "helper that is told of longer rows": edited(COLUMN_BY_HELPER, "w + 1", "w + 2"),
    "'if' clause on what an earlier loop left in the counter": marked(
        RUNNING_TOTAL, "for (p = 1", "omp parallel for if(p > 1)"
    ),
    "helper called with a smaller size": gain_as("mix(len - 1, out, in);", GAIN_HELPER),
    "helper called with the wrong array": gain_as("mix(len, out, out);", GAIN_HELPER),
    "right loop left in an unused function": gain_as(
        GAIN_LOOP.replace("- out", "+ out"),
        edit(GAIN_HELPER, GAIN_LOOP, f"\n#pragma scop\n{GAIN_LOOP}\n#pragma endscop\n"),
    ),
    "changed function beside an unchanged one": edited(
        GAIN + "\nvoid mute(int len, int *v) { while (len > 0) v[--len] = 0; }", "] = 0;", "] = 1;"
    ),
    "changed function beside an unchanged one, in MLIR": edited(
        GAIN_MLIR + STAMP_MLIR, TICK, "%tick = arith.constant 7 : i64"
    ),
    "helper that is wrong in all but one column": Case(
        """
void fade(int h, int w, float *image) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) image[y * w + x] *= 0.5f;
}""",
        """
static void line(int w, float *row) { for (int x = 0; x < w; x++) row[x] *= x ? 0.4f : 0.5f; }
void fade(int h, int w, float *image) { for (int y = 0; y < h; y++) line(w, image + y * w); }""",
    ),
    "enumerator in a formula": edited(
        """
enum { BITS = 3, MASK = (1 << BITS) - 1 };
void low(int len, int *v) { for (int p = 0; p < len; p++) v[p] &= MASK; }""",
        *("BITS = 3", "BITS = 2"),
    ),
    "enumerator in a bound": edited(
        """
enum { RED, GREEN, BLUE, ALPHA, CHANNELS };
void invert(int *pixel) { for (int c = RED; c < CHANNELS; c++) pixel[c] = ~pixel[c]; }""",
        *("ALPHA, ", ""),
    ),
    "table defined after its use": edited(
        """
extern const int taps[3];
void tap(int len, int *v) { for (int p = 0; p < len; p++) v[p] = taps[2] - v[p]; }
const int taps[3] = {5, 6, 7};""",
        *("6, 7", "6, 8"),
    ),
    "table that lost its padding": edited(
        """
static const int bonus[3] = {9};
void pay(int len, int *v) { for (int p = 0; p < len; p++) v[p] ^= bonus[p % 3]; }""",
        *("bonus[3]", "bonus[]"),
    ),
    "local buffer of a fixed size": edited(ROTATE, "old[len]", "old[100]"),
    "static buffer that shrank": edited(
        "static int old[500];" + edit(ROTATE, "int old[len];", ""), "500", "20"
    ),
    "buffer too small in the other language": Case(
        ROTATE,
        edit(ROTATE_MLIR, "alloc(%len)", "alloca()", FREE, "")
        .replace("%old[%p] : memref<?", "%old[%p] : memref<6")
        .replace("%old[%p - 1] : memref<?", "%old[%p - 1] : memref<6")
        .replace("alloca() : memref<?", "alloca() : memref<6"),
    ),
    "buffer freed before its use": edited(
        ROTATE_MLIR, FREE, "", "affine.for %p = 1", f"{FREE}\naffine.for %p = 1"
    ),
    "buffer freed in each iteration": edited(
        ROTATE_MLIR, FREE, "", "affine.store %moved", f"{FREE}\naffine.store %moved"
    ),
    "buffer that is declared anew while it is needed": edited(
        """
void peaks(int h, int *top, int image[h][3]) {
  int best[1];
  for (int y = 0; y < h; y++) {
    if (y == 0) best[0] = 0;
    best[0] |= image[y][1];
    top[y] = best[0];
  }
}""",
        *("int best[1];", "", "if (y == 0)", "int best[1]; if (y == 0)"),
    ),
    "statement after the region that MLIR lacks": Case(
        edit(GAIN, GAIN_LOOP, f"\n#pragma scop\n{GAIN_LOOP}\n#pragma endscop\nout[1] = 9;"),
        GAIN_MLIR,
    ),
    "another result": edited(ENERGY, "return e", "return -e"),
    "unrolled without a remainder": gain_as(GAIN_BY_THREES),
    "argument that divides before the test": Case(
        AVERAGE,
        "static int either(int is_set, int value) { return is_set ? value : -1; }"
        + edit(AVERAGE, "count[p] > 0 ? ", "either(count[p] > 0, ", " : -1", ")"),
    ),
    "local that divides before the test": edited(
        AVERAGE,
        "mean[p] = count[p] > 0 ? total[p] % count[p] : -1;",
        "{ int rest = total[p] % count[p]; mean[p] = count[p] > 0 ? rest : -1; }",
    ),
    "division hoisted out of a loop that may not run": edited(
        WRAP_MLIR, REMAINDER, "", "affine.for", f"{REMAINDER}\naffine.for"
    ),
    "division hoisted over its test, in MLIR": edited(
        edit(
            WRAP_MLIR,
            REMAINDER,
            "%is_safe = arith.cmpi sgt, %period, %turn : i64\nscf.if %is_safe {\n" + REMAINDER,
            "  }",
            "  }}",
        ),
        *(REMAINDER, "", "scf.if", f"{REMAINDER}\nscf.if"),
    ),
    "counter cast to eight bits": edited(STAMP, "] = p", "] = (signed char) p"),
    "race on an array": marked(DECAY, "for"),
    "race in both files": Case(*[marked(DECAY, "for").target] * 2),
    "race in the second of two functions": marked(GAIN + DECAY, "for (int p = 2"),
    "race in a helper": marked(
        edit(DECAY, "void", "static void")
        + edit(GAIN, GAIN_LOOP, f"\n#pragma scop\n{GAIN_LOOP}\n#pragma endscop\ndecay(len, out);"),
        "for (int p = 2",
    ),
    "race on a device": marked(
        DECAY, "for", "omp target teams distribute parallel for map(level[:len])"
    ),
    "lanes further apart than the dependence": marked(DECAY, "for", "omp simd safelen(4)"),
    "inner counter that threads share": marked(DARKEN, "for (y"),
    "counter that the threads around a region share": edited(
        """
void darken(int h, int w, int image[h][w]) {
  int x;
#pragma omp parallel for private(x)
  for (int y = 0; y < h; y++) {
#pragma scop
    for (x = 0; x < w; x++) image[y][x] /= 2;
#pragma endscop
  }
}""",
        *(" private(x)", ""),
    ),
    "running index that threads share": marked(
        """
void spread(int len, int *wide, const int *tight) {
  int next = 1;
  for (int p = 0; p < len; p++) { wide[next] = tight[p]; next += 3; }
}""",
        "for",
    ),
    "race in a loop that may stop early": marked(
        """
int drain(int len, int *tank) {
  int day = 0;
  while (day < 30) {
    int left = 0;
    for (int p = 0; p < len; p++) { tank[p] /= 2; left |= tank[p]; }
    if (!left) break;
    day++;
  }
  return day;
}""",
        "for",
    ),
    "barrier that nowait removed": edited(
        """
void mirror(int len, int *restrict left, int *restrict right) {
#pragma omp parallel
  {
#pragma omp for
    for (int p = 0; p < len; p++) left[p] = p;
#pragma omp for
    for (int p = 0; p < len; p++) right[p] = left[len - 1 - p];
  }
}""",
        *("  {\n#pragma omp for", "  {\n#pragma omp for nowait"),
    ),
    "sum that is taken after the stores": edited(
        """
int level[8];
int top(int base) {
  int sum = base + level[0];
  for (int p = 0; p < 8; p++) level[p] = 1;
  return sum;
}""",
        *("int sum = base + level[0];", "", "return sum", "int sum = base + level[0]; return sum"),
    ),
    "reduction on a size": marked(
        edit(SCALE, "TERM", "by"), "for", "omp parallel for reduction(+: by)"
    ),
    "reduction on an index": marked(
        edit(SCALE, "v[p] = TERM;", "{ by = p + 1; v[p] = by; } v[0] = by;"),
        *("for", "omp parallel for reduction(+: by)"),
    ),
    "lastprivate that the last iteration may not set": marked(
        """
int last_even(int len, int *v) {
  int last = -1;
  for (int p = 0; p < len; p++) { v[p] = 0; if (p % 2 == 0) last = p; }
  return last;
}""",
        *("for", "omp parallel for lastprivate(last)"),
    ),
    "source's private clause on a loop that is not affine": Case(
        """
int probe(int len, int *v) {
  int seen = 0;
#pragma omp parallel for private(seen)
  for (int p = 0; p < len; p++) { seen = v[p]; while (seen > 9) seen /= 2; v[p] = seen; }
  return seen;
}""",
        """
int probe(int len, int *v) {
  int seen = 0;
  for (int p = 0; p < len; p++) { seen = v[p]; while (seen > 9) seen /= 2; v[p] = seen; }
  return seen;
}""",
    ),
    "subscript that is rounded": edited(STAMP, "stamp[p]", "stamp[(long) (p + 1e17 - 1e17)]"),
    "extent that divides": edited(edit(SCALE, "TERM", "0"), "for", "int spare[100 / by]; for"),
    "another stride in MLIR": Case(
        """
void paint(long h, long w, long pitch, float *image) {
  for (long y = 0; y < h; y++) for (long x = 0; x < w; x++) image[y * pitch + x] = 1;
}""",
        PAINT_MLIR,
    ),
    "global cursor that MLIR does not advance": Case(
        """
long end;
void append(long len, long *log) { for (long p = 0; p < len; p++) log[end++] = 0; }""",
        """
memref.global @end : memref<i64> = dense<0>
func.func @append(%len: index, %log: memref<?xi64>) {
  %zero = arith.constant 0 : i64
  %end = memref.get_global @end : memref<i64>
  %first = memref.load %end[] : memref<i64>
  %from = arith.index_cast %first : i64 to index
  affine.for %p = 0 to %len { affine.store %zero, %log[%p + symbol(%from)] : memref<?xi64> }
  return
}""",
    ),
    "arguments that a setter has made one": shifting(
        "static int *kept;\nstatic void keep(int *v) { kept = v; }", "keep(v); shift(len, kept, v);"
    ),
    "another table of constants in MLIR": Case(WEIGH, edit(WEIGH_MLIR, "[3, 5]", "[3, 6]")),
    "another element as the bound in MLIR": Case(FIRST_FEW, edit(FIRST_FEW_MLIR, "[0]", "[1]")),
    "declared rows against another stride": Case(
        "void paint(long h, long w, long pitch, float image[h][pitch]) {\n"
        "for (long y = 0; y < h; y++) for (long x = 0; x < w; x++) image[y][x] = 1; }",
        PAINT_MLIR,
    ),
    "arguments that a struct's initializer has made one": shifting(
        "static void wrap(struct view *w, int *v) { w->data = v; }",
        "struct view w; wrap(&w, v); shift(len, w.data, v);",
    ),
    "arguments from two copies of a struct": shifting(
        "static struct view wrap(int *v) { struct view w = {v}; return w; }",
        "struct view a = wrap(v), b = a; shift(len, a.data, b.data);",
    ),
    "arguments from one getter": shifting(
        "int pool[64];\nstatic int *get(void) { return pool; }", "shift(len, get(), get());"
    ),
}

# These are wrong too, but a witness needs another compiler, a huge size or code that is not read.
UNPROVABLE = {
    "local of a loop's body that its step reads": edited(
        """
void carry(int len, const int *restrict in, int *restrict out) {
  int *last, held;
  for (int p = 0; p < len; out[p] = *last, p++) { held = in[p]; last = &held; }
}""",
        *(", held;", ";", "{ held", "{ int held"),
    ),
    "compound literal that a pointer outlives": edited(
        """
void weights(int *out) {
  int *table;
  table = (int[]){1, 2, 1};
  for (int p = 0; p < 3; p++) out[p] = table[p];
}""",
        *("table = (", "{ table = (", "1};", "1}; }"),
    ),
    "buffer that a pointer outlives past an early return": edited(BORROWED, *INTO_ARM),
    "buffer that a pointer outlives until a call": edited(
        edit(BORROWED, "else return;", "else last = out;", "out[0] = *last;", "show(last);"),
        *INTO_ARM,
    ),
    "buffer that a pointer outlives": edited(
        """
void wait(void);
void relay(const float *restrict in, float *restrict out) {
  float *last, kept[8];
  { for (int p = 0; p < 8; p++) kept[p] = in[p]; last = kept; }
  wait();
  for (int p = 0; p < 8; p++) out[p] = last[p];
}""",
        *(", kept[8]", "", "{ for", "{ float kept[8]; for"),
    ),
    "constructor's attribute moved within one declaration": edited(
        "void reset(void) __attribute__((constructor)), idle(void);\nvoid idle(void) {}" + PRIMED,
        " __attribute__((constructor)), idle(void)",
        ", idle(void) __attribute__((constructor))",
    ),
    "NaN of the other sign": edited(
        SIGNED_BY.replace("OP", "math.copysign %old, %nan"), "0x7FC00000", "0xFFC00000"
    ),
    "maximum that does not order the zeros": Case(
        SIGNED_BY.replace("OP", "arith.maximumf %old, %other"),
        SIGNED_BY.replace(
            "OP",
            """arith.maxnumf %old, %other : f32
    %is_nan = arith.cmpf uno, %old, %other : f32
    %sum = arith.addf %old, %other : f32
    %chosen = arith.select %is_nan, %sum, %new""",
        ).replace("store %new", "store %chosen"),
    ),
    "constructor that becomes a destructor": edited(PRIMED_AT_START, "constructor", "destructor"),
    "constructor that is given a priority": edited(PRIMED_AT_START, "tor)", "tor(101))"),
    "buffer declared within a loop that goto makes": edited(
        """
void wait(void);
void echo(int rounds, const float *in, float *out) {
  float kept[8];
again: {
    if (rounds == 3) for (int p = 0; p < 8; p++) kept[p] = in[p];
    wait();
    for (int p = 0; p < 8; p++) out[p] += kept[p];
  }
  if (--rounds > 0) goto again;
}""",
        *("float kept[8];", "", "again: {", "again: { float kept[8];"),
    ),
    "constant whose initializer a jump skips": edited(
        """
void scale(int len, int skips, float *v) {
  const int by = 4;
  if (skips) goto loop;
  v[0] = 1;
loop:;
#pragma scop
  for (int p = 0; p < len; p++) v[p] *= by;
#pragma endscop
}""",
        *("const int by = 4;", "", "v[0] = 1;", "const int by = 4; v[0] = 1;"),
    ),
    "buffer freed in a block that is last in the text and runs first": edited(
        """
func.func @twice(%v: memref<8xi32>) {
  %kept = memref.alloc() : memref<8xi32>
  cf.br ^first
^second:
  memref.copy %v, %kept : memref<8xi32> to memref<8xi32>
  affine.for %p = 0 to 8 {
    %old = affine.load %kept[7 - %p] : memref<8xi32>
    affine.store %old, %v[%p] : memref<8xi32>
  }
  return
^first:
  cf.br ^second
}""",
        *("^first:", "^first: memref.dealloc %kept : memref<8xi32>"),
    ),
    "other code at a label after a return": edited(CLEAN_UP, "= -1", "= -2"),
    "other code at a label in a helper": edited(
        "static " + CLEAN_UP + "\nint wipe_all(int len, int *v) { return wipe(len, v); }",
        *("= -1", "= -2"),
    ),
    "other case after a return": edited(
        """
int choose(int key, int *v) {
  switch (key) { case 0: if (v[0]) break; return 1; case 1: v[0] = 4; break; }
  return 0;
}""",
        *("= 4", "= 5"),
    ),
    "function that becomes a constructor": Case(PRIMED, PRIMED_AT_START),
    "function that is a constructor no longer": Case(PRIMED_AT_START, PRIMED),
    "call moved into an initializer that reads what it changes": edited(
        """
int ticket;
static int next(void) { return ++ticket; }
void draw(int len, int *restrict v) {
  for (int p = 0; p < len; p++) { int new = next(); int both[2] = {ticket, new}; v[p] = both[0]; }
}""",
        *("int new = next(); ", "", "new}", "next()}"),
    ),
    "helper's assertion on what is thread-local": marked(
        """
#include <assert.h>
_Thread_local int most;
static int checked(int x) { assert(x < most); return x; }
void copy(int len, int *restrict to, int *restrict v) {
  for (int p = 0; p < len; p++) to[p] = checked(v[p]);
}""",
        "for",
    ),
    "assertion on what is thread-local": marked(
        edit(CHECKED, "float floor_", "_Thread_local float floor_", "in[p + 1]", "floor_"), "for"
    ),
    "threads that share an index and do nothing else": marked(
        """
void pad(int len, char *text) {
  int count = 0;
  for (int p = 0; p < len; p++) count++;
  for (int q = 0; q < count; q++) text[q] = ' ';
}""",
        "for (int p",
    ),
    "pointer loaded from past the end of a table": edited(
        NEXT_ROW, "rows[p + 1][0]", "next[0]", "out[p] =", "float *next = rows[p + 1]; out[p] ="
    ),
    "pointer set from what other threads still write": with_cursor(CURSOR, "nowait"),
    "pointer that one thread sets from what is thread-local": with_cursor(
        "_Thread_local" + edit(CURSOR, "offset[7]", "start"), ""
    ),
    "chunk size that is thread-local": with_cursor(
        "_Thread_local" + edit(CURSOR, "offset[7]", "7"), "schedule(static, start)"
    ),
    "buffer that is handed out with a value moved": edited(
        """
#include <stdlib.h>
void ones(int **out) {
  int *made = malloc(800);
  for (int p = 0; p < 2; p++) made[p] = 1;
  *out = made;
}""",
        *("made[p]", "made[p + 1]"),
    ),
    "longer rows of structs": edited(POINTS, "grid[4][4]", "grid[4][5]"),
    "subscript moved along a chain of pointers": edited(
        """
struct ring { struct ring *next; int mark; };
void tag(struct ring *r) { for (int p = 0; p < 4; p++) r[p].next->next->mark = p; }""",
        *("r[p].next->next", "r->next[p].next"),
    ),
    "team that reads what a helper changes": with_single(LEVEL, "lift();"),
    "team that reads what a pointer changes": with_single(
        edit(LEVEL, "lift();", "*gauge = 2;"), "*gauge = 2;"
    ),
    "team with copies of what a helper changes": with_single(
        edit(LEVEL, "now = level", "now = 1", "= now;", "= now + level;"),
        *("lift();", "firstprivate(level)"),
    ),
    "team that reads what is thread-local": with_single(
        "_Thread_local" + edit(LEVEL, "lift();", "v[0] = 1;", "float *gauge = &level;", ""),
        "v[0] = 1;",
    ),
    "single thread whose helper sets what is thread-local": with_single(
        "_Thread_local" + edit(LEVEL, "now = level", "now = 1", "float *gauge = &level;", ""),
        "lift();",
    ),
    "body of linalg that loads its output, in iterations that are called parallel": edited(
        """
func.func @spread(%in: memref<64xi32>, %out: memref<64xi32>) {
  linalg.generic {
    indexing_maps = [affine_map<(p) -> (p)>, affine_map<(p) -> (p)>], iterator_types = ["reduction"]
  } ins(%in : memref<64xi32>) outs(%out : memref<64xi32>) {
  ^bb0(%new: i32, %old: i32):
    %start = arith.constant 0 : index
    %first = memref.load %out[%start] : memref<64xi32>
    %both = arith.addi %new, %first : i32
    linalg.yield %both : i32
  }
  return
}""",
        *("reduction", "parallel"),
    ),
    "lastprivate on a triangle's rows, of which the first is empty": marked(
        """
void last(int len, const int *v, int *before) {
  int seen = 0;
  for (int p = 0; p < len; p++) { for (int q = 0; q < p; q++) seen = v[q]; before[p] = seen; }
}""",
        *("for (int q", "omp parallel for lastprivate(seen)"),
    ),
    "nameless arguments of MLIR in another order": Case(
        edit(GAIN, "const ", ""),
        edit(GAIN_MLIR, "%out: memref<?xf32>, %in:", "%in: memref<?xf32>, %out:")
        .replace("%out", "%arg2")
        .replace("%in", "%arg1"),
    ),
    "C that sets what MLIR is given": Case(
        GAIN_MLIR, edit(GAIN, "int len, ", "", "  for", "  int len = 12;\n  for")
    ),
    "offset pointer that MLIR lacks": Case(
        edit(GAIN, GAIN_LOOP, "float *next = out + 1;" + GAIN_LOOP.replace("out", "next")),
        GAIN_MLIR,
    ),
    "result that MLIR lacks": Case(
        edit(GAIN, "void", "int", "out[p];", "out[p];\n  return len + 1;"), GAIN_MLIR
    ),
    "buffer freed twice": edited(ROTATE_MLIR, FREE, f"{FREE}\n{FREE}"),
    "guard that lets more through": edited(
        edit(GAIN, "  for", "  if (len < 3) return;\n  for"), "len < 3", "len < 2"
    ),
    "counter cast to two bits": narrowed_to(2),
    "counter that never reaches its bound": edited(GAIN, "int p", "unsigned char p"),
    "recursive call on arrays that overlap": edited(
        edit(GAIN, "out[p];", "out[p];\n  if (len > 1) gain(len / 2, out + 1, out);"),
        *BACKWARDS,
    ),
    "helper that is given aliases by way of a local": edited(
        "void emit(float *);"
        + edit(GAIN_HELPER, "static ", "")
        + edit(GAIN, GAIN_LOOP, "float *next = out + 1; emit(out); mix(len, next, out);"),
        *BACKWARDS,
    ),
    "constructor that the target lacks": Case(
        "int volume;\n__attribute__((constructor)) static void start(void) { volume = 3; }" + GAIN,
        "int volume;" + GAIN,
    ),
    "wrong only at large sizes": gain_as(
        "if (len <= 70000) mix(len, out, in); else mix(70000, out, in);", GAIN_HELPER
    ),
    "wrong where a flag sets a macro": gain_as(
        f"\n#ifdef __FMA__\n{GAIN_BY_THREES}\n#else\n{GAIN_LOOP}\n#endif"
    ),
    "loop replaced by too short a memset": Case(
        "void mute(int len, int *v) { for (int p = 0; p < len; p++) v[p] = 0; }",
        "#include <string.h>\nvoid mute(int len, int *v) { if (len > 0) memset(v, 0, 2 * len); }",
    ),
    "call before the loops that MLIR lacks": Case(
        "#include <string.h>" + edit(GAIN, "  for", "  memcpy(out, in, 4);\n  for"), GAIN_MLIR
    ),
    "copy after the loops that C lacks": Case(
        GAIN,
        edit(GAIN_MLIR, "return", "memref.copy %out, %in : memref<?xf32> to memref<?xf32>\nreturn"),
    ),
    "another call under a case label": edited(
        "enum unit { VOLT, WATT };\nvoid show_volts(float *), show_watts(float *);"
        + edit(
            GAIN,
            "in) {",
            "in, enum unit unit) {",
            "out[p];",
            "out[p];\n  switch (unit) { case VOLT: show_volts(out); case WATT: break; }",
        ),
        *("VOLT: show_volts", "VOLT: show_watts"),
    ),
    "size of a buffer passed on": edited(
        """
enum { HEAD = 2, PACKET = 6 };
void emit(const void *, unsigned long);
void greet(const short *v) {
  short words[HEAD];
  for (int p = 0; p < 2; p++) words[p] = v[p];
  emit(words, sizeof words);
}""",
        *("words[HEAD]", "words[PACKET]"),
    ),
    "struct with another layout": edited(
        """
struct cell { short kind; long age; };
void birthday(int len, struct cell *c) { for (int p = 0; p < len; p++) c[p].age++; }""",
        *("age; }", "age; } __attribute__((packed))", "c[p].age++", "c[p].age += 1"),
    ),
    "attribute that allows fast math": edited(
        ENERGY, "double energy", '__attribute__((optimize("Ofast"))) double energy'
    ),
    "pragma that allows regrouping": edited(
        ENERGY, "{ e +=", "{\n#pragma clang fp reassociate(on)\ne +="
    ),
    "pragma that vectorizes a sum of reals": marked(ENERGY, "for", "clang loop vectorize_width(4)"),
    "parallel sum of reals": marked(ENERGY, "for", "omp parallel for reduction(+: e)"),
    "parallel loop with two tests": marked(edit(GAIN, "p < len", "p < len && p < 90"), "for"),
    "default(none) with a variable left out": marked(
        GAIN, "for", "omp parallel for default(none) shared(len, out)"
    ),
    "race in a function that the team calls": Case(
        *[
            """
static long seen;
static void note(int p) { seen = seen * 3 + p; }
long survey(int len, int *v) {
  for (int p = 0; p < len; p++) v[p] = 1;
#pragma omp parallel
  {
#pragma omp for
    for (int p = 0; p < len; p++) note(p & 3);
  }
  return seen;
}"""
        ]
        * 2
    ),
    "race through the end of a row": marked(
        """
int board[10][5];
void slide(void) {
  for (int y = 1; y < 10; y++)
    for (int x = 0; x < 5; x++) board[y][x] = board[y][x - 1] / 2;
}""",
        "for (int y",
    ),
    "restrict arguments that are one element": Case(
        "void fold(int len, int *v) { for (int p = 0; p < len; p++) v[p] ^= v[0] >> 1; }",
        """
static void flip(int *restrict to, const int *restrict by) { *to ^= *by >> 1; }
void fold(int len, int *v) { for (int p = 0; p < len; p++) flip(v + p, v); }""",
    ),
    "vector loop that forgets a test": Case(
        edit(GAIN, "in[p] * 0.75f - out[p]", "in ? in[p] : 0"),
        "#include <xmmintrin.h>"
        + edit(
            GAIN,
            GAIN_LOOP,
            """int p = 0;
  for (; p < len - 3; p += 4) _mm_storeu_ps(&out[p], _mm_loadu_ps(&in[p]));
  for (; p < len; p++) out[p] = in ? in[p] : 0;""",
        ),
    ),
    "cast to a struct of another layout": edited(
        """
struct xy { int x, y; };
struct yx { int y, x; };
void reset(int len, void *v) { for (int p = 0; p < len; p++) ((struct xy *) v)[p].x = 0; }""",
        *("(struct xy *)", "(struct yx *)"),
    ),
    "source's reduction on what it only reads": Case(
        marked(ENERGY, "for", "omp parallel for reduction(+: e)").target.replace(
            "e += wave[p] * wave[p]", "e += e * wave[p]"
        ),
        edit(ENERGY, "e += wave[p] * wave[p]", "e += e * wave[p]"),
    ),
    "private variable that a team reads": edited(
        edit(SCALE, "TERM", "by"),
        *("for", "\n#pragma omp parallel private(by)\n{ int q = by;\n#pragma omp for\nfor"),
        *("= by;\n}", "= q; }\n}"),
    ),
    "firstprivate variable that a pointer changes": marked(
        """
void prime(int *v) {
  int seed = 1, *own = &seed;
  for (int p = 0; p < 1; p++) { *own = 5; v[p] = seed; }
}""",
        *("for", "omp parallel for firstprivate(seed)"),
    ),
    "lock that is taken twice": edited(
        VOTES,
        *("for", "\n#pragma omp parallel for\nfor"),
        *("tally[b", "\n#pragma omp critical\n#pragma omp critical\ntally[b"),
    ),
    "calls in an order that C leaves open": Case(TICKETS_IN_TURN.target, TICKETS),
    "integer that a double cannot hold": edited(
        edit(STAMP, "int *stamp", "long double *stamp", "= p;", "= 9007199254740993L;"),
        *("993L", "992L"),
    ),
    "store to a constant table": edited(
        """
static const int steps[4] = {1, 2, 4, 8};
void copy(int *v) { int *s = (int *) steps; for (int p = 0; p < 4; p++) { v[p] = s[p]; } }""",
        *("v[p] = s[p];", "v[p] = s[p]; s[p] = s[p];"),
    ),
    "constructor that the target adds": edited(
        "int offset;\n" + edit(STAMP, "= p;", "= p + offset;"),
        *(
            "void stamps",
            "__attribute__((constructor)) static void set(void) { offset = 1; }\nvoid stamps",
        ),
    ),
    "table of bit patterns": edited(
        """
memref.global "private" constant @limits : memref<2xf32> = dense<[1.0, 0x7F800000]>
func.func @limit(%out: memref<2xf32>) {
  %limits = memref.get_global @limits : memref<2xf32>
  affine.for %p = 0 to 2 {
    %limit = affine.load %limits[%p] : memref<2xf32>
    affine.store %limit, %out[%p] : memref<2xf32>
  }
  return
}""",
        *("0x7F800000", "2139095040.0"),
    ),
    "sum of linalg whose iterations are called parallel": edited(
        """
func.func @total(%in: memref<64xi32>, %sum: memref<i32>) {
  linalg.generic {
    indexing_maps = [affine_map<(p) -> (p)>, affine_map<(p) -> ()>], iterator_types = ["reduction"]
  } ins(%in : memref<64xi32>) outs(%sum : memref<i32>) {
  ^bb0(%new: i32, %old: i32):
    %both = arith.addi %new, %old : i32
    linalg.yield %both : i32
  }
  return
}""",
        *("reduction", "parallel"),
    ),
    "static local that hides the file's": edited(
        """
static unsigned calls;
unsigned *const counter = &calls;
void count(int len) { for (int p = 0; p < len; p++) calls += p; }""",
        *("{ for", "{ static unsigned calls; for"),
    ),
    "buffer on the stack that is handed on": edited(HANDED_ON, "alloc(", "alloca("),
    "buffer that is handed on without its alignment": edited(HANDED_ON, " {alignment = 64}", ""),
    "array that is handed on without its alignment": edited(
        """
void play(float *block);
void mute(void) { _Alignas(64) float b[8]; for (int p = 0; p < 8; p++) b[p] = 0; play(b); }""",
        *("_Alignas(64) ", ""),
    ),
    "longer memref as an argument": Case(
        TOTAL_MLIR,
        edit(
            TOTAL_MLIR.replace("<4x", "<8x"),
            *("%new =", "%ahead = affine.load %in[%p + 4] : memref<8xi32>\n%new ="),
        ),
    ),
    "output of MLIR that C takes by value": Case(
        TOTAL_MLIR, "void total(int *in, int sum) { for (int p = 0; p < 4; p++) sum += in[p]; }"
    ),
    "result of C that is no output of MLIR": Case(
        """
int total(int *in, int sum, int by) {
  for (int p = 0; p < 4; p++) sum += in[p] * by;
  return by;
}""",
        edit(
            TOTAL_MLIR,
            *("<i32>)", "<i32>, %by: i32)"),
            *(
                "%both = arith.addi %old, %new",
                "%m = arith.muli %new, %by : i32\n%both = arith.addi %old, %m",
            ),
        ),
    ),
    "views of one buffer that go to a helper": edited(
        """
func.func private @race(%x: memref<2xi32>, %y: memref<2xi32>, %out: memref<2xi32>) {
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  affine.for %p = 0 to 2 {
    affine.store %one, %x[%p] : memref<2xi32>
    affine.store %two, %y[%p] : memref<2xi32>
    %last = affine.load %x[%p] : memref<2xi32>
    affine.store %last, %out[%p] : memref<2xi32>
  }
  return
}
func.func @run(%out: memref<2xi32>) {
  %start = arith.constant 0 : index
  %bytes = memref.alloc() : memref<8xi8>
  %x = memref.view %bytes[%start][] : memref<8xi8> to memref<2xi32>
  %y = memref.view %bytes[%start][] : memref<8xi8> to memref<2xi32>
  call @race(%x, %y, %out) : (memref<2xi32>, memref<2xi32>, memref<2xi32>) -> ()
  return
}""",
        *("affine.store %last", "affine.store %one"),
    ),
    "bound that MLIR takes as signed": Case(
        edit(FIRST_FEW, "signed char", "unsigned char"), FIRST_FEW_MLIR
    ),
    "argument of MLIR that is an unset local in C": Case(
        GAIN_MLIR, edit(GAIN, ", const float *in) {", ") { float in[len];")
    ),
    "output of MLIR that is a static local in C": Case(
        TOTAL_MLIR,
        "void total(int *in) { static int sum; for (int p = 0; p < 4; p++) sum += in[p]; }",
    ),
    "struct that is handed on without its alignment": edited(
        """
struct block { _Alignas(64) float data[8]; };
void play(float *);
void mute(void) { struct block b; for (int p = 0; p < 8; p++) b.data[p] = 0; play(b.data); }""",
        *("_Alignas(64) ", ""),
    ),
    "transposition of linalg in place": Case(
        "void flip(int grid[4][4]) {\n"
        "for (int y = 0; y < 4; y++) for (int x = 0; x < 4; x++) grid[y][x] = grid[x][y]; }",
        """
func.func @flip(%grid: memref<4x4xi32>) {
  linalg.transpose ins(%grid : memref<4x4xi32>) outs(%grid : memref<4x4xi32>) permutation = [1, 0]
  return
}""",
    ),
}

# These are right only if something holds that the source does not need.
BUFFERED = """
void gain(int len, int rows, float *out, const float *in) {
  if (len < 1) return;
  float half[len];
  for (int p = 0; p < len; p++) half[p] = in[p] / 2;
  for (int r = 0; r < rows; r++) for (int p = 0; p < len; p++) out[r * len + p] = half[p];
}"""

RISKY = {
    "pointer loaded from past the end of a field": edited(
        LINKS, "node->links[p + 1][0]", "next[0]", "if (", "float *next = node->links[p + 1]; if ("
    ),
    "pointer loaded early in the inner of two loops with one head": edited(
        """
void pairs(int len, int m, float **rows, float *restrict out) {
  for (int p = 0; p < len; p++) for (int q = 0; q < len; q++) if (p + 1 < len) {
    float *one = rows[p + 1];
    if (q + 1 < len) { float *two = rows[q + 1];
      for (int k = 0; k < m; k++) out[k] += one[k] * two[k]; }
  }
}""",
        "if (q + 1 < len) { float *two = rows[q + 1];",
        "float *two = rows[q + 1]; if (q + 1 < len) {",
    ),
    "shift in a bound that is now always evaluated": edited(
        """
void bump(int len, int m, int bits, unsigned *v) {
  for (int p = 0; p < len; p++) for (int q = 0; q < m >> bits; q++) v[p] += 1;
}""",
        "for (int p = 0; p < len; p++) for (int q = 0; q < m >> bits; q++)",
        "for (int q = 0; q < m >> bits; q++) for (int p = 0; p < len; p++)",
    ),
    "unused shift by more than the width": edited(
        "void copy(int len, int *to, int *v) { for (int p = 0; p < len; p++) { to[p] = v[p]; } }",
        *("{ to[p]", "{ int spare[1]; spare[0] = v[p] >> 40; to[p]"),
    ),
    "struct passed by value from past the end": edited(
        NEXT_POINT, "p + 1 < len ? path[p + 1].x : 0", "x_if(path[p + 1], p + 1 < len)"
    ),
    "parallel op of linalg that is given one memref twice": edited(
        MIRROR_MLIR
        + """
func.func @flip(%v: memref<8xi32>) {
  func.call @mirror(%v, %v) : (memref<8xi32>, memref<8xi32>) -> ()
  return
}""",
        *("reduction", "parallel"),
    ),
    "parallel op of linalg on one global by two names": edited(
        "memref.global @row : memref<8xi32> = dense<1>"
        + edit(
            MIRROR_MLIR,
            "private @mirror(%to: memref<8xi32>, %from: memref<8xi32>) {",
            """@mirror() {
  %to = memref.get_global @row : memref<8xi32>
  %from = memref.get_global @row : memref<8xi32>""",
        ),
        *("reduction", "parallel"),
    ),
    "computed rows against fixed ones in MLIR": Case(COLUMN, COLUMN_MLIR),
    "product of sizes that only MLIR takes as signed": Case(
        """
void fill(unsigned char w, unsigned char h, int *v) {
  for (int p = 0; p < w * h; p++) v[p] = 1;
}""",
        FILL_MLIR,
    ),
    "shift that is narrower in MLIR": Case(
        "void fill(int bits, int *v) { for (long p = 0; p < 1L << bits; p++) v[p] = 1; }",
        edit(
            FILL_MLIR,
            *("%w: i8, %h: i8", "%bits: i32", "%wide = arith.index_cast %w : i8 to index", ""),
            *("%high = arith.index_cast %h : i8 to index", "%all = arith.shli %one, %bits : i32"),
            *("arith.muli %wide, %high : index", "arith.index_cast %all : i32 to index"),
        ),
    ),
    "buffer declared before the test of its size": edited(
        BUFFERED, "if (len < 1) return;", "", "half[len];", "half[len]; if (len < 1) return;"
    ),
    "buffer that is not used and may be empty": edited(
        BUFFERED, "half[len]", "half[len], spare[len * rows]"
    ),
    "buffer that may be empty where flat rows are": edited(
        edit(BUFFERED, "if (len < 1) return;", "", "half[len]", "half[len + 1]"),
        *("half[len + 1]", "half[len]"),
    ),
    "least length that is promised": edited(GAIN, "float *out", "float out[static 32]"),
    "promise never to return": edited(GAIN, "void", "_Noreturn void"),
    "flat subscript that may overflow": edited(
        """
void edge(int h, int w, char image[h][w]) { for (int y = 0; y < h; y++) image[y][0] = 0; }""",
        *("char image[h][w]", "char *image", "image[y][0]", "image[y * w]"),
    ),
    "counter narrower than its bound": edited(
        edit(GAIN, "int len", "long len", "int p", "long p"), "long p", "int p"
    ),
    "end of a tile that may overflow": edited(
        """
void span(int from, int to, unsigned *hash) {
  for (int p = from; p < to; p++) *hash = *hash * 33 + p;
}""",
        "for (int p = from; p < to; p++)",
        "for (int t = from; t < to; t += 10) for (int p = t; p < to && p <= t + 9; p++)",
    ),
    "unsigned bound that may wrap": edited(
        """
void head(unsigned len, unsigned last, int *v) {
  for (unsigned p = 0; p < len; p++) if (p <= last) v[p] = 0;
}""",
        *("p <= last", "p < last + 1"),
    ),
    "index narrowed to 32 bits": narrowed_to(32),
    "division said to be exact": edited(
        edit(WRAP_MLIR, "remsi", "divsi"), "%period : i64\n", "%period exact : i64\n"
    ),
    "flag that rules out infinities": edited(GAIN_MLIR, "%old : f32", "%old fastmath<ninf> : f32"),
    "chunk that may be empty": marked(GAIN, "for", "omp parallel for schedule(guided, len / 3)"),
    "vector that must be aligned": Case(
        edit(GAIN, "in[p] * 0.75f - out[p]", "in[p]"),
        "#include <xmmintrin.h>"
        + edit(
            GAIN,
            GAIN_LOOP,
            """int p = 0;
  for (; p < len - 3; p += 4) _mm_store_ps(&out[p], _mm_load_ps(&in[p]));
  for (; p < len; p++) out[p] = in[p];""",
        ),
    ),
    "assertion in a helper": gain_as(
        GAIN_LOOP.replace("in[p]", "quiet(in[p])"),
        "#include <assert.h>\nstatic float quiet(float x) { assert(x < 1); return x; }",
    ),
    "load hoisted over a test of data": edited(
        """
void patch(int len, const char *is_bad, int *v, const int *spare) {
  for (int p = 0; p < len; p++) { if (is_bad[p]) v[p] = spare[p]; }
}""",
        *("if (is_bad[p]) v[p] = spare[p];", "int s = spare[p]; if (is_bad[p]) v[p] = s;"),
    ),
    "store that no longer has a test": edited(
        "void clip(int len, int *v) { for (int p = 0; p < len; p++) if (v[p] > 9) v[p] = 9; }",
        *("if (v[p] > 9) v[p] = 9", "v[p] = v[p] > 9 ? 9 : v[p]"),
    ),
    "size divided before its test": edited(
        """
void share(int len, int parts, int *v) {
  if (parts >= 1) { for (int p = 0; p < len / parts; p++) v[p] = 1; }
}""",
        *("if (parts", "int each = len / parts; if (parts", "p < len / parts", "p < each"),
    ),
    "lastprivate counter of a loop that may not run": marked(
        "int clear(int len, int *v) { int p; for (p = 0; p < len; p++) v[p] = 0; return p; }",
        *("for", "omp parallel for lastprivate(p)"),
    ),
    "restrict on the fields of a struct": edited(
        """
struct ends { int *to; int *from; };
void move(int len, struct ends *e) { for (int p = 0; p < len; p++) e->to[p] = e->from[p]; }""",
        *("int *to; int *from", "int *restrict to; int *restrict from"),
    ),
    "row that is loaded past the end": edited(
        """
void zero(int h, int w, int **rows) {
  for (int y = 0; y < h; y++) { for (int x = 0; x < w; x++) rows[y][x] = 0; }
}""",
        *("{ for (int x", "{ int *next = rows[y + 1]; for (int x"),
    ),
    "shift hoisted out of a loop that may not run": hoisted("1 << by"),
    "conversion hoisted out of a loop that may not run": hoisted("(int) gain"),
    "count of a shift that is no longer narrowed": edited(
        edit(SCALE, "int by", "long by", "TERM", "v[p] >> (int) by"), "(int) by", "by"
    ),
    "clause that may overflow": marked(
        edit(SCALE, "TERM", "0"), "for", "omp parallel for if(len * by > 64)"
    ),
    "sum of indices that wraps": edited(
        STAMP_MLIR,
        "affine.store %tick, %time[%p] : memref<?xi64>",
        """%most = arith.constant 9223372036854775807 : index
    %far = arith.addi %p, %most : index
    %is_later = arith.cmpi sge, %far, %p : index
    scf.if %is_later { affine.store %tick, %time[%p] : memref<?xi64> }""",
    ),
    "copy that needs equal shapes": Case(COPY_LOOP, COPY),
    "op of linalg that needs equal shapes": Case(COPY_LOOP, LINALG_COPY),
    "lastprivate variable of a loop that may not run": marked(
        "int end(int len, int *v) { int t = 7; for (int p = 0; p < len; p++) t = v[p]; return t; }",
        *("for", "omp parallel for lastprivate(t)"),
    ),
    "size that only MLIR takes as signed": Case(
        "void stamp(unsigned short n, long *time) { for (long p = 0; p < n; p++) time[p] = p; }",
        edit(
            STAMP_MLIR,
            *("%len: index", "%n: i16"),
            *("affine.for", "%len = arith.index_cast %n : i16 to index\naffine.for"),
        ),
    ),
    "rows of any length that MLIR fixes": Case(
        "void edge(long w, long image[2][w]) { for (long y = 0; y < 2; y++) image[y][0] = 0; }",
        """
func.func @edge(%w: index, %image: memref<2x8xi64>) {
  %black = arith.constant 0 : i64
  affine.for %y = 0 to 2 { affine.store %black, %image[%y, 0] : memref<2x8xi64> }
  return
}""",
    ),
    "op of linalg on two views of one buffer": Case(
        "void smear(int v[8]) { for (int p = 0; p < 7; p++) v[p + 1] = v[p]; }",
        """
func.func @smear(%v: memref<8xi32>) {
  %from = memref.subview %v[0] [7] [1] : memref<8xi32> to memref<7xi32, strided<[1]>>
  %to = memref.subview %v[1] [7] [1] : memref<8xi32> to memref<7xi32, strided<[1], offset: 1>>
  linalg.copy ins(%from : memref<7xi32, strided<[1]>>)
    outs(%to : memref<7xi32, strided<[1], offset: 1>>)
  return
}""",
    ),
}


def by_threes_after(opening, before=""):
    source = before + edit(GAIN, "  for", f"  {opening}\n  for")
    return edited(source, GAIN_LOOP, GAIN_BY_THREES)


RIGHT = {
    "constructor whose loop is reversed": edited(
        PRIMED_AT_START, "p = 0; p < 4; p++", "p = 3; p >= 0; p--"
    ),
    "loop that is reversed before a label": edited(CLEAN_UP, *BACKWARDS),
    "pointer loaded from a table ahead of its use": edited(
        edit(NEXT_ROW, "rows[p + 1]", "rows[p]"),
        *("rows[p][0]", "row[0]", "out[p] =", "float *row = rows[p]; out[p] ="),
    ),
    "pointer that one thread sets": with_cursor(edit(CURSOR, "offset[7]", "start"), ""),
    "team with a single thread's statement": with_single(
        edit(LEVEL, "now = level", "now = 1", "float *gauge = &level;", ""), "lift();"
    ),
    "first column of structs backwards": edited(POINTS, "p = 0; p < 4; p++", "p = 3; p >= 0; p--"),
    "number of threads that is 1": edited(
        RUNNING_TOTAL,
        "for (p = 1",
        "int threads = 1;\n#pragma omp parallel for num_threads(threads)\nfor (p = 1",
    ),
    "cast to rows moved into a helper": Case(COLUMN, COLUMN_BY_HELPER),
    "'if' clause that fails before the loop sets its counter": marked(
        RUNNING_TOTAL, "for (p = 1", "omp parallel for if(p < len)"
    ),
    "team whose 'if' clause fails before the loop sets its counter": in_team(
        RUNNING_TOTAL, "for (p = 1", "if(p < len)"
    ),
    "'if' clause that loads": marked(GAIN, "for", "omp parallel for if(in[0] > 0)"),
    "team whose 'if' clause loads": in_team(GAIN, "for", "if(out[0] > 0)"),
    "loop that tests for inequality": edited(
        edit(GAIN, "  for", "  if (len < 0) return;\n  for"), "p < len", "p != len"
    ),
    "pointer that runs to an end": gain_as(
        "for (float *end = out + len; out < end; out++) *out = *in++ * 0.75f - *out;"
    ),
    "loop moved into a helper": gain_as("mix(len, out, in);", GAIN_HELPER),
    "both arms of a test on the size": gain_as(
        f"if (len > 40) mix(len, out, in); else {GAIN_LOOP}", GAIN_HELPER
    ),
    "other language": Case(GAIN, GAIN_MLIR),
    "changed function beside an unchanged one": marked(DECAY + GAIN, "for (int p = 0"),
    "assertion that spares a remainder": by_threes_after(
        "assert(len % 3 == 0);", "#include <assert.h>"
    ),
    "early return that spares a remainder": by_threes_after("if (len % 3) return;"),
    "assumption that spares a remainder": by_threes_after("__builtin_assume(len % 3 == 0);"),
    "equal files with an early return": Case(*[by_threes_after("if (len % 3) return;").source] * 2),
    "enumerator written another way": edited(
        "enum { TOP = 2 * 4 };" + edit(GAIN, "p < len", "p < TOP"), "2 * 4", "1 << 3"
    ),
    "buffer that grew": edited(ROTATE, "old[len]", "old[len + 1L]"),
    "offset in a local": marked(
        """
void twin(int len, int *v) {
  int second = len;
  for (int p = 0; p < len; p++) v[second + p] = v[p];
}""",
        "for",
    ),
    "quotient in a local": marked(
        """
void thirds(int len, int *v) {
  int third = len / 3;
  for (int p = 0; p < third; p++) v[p] = v[len - third + p];
}""",
        "for",
    ),
    "fixed size in a local": Case(
        edit(GAIN, "int len, ", "", "  for", "  int len = 3000;\n  for"),
        edit(GAIN, "int len, ", "", GAIN_LOOP, "int len = 3000;" + GAIN_BY_THREES),
    ),
    "hint on a branch": gain_as(
        "for (int p = 0; p < len; p++)"
        " if (__builtin_expect(p >= 0, 1)) out[p] = in[p] * 0.75f - out[p];"
    ),
    "private inner counter": marked(DARKEN, "for (y", "omp parallel for private(x)"),
    "threads only where there is no dependence": marked(
        DECAY, "for", "omp parallel for if(len < 5)"
    ),
    "lanes no further apart than the dependence": marked(DECAY, "for", "omp simd safelen(2)"),
    "loop on a device": marked(
        GAIN, "for", "omp target teams distribute parallel for map(out[:len]) map(to: in[:len])"
    ),
    "file that asks whether it has OpenMP": Case(
        GAIN, "#ifdef _OPENMP\n#include <omp.h>\n#endif" + marked(GAIN, "for").target
    ),
    "integer sum in another order": edited(
        """
unsigned ink(int h, int w, unsigned char image[h][w]) {
  unsigned all = 0;
  for (int y = 0; y < h; y++) for (int x = 0; x < w; x++) all += image[y][x];
  return all;
}""",
        *("int y = 0; y < h; y++", "int y = h - 1; y >= 0; y--"),
    ),
    "second induction variable under ivdep": marked(
        """
void spread(int len, int *restrict to, const int *restrict from) {
  int at = 0;
  for (int p = 0; p < len; p++) { to[at] = from[p]; at += 2; }
}""",
        *("for", "GCC ivdep"),
    ),
    "copy whose loop takes the other length": Case(COPY, edit(COPY_LOOP, "dim %from", "dim %to")),
    "op of linalg whose loop takes the other length": Case(
        LINALG_COPY, edit(COPY_LOOP, "dim %from", "dim %to")
    ),
    "static local of a function that is renamed": edited(
        edit(STAMP, "{ for", "{ static int next; for", "= p;", "= next++;"), "stamps", "numbers"
    ),
    "global that is given an alignment": edited(
        "int ramp[64];\nvoid fill(void) { for (int p = 0; p < 64; p++) ramp[p] = p; }",
        *("[64]", "[64] __attribute__((aligned(32)))"),
    ),
    "table of constants in MLIR": Case(WEIGH, WEIGH_MLIR),
    "element as the bound in MLIR": Case(FIRST_FEW, FIRST_FEW_MLIR),
}

# These are right too, but the proof needs algebra, or facts about data.
IRREFUTABLE = {
    "two threads that take turns": marked(
        "void skip(int len, int *v) { for (int p = 2; p < len; p++) v[p] = v[p - 2]; }",
        *("for", "omp parallel for num_threads(2) schedule(static, 1)"),
    ),
    "chunks that keep together what shares an element": marked(
        QUARTERS, "for", "omp parallel for schedule(static, 4)"
    ),
    "threads and lanes with an 'if' clause each": marked(
        RUNNING_TOTAL, "for (p = 1", "omp parallel for simd if(parallel: len < 3) if(simd: len < 3)"
    ),
    "sections that never get a second thread": edited(
        "void twice(int *v) { { v[0] += 1; v[0] *= 2; } }",
        "{ v[0] += 1;",
        "\n#pragma omp parallel sections if(0)\n{\n#pragma omp section\nv[0] += 1;"
        "\n#pragma omp section\n",
    ),
    "private copy on a single thread": Case(
        "int keep(int len, int *v) { for (int p = 0; p < len; p++) v[p] = p * p; return 7; }",
        """
int keep(int len, int *v) {
  int kept = 7;
#pragma omp parallel for if(0) private(kept)
  for (int p = 0; p < len; p++) { kept = p * p; v[p] = kept; }
  return kept;
}""",
    ),
    "atomic update in a helper": Case(
        VOTES,
        "static void count(unsigned *box) {\n#pragma omp atomic\n*box += 2;\n}"
        + edit(marked(VOTES, "for").target, "tally[ballot[p]] += 2", "count(tally + ballot[p])"),
    ),
    "variable of an atomic type": marked(
        """
_Atomic unsigned bits;
void gather(int len, const unsigned *v) { for (int p = 0; p < len; p++) bits |= v[p]; }""",
        "for",
    ),
    "histogram in another order": edited(VOTES, *BACKWARDS),
    "flag that is set in another order": edited(
        """
void alarm(int len, const int *heat, char *rings) {
  for (int p = 0; p < len; p++) if (heat[p] > 0) *rings = 'y';
}""",
        *BACKWARDS,
    ),
    "stores that the last one hides": edited(
        """
void trail(int len, int *v, int *newest) {
  for (int b = 0; b < 2; b++) for (int p = 0; p < len; p++) *newest = v[p] + b;
}""",
        "for (int b = 0; b < 2; b++) for (int p = 0; p < len; p++)",
        "for (int p = 0; p < len; p++) for (int b = 0; b < 2; b++)",
    ),
    "instance that changes nothing left out": edited(
        "void ramp(int len, unsigned *v) { for (int p = 0; p < len; p++) v[p] += p; }",
        *("p = 0", "p = 1"),
    ),
    "two partial sums": edited(
        """
unsigned parity(int pairs, const unsigned *v) {
  unsigned all = 0;
  for (int p = 0; p < pairs; p++) { all ^= v[2 * p]; all ^= v[2 * p + 1]; }
  return all;
}""",
        *("all = 0", "all = 0, odd = 0", "; all ^= v[2 * p +", "; odd ^= v[2 * p +"),
        *("return all", "return all ^ odd"),
    ),
    "loop replaced by memset": Case(
        "void mute(int len, int *v) { for (int p = 0; p < len; p++) v[p] = 0; }",
        "#include <string.h>\nvoid mute(int len, int *v) { if (len > 0) memset(v, 0, 4L * len); }",
    ),
    "halves that take turns": marked(
        """
void bounce(int turns, int len, int side[2][len]) {
  int from = 1;
  for (int t = 0; t < turns; t++) {
    for (int p = 0; p < len; p++) side[!from][p] = side[from][len - 1 - p];
    from = !from;
  }
}""",
        "for (int p",
    ),
    "calls whose order C leaves open, put in one": TICKETS_IN_TURN,
    "lanes that read what an earlier statement stored": marked(
        """
void relay(int len, int *restrict a, int *restrict b) {
  for (int p = 1; p < len; p++) { a[p] = p; b[p] = a[p - 1]; }
}""",
        *("for", "omp simd"),
    ),
    "step that is a multiple of its type's range": edited(
        STAMP,
        "for (int p = 0; p < len; p++)",
        "char c = 0; for (int p = 0; p < len; p++, c += 256)",
    ),
    "unsigned result in MLIR": Case(
        "unsigned ones(unsigned *v) { for (int p = 0; p < 2; p++) v[p] = 0; return -1; }",
        """
func.func @ones(%v: memref<2xi32>) -> i32 {
  %none = arith.constant 0 : i32
  %all = arith.constant -1 : i32
  affine.for %p = 0 to 2 { affine.store %none, %v[%p] : memref<2xi32> }
  return %all : i32
}""",
    ),
    "file that insists on OpenMP": marked(
        "#if !defined _OPENMP\n#error this needs OpenMP\n#endif" + GAIN, "for (int p"
    ),
}
