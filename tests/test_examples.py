import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PRINTED = {
    "compare_schedulers": ["distributed from S1", "tiled 32×32"],
    "greedy_search": ["Skew([S1], 1, 3, 1)\nlegal"],
    "own_scheduler": ["illegal: S(", "Skew([S], 3, 1, 1)\nTile([0], [8, 8])", "for (int c0"],
}


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(path, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "argv", [path.name])
    runpy.run_path(str(path), run_name="__main__")
    printed = capsys.readouterr().out
    assert all(words in printed for words in PRINTED[path.stem]), printed
