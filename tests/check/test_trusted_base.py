"""What a proof rests on: who may make one, and how much code that is."""

import ast
from pathlib import Path

import grimp

PACKAGE = Path(__file__).parent.parent.parent / "recover"
MOST_LINES = 6_000
"""The aim is 4,500. Lower this figure whenever the code shrinks, and never raise it."""


def makes_a_proof(node):
    def is_proved(name):
        return getattr(name, "id", getattr(name, "attr", None)) == "Proved"

    match node:
        case ast.Call():
            return is_proved(node.func)
        case ast.ClassDef():
            return any(map(is_proved, node.bases))
        case ast.alias():
            return node.name == "Proved" and node.asname not in (None, "Proved")
    return False


def test_only_the_checker_constructs_a_proof():
    makers = {
        path.relative_to(PACKAGE).parts[0]
        for path in PACKAGE.rglob("*.py")
        if "Proved" in (text := path.read_text(encoding="utf-8"))
        if any(map(makes_a_proof, ast.walk(ast.parse(text))))
    }
    assert makers == {"check"}


def test_the_checker_with_all_that_it_imports_stays_small():
    graph = grimp.build_graph("recover", cache_dir=None)
    own = graph.find_descendants("recover.check")
    trusted = own.union(*map(graph.find_upstream_modules, own))
    packages = {name.split(".")[1] for name in trusted}
    assert packages == {"check", "ir", "poly", "support"}
    lines = 0
    for name in (name for name in trusted if name.split(".")[1] != "ir"):
        path = PACKAGE.parent.joinpath(*name.split("."))
        path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        lines += len(path.read_text(encoding="utf-8").splitlines())
    assert lines <= MOST_LINES
