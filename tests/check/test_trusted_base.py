"""What a proof rests on: who may make one, and which packages that takes."""

import ast
from pathlib import Path

from benchmarks.code_size import checker_modules

PACKAGE = Path(__file__).parent.parent.parent / "recover"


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


def test_the_checker_imports_only_the_ir_and_plain_values():
    assert {name.split(".")[1] for name in checker_modules()} == {"check", "ir", "poly", "support"}
