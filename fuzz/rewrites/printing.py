"""A program as C: as recover gets it, or traced for the oracle, with OpenMP written out."""

import re

from fuzz.rewrites.programs import Block, Loop, Node, Pragma, Program, declared

_HEADERS = {
    "assert.h": r"assert\(", "immintrin.h": r"\b_mm", "math.h": r"fmaf?\(", "stdint.h": "uintptr_t",
    "stdlib.h": r"[mc]alloc\(", "string.h": r"mem(set|cpy)\(",
}  # fmt: skip
_TRACES = {"⟨": "LOAD(", "⟩": ")", "⟦": "STORE(", "⟧": ")"}
_COPIES = {
    "private": ("", ""),
    "firstprivate": (" = *{0}_", ""),
    "lastprivate": ("", "if (is_last) *{0}_ = {0};"),
    "reduction": (" = 0", "*{0}_ += {0};"),
}
"""For each clause, how a thread's copy starts, and what becomes of it."""


def as_c(program: Program, is_traced: bool = False) -> str:
    printer, lines = _Printer(program.shares_counters, is_traced), list(program.definitions)
    for function in program.functions:
        body = function.body
        if program.has_scop_pragmas and function is program.functions[-1]:
            body = ["#pragma scop", *body, "#pragma endscop"]
        counters = ["SIZE i = 0, j = 0;"] if program.shares_counters else []
        nodes = [*function.opening, *counters, *body, *function.ending]
        lines += [f"{function.head} {{", *printer.lines(nodes), "}"]
    text = "\n".join(lines).translate(
        str.maketrans(_TRACES if is_traced else dict.fromkeys(_TRACES))
    )
    text = re.sub("⟪(\\w+):(.*?)⟫", r"LOADS(\2, \1)" if is_traced else r"\2", text)
    text = re.sub("⟬(\\w+):(.*?)⟭", r"STORES(\2, \1)" if is_traced else r"\2", text)
    if is_traced:
        text = text.replace("#pragma omp parallel sections", "TWO_SECTIONS")
        text = text.replace("#pragma omp section", "SECTION")
        text = re.sub(r"(  ELEMENT t\[)(.*[nm].*)\];", r"\1positive(\2)];", text)
    else:
        used = (name for name, pattern in _HEADERS.items() if re.search(pattern, text))
        text = "".join(f"#include <{name}>\n" for name in used) + text
    return text.replace("ELEMENT", program.element).replace("SIZE", program.size) + "\n"


def _directive(pragma: Pragma) -> str:
    clauses = [
        f"{clause}({'+: ' if clause == 'reduction' else ''}{name})"
        for name, clause in pragma.clauses.items()
    ]
    clauses += [f"if({pragma.condition})"] if pragma.condition else []
    clauses += ["collapse(2)"] if pragma.collapses else []
    return " ".join(["#pragma omp", pragma.construct, *clauses])


class _Printer:
    def __init__(self, shares_counters: bool, is_traced: bool) -> None:
        self._shares_counters, self._is_traced = shares_counters, is_traced

    def lines(self, nodes: list[Node]) -> list[str]:
        lines = []
        for node in nodes:
            if isinstance(node, Loop) and node.pragma and self._is_traced:
                lines += self._written_out(node, node.pragma)
            elif isinstance(node, Loop):
                lines += self._loop(node)
            elif isinstance(node, Block):
                opening = f"if ({node.test}) {{" if node.test else "{"
                lines += [opening, *self.lines(node.body), "}"]
            elif self._is_traced and (name := declared(node)):
                lines.append(f"{node} PRIVATE({name});")
            else:
                lines.append(node)
        return [f"  {line}" for line in lines]

    def _is_shared(self, loop: Loop) -> bool:
        return not loop.lower or (self._shares_counters and loop.counter in ("i", "j"))

    def _type(self, loop: Loop) -> str:
        return "SIZE" if self._is_shared(loop) else loop.counter_type

    def _head(self, loop: Loop) -> tuple[str, str, str]:
        i = loop.counter
        first, test = loop.lower, f"{i} < {loop.upper}"
        step = f"{i}++" if loop.step == 1 else f"{i} += {loop.step}"
        if loop.is_reversed:
            first, test, step = loop.upper, f"{i} > {loop.lower}", f"{i}--"
        declaration = i if self._is_shared(loop) else f"{loop.counter_type} {i}"
        return f"{declaration} = {first}" if first else "", test, step

    def _loop(self, loop: Loop) -> list[str]:
        (start, test, step), body = self._head(loop), self.lines(loop.body)
        before = [_directive(loop.pragma)] if loop.pragma and not self._is_traced else []
        if self._is_traced:  # Each iteration counts towards the limit on accesses.
            before = [f"STORE({loop.counter});"] if self._is_shared(loop) else []
            body = ["trace(0, 0);", *body]
        if loop.is_while:
            return [*before, f"{{ {start};", f"while ({test}) {{", *body, f"  {step};", "} }"]
        return [*before, f"for ({start}; {test}; {step}) {{", *body, "}"]

    def _written_out(self, loop: Loop, pragma: Pragma) -> list[str]:
        """Each iteration has a thread of its own, or where the condition fails, all have one."""
        nest = [loop, *loop.body[: pragma.collapses]]
        originals, opening, closing = [], [], []
        for name, clause in pragma.clauses.items():
            start, end = (part.format(name) for part in _COPIES[clause])
            originals.append(f"__auto_type {name}_ = &{name};")
            opening.append(f"__typeof__(*{name}_) {name}{start}; PRIVATE({name});")
            closing.append(end)
        if pragma.construct != "simd":  # Only lanes leave the counter's last value.
            originals += (f"SIZE {x.counter};" for x in nest if self._is_shared(x))
        heads = [f"for ({'; '.join(self._head(each))})" for each in nest]
        counters = [f"{self._type(x)} {x.counter} = now[{k}];" for k, x in enumerate(nest)]
        return [
            "{", *originals, f"if ({pragma.condition or 1}) {{",
            *heads, f"defer({nest[0].counter}, {nest[-1].counter});",
            "while (resume()) {", *opening, *counters,
            "do {", *self.lines(nest[-1].body), "} while (0);", *closing, "}",
            "} else {", *opening, "int is_last = 0;",
            *heads, "{ is_last = 1;", *self.lines(nest[-1].body), "}", *closing, "} }",
        ]  # fmt: skip
