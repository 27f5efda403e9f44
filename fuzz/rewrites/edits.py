"""Rewrites of a program. None asks whether it is legal: the oracle finds that out.

Each changes the program in place, or raises IndexError if it has nothing to work on.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from random import Random

from fuzz.rewrites.programs import Block, Function, Loop, Node, Program, declared

Site = tuple[list[Node], int]

SLIPS = [
    (r" \+ ", " - "), (r" - ", " + "), (r" \* ", " + "), (r" \+= ", " = "), (r" > ", " >= "),
    (r" < ", " <= "), (r"\b2\b", "3"), (r"\b1\b", "2"), (r"\b0\b", "1"), (r"\b5\b", "6"),
    (r"\bx\b", "z"), (r"\bB\b", "A"), (r"\bn\b(?!\]\[)", "m"), (r"\[i\]", "[i + 1]"),
    (r"\(unsigned char\)", "(signed char)"), (r" \|\| ", " && "), (r"\b4\b", "2"),
    (r"return (?=[^;])", "return -"),
]  # fmt: skip


def sites(body: list[Node]) -> Iterator[Site]:
    for index, node in enumerate(body):
        yield body, index
        if not isinstance(node, str):
            yield from sites(node.body)


def substituted(body: list[Node], old: str, new: str) -> list[Node]:
    """A copy, with `new` for each match of the pattern `old`."""

    def copy(node: Node) -> Node:
        if isinstance(node, str):
            return re.sub(old, new, node)
        if isinstance(node, Block):
            return Block(substituted(node.body, old, new), re.sub(old, new, node.test))
        lower, upper = re.sub(old, new, node.lower), re.sub(old, new, node.upper)
        return replace(node, lower=lower, upper=upper, body=substituted(node.body, old, new))

    return [copy(node) for node in body]


def scoped(body: list[Node]) -> list[Node]:
    return [Block(body)] if any(map(declared, body)) else body


def at(loop: Loop, value: str) -> list[Node]:
    """The loop's body, for this value of its counter."""
    return scoped(substituted(loop.body, rf"\b{loop.counter}\b", value))


def words(node: object) -> set[str]:
    return set(re.findall(r"\w+", str(node)))


class Editor:
    def __init__(self, program: Program, rng: Random) -> None:
        self.program, self.rng, self.names = program, rng, 0
        self.kernel = program.functions[-1]

    def _name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def _sites(self, wanted: Callable[[Node], object]) -> list[Site]:
        return [(body, k) for body, k in sites(self.kernel.body) if wanted(body[k])]

    def _loop(self, wanted: Callable[[Loop], object] = bool) -> tuple[list[Node], int, Loop]:
        def is_plain(node: Node) -> object:
            is_loop = isinstance(node, Loop) and node.lower and node.step == 1
            return is_loop and not node.is_reversed and wanted(node)

        body, index = self.rng.choice(self._sites(is_plain))
        return body, index, body[index]

    def _slipped(self, text: str) -> str:
        spots = [(spot, new) for old, new in SLIPS for spot in re.finditer(old, text)]
        spot, new = self.rng.choice(spots)
        return text[: spot.start()] + new + text[spot.end() :]

    def interchange(self) -> None:
        def is_rectangle(loop: Loop) -> bool:
            inner = loop.body[0] if len(loop.body) == 1 else None
            return isinstance(inner, Loop) and loop.counter not in words((inner.lower, inner.upper))

        body, index, outer = self._loop(is_rectangle)
        inner = outer.body[0]
        body[index] = replace(inner, body=[replace(outer, body=inner.body)])

    def tile(self) -> None:
        body, index, loop = self._loop()
        tile, size = self._name("tile"), self.rng.choice([2, 3, 4, 8])
        end = f"MIN({tile} + {size}, {loop.upper})" if self.rng.random() < 0.85 else None
        points = replace(loop, lower=tile, upper=end or f"{tile} + {size}")
        body[index] = Loop(tile, loop.lower, loop.upper, [points], step=size)

    def unroll(self) -> None:
        body, index, loop = self._loop()
        times, i = self.rng.choice([2, 2, 3, 4]), self._name("r")
        copies = [node for k in range(times) for node in at(loop, f"({i} + {k})" if k else i)]
        rest = f"{loop.lower} + ({loop.upper} - ({loop.lower})) / {times} * {times}"
        main, remainder = Loop(i, loop.lower, rest, copies, times), replace(loop, lower=rest)
        running = [
            f"SIZE {i} = {loop.lower};",
            Loop(i, "", f"{loop.upper} - {times - 1}", copies, times),
            Loop(i, "", loop.upper, at(loop, i)),
        ]
        forms = [[main, remainder], [Block(running)]] * 2 + [[replace(main, upper=loop.upper)]]
        body[index : index + 1] = self.rng.choice(forms)

    def reverse(self) -> None:
        body, index, loop = self._loop()
        body[index] = replace(loop, body=at(loop, f"({loop.counter} - 1)"), is_reversed=True)

    def shift(self) -> None:
        body, index, loop = self._loop()
        moved = at(loop, f"({loop.counter} - 2)")
        body[index] = Loop(loop.counter, f"{loop.lower} + 2", f"{loop.upper} + 2", moved)

    def peel(self) -> None:
        body, index, loop = self._loop()
        test = f"{loop.lower} < {loop.upper}" if self.rng.random() < 0.8 else ""
        first = Block(at(loop, f"((SIZE) ({loop.lower}))"), test)
        body[index : index + 1] = [first, replace(loop, lower=f"{loop.lower} + 1")]

    def fuse(self) -> None:
        def head(node: Node) -> Node | None:
            return replace(node, body=[]) if isinstance(node, Loop) and node.lower else None

        pairs = [(b, k) for b, k in self._sites(head) if k and head(b[k - 1]) == head(b[k])]
        body, index = self.rng.choice(pairs)
        body[index - 1].body = scoped(body[index - 1].body) + scoped(body.pop(index).body)

    def distribute(self) -> None:
        body, index, loop = self._loop(lambda x: len(x.body) > 1 and not any(map(declared, x.body)))
        body[index : index + 1] = [replace(loop, body=[node]) for node in loop.body]

    def swap(self) -> None:
        pairs = [(b, k) for b, k in self._sites(bool) if k and not any(map(declared, b))]
        body, index = self.rng.choice(pairs)
        body.insert(index - 1, body.pop(index))

    def temporary(self) -> None:
        body, index = self.rng.choice(self._sites(lambda x: isinstance(x, str) and "⟧ = " in x))
        place, value = body[index].split(" = ", 1)
        name = self._name("v")
        body[index] = Block([f"ELEMENT {name} = {value}", f"{place} = {name};"])

    def hoist(self) -> None:
        def loads(loop: Loop) -> list[str]:
            inner = {b[k].counter for b, k in sites([loop]) if isinstance(b[k], Loop)}
            found = re.findall(r"⟨[ABxyzt]\[[^⟨⟩]*⟩", str(loop.body))
            return [load for load in found if not words(load) & inner]

        body, index, loop = self._loop(loads)
        load, name = self.rng.choice(loads(loop)), self._name("h")
        test = self.rng.choice(["", f"{loop.lower} < {loop.upper}"])
        rest = substituted([loop], re.escape(load), name)
        body[index] = Block([f"ELEMENT {name} = {load};", *rest], test)

    def unguard(self) -> None:
        def is_guarded(node: Node) -> bool:
            return isinstance(node, Block) and node.test and "⟧ = " in str(node.body[:1])

        candidates = self._sites(lambda x: is_guarded(x) and isinstance(x.body[0], str))
        body, index = self.rng.choice(candidates)
        (store, *others), name = body[index].body, self._name("v")
        place, value = store.split(" = ", 1)
        guarded = Block([f"{place} = {name};", *others], body[index].test)
        body[index] = Block([f"ELEMENT {name} = {value}", guarded])

    def to_while(self) -> None:
        self._loop()[2].is_while = True

    def parallel(self) -> None:
        loop = self._loop(lambda loop: not loop.is_while)[2]
        used, clauses = words(loop.body), []
        shared = ["u", "i", "j"] if self.program.shares_counters else ["u"]
        counters = {b[k].counter for b, k in sites(loop.body) if isinstance(b[k], Loop)}
        clauses += [f"private({name})" for name in shared if name in counters | (used & {"u"})]
        if "s" in used and self.program.element not in ("float", "double"):
            clauses.append("reduction(+: s)")
        clauses.append(self.rng.choice(["", "", "schedule(dynamic, 2)"]))
        loop.clauses = " ".join(clause for clause in clauses if self.rng.random() < 0.8)

    def outline(self, is_wrong: bool = False) -> None:
        """Move a nest into a helper."""
        body, index = self.rng.choice(
            [(b, k) for b, k in self._sites(lambda x: not isinstance(x, str))
             if b is self.kernel.body]
        )  # fmt: skip
        known = self.program.parameters | self.program.locals
        used = [name for name in known if name in words(body[index]) | {"n", "m"}]
        name, arguments = self._name("part"), ", ".join(used)
        if is_wrong:
            old, new = self.rng.choice([("n", "n - 1"), ("n", "n - 1"), ("x", "y"), ("k", "-k")])
            arguments = re.sub(rf"\b{old}\b", new, arguments)
        has_sum = "s" in used
        head = f"static {'ELEMENT' if has_sum else 'void'} {name}"
        head += f"({', '.join(known[each] for each in used)})"
        helper = Function(head, [], [body[index]], ["return s;"] if has_sum else [])
        self.program.functions.insert(-1, helper)
        body[index] = f"{'s = ' if has_sum else ''}{name}({arguments});"

    def wrong_argument(self) -> None:
        self.outline(is_wrong=True)

    def wrong_bound(self) -> None:
        body, index = self.rng.choice(self._sites(lambda x: isinstance(x, Loop) and x.lower))
        side = self.rng.choice(["lower", "upper", "upper"])
        setattr(body[index], side, f"{getattr(body[index], side)} {self.rng.choice('+-')} 1")

    def wrong_statement(self) -> None:
        body, index = self.rng.choice(self._sites(lambda x: isinstance(x, str) and "⟦" in x))
        body[index] = self._slipped(body[index])

    def wrong_test(self) -> None:
        body, index = self.rng.choice(self._sites(lambda x: isinstance(x, Block) and x.test))
        body[index].test = self._slipped(body[index].test)

    def wrong_surroundings(self) -> None:
        """Change a definition, a guard, a local's first value or the result."""
        parts = self.program.definitions, self.kernel.opening, self.kernel.ending
        spots = [(part, k) for part in parts for k, line in enumerate(part) if "MIN" not in line]
        part, index = self.rng.choice(spots)
        part[index] = self._slipped(part[index])

    def small_buffer(self) -> None:
        opening = self.kernel.opening
        index = self.rng.choice([k for k, line in enumerate(opening) if "ELEMENT t[" in line])
        opening[index] = f"ELEMENT t[{self.rng.choice(['n - 1', '8', '16', 'm', 'n + 2'])}];"

    def lose_statement(self) -> None:
        guards = [(self.kernel.opening, 0)] if "(" in "".join(self.kernel.opening[:1]) else []
        statements = self._sites(lambda x: isinstance(x, str) and not declared(x))
        body, index = self.rng.choice(guards + statements)
        del body[index]


IN_LOOPS = [
    "interchange", "interchange", "tile", "tile", "unroll", "unroll", "reverse", "shift", "peel",
    "fuse", "fuse", "distribute", "swap", "temporary", "hoist", "hoist", "unguard", "to_while",
]  # fmt: skip
FAULTS = [
    "wrong_bound", "wrong_statement", "wrong_test", "wrong_surroundings", "wrong_surroundings",
    "small_buffer", "lose_statement",
]  # fmt: skip


def rewritten(source: Program, rng: Random) -> tuple[Program, list[str]]:
    """Another program, and the names of the edits that made it."""
    editor, done = Editor(deepcopy(source), rng), []

    def apply_one(names: list[str]) -> None:
        for name in rng.sample(names, len(names)):
            with suppress(IndexError):
                getattr(editor, name)()
                return done.append(name)
        return None

    for _ in range(rng.choice([0, 1, 1, 1, 2, 2])):
        apply_one(IN_LOOPS)
    if rng.random() < 0.3:
        apply_one(FAULTS)
    if rng.random() < 0.25:
        apply_one(["parallel"])
    if rng.random() < 0.25 or not done:
        apply_one(["outline", "outline", "wrong_argument"])
    return editor.program, done
