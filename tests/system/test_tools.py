import fcntl
import sys

import pytest

from recover.support.errors import ToolError
from recover.system import tools


def python(code, **options):
    return tools.run([sys.executable, "-S", "-c", code], "the tool", **options)


def test_input_and_output_pass_through():
    assert python("print(input()[::-1])", stdin="$x; y").out == "y ;x$\n"
    assert python("raise SystemExit(3)", check=False).status == 3


def test_each_way_to_fail_has_its_own_message():
    with pytest.raises(ToolError, match="the tool failed with status 1:\n  no good"):
        python("raise SystemExit('no good')")
    with pytest.raises(tools.ToolCrashError, match=r"the tool crashed \(Terminated"):
        python("import signal; signal.raise_signal(signal.SIGTERM)")
    with pytest.raises(tools.MissingToolError, match="cannot start the tool, no-such-tool"):
        tools.run(["no-such-tool"], "the tool")


def test_a_time_out_ends_the_tools_children_too(tmp_path):
    lock = tmp_path / "lock"
    code = f"import fcntl, os, time; f = open({str(lock)!r}, 'w'); fcntl.flock(f, fcntl.LOCK_EX)"
    with pytest.raises(tools.ToolTimeoutError, match="did not finish within 1 s"):
        python(f"{code}; os.fork(); time.sleep(20); f.write('alive'); f.flush()", seconds=1)
    with lock.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # Waits for as long as either process lives.
    assert not lock.read_text()


def test_what_a_tool_leaves_running_is_ended(tmp_path):
    lock = tmp_path / "lock"
    code = f"import fcntl, os, time; f = open({str(lock)!r}, 'w'); fcntl.flock(f, fcntl.LOCK_EX)"
    child = "os.closerange(0, 3); time.sleep(20); f.write('alive'); f.flush()"
    python(f"{code}\nif not os.fork(): {child}")
    with lock.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
    assert not lock.read_text()


def test_cc_may_hold_options(monkeypatch):
    monkeypatch.setenv("CC", f"'{sys.executable}' -x")
    assert tools.c_compiler() == [sys.executable, "-x"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps another process's memory")
def test_memory_is_capped():
    with pytest.raises(ToolError, match="MemoryError"):
        python("input(); bytearray(2**29)", stdin="\n", memory=2**28)
