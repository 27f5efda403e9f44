import pytest

from recover.system import tools


@pytest.fixture
def printed(tmp_path, cc):
    """What a C program prints."""

    def printed(source, *flags):
        program = tmp_path / "program"
        command = [*tools.c_compiler(), "-w", *flags, "-x", "c", "-", "-o", program, "-lm"]
        tools.run(command, "cc", stdin=source)
        return tools.run([program], "the program", environment={"OMP_NUM_THREADS": "3"}).out

    return printed


@pytest.fixture
def no_witnesses(monkeypatch):
    """A witness would end the search before the proof by values is tried."""
    monkeypatch.setattr(
        "recover.equivalence.witnesses.search.refute", lambda _, doubt, *more: doubt
    )
