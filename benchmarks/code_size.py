"""How many lines the checker rests on, by package, and how many the product has."""

from collections import Counter
from pathlib import Path

import grimp

ROOT = Path(__file__).parent.parent


def checker_modules() -> set[str]:
    """`recover.check` and all that it imports, directly or not."""
    graph = grimp.build_graph("recover", cache_dir=None)
    own = graph.find_descendants("recover.check")
    return own.union(*map(graph.find_upstream_modules, own))


def _lines(path: Path) -> int:
    return len(path.read_text(encoding="utf-8").splitlines())


def main() -> None:
    lines = Counter[str]()
    for name in checker_modules():
        path = ROOT.joinpath(*name.split("."))
        file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        lines[name.split(".")[1]] += _lines(file)
    for package, count in sorted(lines.items()):
        print(f"{count:7,}  of {package}/ are in the checker's imports")
    print(f"{lines.total() - lines['ir']:7,}  together, the IR aside")
    print(f"{sum(map(_lines, (ROOT / 'recover').rglob('*.py'))):7,}  in recover/")


if __name__ == "__main__":
    main()
