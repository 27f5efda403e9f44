"""Signals and time limits, also while the command is inside one long call into isl."""

import os
import signal
import subprocess
import sys

import pytest

from recover.cli.main import COMMANDS

# The command, with an `inspect` whose one call into isl would take years.
STUCK = """
import sys, islpy, recover.__main__, recover.cli.inspect
from recover.system.tools import scratch_folder

def run(arguments):
    names = [f"x{k}" for k in range(40)]
    cube = islpy.BasicSet(f"{{ [{', '.join(names)}] : 0 <= {', '.join(names)} <= 1 }}")
    with scratch_folder():
        print("inside", flush=True)
        cube.to_set().count_val()

recover.cli.inspect.run = run
recover.__main__.run()
"""
# It runs a tool, and so does its worker. Each tool ignores SIGTERM, and has a child.
BUSY = r"""
import functools, os, signal, sys
from recover.system import supervisor, tools, workers

TOOL = '''
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
pipe = os.open(sys.argv[1], os.O_WRONLY)
os.fork()
time.sleep(0.1)
os.write(pipe, b"started\\n")
time.sleep(20)
os.write(pipe, b"alive")
'''
if sys.argv[2] != "library":
    supervisor.supervise()
    signal.signal(signal.SIGTERM, lambda *_: None)
print(os.getpid(), flush=True)
run = functools.partial(tools.run, what="the tool")
tool = [sys.executable, "-S", "-c", TOOL, sys.argv[1]]
with tools.scratch_folder():
    workers.Pool(1).start(run, tool, 60)
    run(tool)
"""
PATIENCE = 20


@pytest.fixture
def stuck(tmp_path):
    processes = []

    def stuck(*words):
        process = subprocess.Popen(
            [sys.executable, "-c", STUCK, "inspect", "k.c", *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "TMPDIR": str(tmp_path)},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        processes.append(process)
        assert process.stdout.readline() == "inside\n"
        return process

    yield stuck
    for process in processes:
        process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_call_into_isl_and_leaves_nothing(stuck, tmp_path, number):
    process = stuck()
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.2)
    process.send_signal(number)
    assert process.communicate(timeout=PATIENCE) == ("", "")
    assert (process.returncode, list(tmp_path.iterdir())) == (128 + number, [])


def test_the_time_limit_ends_a_call_into_isl(stuck):
    process = stuck("--timeout", "1.5")
    assert process.communicate(timeout=PATIENCE) == ("", "recover: stopped at the time limit\n")
    assert process.returncode == 2


def test_the_work_does_not_outlive_a_killed_command(stuck, tmp_path):
    process = stuck()
    process.kill()
    assert process.communicate(timeout=PATIENCE) == ("", "")  # Nothing holds the pipes open.
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("victim", ["supervisor", "command", "group", "library"])
def test_no_tool_or_worker_outlives_a_kill(tmp_path, victim):
    (scratch := tmp_path / "scratch").mkdir()
    os.mkfifo(pipe := tmp_path / "pipe")
    process = subprocess.Popen(
        [sys.executable, "-c", BUSY, pipe, victim],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(scratch)},
        process_group=0,
    )
    command = int(process.stdout.readline())
    with pipe.open() as tools:
        assert [tools.readline() for _ in range(4)] == ["started\n"] * 4
        os.kill(
            {"command": command, "group": -process.pid}.get(victim, process.pid), signal.SIGKILL
        )
        assert tools.read() == ""  # This waits for each of the four to end.
    assert process.communicate(timeout=PATIENCE)[1] == b""
    assert not list(scratch.iterdir())


def test_the_time_limit_ends_python_too(run, monkeypatch, tmp_path):
    monkeypatch.setattr("recover.cli.apply.apply", lambda *given, **more: signal.pause())
    words = "schedules/matmul.c", "Split([0, 0, 1])", "-o", tmp_path / "out.txt"
    outcome = run("apply", *words, "--timeout", 0.05)
    assert (outcome.status, outcome.err) == (2, "recover: stopped at the time limit\n")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_a_timeout(run, command):
    assert "--timeout SECONDS" in run(command, "--help").out


@pytest.mark.parametrize("seconds", ["0", "nan", "soon"])
def test_a_bad_timeout(run, seconds):
    outcome = run("inspect", "schedules/matmul.c", "--timeout", seconds)
    assert outcome.status == 2 and "more than 0 seconds" in outcome.err
