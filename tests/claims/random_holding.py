"""Small loop nests, and rewrites that hold their values elsewhere, whether or not that is right."""

from dataclasses import dataclass, field

HEAD = "void f(int n, unsigned X[n + 2], unsigned Y[n + 2], unsigned A[n + 2][n + 2])"
_FIXED = ["X[i]", "Y[i]", "X[i + 1]", "Y[0]", "A[i][i]"]
_MOVING = ["X[j]", "Y[j]", "Y[j + 1]", "A[i][j]", "A[j][i]", "A[i][j + 1]"]
_RANGES = ["j = 0; j < n", "j = 0; j < i", "j = i + 1; j < n", "j = 1; j < 3 && j < n"]


@dataclass
class Nest:
    """`for i { before; for j { body } after }`, each statement an element and its new value."""

    inner: str
    before: list
    body: list
    after: list
    declared: list = field(default_factory=list)

    def text(self, is_shared=False, head="for (int i = 0; i < n; i++)"):
        def lines(statements):
            return [f"{element} = {value};" for element, value in statements]

        loop = [f"for (int {self.inner}; j++) {{", *lines(self.body), "}"]
        outside, inside = (self.declared, []) if is_shared else ([], self.declared)
        nest = [f"{head} {{", *inside, *lines(self.before), *loop, *lines(self.after), "}"]
        return "\n".join([f"{HEAD} {{", *outside, *nest, "}", ""])

    def declare(self, rng, extent=""):
        name = f"t{len(self.declared)}"
        self.declared.append(f"{rng.choice(['unsigned'] * 11 + ['short'])} {name}{extent};")
        return name

    def used(self, rng, among):
        text = " ".join(part for statement in self.body for part in statement)
        return rng.choice([each for each in among if each in text] or among)

    def replace(self, old, new, start=0, with_stores=False):
        self.body[start:] = [
            (new if with_stores and element == old else element, value.replace(old, new))
            for element, value in self.body[start:]
        ]


def random_nest(rng):
    def statement(elements):
        element, a, b = (rng.choice(elements) for _ in range(3))
        forms = [f"{element} + {a} * {b}", f"{a} * 3u - {b}", f"({a} < {b} ? {element} : {b})", a]
        return element, rng.choices(forms, [5, 2, 1, 1])[0]

    before, after = ([statement(_FIXED)] * rng.randrange(2) for _ in range(2))
    body = [statement(_FIXED + _MOVING) for _ in range(rng.randint(1, 2))]
    return Nest(rng.choice(_RANGES), before, body, after)


def _hoist(nest, rng):
    element, name = nest.used(rng, _FIXED), nest.declare(rng)
    nest.before.insert(rng.choice([0, *[len(nest.before)] * 3]), (name, element))
    nest.replace(element, name)


def _accumulate(nest, rng):
    element, name = nest.used(rng, _FIXED), nest.declare(rng)
    nest.before.append((name, element if rng.random() < 0.9 else "0"))
    nest.replace(element, name, with_stores=True)
    nest.after.insert(rng.choice([0, 0, 0, len(nest.after)]), (element, name))


def _hold(nest, rng):
    element, name = nest.used(rng, _MOVING), nest.declare(rng)
    nest.replace(element, name)
    nest.body.insert(0, (name, element))


def _carry(nest, rng):
    """What one iteration reads ahead, the next has at hand."""
    element, ahead = rng.choice([("Y[j]", "Y[j + 1]"), ("A[i][j]", "A[i][j + 1]")])
    name, start = nest.declare(rng), nest.inner[4:].partition(";")[0]
    nest.replace(element, name)
    nest.before.append((name, element.replace("j", start)))
    nest.body.append((name, ahead))


def _forward(nest, rng):
    (element, value), name = nest.body[0], nest.declare(rng, rng.choice(["", "", "[n]", "[2]"]))
    name += {"[n];": "[j]", "[2];": "[j % 2]"}.get(nest.declared[-1][-4:], "")
    nest.replace(element, name, start=1)
    nest.body[0] = name, value
    nest.body.insert(rng.choice([1, len(nest.body)]), (element, name))


def rewritten(nest, rng):
    new = Nest(nest.inner, [*nest.before], [*nest.body], [*nest.after])
    for rewrite in rng.choices([_hoist, _accumulate, _hold, _carry, _forward], k=rng.randint(1, 2)):
        rewrite(new, rng)
    return new
