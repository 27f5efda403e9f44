"""Seeded C programs whose loops use temporaries in every way, private or not."""

DRIVER = """
int printf(const char *, ...);
int main(void) {
  static const int sizes[][2] = {{-2, 3}, {0, 0}, {1, 1}, {3, 0}, {5, 7}, {11, 6}};
  for (int trial = 0; trial < 6; trial++) {
    static unsigned A[16][16], B[16][16], C[16][16], W[16];
    for (int k = 0; k < 256; k++) {
      A[k / 16][k % 16] = W[k % 16] = k * k + 1;
      B[k / 16][k % 16] = 7 * k + 3;
      C[k / 16][k % 16] = k ^ 77;
    }
    unsigned long sum = f(sizes[trial][0], sizes[trial][1], A, B, C, W);
    for (int k = 0; k < 256; k++)
      sum = ((sum * 31 + A[k / 16][k % 16]) * 31 + B[k / 16][k % 16]) * 31 + C[k / 16][k % 16]
            + 5 * W[k % 16];
    printf("%lu\\n", sum);
  }
}
"""
HEAD = "unsigned f(int n, int m, unsigned A[][16], unsigned B[][16], unsigned C[][16], unsigned *W)"


def program(region, before="", result="0"):
    scop = f"#pragma scop\n{region}\n#pragma endscop"
    return f"{HEAD} {{\n{before}\n{scop}\nreturn {result};\n}}\n{DRIVER}"


def random_program(rng):
    """One or two nests. `t` and `buf` are declared in a loop or before, and may be live."""
    scalar = rng.choice(["inner", "outer", "before", "before", "live-in", "live-out", "carried"])
    buffer = rng.choice(["inner", "before", "argument"])
    nests = [_nest(rng, scalar, buffer) for _ in range(rng.choice([1, 1, 2]))]
    before = {"inner": "", "outer": "", "live-in": "unsigned t = 5;"}.get(scalar, "unsigned t;")
    before = "unsigned t = 1;" if scalar == "live-out" else before
    before += " unsigned buf[16];" * (buffer == "before")
    region = "t = 3;\n" * (scalar == "carried") + "\n".join(nests)
    region = region.replace("buf", "W") if buffer == "argument" else region
    return program(region, before, "t" if scalar == "live-out" else "0")


def _nest(rng, scalar, buffer):
    outer = rng.choice(["int i = 0; i < n; i++", "int i = n; i > 1; i--", "int i = 2; i <= n; i++"])
    inner = rng.choice(
        ["int j = 0; j < m; j++", "int j = i; j < n; j++", "int j = 1; j < m; j += 2"]
    )
    output, value = rng.choice("AC"), rng.choice(["A[i][j]", "B[j][i]", "i + 2 * j"])
    first = "t = t * 3 + B[i][j];" if scalar in ("live-in", "carried") else f"t = {value};"
    start, once = [], rng.random() < 0.2 and scalar != "inner"
    if once:
        start, first = ["t = B[i][0];"], rng.choice(["", "t += j;"])
    body = rng.choice([
        f"{output}[i][j] = t * t;",
        f"for (int k = 0; k < m; k++) t += B[i][k] * B[k][j];\n{output}[i][j] += t;",
        f"C[i][j] += t;\nt = B[i][j] + 1;\n{output}[j][i] ^= t;",
        "for (int k = 0; k < 3; k++) buf[k] = t + B[j][k];\n"
        f"for (int k = 0; k < 3; k++) {output}[i][j] += buf[2 - k] * k;",
    ])  # fmt: skip
    declared = "unsigned t; " * (scalar == "inner") + "unsigned buf[3];" * (buffer == "inner")
    return "\n".join([
        f"for ({outer}) {{", "unsigned t;" * (scalar == "outer"), *start,
        f"for ({inner}) {{", declared, first, body, "}", "}",
    ])  # fmt: skip
