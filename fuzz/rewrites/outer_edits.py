"""Rewrites of what is around the loops."""

import re
from collections.abc import Sequence
from copy import deepcopy

from fuzz.rewrites.editor import Editor, substituted, words
from fuzz.rewrites.programs import GUARDS, SIZES, Block, Function, declared

_OTHER_ARGUMENTS = [("n", "n - 1"), ("k", "-k"), ("x", "y"), ("x", "y + 1"), ("z", "y"), ("B", "A")]


def outline(edit: Editor, is_wrong: bool = False) -> None:
    """Move a nest into a helper."""
    body = edit.kernel.body
    nests = (k for k, node in enumerate(body) if not isinstance(node, str))
    index = edit.rng.choice([k for k in nests if "return" not in words(body[k])])
    known = edit.program.parameters | edit.program.locals
    needed = words(body[index]) | {"n", "m"}
    needed |= {new for old, new in ("xz", "BA") if old in needed}  # A later slip may use them.
    used = [name for name in known if name in needed]
    name, arguments = edit.name("part"), ", ".join(used)
    if is_wrong:
        old, new = edit.rng.choice(_OTHER_ARGUMENTS)
        arguments = re.sub(rf"\b{old}\b", new, arguments)
    has_sum = "s" in used
    head = f"static {'ELEMENT' if has_sum else 'void'} {name}"
    head += f"({', '.join(known[each] for each in used)})"
    if edit.rng.random() < 0.1:
        head = head.replace("int k", edit.rng.choice(["long k", "unsigned k", "unsigned char k"]))
    helper = Function(head, [], [body[index]], ["return s;"] if has_sum else [])
    edit.program.functions.insert(-1, helper)
    body[index] = f"{'s = ' if has_sum else ''}{name}({arguments});"


def outline_with_other_argument(edit: Editor) -> None:
    outline(edit, is_wrong=True)


def wrap(edit: Editor) -> None:
    """Move the whole function into a helper."""
    kernel, name = edit.kernel, edit.name("part")
    arguments = ", ".join(edit.program.parameters)
    arguments = arguments.replace(*edit.rng.choice([("", "")] * 3 + [("x, y", "y, x")]))
    call = f"{'' if kernel.head.startswith('void') else 'return '}{name}({arguments});"
    edit.program.functions.append(Function(kernel.head, [], [], [call]))
    kernel.head = "static " + kernel.head.replace("kernel", name)


def keep_reference(edit: Editor) -> None:
    """Leave the original beside the function, under another name."""
    old = deepcopy(edit.kernel)
    old.head = edit.rng.choice(["", "static "]) + old.head.replace("kernel", "reference")
    edit.program.functions.insert(-1, old)


def add_guard(edit: Editor) -> None:
    guard = edit.rng.choice(["n <= 0", "n <= 0", "n < 0", "n == 0", *GUARDS])
    leave = "return;" if edit.kernel.head.startswith("void") else "return 0;"
    edit.kernel.opening.insert(0, f"if ({guard}) {leave}")


def guard_as_test(edit: Editor) -> None:
    kernel = edit.kernel
    guard = re.findall(r"^if \((.*)\) return", kernel.opening[0])[0]
    del kernel.opening[0]
    kernel.body[:] = [Block(kernel.body[:], f"!({guard})")]


def name_constant(edit: Editor) -> None:
    number = edit.rng.choice(sorted(words(edit.kernel.body) & {"2", "3", "4", "8"}))
    name, value = edit.name("NAME"), edit.rng.choice([number] * 3 + [f"{number} + 1"])
    forms = [
        f"enum {{ {name} = {value} }};",
        f"#define {name} {value}",
        f"static const int {name} = {value};",
    ]
    edit.program.definitions.append(edit.rng.choice(forms))
    edit.kernel.body[:] = substituted(edit.kernel.body, rf"\b{number}\b", name)


def fold_constant(edit: Editor) -> None:
    name = edit.rng.choice(sorted(words(edit.kernel.body) & {"SCALE", "LIMIT"}))
    value = edit.rng.choice({"SCALE": "3334", "LIMIT": "5556"}[name])
    edit.kernel.body[:] = substituted(edit.kernel.body, rf"\b{name}\b", value)


def alias(edit: Editor) -> None:
    """Reach an array through another pointer."""
    kernel, name = edit.kernel, edit.name("q")
    row = edit.rng.choice(sorted(words(kernel.body) & {"x", "y", "z"}))
    qualifier = edit.rng.choice(["", "", "const ", "restrict "])
    ahead, back = edit.rng.choice([("", ""), ("", ""), (" + 1", " - 1"), (" + 1", "")])
    kernel.opening.append(f"ELEMENT *{qualifier}{name} = {row}{ahead};")
    kernel.body[:] = substituted(kernel.body, rf"\b{row}\[", f"({name}{back})[")
    edit.program.locals[name] = f"ELEMENT *{name}"


def inline_local(edit: Editor) -> None:
    """Put a local's first value for its uses."""
    kernel = edit.kernel
    line = edit.rng.choice([line for line in kernel.opening if declared(line) in ("len", "c", "w")])
    use = rf"(?<!⟦)\b{declared(line)}\b(?! /=)"
    kernel.body[:] = substituted(kernel.body, use, f"({line.split(' = ')[1][:-1]})")


def sink_local(edit: Editor) -> None:
    """Declare a local just before its first use."""
    opening, body = edit.kernel.opening, edit.kernel.body
    line = edit.rng.choice([line for line in opening if declared(line) in ("len", "c", "w")])
    uses = [k for k, node in enumerate(body) if declared(line) in words(node)]
    body.insert(uses[0], line)
    opening.remove(line)


def retype_local(edit: Editor) -> None:
    opening, types = edit.kernel.opening, ["long", "double", "float", "int", "unsigned", "short"]
    index = edit.rng.choice([k for k, x in enumerate(opening) if declared(x) in ("c", "s", "len")])
    type_ = edit.rng.choice(SIZES if declared(opening[index]) == "len" else types)
    opening[index] = re.sub(r"^\w+", type_, opening[index])


def move_buffer(edit: Editor, extents: Sequence[str] = ()) -> None:
    """Give the buffer another extent, or another kind of storage."""
    kernel, rng = edit.kernel, edit.rng
    index = rng.choice([k for k, line in enumerate(kernel.opening) if "ELEMENT t[" in line])
    old = re.findall(r"\[(.*)\]", kernel.opening[index])[0]
    extent = rng.choice(extents or [old, old, "n", "n + 2", "n - 1", "8", "16", "m"])
    kernel.opening[index] = f"ELEMENT t[{extent}];"
    if extent.isdigit() and rng.random() < 0.6:
        edit.program.definitions.append(f"static {kernel.opening.pop(index)}")
    elif rng.random() < 0.4:
        kernel.opening[index] = f"ELEMENT *t = malloc(({extent}) * sizeof *t);"
        rest = kernel.body if not extents and rng.random() < 0.25 else kernel.ending
        rest.insert(0 if rest is kernel.ending else len(rest) - 1, "free(t);")


def wrong_surroundings(edit: Editor) -> None:
    """Change a definition, a guard, a local's first value or the result."""
    parts = edit.program.definitions, edit.kernel.opening, edit.kernel.ending
    spots = [(part, k) for part in parts for k, line in enumerate(part) if "MIN" not in line]
    part, index = edit.rng.choice(spots)
    part[index] = edit.slipped(part[index])


def lose_statement(edit: Editor) -> None:
    guards = [(edit.kernel.opening, 0)] if "(" in "".join(edit.kernel.opening[:1]) else []
    statements = edit.sites(lambda x: isinstance(x, str) and not declared(x))
    body, index = edit.rng.choice(guards + statements)
    del body[index]
