"""The model planner, against a server on this machine that gives scripted answers."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import pytest

from recover import Script, Trial
from recover.support import clock
from recover.tuning.library.entries import SHIPPED, load
from recover.tuning.model.client import Client
from recover.tuning.model.dialogue import MOST_ROUNDS, LanguageModel

pytest.importorskip("openai")

KEY = "sk-a-key-for-the-tests"
SILENCE, ENDLESS = object(), object()
SWAP = "Interchange([S1], 1, 5)"


class Handler(BaseHTTPRequestHandler):
    """An answer is the model's text, a status, the bytes of a whole reply, or one of those two."""

    def do_POST(self):
        server = self.server
        server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.keys.append(self.headers["Authorization"])
        answer = server.answers.pop(0) if server.answers else "I give up."
        status = answer if isinstance(answer, int) else 200
        if answer is not SILENCE:
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
        if status != 200:
            self.wfile.write(json.dumps({"error": {"message": f"{KEY} is wrong"}}).encode())
        elif isinstance(answer, bytes):
            self.wfile.write(answer)
        elif answer is SILENCE:
            server.is_over.wait()
        elif answer is ENDLESS:
            self.say(f"```\n{SWAP}\n```\n")
            with suppress(ConnectionError):
                while not server.is_over.wait(0.05):
                    self.say("and so on ")
        else:
            self.say(answer[:9])
            self.say(answer[9:])
            self.wfile.write(b"data: [DONE]\n\n")

    def say(self, text):
        chunk = {"choices": [{"delta": {"content": text}}]}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.requests, server.keys = [], [], []
        server.is_over, server.url = threading.Event(), f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.is_over.set()
        server.shutdown()


def converse(server, task, *answers):
    """The scripts of each answer's round, and what the model was told after the last."""
    server.answers += answers
    planner, trials, rounds = LanguageModel(Client("tiny", server.url), load(SHIPPED)), {}, []
    for scripts in islice(planner.rounds(task, trials), len(answers) + 1):
        trials.update(dict.fromkeys(scripts, Trial({}, "timed", (0.25,))))
        rounds.append([*map(str, scripts)])
    return rounds[:-1], server.requests[-1]["messages"][-1]["content"]


def test_the_model_gets_the_loops_the_dependences_and_examples(server, problem, matmul):
    converse(server, problem(matmul))
    [request] = server.requests
    rules, question = (message["content"] for message in request["messages"])
    assert (request["model"], server.keys) == ("tiny", [f"Bearer {KEY}"])
    assert "Tile(beta, sizes)" in rules
    assert "S1(j, k, i): [0 j 0 k 0 i 0]" in question
    assert "S1: C[i][j] += A[i][k] * B[k][j];" in question
    assert "S1 -> S1, flow on C, at distances (0, 1.., 0)" in question
    assert question.count("An example of loops like yours") == 2


@pytest.mark.parametrize("answer", [SWAP, f"Swap them:\n```text\n{SWAP}\n```\nGood luck!"])
def test_a_legal_script_goes_back_with_its_time(server, problem, matmul, answer):
    rounds, told = converse(server, problem(matmul), answer)
    assert rounds == [[SWAP]]
    assert told.startswith("That is legal. It takes 250.00 ms.")


def test_an_illegal_script_is_repaired(server, problem, stencil):
    rounds, told = converse(server, problem(stencil), "Tile([0], [8, 8])")
    assert rounds == [["Skew([S1], 3, 1, 1)\nTile([0], [8, 8])"]]
    assert "That is illegal: S1(" in told and "This is legal:\nSkew" in told


def test_one_beyond_repair_goes_back_with_its_witness(server, problem, stencil):
    rounds, told = converse(server, problem(stencil), "Parallel([0])")
    assert rounds == [[]]
    assert "reads A[" in told and "is marked parallel" in told


def test_an_answer_is_never_executed(server, problem, matmul, tmp_path):
    trace = tmp_path / "trace"
    rounds, told = converse(server, problem(matmul), f"```python\nopen('{trace}', 'w')\n```")
    assert rounds == [[]] and not trace.exists()
    assert told.startswith("That is no script for these loops")


@pytest.mark.parametrize(
    "bad",
    [
        429,
        401,
        500,
        b"<html>",
        b"data: {}\n\n",
        b"data: [1]\n\n",
        b"data: {\n\n",
        "",
        "Tile([9], [2])",
    ],
)
def test_a_bad_answer_costs_one_round(server, problem, matmul, bad):
    rounds, _ = converse(server, problem(matmul), bad, SWAP)
    assert rounds == [[], [SWAP]]
    assert len(server.requests) == 3


def test_silence_costs_one_round(server, problem, matmul):
    task = problem(matmul)
    with clock.allowance(8):
        assert converse(server, task, SILENCE, SWAP)[0] == [[], [SWAP]]


def test_an_answer_without_end_is_cut_off_and_used(server, problem, matmul):
    task = problem(matmul)
    with clock.allowance(8):
        assert converse(server, task, ENDLESS)[0] == [[SWAP]]


def test_a_model_that_never_helps_is_not_asked_for_ever(server, problem, matmul):
    planner = LanguageModel(Client("tiny", server.url), [])
    assert [*planner.rounds(problem(matmul), {})] == [[]] * MOST_ROUNDS


def test_the_command_uses_the_script_and_keeps_the_key_to_itself(
    run, server, matmul, gain, tmp_path
):
    server.answers += [f"```\n{SWAP} # {KEY}\n```"]
    model = "--model", "tiny", "--model-url", server.url
    words = "--size", 20, "--budget", 1, "--store", tmp_path, "--format", "json"
    outcome = run("optimize", matmul, *model, *words)
    [region] = json.loads(outcome.out)["regions"]
    assert (Script.parse(*region["script"]), region["planner"]) == (Script.parse(SWAP), "model")
    assert "the model, in 1 of its 1 rounds: it gave a legal script" in outcome.err
    assert KEY not in outcome.out + outcome.err + "".join(p.read_text() for p in tmp_path.iterdir())


def test_a_refused_key_is_not_printed_and_the_other_planners_go_on(run, server, matmul, gain):
    server.answers += [401] * MOST_ROUNDS
    model = "--model", "tiny", "--model-url", server.url
    outcome = run("optimize", matmul, *model, "--size", 20, "--budget", 1, "--no-store")
    assert outcome.status == 0 and "the winner is from the library" in outcome.out
    assert "status 401" in outcome.err and KEY not in outcome.out + outcome.err


def test_nothing_is_sent_without_the_flag(run, server, matmul, gain, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert run("optimize", matmul, "--size", 20, "--budget", 1, "--no-store").status == 0
    assert not server.requests


def test_there_is_no_default_address(run, server, matmul):
    outcome = run("optimize", matmul, "--model", "tiny", "--no-store")
    assert (outcome.status, "--model needs an address" in outcome.err) == (2, True)
