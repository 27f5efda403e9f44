"""The wheel holds all that the command needs."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import recover

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Built from a copy, so that nothing is left in the checkout."""
    copy, site = tmp_path_factory.mktemp("copy"), tmp_path_factory.mktemp("site")
    shutil.copytree(ROOT / "recover", copy / "recover", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    pip, alone = [sys.executable, "-m", "pip", "--quiet"], ["--no-deps", "--no-index"]
    subprocess.run([*pip, "wheel", *alone, "--no-build-isolation", "."], cwd=copy, check=True)
    [wheel] = copy.glob("*.whl")
    subprocess.run([*pip, "install", *alone, "--no-compile", "--target", site, wheel], check=True)
    return site


def test_every_file_is_in_it(installed):
    def files(root):
        found = (root / "recover").rglob("*")
        return {f.relative_to(root) for f in found if f.is_file() and f.suffix != ".pyc"}

    assert files(installed) == files(ROOT)


@pytest.mark.usefixtures("cc")
def test_it_runs_outside_the_checkout(installed, tmp_path):
    # Without `site`, Python finds the dependencies by this path, and no editable install.
    path = os.pathsep.join([str(installed), sysconfig.get_path("purelib")])

    def run(*words):
        command = [sys.executable, "-S", installed / "bin/recover", *words]
        settings = os.environ | {"PYTHONPATH": path}
        return subprocess.check_output(command, cwd=tmp_path, env=settings, text=True)

    shutil.copy(ROOT / "schedules/matmul.c", tmp_path)
    assert run("--version").startswith(f"recover {recover.__version__} ")
    assert "bit for bit" in run("verify", "matmul.c", "--scheduler", "isl", "--native")
    assert "Tile" in run("diff", "matmul.c", "--scheduler", "isl", "--tile", "8")
