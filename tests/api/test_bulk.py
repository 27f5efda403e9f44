import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import count, islice
from multiprocessing import get_context
from operator import call
from pathlib import Path

import islpy as isl
import pytest

import recover
from recover import RecoverError
from recover.api.bulk import diff_many
from recover.system import tools, workers
from recover.system.workers import run_all

MATMUL = Path(__file__).parent.parent.parent / "schedules" / "matmul.c"
SOURCE = "S0: [0 i 0 j 0]"
PAIRS = [(SOURCE, "S0: [j i]"), (SOURCE, "S0: [i*j]"), ("missing.txt", SOURCE), (SOURCE, SOURCE)]
# Workers cannot import a test module, so what they are to do is spelled with the library's calls.
DIE = partial(signal.raise_signal, signal.SIGKILL)
RUN_TOOL = tools.run
HANG = partial(time.sleep, 600)
ANSWER = partial(abs, -42)


def check(outcomes):
    swap, product, missing, same = outcomes
    assert str(swap.result.script) == "Interchange([S0], 1, 3)"
    assert "not affine" in str(product.error)
    assert product.error.location.line == 1
    assert "missing.txt: cannot read it" in str(missing.error)
    assert (len(same.result.script), same.error, same.index) == (0, None, 3)


def is_gone(process):
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return True
    return False


def test_bad_pairs_become_error_rows():
    check(diff_many(PAIRS, jobs=2))


def test_islpy_objects_travel_and_a_malformed_pair_is_an_error():
    pairs = [(SOURCE, isl.UnionMap("{ S0[i, j] -> [j, i] }")), SOURCE, (SOURCE, lambda: 0)]
    swap, single, unsendable = diff_many(pairs, jobs=1)
    assert len(swap.result.script) == 1
    assert "(source, target)" in str(single.error)
    assert "cannot send it" in str(unsendable.error)


def test_it_takes_whatever_diff_takes():
    tree = recover.isl_tree("S(i): [i] : 0 <= i < 4")
    pairs = [
        (tree.get_root(), isl.MultiAff("{ S[i] -> [-i] }")),
        (recover.read_kernel(MATMUL), recover.Scheduler(tile=8)),
        (recover.read(MATMUL), MATMUL.with_name("matmul.pluto.log")),
    ]
    scripts = [outcome.result.script for outcome in diff_many(pairs, jobs=1)]
    assert scripts == [recover.diff(*pair).script for pair in pairs]


def test_an_endless_stream_is_read_only_a_window_ahead():
    numbers = count()
    with ThreadPoolExecutor(1) as executor:
        outcomes = run_all(abs, numbers, executor=executor, jobs=1)
        assert [outcome.result for outcome in islice(outcomes, 100)] == list(range(100))
        outcomes.close()
    assert next(numbers) <= 100 + 32


def test_a_dead_worker_a_hang_and_a_bug_stop_nothing_else():
    calls = [DIE, ANSWER, HANG, partial(int, "x"), ANSWER]
    dead, first, hung, bug, last = run_all(call, calls, jobs=1, timeout=1)
    assert "died (Killed" in str(dead.error)
    assert "time limit of 1 s" in str(hung.error)
    assert "ValueError" in str(bug.error)
    assert first.result == last.result == 42


def test_closing_the_stream_ends_a_busy_worker():
    outcomes = run_all(call, [os.getpid, HANG], jobs=1)
    process = next(outcomes).result
    assert not is_gone(process)
    outcomes.close()
    assert is_gone(process)


def test_unordered_outcomes_do_not_wait_for_a_slow_one():
    outcomes = run_all(call, [HANG, ANSWER], jobs=2, ordered=False)
    assert next(outcomes).index == 1
    outcomes.close()


def test_a_worker_retires_before_it_grows(monkeypatch):
    monkeypatch.setattr(workers, "CALLS_PER_WORKER", 2)
    a, b, c = (outcome.result for outcome in run_all(call, [os.getpid] * 3, jobs=1))
    assert a == b != c


def test_a_stopped_worker_takes_its_tools_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tools, "run", RUN_TOOL)  # The fixture's stand-in does not pickle.
    os.mkfifo(tmp_path / "pid")
    # The end of its input tells the tool that the worker has finished starting it.
    script = "cat; echo $$ > pid; exec sleep 600"
    hang = partial(tools.run, ["sh", "-c", script], "sh", folder=tmp_path)
    outcomes = run_all(call, [ANSWER, hang], jobs=1)
    next(outcomes)
    tool = int((tmp_path / "pid").read_text())
    outcomes.close()
    assert is_gone(tool)


def test_the_time_limit_holds_on_a_callers_executor():
    with ThreadPoolExecutor(1) as executor:
        hung, fine = run_all(call, [HANG, ANSWER], executor=executor, timeout=1)
    assert "time limit" in str(hung.error)
    assert fine.result == 42


def test_the_rest_go_on_when_a_callers_pool_breaks():
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        dead, *rest = run_all(call, [DIE, *[ANSWER] * 40], executor=executor, jobs=1)
    assert "died" in str(dead.error)
    assert [outcome.result for outcome in rest] == [42] * 40


@pytest.mark.parametrize(
    "wrong", [{"jobs": 0}, {"timeout": 0}, {"timeout": float("nan")}, {"executor": "tcp://x"}]
)
def test_bad_settings_are_refused_at_the_call(wrong):
    with pytest.raises(RecoverError):
        diff_many(PAIRS, **wrong)


@pytest.fixture
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address=None,
            scheduler_kwargs={
                "allowed_failures": 0,
                "dashboard": False,
                "dashboard_address": "127.0.0.1:0",
            },
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.usefixtures("cc")
def test_a_dask_cluster_serves_the_library_and_the_command(client, run, tmp_path, monkeypatch):
    [dead] = run_all(call, [DIE], executor=client.get_executor(pure=False))
    assert "KilledWorker" in str(dead.error)
    check(diff_many(PAIRS, executor=client))

    # The worker stays in its own folder, and must find the headers from there.
    loop = "void f(int n, REAL *a) { for (int i = FIRST; i < n; i++) a[i] *= FACTOR; }"
    headers = {"k/own.h": "REAL float", "one/first.h": "FIRST 1", "two/factor.h": "FACTOR 2"}
    for name, macro in headers.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(f"#define {macro}\n")
    includes = "".join(f'#include "{name.partition("/")[2]}"\n' for name in headers)
    for name in ("k/k.c", "k/copy.c"):
        (tmp_path / name).write_text(includes + loop)
    monkeypatch.chdir(tmp_path)
    words = "--check", "-I", "one", "--cflags=-Itwo", "--dask", client.scheduler.address
    client.get_task_stream()
    assert run("report", "k", *words).status == 0
    assert client.get_task_stream()
    options = recover.ReadOptions(include_dirs=("one",), cflags=("-I", "two"))
    [outcome] = diff_many([("k/k.c", "k/copy.c")], executor=client, options=options)
    assert outcome.result.legal


@pytest.mark.parametrize("as_executor", [False, True])
def test_a_cluster_that_goes_away_gives_error_rows(client, as_executor):
    executor = client.get_executor() if as_executor else client
    outcomes = run_all(
        call, [ANSWER, partial(time.sleep, 2), *[ANSWER] * 60], executor=executor, jobs=1
    )
    assert next(outcomes).result == 42
    client.close()
    rest = list(outcomes)
    assert [outcome.index for outcome in rest] == list(range(1, 62))
    assert rest[0].error and rest[-1].error
