"""The model planner, against a server on this machine that gives scripted answers."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import pytest

from recover import Script, Trial
from recover.api.planning import check_planners
from recover.support import clock
from recover.support.errors import InputError, ToolError
from recover.tuning.library.entries import SHIPPED, load
from recover.tuning.model.client import Client
from recover.tuning.model.dialogue import MOST_ROUNDS, LanguageModel

pytestmark = pytest.mark.usefixtures("short_read_back")

pytest.importorskip("openai")

KEY = "sk-a-key-for-the-tests"
SILENCE, ENDLESS, KEEP_ALIVE = object(), object(), object()
SWAP = "Interchange([S1], 1, 5)"


def stream(*choices):
    events = (json.dumps({"choices": [choice]}, ensure_ascii=False) for choice in choices)
    return "".join(f"data: {event}\r\n\r\n" for event in events).encode()


class Handler(BaseHTTPRequestHandler):
    """An answer is the model's text, a status, the bytes of a whole reply, or one of the three."""

    def do_POST(self):
        server = self.server
        server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.keys.append(self.headers["Authorization"])
        answer = server.answers.pop(0) if server.answers else "I give up."
        status = answer if isinstance(answer, int) else 200
        if answer is not SILENCE:
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Retry-After", server.pause)
            self.end_headers()
        if status != 200:
            self.wfile.write(json.dumps({"error": {"message": f"{KEY} is wrong"}}).encode())
        elif isinstance(answer, bytes):
            self.wfile.write(answer)
        elif answer is SILENCE:
            server.is_over.wait()
        elif answer is KEEP_ALIVE:
            with suppress(ConnectionError):
                while not server.is_over.wait(0.05):
                    self.wfile.write(b": busy\n\n")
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
        self.wfile.write(stream({"delta": {"content": text}}))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.requests, server.keys, server.pause = [], [], [], "0"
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


def ask(server, *answers, seconds=20):
    server.answers += answers
    return Client("tiny", server.url).answer([{"role": "user", "content": "?"}], seconds)


@pytest.mark.parametrize(
    "reply",
    [
        stream({"delta": {"content": "Tile("}}, {"filters": {}}, {"delta": {"content": "[0])"}}),
        stream({"delta": {"reasoning_content": "a\u2028b"}}, {"delta": {"content": "Tile([0])"}}),
        b'data: {"choices": []}\n\n: busy\n\n' + stream({"delta": {"content": "Tile([0])"}}),
        json.dumps({"choices": [{"message": {"content": "Tile([0])"}}]}, indent=1).encode(),
        "<think>```\nFuse([0])\n```</think>Tile([0])",
    ],
)
def test_each_kind_of_server_is_understood(server, monkeypatch, reply):
    monkeypatch.setenv("OPENAI_API_KEY", "0")
    assert ask(server, reply) == "Tile([0])"


def test_a_limit_of_tokens_is_left_out_for_a_server_that_refuses_it(server):
    assert ask(server, 400, SWAP) == SWAP
    first, second = server.requests
    assert first.pop("max_completion_tokens") > 10_000
    assert first == second and "max_tokens" not in first


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (500, "status 500: … is wrong"),
        (b"<html>Sign in", "no chat completion: <html>Sign in"),
        (b'data: {"error": {"message": "overloaded"}}\n\n', "reported an error: overloaded"),
        (stream({"delta": {"reasoning": "hm"}, "finish_reason": "length"}), "limit of tokens"),
        ("", "was empty"),
    ],
)
def test_a_failure_is_told_by_its_cause(server, reply, cause):
    with pytest.raises(ToolError, match=cause):
        ask(server, reply)


def test_a_key_that_no_header_can_hold_is_refused_unquoted(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\nmore")
    with pytest.raises(InputError, match=r"^OPENAI_API_KEY has a character that no key has$"):
        ask(server)


def test_silence_costs_one_round_and_twice_ends_the_talk(server, problem, matmul, monkeypatch):
    monkeypatch.setattr("recover.tuning.model.dialogue._LONGEST_WAIT", 1)
    server.answers += [SILENCE, SWAP, KEEP_ALIVE, SILENCE]
    planner = LanguageModel(Client("tiny", server.url), [])
    assert [*map(len, planner.rounds(problem(matmul), {}))] == [0, 1, 0, 0]
    assert planner.outcomes["it did not answer in time"] == 3


def test_no_question_is_asked_in_the_pause_that_a_server_wants(server, problem, matmul):
    server.answers, server.pause = [429], "3600"
    planner = LanguageModel(Client("tiny", server.url), [])
    assert [*islice(planner.rounds(problem(matmul), {}), 3)] == [[]] * 3
    with clock.allowance(60):
        assert not [*planner.rounds(problem(matmul), {})]
    assert len(server.requests) == 1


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


def test_a_refused_key_ends_the_run_and_is_not_printed(run, server, matmul, gain):
    server.answers += [401]
    model = "--model", "tiny", "--model-url", server.url
    outcome = run("optimize", matmul, *model, "--size", 20, "--no-store")
    assert (outcome.status, outcome.out, len(server.requests)) == (2, "", 1)
    assert "status 401: OPENAI_API_KEY is wrong" in outcome.err and KEY not in outcome.err


def test_a_key_that_is_refused_later_ends_only_the_talk(server, problem, matmul):
    server.answers += [SWAP, 401]
    planner = LanguageModel(Client("tiny", server.url), [])
    assert [*map(len, planner.rounds(problem(matmul), {}))] == [1, 0]
    check_planners([planner])


def test_nothing_is_sent_without_the_flag(run, server, matmul, gain, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert run("optimize", matmul, "--size", 20, "--budget", 1, "--no-store").status == 0
    assert not server.requests


def test_there_is_no_default_address(run, server, matmul):
    outcome = run("optimize", matmul, "--model", "tiny", "--no-store")
    assert (outcome.status, "--model needs an address" in outcome.err) == (2, True)
