"""Obligations 3, 4 and 5: no certificate and no fault in a proposer proves a wrong SCoP."""

import random
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise, product

import islpy as isl
import pytest

import recover
from recover.api.inputs import load_scops
from recover.check.certificate import Algebra, EqualValues, InstanceMap
from recover.check.pairs import ScopPair
from recover.check.scops import check_scops, kernels_of
from recover.check.verdict import Proved, Unknown
from recover.equivalence import bodies, dates, matching, programs
from recover.equivalence.programs import propose, propose_values
from recover.equivalence.values import proof
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.row import Row

pytestmark = pytest.mark.usefixtures("cc")

I, J = "for (int i = 1; i < n; i++)", "for (int j = 1; j < n; j++)"  # noqa: E741
WAVE = "A[i][j] = A[i - 1][j + 1] + A[i][j - 1];"
"""Its loops may not be interchanged, reversed or tiled."""
SWEEP = "A[i][j] = A[i - 1][j] + A[i][j - 1];"
TILES = (
    "for (int p = 0; p < n; p += 4) for (int q = 0; q < n; q += 4)"
    " for (int i = p; i < p + 4; i++) for (int j = q; j < q + 4; j++)"
    " if (i >= 1 && j >= 1 && i < n && j < n)"
)
UNROLLED = (
    f"{I} {{ for (int j = 1; j + 1 < n; j += 2) {{"
    " A[i][j] = A[i - 1][j] + A[i][j - 1]; A[i][j + 1] = A[i - 1][j + 1] + A[i][j]; }"
    " if (n % 2 == 0) A[i][n - 1] = A[i - 1][n - 1] + A[i][n - 2]; }"
)
RIGHT = {
    "interchanged": (f"{I} {J} {SWEEP}", f"{J} {I} {SWEEP}"),
    "tiled": (f"{I} {J} {SWEEP}", f"{TILES} {SWEEP}"),
    "unrolled": (f"{I} {J} {SWEEP}", UNROLLED),
    "falling": (f"{I} x[i] = y[i];", "for (int i = n - 1; i > 0; i--) x[i] = y[i];"),
    "fused": (
        f"{I} x[i] = y[i]; {I} y[i] = x[i - 1];",
        f"{I} {{ x[i] = y[i]; y[i] = x[i - 1]; }}",
    ),
}
WRONG = {
    "interchanged": (f"{I} {J} {WAVE}", f"{J} {I} {WAVE}"),
    "tiled": (f"{I} {J} {WAVE}", f"{TILES} {WAVE}"),
    "unrolled": (f"{I} {J} {SWEEP}", UNROLLED.replace("n % 2 == 0", "n % 4 == 0")),
    "falling": (f"{I} x[i] = x[i - 1];", "for (int i = n - 1; i > 0; i--) x[i] = x[i - 1];"),
    "fused": (
        f"{I} x[i] = y[i]; {I} y[i] = x[i + 1];",
        f"{I} {{ x[i] = y[i]; y[i] = x[i + 1]; }}",
    ),
}


def function(loops, real="double", before=""):
    head = f"void f(int n, {real} A[n + 1][n + 1], {real} x[n + 1], {real} y[n + 1])"
    return f"{head} {{\n{before}\n#pragma scop\n{loops}\n#pragma endscop\n}}\n"


def pair_of(source, target, **more):
    [ours], [theirs] = (load_scops(function(loops, **more)) for loops in (source, target))
    return ScopPair(ours, theirs, ours.variables.dead | theirs.variables.dead, EVERYWHERE)


def answer(pair):
    proposal = propose(pair)
    return proposal if isinstance(proposal, Unknown) else check_scops(pair, proposal.certificate)


def with_part(certificate, k, **changes):
    parts = [*certificate.parts]
    parts[k] = parts[k]._replace(**changes)
    return certificate._replace(parts=tuple(parts))


def with_piece(certificate, k, **changes):
    pieces = [*certificate.hint]
    pieces[k] = replace(pieces[k], **changes)
    return certificate._replace(hint=certificate.hint.with_statements(pieces))


def corruptions(good, source):
    """Certificates that each say something false."""
    small = Domain.of(Constraint(-Row.atom("n") + 1000))
    yield good._replace(hint=source.schedule) if len(good.parts) <= len(good.hint.names) else None
    for k, part in enumerate(good.parts):
        first, *rest = part.instance
        yield good._replace(parts=good.parts[:k] + good.parts[k + 1 :])
        yield good._replace(parts=(*good.parts, part))
        yield with_part(good, k, instance=(first + 1, *rest))
        yield with_part(good, k, instance=(Row.atom(9), *rest))
        yield with_part(good, k, instance=(Row.atom("m"), *rest))
        yield with_part(good, k, instance=tuple(rest))
        yield with_part(good, k, domain=part.domain & small)
        yield with_part(good, k, source="S9")
        yield with_part(good, k, target="S9")
        yield with_part(good, k, followers=(part.target,))
    for k, piece in enumerate(good.hint):
        yield good._replace(hint=good.hint.with_statements(s for s in good.hint if s != piece))
        yield with_piece(good, k, name=f"{piece.name}.0", cuts=(*piece.cuts, small))
        yield with_piece(good, k, alpha=(-piece.alpha[0], *piece.alpha[1:]))
        yield with_piece(good, k, alpha=tuple(Row.number(0) for _ in piece.alpha))
        yield with_piece(good, k, alpha=piece.alpha[1:])


@pytest.mark.parametrize("name", RIGHT)
def test_a_corrupted_map_of_instances_is_not_proved(name):
    pair = pair_of(*RIGHT[name])
    good = propose(pair).certificate
    assert isinstance(good, InstanceMap)
    assert isinstance(check_scops(pair, good), Proved)
    for bad in filter(None, corruptions(good, kernels_of(pair)[0])):
        assert isinstance(check_scops(pair, bad), Unknown), bad


def mutated(certificate, rng):
    def changed(rows, count):
        rows, k = [*rows], rng.randrange(len(rows))
        other = Row.atom(rng.randrange(count))
        rows[k] = rng.choice([-rows[k], rows[k] + 1, rows[k] + other, other, rows[k].floor(4)])
        return tuple(rows[::-1] if rng.random() < 0.2 else rows)

    if rng.random() < 0.3:
        k = rng.randrange(len(certificate.parts))
        return with_part(certificate, k, instance=changed(certificate.parts[k].instance, 1))
    k = rng.randrange(len(certificate.hint.names))
    piece = certificate.hint.statements[k]
    if rng.random() < 0.2:
        return with_piece(certificate, k, beta=(rng.randrange(3), *piece.beta[1:]))
    return with_piece(certificate, k, alpha=changed(piece.alpha, len(piece.iterators)))


@pytest.mark.parametrize("name", WRONG)
def test_no_certificate_proves_a_wrong_target(name):
    pair, rng = pair_of(*WRONG[name]), random.Random(name)
    good = propose(pair_of(*RIGHT[name])).certificate
    starts = [good, good._replace(hint=kernels_of(pair)[0].schedule), EqualValues({})]
    for start in starts:
        assert isinstance(check_scops(pair, start), Unknown)
    for start, count in product(starts[:2], [1, 2, 3] * 10):
        certificate = start
        for _ in range(count):
            certificate = mutated(certificate, rng)
        assert isinstance(check_scops(pair, certificate), Unknown), certificate


def runs(kernel, size):
    """The instances, in order."""
    points = (
        (s, point)
        for s in kernel.schedule
        for point in product(range(-1, size + 4), repeat=len(s.iterators))
        if s.instances.contains(point, {"n": size})
    )
    return sorted(points, key=lambda run: date(*run, size))


def date(statement, point, size):
    return [row.evaluate(point, {"n": size}) for row in statement.vector]


@pytest.mark.parametrize("name", ["interchanged", "unrolled", "fused"])
def test_a_hint_that_is_accepted_has_the_order_of_the_targets_loops(name):
    pair, rng, size, accepted = pair_of(*RIGHT[name]), random.Random(name), 10, 0
    good, order = propose(pair).certificate, runs(kernels_of(pair)[1], size)
    for certificate in (mutated(good, rng) for _ in range(60)):
        if isinstance(check_scops(pair, certificate), Proved):
            dates = [
                date(piece, instance, size)
                for s, point in order
                for part in certificate.parts
                if part.target == s.name and part.domain.contains(point, {"n": size})
                for instance in [[row.evaluate(point, {"n": size}) for row in part.instance]]
                for piece in certificate.hint
                if piece.whole == part.source and piece.guard.contains(instance, {"n": size})
            ]
            assert len(dates) == len(order)
            assert all(a < b for a, b in pairwise(dates))
            accepted += 1
    assert accepted


SUM = f"{I} {J} x[i] += A[i][j];"
HELD = f"{I} {{ double s = x[i]; {J} s += A[i][j]; x[i] = s; }}"


def test_corrupted_claims_of_equal_values_are_not_proved():
    pair = pair_of(SUM, HELD)
    claims = propose_values(pair).certificate.claims
    assert isinstance(check_scops(pair, EqualValues(claims)), Proved)
    needed = {key: pairs for key, pairs in claims.items() if key[0].term.operator != "load"}
    assert len(needed) == 2
    for key, pairs in needed.items():
        others = {own: claims[own] for own in claims if own != key}
        wrong = [
            {},
            {key: isl.Map.universe(pairs.get_space())},
            {key: pairs.upper_bound_val(isl.dim_type.param, 0, isl.Val("9", pairs.get_ctx()))},
            {key: pairs.add_dims(isl.dim_type.out, 1)},
            {(key[0]._replace(assignment=99), key[1]): pairs},
        ]
        for claim in wrong:
            assert isinstance(check_scops(pair, EqualValues(others | claim)), Unknown), claim
    for fault in ("j < n - 1", "j <= n"):
        other = pair_of(SUM, HELD.replace("j < n", fault))
        assert isinstance(check_scops(other, EqualValues(claims)), Unknown)


DOT = f"{I} x[0] += 3 * (y[i] * A[0][i]);"
HALVES = """{ double s = 0, t = 0;
  for (int i = 1; i < n; i++) if (i % 2) s += A[0][i] * y[i]; else t += y[i] * A[0][i];
  x[0] += 3 * (s + t); }"""


def corrupted_expansions(good):
    yield good._replace(opened=frozenset())
    for own, reach in good.reach.items():
        others = {key: good.reach[key] for key in good.reach if key != own}
        wrong = [
            {},
            {own: isl.Map.universe(reach.get_space())},
            {own: reach.upper_bound_val(isl.dim_type.param, 0, isl.Val("1", reach.get_ctx()))},
            {own: reach.add_dims(isl.dim_type.out, 1)},
            {own._replace(coefficient=own.coefficient + Fraction(1, 2)): reach},
            {own._replace(value=own.value._replace(assignment=99)): reach},
        ]
        yield from (good._replace(reach=others | each) for each in wrong)


def corrupted_matches(good):
    pairs = good.pairs
    yield []
    yield [good, good]
    yield [good._replace(source=99)]
    yield [good._replace(target=good.target - 1)]
    yield [good._replace(order=(*good.order, 0))]
    yield [good._replace(pairs=pairs.add_dims(isl.dim_type.out, 1))]
    yield [good._replace(pairs=isl.Map.empty(pairs.get_space()))]
    if good.order[1:]:
        yield [good._replace(order=good.order[::-1])]
        yield [good._replace(order=(0, 0))]
        yield [good._replace(pairs=isl.Map.universe(pairs.get_space()))]


def corrupted_regroupings(good):
    for operator, kind in (("*", "double"), ("max", "double"), ("+", "float"), ("+", "i64")):
        yield good._replace(algebra=Algebra(operator, kind))
    yield good._replace(source=good.target, target=good.source)
    yield from (good._replace(target=own) for own in corrupted_expansions(good.target))
    for k, match in enumerate(good.matches):
        for wrong in corrupted_matches(match):
            yield good._replace(matches=(*good.matches[:k], *wrong, *good.matches[k + 1 :]))


def test_corrupted_regroupings_are_not_proved():
    def pair_with(target):
        return pair_of(DOT, target)._replace(may_reassociate=True)

    pair = pair_with(HALVES)
    good = propose_values(pair).certificate
    assert isinstance(check_scops(pair, good), Proved)
    assert isinstance(check_scops(pair._replace(may_reassociate=False), good), Unknown)
    key, how = max(good.regroupings.items(), key=lambda own: len(own[1].matches))
    for wrong in corrupted_regroupings(how):
        certificate = good._replace(regroupings={**good.regroupings, key: wrong})
        assert isinstance(check_scops(pair, certificate), Unknown), wrong
    other = pair_of(DOT.replace("i < n", "i < n - 1"), HALVES)._replace(may_reassociate=True)
    assert isinstance(check_scops(other, good), Unknown)
    for fault in (("t = 0", "t = 1"), ("i < n", "i <= n")):
        assert isinstance(check_scops(pair_with(HALVES.replace(*fault)), good), Unknown)


def is_proved(source, target):
    try:
        return recover.verify(function(source), function(target)).proved
    except (recover.InputError, recover.UndecidedError):
        return False


@pytest.fixture
def inject(monkeypatch):
    """Put a fault in the place of a function. The test fails unless that is called."""
    calls = []

    def inject(owner, name, fault):
        monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(name) or fault(*a, **k))

    yield inject
    assert calls


@pytest.mark.parametrize("name", ["interchanged", "tiled", "falling"])
def test_a_reconstruction_that_falls_back_on_the_sources_order_proves_nothing(name, inject):
    own = kernels_of(pair_of(*WRONG[name]))[0].schedule
    inject(dates, "with_plain_tiles", lambda _: own)
    inject(programs, "_by_names", lambda *_: [])
    assert not is_proved(*WRONG[name])


def test_a_matching_that_confuses_operators_proves_nothing(inject):
    like = bodies.Term.is_like
    real = matching.pairings

    def careless(*arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(bodies.Term, "is_like", lambda a, b: like(a._replace(operator=b[0]), b))
            return iter([*real(*arguments)])

    inject(matching, "pairings", careless)
    source, target = f"{I} {J} {SWEEP}", f"{J} {I} {SWEEP.replace('+', '*')}"
    assert isinstance(propose(pair_of(source, target)).certificate, InstanceMap)
    assert not is_proved(source, target)


def test_a_reconstruction_that_overlooks_missing_instances_proves_nothing(inject, short_runs):
    from recover.equivalence.reconstruction import reconstruct

    inject(reconstruct, "_left_out", lambda left, *_: left.subtract(left))
    source, target = f"{I} {J} {SWEEP}", f"{J} {I} if (i != 700) {SWEEP}"
    assert isinstance(propose(pair_of(source, target)).certificate, InstanceMap)
    assert not is_proved(source, target)


def test_a_search_for_equal_values_that_takes_any_terms_for_alike_proves_nothing(inject):
    inject(proof, "are_alike", lambda _: True)
    target = HELD.replace("A[i][j]", "A[j][i]")
    assert isinstance(propose_values(pair_of(SUM, target)).certificate, EqualValues)
    assert not is_proved(SUM, target)


def kinds(found):
    assert isinstance(found, Proved), found
    return [assumption.kind for assumption in found.assumptions]


@pytest.mark.parametrize(("real", "assumed"), [("int", ["no-wrap"]), ("unsigned", [])])
def test_a_reordered_sum_of_signed_integers_is_assumed_not_to_overflow(real, assumed):
    loops = (f"{nest} x[0] += A[i][j];" for nest in (f"{I} {J}", f"{J} {I}"))
    assert kinds(answer(pair_of(*loops, real=real))) == assumed


def test_signed_arithmetic_that_only_the_target_does_is_assumed_not_to_overflow():
    source = f"{I} x[i] = y[i] > 0 ? A[i][0] * 3 : 0;"
    target = f"int t[n + 1]; {I} t[i] = A[i][0] * 3; {I} x[i] = y[i] > 0 ? t[i] : 0;"
    assert kinds(answer(pair_of(source, target, real="int"))) == ["no-wrap"]
    assert kinds(answer(pair_of(target, source, real="int"))) == []


def test_a_program_is_never_matched_by_its_accesses_alone():
    pair = pair_of(f"{I} x[i] = y[i] + 1;", f"{I} x[i] = y[i] + 1;")
    good, other = propose(pair).certificate, pair_of(*[f"{I} x[i] = y[i] * 2;"] * 2).target
    unknown = tuple(replace(c, body=None, sketch=None) for c in pair.source.computations)
    pair = pair._replace(source=replace(pair.source, computations=unknown), target=other)
    assert isinstance(check_scops(pair, good), Unknown)


@pytest.mark.parametrize(
    ("body", "is_safe"),
    [
        ("{ t = y[i]; x[i] = t; }", True),
        ("{ if (i < 5) t = y[i]; x[i] = 0; }", False),
        ("{ x[i] = t; t = y[i]; }", False),
    ],
)
def test_a_lastprivate_scalar_is_set_before_its_uses_and_in_the_last_iteration(body, is_safe):
    loops = f"{I} {body}\ny[0] = t;"
    threads = f"#pragma omp parallel for lastprivate(t)\n{loops}"
    assert isinstance(answer(pair_of(loops, threads, before="double t = 1;")), Proved) == is_safe
