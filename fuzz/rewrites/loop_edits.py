"""Rewrites within and of loops."""

import re
from copy import deepcopy
from dataclasses import replace

from fuzz.rewrites.editor import Editor, at, scoped, sites, substituted, words
from fuzz.rewrites.programs import Block, Loop, Node, Pragma, declared


def interchange(edit: Editor) -> None:
    def is_rectangle(loop: Loop) -> bool:
        inner = loop.body[0] if len(loop.body) == 1 else None
        return isinstance(inner, Loop) and loop.counter not in words((inner.lower, inner.upper))

    body, index, outer = edit.loop(is_rectangle)
    inner = outer.body[0]
    body[index] = replace(inner, body=[replace(outer, body=inner.body)])


def tile(edit: Editor) -> None:
    body, index, loop = edit.loop()
    tile, size = edit.name("tile"), edit.rng.choice([2, 3, 4, 8])
    end = f"MIN({tile} + {size}, {loop.upper})" if edit.rng.random() < 0.85 else None
    points = replace(loop, lower=tile, upper=end or f"{tile} + {size}")
    body[index] = Loop(tile, loop.lower, loop.upper, [points], step=size)


def unroll(edit: Editor) -> None:
    body, index, loop = edit.loop()
    times, i = edit.rng.choice([2, 2, 3, 4]), edit.name("r")
    copies = [node for k in range(times) for node in at(loop, f"({i} + {k})" if k else i)]
    rest = f"{loop.lower} + ({loop.upper} - ({loop.lower})) / {times} * {times}"
    main, remainder = Loop(i, loop.lower, rest, copies, times), replace(loop, lower=rest)
    running = [
        f"SIZE {i} = {loop.lower};",
        Loop(i, "", f"{loop.upper} - {times - 1}", copies, times),
        Loop(i, "", loop.upper, at(loop, i)),
    ]
    forms = [[main, remainder], [Block(running)]] * 2 + [[replace(main, upper=loop.upper)]]
    body[index : index + 1] = edit.rng.choice(forms)


def reverse(edit: Editor) -> None:
    body, index, loop = edit.loop()
    body[index] = replace(loop, body=at(loop, f"({loop.counter} - 1)"), is_reversed=True)


def shift(edit: Editor) -> None:
    body, index, loop = edit.loop()
    moved = at(loop, f"({loop.counter} - 2)")
    body[index] = Loop(loop.counter, f"{loop.lower} + 2", f"{loop.upper} + 2", moved)


def peel(edit: Editor) -> None:
    body, index, loop = edit.loop()
    test = f"{loop.lower} < {loop.upper}" if edit.rng.random() < 0.8 else ""
    first = Block(at(loop, f"((SIZE) ({loop.lower}))"), test)
    body[index : index + 1] = [first, replace(loop, lower=f"{loop.lower} + 1")]


def fuse(edit: Editor) -> None:
    def head(node: Node) -> Node | None:
        return replace(node, body=[]) if isinstance(node, Loop) and node.lower else None

    pairs = [(b, k) for b, k in edit.sites(head) if k and head(b[k - 1]) == head(b[k])]
    body, index = edit.rng.choice(pairs)
    body[index - 1].body = scoped(body[index - 1].body) + scoped(body.pop(index).body)


def distribute(edit: Editor) -> None:
    body, index, loop = edit.loop(lambda x: len(x.body) > 1 and not any(map(declared, x.body)))
    body[index : index + 1] = [replace(loop, body=[node]) for node in loop.body]


def swap(edit: Editor) -> None:
    pairs = [(b, k) for b, k in edit.sites(bool) if k and not any(map(declared, b))]
    body, index = edit.rng.choice(pairs)
    body.insert(index - 1, body.pop(index))


def temporary(edit: Editor) -> None:
    body, index = edit.rng.choice(edit.sites(lambda x: re.match("⟦[^⟧]*⟧ = ", str(x))))
    place, value = body[index].split(" = ", 1)
    name, type_ = edit.name("v"), edit.rng.choice(["ELEMENT"] * 4 + ["float", "double", "short"])
    body[index] = Block([f"{type_} {name} = {value}", f"{place} = {name};"])


def hoist(edit: Editor) -> None:
    def loads(loop: Loop) -> list[str]:
        inner = {b[k].counter for b, k in sites([loop]) if isinstance(b[k], Loop)}
        found = re.findall(r"⟨[ABxyzt]\[[^⟨⟩]*⟩", str(loop.body))
        return [load for load in found if not words(load) & inner]

    body, index, loop = edit.loop(loads)
    load, name = edit.rng.choice(loads(loop)), edit.name("h")
    test = edit.rng.choice(["", f"{loop.lower} < {loop.upper}"])
    rest = substituted([loop], re.escape(load), name)
    body[index] = Block([f"ELEMENT {name} = {load};", *rest], test)


def unguard(edit: Editor) -> None:
    def is_guarded(node: Node) -> bool:
        return isinstance(node, Block) and node.test and "⟧ = " in str(node.body[:1])

    candidates = edit.sites(lambda x: is_guarded(x) and isinstance(x.body[0], str))
    body, index = edit.rng.choice(candidates)
    (store, *others), name = body[index].body, edit.name("v")
    place, value = store.split(" = ", 1)
    guarded = Block([f"{place} = {name};", *others], body[index].test)
    body[index] = Block([f"ELEMENT {name} = {value}", guarded])


def to_while(edit: Editor) -> None:
    edit.loop()[2].is_while = True


def accumulate(edit: Editor) -> None:
    """Keep an element in a scalar while a loop runs."""

    def places(loop: Loop) -> list[str]:
        inner = {b[k].counter for b, k in sites([loop]) if isinstance(b[k], Loop)}
        found = re.findall(r"⟦((?:total|[ABxy]\[)[^⟨⟧]*)⟧", str(loop.body))
        return [place for place in found if not words(place) & inner]

    body, index, loop = edit.loop(places)
    place, name = edit.rng.choice(places(loop)), edit.name("v")
    test = edit.rng.choice(["", f"{loop.lower} < {loop.upper}"])
    rest = substituted([loop], rf"(?<=[⟨⟦]){re.escape(place)}(?=[⟩⟧])", name)
    body[index] = Block([f"ELEMENT {name} = ⟨{place}⟩;", *rest, f"⟦{place}⟧ = {name};"], test)


def version(edit: Editor) -> None:
    """Two copies of a loop, of which later rewrites change one."""
    body, index, loop = edit.loop()
    test = edit.rng.choice(["n % 2 == 0", "n > 4", "k == 1", "m >= n"])
    body[index] = Block([Block([loop], test), Block([deepcopy(loop)], f"!({test})")])


def run_pointer(edit: Editor) -> None:
    def rows(loop: Loop) -> list[str]:
        return re.findall(rf"\b([xyz])\[{loop.counter}\]", str(loop.body))

    body, index, loop = edit.loop(rows)
    row, name = edit.rng.choice(rows(loop)), edit.name("q")
    inner = substituted(loop.body, rf"\b{row}\[{loop.counter}\]", f"*{name}")
    start = edit.rng.choice([f"{row} + ({loop.lower})"] * 3 + [row])
    moving = replace(loop, body=[*scoped(inner), f"⟦{name}⟧++;"])
    body[index] = Block([f"ELEMENT *{name} = {start};", moving])


def call_library(edit: Editor) -> None:
    calls = {"⟦y[i]⟧ = 0;": "memset(y, 0, {});", "⟦y[i]⟧ = ⟨z[i]⟩;": "memcpy(y, z, {});"}
    body, index, loop = edit.loop(lambda x: len(x.body) == 1 and str(x.body[0]) in calls)
    count = f"({loop.upper}) * sizeof({edit.rng.choice(['ELEMENT'] * 3 + ['int'])})"
    body[index] = Block([calls[loop.body[0]].format(count)], edit.rng.choice(["n > 0", "n > 1"]))


def retype_counter(edit: Editor) -> None:
    edit.loop()[2].counter_type = edit.rng.choice(["long", "long", "int", "unsigned", "short"])


def jump(edit: Editor) -> None:
    """`continue` or `break` for a test."""

    def ends_in_test(loop: Loop) -> object:
        last = loop.body[-1] if loop.body else None
        return isinstance(last, Block) and last.test and not loop.is_while

    loop = edit.loop(ends_in_test)[2]
    last, word = loop.body.pop(), edit.rng.choice(["continue", "continue", "break"])
    loop.body += [f"if (!({last.test})) {word};", *scoped(last.body)]


def parallel(edit: Editor) -> None:
    rng, program = edit.rng, edit.program
    loop = edit.loop(lambda x: not x.is_while and "break" not in words(x.body))[2]
    used, clauses = words(loop.body), {}
    inner = [b[k] for b, k in sites(loop.body) if isinstance(b[k], Loop)]
    if program.shares_counters:
        clauses = {each.counter: "private" for each in inner if each.counter in ("i", "j")}
    if "u" in used:
        clauses["u"] = rng.choice(["private", "firstprivate", "lastprivate"])
    if "s" in used:
        clauses["s"] = "firstprivate" if program.is_real else "reduction"
    if "c" in used:
        clauses["c"] = rng.choice(["firstprivate", "firstprivate", "private"])
    # Where a lane's scalars are not listed, what happens is up to the compiler.
    if not inner and "v" not in str(used) and "total" not in used and rng.random() < 0.3:
        loop.pragma = Pragma("simd", {n: c for n, c in clauses.items() if c != "firstprivate"})
        if "u" in used:
            loop.pragma.clauses.setdefault("u", "lastprivate")
        return
    construct = rng.choice(["parallel for"] * 2 + ["parallel for schedule(dynamic, 2)"])
    loop.pragma = Pragma(construct, {n: c for n, c in clauses.items() if rng.random() < 0.85})
    loop.pragma.condition = rng.choice(["", "", "", "n > 3", "n < 2"])
    if loop.body == inner and len(inner) == 1 and inner[0].lower and not inner[0].is_while:
        is_rectangle = loop.counter not in words((inner[0].lower, inner[0].upper))
        loop.pragma.collapses = is_rectangle and rng.random() < 0.3
    if loop.pragma.collapses:
        loop.pragma.clauses.pop(inner[0].counter, None)


def wrong_bound(edit: Editor) -> None:
    body, index = edit.rng.choice(edit.sites(lambda x: isinstance(x, Loop) and x.lower))
    side = edit.rng.choice(["lower", "upper", "upper"])
    setattr(body[index], side, f"{getattr(body[index], side)} {edit.rng.choice('+-')} 1")


def wrong_statement(edit: Editor) -> None:
    body, index = edit.rng.choice(edit.sites(lambda x: isinstance(x, str) and "⟦" in x))
    body[index] = edit.slipped(body[index])


def wrong_test(edit: Editor) -> None:
    body, index = edit.rng.choice(edit.sites(lambda x: isinstance(x, Block) and x.test))
    body[index].test = edit.slipped(body[index].test)
