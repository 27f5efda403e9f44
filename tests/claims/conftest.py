import pytest

from recover.system import tools


@pytest.fixture
def files(tmp_path):
    """Write texts to files of these names, and give their paths."""

    def files(**texts):
        paths = [tmp_path / ".".join(name.rsplit("_", 1)) for name in texts]
        for path, text in zip(paths, texts.values(), strict=True):
            path.write_text(text)
        return paths

    return files


@pytest.fixture
def printed(tmp_path, cc):
    """What a C program prints."""

    def printed(source, *flags):
        program = tmp_path / "program"
        command = [*tools.c_compiler(), "-w", *flags, "-x", "c", "-", "-o", program, "-lm"]
        tools.run(command, "cc", stdin=source)
        return tools.run([program], "the program", environment={"OMP_NUM_THREADS": "3"}).out

    return printed
