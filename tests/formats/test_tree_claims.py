"""`permutable`, `coincident` and `set` are claims, which a verdict takes in."""

import itertools
import json
from pathlib import Path

import pytest

import recover
from recover.support.errors import InputError, UndecidedError

SQUARE = "1 <= i < n and 1 <= j < n"


def nest(body, locals_="", arguments=""):
    loops = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++)"
    return f"void f(int n, double A[n + 1][n + 1]{arguments}) {{\n{locals_} {loops} {{ {body} }} }}"


def band(flags, *rows, names=("S1",), child=""):
    members = ("; ".join(f"{name}[i, j] -> [({row})]" for name in names) for row in rows)
    schedule = ", ".join(f"{{ {member} }}" for member in members)
    return f'{{ schedule: "[n] -> [{schedule}]", {flags}{child and ", child: "}{child} }}'


def tree(child, names=("S1",)):
    domain = "; ".join(f"{name}[i, j] : {SQUARE}" for name in names)
    return f'{{ domain: "[n] -> {{ {domain} }}",\n child: {child} }}'


def filters(kind, *children):
    items = (
        f'{{ filter: "{{ {own} }}"{child and ", child: "}{child} }}' for own, child in children
    )
    return f"{{ {kind}: [ {', '.join(items)} ] }}"


@pytest.mark.parametrize(("di", "dj"), [(0, 1), (1, -1), (1, 0), (1, 1)])
def test_each_claim_holds_just_if_the_distance_allows_it(di, dj):
    checker = recover.Checker(nest(f"A[i][j] = A[i - {di}][j - ({dj})];"))
    for permutable, outer, inner in itertools.product((0, 1), repeat=3):
        flags = f"permutable: {permutable}, coincident: [ {outer}, {inner} ]"
        is_inner_free = dj == 0 or (di > 0 and not permutable)
        is_true = (not permutable or dj >= 0) and (not outer or di == 0)
        is_true = is_true and (not inner or is_inner_free)
        assert checker.check(tree(band(flags, "i", "j"))).legal is is_true, flags


def test_an_outer_band_carries_its_dependences():
    source, inner = nest("A[i][j] = A[i - 1][j + 1];"), band("coincident: [ 1 ]", "j")
    assert recover.verify(source, tree(band("permutable: 1", "i", child=inner))).proved
    assert recover.verify(source, tree(band("permutable: 1", "i", "i + j"))).proved


def test_a_claim_is_about_the_instances_that_reach_its_band():
    source = nest("A[i][j] = A[1][j - 1];")
    plain, claiming = band("permutable: 0", "i", "j"), band("coincident: [ 0, 1 ]", "i", "j")
    first, rest = "S1[i, j] : i <= 1", "S1[i, j] : i >= 2"
    assert recover.verify(source, tree(filters("sequence", (first, plain), (rest, claiming))))
    wrong = recover.verify(source, tree(filters("sequence", (first, claiming), (rest, plain))))
    assert (wrong.reason, wrong.violations[0].sink.point) == ("race", (1, 2))


@pytest.mark.parametrize(("second", "is_legal"), [("B[i][j] = 2;", True), ("A[i][j] += 2;", False)])
def test_the_children_of_a_set_are_independent(second, is_legal):
    source, names = nest(f"A[i][j] = 1; {second}", arguments=", double B[n][n]"), ("S1", "S2")
    child = filters("set", ("S1[i, j]", ""), ("S2[i, j]", ""))
    target = tree(band("permutable: 1", "i", "j", names=names, child=child), names)
    assert recover.verify(source, target).legal is is_legal


def test_a_claim_may_rest_on_private_copies_or_on_reassociation():
    names, flags = ("S1", "S2"), "permutable: 1, coincident: [ 1, 1 ]"
    target = tree(band(flags, "i", "j", names=names), names)
    verdict = recover.verify(nest("t = A[i][j]; A[i][j] = t * t;", "double t;"), target)
    assert verdict.proved and "private" in {each.kind for each in verdict.assumptions}
    source, target = nest("A[0][0] += 1;"), tree(band(flags, "i", "j"))
    assert "--reassociate" in recover.verify(source, target).notes[-1]
    verdict = recover.verify(source, target, options=recover.ReadOptions(reassociate=True))
    assert verdict.proved and "reassociation" in {each.kind for each in verdict.assumptions}


def test_a_permutable_band_may_reorder_live_ranges_that_stay_in_one_iteration():
    names, source = ("S1", "S2"), nest("t[0] = A[i][j]; A[i][j] = t[0] * t[0];", "", ", double *t")
    assert recover.verify(source, tree(band("permutable: 1", "i", "j", names=names), names))
    racing = tree(band("coincident: [ 1, 0 ]", "i", "j", names=names), names)
    assert recover.verify(source, racing).reason == "race"


def test_live_ranges_that_only_tiles_would_mix_up_get_no_proof():
    points = {(2, 6): "t[0] = 1", (3, 3): "t[0] = 2", (6, 4): "A[0][0] = t[0]", (7, 7): "t[0] = 3"}
    body = " ".join(f"if (i == {i} && j == {j}) {text};" for (i, j), text in points.items())
    source = nest(body, "", ", double *t").replace("< n;", "< 9;")
    kernel = recover.read_kernel(source)
    names = [s.name for s in kernel.schedule]
    domain = "; ".join(f"{s.name}[i, j] : {s.domain.text(s.iterators)}" for s in kernel.schedule)
    child = band("permutable: 1", "i", "j", names=names)
    assert recover.verify(source, script="Interchange([S1, S2, S3, S4], 1, 3)").proved
    assert recover.verify(source, script="Tile([0], [5, 5])").legal is False
    with pytest.raises(UndecidedError, match="tiles of this permutable band may mix up"):
        recover.verify(source, f'{{ domain: "[n] -> {{ {domain} }}", child: {child} }}')


def test_every_command_gives_the_witness(run, tmp_path):
    (source := tmp_path / "before.c").write_text(nest("A[i][j] = A[i - 1][j + 1];"))
    (target := tmp_path / "after.tree").write_text(tree(band("permutable: 1", "i", "j")))
    witness = (
        "S1(2, 1) reads A[1][2] before S1(1, 2) writes it when n = 3,"
        " as line 2 claims that its band is permutable, so that member 2 may be outermost"
    )
    outcome = run("verify", source, target, "--format", "json")
    [violation] = json.loads(outcome.out)["violations"]
    assert (outcome.status, violation["claim"], violation["message"]) == (1, "permutable", witness)
    assert recover.diff(source, target).legality.witness == witness
    outcome = run("report", tmp_path, "--check", "-j", 1, "--format", "html")
    assert outcome.status == 1 and witness in outcome.out


def test_a_repair_is_not_held_to_the_claims_of_the_tree():
    source = nest("A[i][j] = A[i - 1][j + 1];")
    assert recover.correct(source, tree(band("permutable: 1", "j", "i"))).added


def test_the_claims_in_a_dump_of_gcc():
    dump = (Path(__file__).parents[2] / "schedules/scale.graphite").read_text()
    assert "coincident: [ 1, 1 ]" in dump and recover.verify(dump).proved


def test_without_accesses_a_claim_has_no_proof():
    plain = tree(band("permutable: 0", "i", "j"))
    assert recover.verify(plain, plain).proved
    with pytest.raises(InputError, match="dependences need the array accesses"):
        recover.verify(plain, tree(band("permutable: 1", "i", "j")))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("coincident: [ 1 ]", "one flag for each member, and this band has 2"),
        ("permutable: 2", "expected 0 or 1"),
        ("permutable: 1, permutable: 0", "'permutable' twice"),
    ],
)
def test_flags_that_make_no_sense(flags, cause):
    with pytest.raises(InputError, match=cause):
        recover.read(tree(band(flags, "i", "j")))
