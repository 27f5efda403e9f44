"""Seeded C programs in the styles that people write, some of whose subscripts leave their rows."""

TOP = """
typedef struct { int rows, cols; unsigned *data; } Grid;
typedef struct { unsigned x, y; } Pair;
#define AT(a, r, c) a[(r) * ld + (c)]
#define least(x, y) ({ __typeof__(x) x_ = (x); __typeof__(y) y_ = (y); x_ < y_ ? x_ : y_; })
static unsigned clamp(unsigned v, unsigned top) { unsigned w = v; if (w > top) w = top; return w; }
static unsigned get(Grid g, int r, int c) {
  if (r < 0 || c < 0 || c >= g.cols) return 1;
  return g.data[r * g.cols + c];
}
static void put(Grid *g, int r, int c, unsigned v) { if (c >= 0) g->data[r * g->cols + c] = v; }
"""
HEAD = "long f(int n, int m, int ld, unsigned *a, unsigned *b, Grid *g, Pair *s, const int *pick)"
DRIVER = """
int printf(const char *, ...);
int main(void) {
  static const int sizes[][3] = {
    {0, 0, 0}, {-1, 2, 3}, {3, -2, 1}, {1, 1, 1}, {4, 5, 5}, {5, 3, 7}, {4, 6, 2}, {6, 7, 9},
    {3, 2, -2}};
  enum { HALF = 2048 };
  for (int trial = 0; trial < 9; trial++) {
    static unsigned data[4][2 * HALF];
    static int pick[2 * HALF];
    for (int k = 0; k < 8 * HALF; k++)
      data[k % 4][k / 4] = k * 2654435761u >> 7, pick[k / 4] = k % 5;
    const int *size = sizes[trial];
    Grid g = {size[0], size[1], data[2] + HALF};
    unsigned long sum = f(size[0], size[1], size[2], data[0] + HALF, data[1] + HALF, &g,
                          (Pair *)(data[3] + HALF), pick + HALF);
    for (int k = 0; k < 8 * HALF; k++) sum = sum * 1000003 + data[k % 4][k / 4];
    printf("%lu\\n", sum);
  }
}
"""


def program(region, before="", result="0"):
    return f"{TOP}{HEAD} {{\n{before}\n{region}\nreturn {result};\n}}\n{DRIVER}"


def random_program(rng):
    writer = _Writer(rng)
    region = "\n".join(
        writer.loop([], rng.choice([1, 2, 2, 2, 3])) for _ in range(rng.randint(1, 2))
    )
    before = "int i = 0, j = 0, l = 0, k = 0, w = m - 1, area = n * m; unsigned t = 0, *p = b;"
    result = rng.choice(["0", "0", "0", "k", "i + 100 * j", "p - b", "t"])
    return program(f"#pragma scop\n{region}\n#pragma endscop", before, result)


class _Writer:
    def __init__(self, rng):
        self.pick, self.chance = rng.choice, lambda share: rng.random() < share
        self.stride = rng.choice(["m", "m", "ld", "(m + 1)", "w", "g->cols"])
        self.walks = rng.choice(["", "", "", "k", "p"])
        self.made = 0

    def loop(self, outer, depth):
        i = "ijl"[len(outer)]
        ends = (
            ["m", "m", "m", "w", "g->cols", "least(n, m)", "3", outer[-1]] if outer else ["n"] * 5
        )
        end = self.pick([*ends, "area" if depth == 1 and not outer else "g->rows"])
        style = self.pick(range(14))
        body = self.body([*outer, i], depth - 1, may_continue=style < 8)
        return {
            3: f"for ({i} = 1; {i} <= {end}; ++{i}) {{ {body} }}",
            4: f"for ({i} = {end} - 1; {i} >= 0; {i}--) {{ {body} }}",
            5: f"for ({i} = {end}; {i}-- > 0;) {{ {body} }}",
            6: f"for ({i} = 0; {i} < {end}; {i} += 2, k += 3) {{ {body} }}",
            7: f"for ({i} = 0; ; {i}++) {{ if ({i} >= {end}) break; {body} }}",
            8: f"{i} = 0; while ({i} < {end}) {{ {body} {i}++; }}",
            9: f"{i} = 0; do {{ {body} }} while (++{i} < {end});",
            10: f"for ({i} = 0; {i} + 1 < {end}; {i} += 2) {{ {body} }}"
            f" for (; {i} < {end}; {i}++) {{ {body} }}",
            11: f"{{ int left = {end}; {i} = 0; while (left-- > 0) {{ {body} {i} += 1; }} }}",
        }.get(style, f"for ({'int ' * self.chance(0.3)}{i} = 0; {i} < {end}; {i}++) {{ {body} }}")

    def body(self, counters, depth, may_continue):
        parts = [self.statement(counters)] * (not depth or self.chance(0.2))
        if depth:
            inner = self.loop(counters, depth)
            parts.append(
                f"if ({self.test(counters)}) {{ {inner} }}" if self.chance(0.15) else inner
            )
        parts += [self.statement(counters)] * self.chance(0.2)
        if self.walks and self.chance(0.5):
            parts.append(f"{self.walks} += {self.pick(['1', '2', 'ld', 'm', '-1'])};")
        if may_continue and self.chance(0.12):
            parts.insert(self.pick([0, 1]), f"if ({self.test(counters)}) continue;")
        return "\n".join(parts)

    def test(self, counters):
        affine = f"{self.pick(counters)} {self.pick(['<', '>', '=='])} {self.pick(['1', 'm - 2'])}"
        data = f"{self.element(counters, 'ab')} & 8"
        return self.pick([affine, affine, data, f"{affine} && {data}", "ld > 2"])

    def statement(self, counters):
        self.made += 1
        target, name = self.element(counters, "aab"), f"v{self.made}"
        value = self.value(counters)
        r, c = self.near(counters[0]), self.near(counters[-1])
        walking = {"k": f"b[k++] += {value};", "p": f"*p++ ^= {value};"}
        return self.pick([
            *[f"{target} = {target} * 3 + {value};"] * 3,
            f"{target} = {value};",
            *[walking.get(self.walks, f"{target} -= {value};")] * 3,
            f"{{ int {name} = {self.flat(counters)}; a[{name}] += a[{name} + 1] * 5; }}",
            f"{{ unsigned *{name} = &a[{r} * {self.stride}]; *({name} + {c}) += {value}; }}",
            f"t = {value}; {target} += t;",
            f"if ({self.test(counters)}) t = {value}; {target} += t;",
            f"if ({self.test(counters)}) {target} = {value}; else {target} *= 7;",
            f"if ({target} & 4) {{ unsigned {name} = {target}; {target} = 9;"
            f" s[{c}].y += {name}; }}",
            f"put(g, {r}, {c}, {value});",
            f"s[{r}].x = s[{r}].x * 3 + s[{c}].{self.pick('xy')};",
        ])  # fmt: skip

    def value(self, counters):
        r, c = self.near(counters[0]), self.near(counters[-1])
        element = self.element(counters, "ab")
        return self.pick(
            [element] * 3 + [f"{c} * 7", f"clamp({element}, 99999)", f"get(*g, {r}, {c})"]
        )

    def near(self, counter):
        return self.pick([counter] * 6 + [f"({counter} - 1)", f"({counter} + 1)"])

    def flat(self, counters):
        first, *others = map(self.near, counters)
        for counter in others:
            first = f"({first} * {self.stride} + {counter})"
        return first

    def element(self, counters, arrays):
        array, r, c = self.pick(arrays), self.near(counters[0]), self.near(counters[-1])
        if array == "b" and self.walks:
            return self.pick(["b[k]", "b[k + 1]"] if self.walks == "k" else ["*p", "p[1]"])
        others = [f"AT({array}, {r}, {c})", f"{array}[{c} * ld]", f"{array}[pick[{c}]]"]
        others += [f"{array}[{c} * n + {r}]", f"{array}[{c}]", f"{array}[({r} & 1) * m + {c}]"]
        return self.pick(others) if self.chance(0.12) else f"{array}[{self.flat(counters)}]"
