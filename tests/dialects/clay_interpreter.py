"""Clay's calls as Clay documents them, on the dates of concrete instances.

It shares no code with recover's steps. It raises `ClayError` wherever Clay refuses a call or hangs.
"""

import ast
import re
from copy import deepcopy
from dataclasses import dataclass
from math import gcd


class ClayError(Exception):
    pass


@dataclass
class Part:
    """One part of a statement's scattering. `dates` has the loops' values for each instance.

    An instance is (iterators, parameters). Use enough of them that a row's gcd shows in its values.
    Those in `lost` went to another part, and are kept for that gcd alone.
    """

    statement: str
    iterator_count: int
    beta: list
    dates: dict
    lost: frozenset = frozenset()

    @property
    def depth(self):
        return len(self.beta) - 1


def need(condition, why):
    if not condition:
        raise ClayError(why)


def dot(weights, values):
    need(len(weights) <= len(values), "too many coefficients")
    return sum(weight * value for weight, value in zip(weights, values, strict=False))


class Clay:
    def __init__(self, parts):
        self.parts = list(parts)

    def run(self, text):
        for line in text.splitlines():
            if line.strip() and not line.startswith("#"):
                name, arguments = re.fullmatch(r"\s*([a-z]+)\((.*)\);\s*", line).groups()
                lists = re.sub(r"\{(.*)\}", lambda m: f"[[{m[1].replace('|', '],[')}]]", arguments)
                getattr(self, name)(*ast.literal_eval(f"[{lists}]"))
                self._renumber()
        return self

    def result(self):
        """Each instance's 2d+1 date."""
        return {
            (part.statement, *instance): (tuple(part.beta), tuple(date))
            for part in self.parts
            for instance, date in part.dates.items()
            if instance not in part.lost
        }

    def _renumber(self):
        betas = [tuple(part.beta) for part in self.parts]
        for part, beta in zip(self.parts, betas, strict=True):
            part.beta = [
                len({b[k] for b in betas if b[:k] == beta[:k] and b[k:] and b[k] < beta[k]})
                for k in range(len(beta))
            ]

    def _beneath(self, beta, *depths):
        parts = [part for part in self.parts if part.beta[: len(beta)] == beta]
        need(parts, f"no beta {beta}")
        for depth in depths:
            need(1 <= depth <= min(len(beta), *(part.depth for part in parts)), "depth overflow")
        return parts

    def _loop(self, beta):
        parts = self._beneath(beta)
        need(all(part.depth >= len(beta) for part in parts), f"{beta} is not a loop")
        return parts

    def _statement(self, beta):
        parts = self._beneath(beta)
        need(parts[0].beta == beta, f"{beta} is not a statement")
        return parts[0]

    def _set_row(self, parts, depth, value):
        for part in parts:
            for (iterators, parameters), date in part.dates.items():
                date[depth - 1] = value(date, iterators, parameters)

    def reorder(self, beta, places):
        for part in self._loop(beta):
            need(part.beta[len(beta)] < len(places), "too few places")
            part.beta[len(beta)] = places[part.beta[len(beta)]]

    def split(self, beta, depth):
        self._beneath(beta)
        need(1 <= depth < len(beta), "depth overflow")
        for part in self._beneath(beta[: depth - 1]):
            if part.beta[: len(beta)] > beta:
                part.beta[depth - 1] += 1

    def fuse(self, beta):
        length = max(part.beta[len(beta)] for part in self._loop(beta)) + 1
        for part in self._loop([*beta[:-1], beta[-1] + 1]):
            part.beta[: len(beta) + 1] = [*beta, part.beta[len(beta)] + length]

    def embed(self, beta):
        part = self._statement(beta)
        part.beta.append(0)
        for date in part.dates.values():
            date.append(0)

    def unembed(self, beta):
        part = self._statement(beta)
        need(part.depth and len(self._beneath(beta[:-1])) == 1, "not alone in a loop")
        need({date.pop() for date in part.dates.values()} == {0}, "not embedded")
        part.beta.pop()

    def interchange(self, beta, first, second, pretty):
        for part in self._beneath(beta, first, second):
            for date in part.dates.values():
                date[first - 1], date[second - 1] = date[second - 1], date[first - 1]

    def skew(self, beta, depth, other, factor):
        parts = self._beneath(beta, depth, other)
        need(factor and depth != other, "wrong coefficient")
        need(all(part.iterator_count for part in parts), "not in a loop")
        self._set_row(parts, depth, lambda c, i, p: c[depth - 1] - factor * c[other - 1])

    def reshape(self, beta, depth, iterator, factor):
        parts = self._beneath(beta, depth)
        need(factor and all(1 <= iterator <= part.iterator_count for part in parts), "bad reshape")
        self._set_row(parts, depth, lambda c, i, p: c[depth - 1] - factor * i[iterator - 1])

    def shift(self, beta, depth, weights, amount):
        parts = self._beneath(beta, depth)
        self._set_row(parts, depth, lambda c, i, p: c[depth - 1] - dot(weights, p) - amount)

    def reverse(self, beta, depth):
        self._set_row(self._beneath(beta, depth), depth, lambda c, i, p: -c[depth - 1])

    def grain(self, beta, depth, factor):
        need(factor > 0, "wrong factor")
        self._set_row(self._beneath(beta, depth), depth, lambda c, i, p: c[depth - 1] * factor)

    def densify(self, beta, depth):
        for part in self._beneath(beta, depth):
            common = gcd(*(date[depth - 1] for date in part.dates.values()))
            need(common, "densify hangs on a zero row")
            for date in part.dates.values():
                date[depth - 1] //= common

    def stripmine(self, beta, depth, size):
        for part in self._beneath(beta, depth):
            part.beta.insert(depth, 0)
            for date in part.dates.values():
                date.insert(depth - 1, date[depth - 1] // size)

    def linearize(self, beta, depth):
        for part in self._beneath(beta, depth):
            need(part.depth > depth and part.beta.pop(depth) == 0, "not perfectly nested")
            pairs = {(date.pop(depth - 1), date[depth - 1]) for date in part.dates.values()}
            need(any(all(t == p // n for t, p in pairs) for n in range(1, 65)), "not strip-mined")

    def iss(self, beta, inequality):
        outputs, inputs, weights, [constant] = inequality
        parts = self._loop(beta)
        length = max(part.beta[len(beta)] for part in parts) + 1
        for part in parts:
            need(part.iterator_count, "not in a loop")
            second = deepcopy(part)
            second.beta[len(beta)] += length
            met = {
                (i, p)
                for (i, p), date in part.dates.items()
                if dot(outputs, date) + dot(inputs, i) + dot(weights, p) + constant >= 0
            }
            part.lost, second.lost = part.lost | met, part.lost | (part.dates.keys() - met)
            self.parts.append(second)

    def collapse(self, beta):
        parts = sorted(self._loop(beta), key=lambda part: part.beta)
        half = len(parts) // 2
        need(len(parts) == 2 * half, "an odd number of parts")
        for first, second in zip(parts[:half], parts[half:], strict=True):
            need(first.statement == second.statement, "parts of two statements")
            need(first.dates == second.dates, "unequal rows")
            first.lost &= second.lost
            self.parts = [part for part in self.parts if part is not second]
