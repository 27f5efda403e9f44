"""How much of a project's C recover reads.

    python -m benchmarks.real_code [-I DIR] [-D NAME] FILE…

A function counts if it is *plain*, which is told from its tokens alone: it has a loop with a
subscript or a `*` in it, and its loops hold no `break`, `return`, `goto` or `switch`, and call only
<math.h> and functions of the same file that have no loop and no other call. It is *read* if all
its nests are, and each is written back as C.
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import recover
from recover.equivalence.kernels import kernel_of
from recover.frontends.c.lowering import CModule, lower
from recover.frontends.c.math_functions import PURE
from recover.frontends.c.preprocessing.source import Source
from recover.frontends.c.reader import scops_of
from recover.frontends.c.tokens import KEYWORDS
from recover.support.cleaning import cleaned
from recover.system.files import read_text

_JUMPS = {"break", "return", "goto", "switch"}


def _loop_words(source: Source, body: range) -> list[str]:
    words, at = [], body.start
    while at < body.stop:
        is_loop = source.words[at] in ("for", "while", "do")
        tokens = range(at, source.statement_end(at) if is_loop else at + 1)
        words += source.words_in(tokens) if source.has_loop(tokens) else []
        at = tokens.stop
    return words


def _calls(words: list[str]) -> set[str]:
    called = {a for a, b in pairwise(words) if b == "(" and a.isidentifier()}
    return {name for name in called - KEYWORDS - PURE if not name.startswith("__")}


def plain_functions(module: CModule) -> Iterator[str]:
    source, functions = module.source, module.file.index.definitions

    def is_simple(name: str, callers: frozenset[str]) -> bool:
        own = functions.get(name)
        if own is None or name in callers or source.has_loop(own.body):
            return False
        return all(is_simple(n, callers | {name}) for n in _calls(source.words_in(own.body)))

    for name, function in functions.items():
        if name in module.own and (words := _loop_words(source, function.body)):
            is_counted = not _JUMPS.intersection(words) and bool({"[", "*"}.intersection(words))
            if is_counted and all(is_simple(n, frozenset()) for n in _calls(words)):
                yield name


def refusal(module: CModule, name: str) -> str | None:
    try:
        scops = scops_of(module, replace(module.options, function=name))
        for scop in scops:
            recover.apply(
                kernel_of(scop), recover.Script(()), to="c", force=True, assume_no_overlap=True
            )
    except recover.RecoverError as error:
        return f"{error.location}: {error.cause}"
    return next((n.partition(": ")[2] for n in scops[0].notes if n.startswith("left out")), None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("-I", dest="folders", action="append", default=[])
    parser.add_argument("-D", dest="defines", action="append", default=[])
    given = parser.parse_args()
    flags, total, causes = (tuple(given.folders), tuple(given.defines)), 0, Counter[str]()
    for path in given.files:
        try:
            module = lower(cleaned(read_text(path)), recover.ReadOptions(None, None, *flags))
        except recover.RecoverError as error:
            print(f"skipped {path}: {error.cause}")
            continue
        for name in plain_functions(module):
            total += 1
            if why := refusal(module, name):
                print(f"{name}: {why}", flush=True)
                causes[re.sub(r"'[^']*'", "…", why.partition(": ")[2])[:70]] += 1
    print(f"read {total - causes.total()} of {total} plain functions")
    for cause, count in causes.most_common():
        print(f"{count:4} {cause}")


if __name__ == "__main__":
    main()
