import pytest

from recover.support.errors import InputError
from recover.tuning.store import Trial, opened

EXPERIMENT = {"kernel": "1f2e", "script": ["Stripmine([0], t)"], "flags": ("-O3",)}
TRIALS = [
    Trial({"t": 4}, "timed", (0.25, 0.5)),
    Trial({"t": 8}, "failed", reason="it crashed:\n  ¿qué?"),
    Trial({"t": 16}, "timeout", (60,), "too slow"),
]


@pytest.fixture
def path(tmp_path):
    with opened(tmp_path / "trials.jsonl", EXPERIMENT) as store:
        for trial in TRIALS:
            store.add(trial)
    return tmp_path / "trials.jsonl"


def test_a_file_cut_at_any_byte_resumes_with_every_whole_trial(path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    whole = path.read_bytes()
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        finished = max(0, whole[: length + 1].count(b"\n") - 1)
        with opened(path, EXPERIMENT) as store:
            assert store.trials == TRIALS[:finished]
            for trial in TRIALS[finished:]:
                store.add(trial)
        assert path.read_bytes() == whole


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"1f2e", b"ffff", "differ from this run in: kernel;"),
        (b"Stripmine([0]", b"Stripmine([1]", "differ from this run in: script;"),
        (b'"version": 1', b'"version": 2', "version 2 of the format"),
        (b'{"format"', b"int main", "not a file of trials"),
        (b'"timed"', b'"tim', r"trials.jsonl:2:1: this line is no trial"),
        (b"0.25", b"NaN", "this line is no trial"),
        (b"0.25, 0.5", b"", "this line is no trial"),
    ],
)
def test_a_foreign_or_damaged_file_is_refused_and_left_alone(path, old, new, message):
    path.write_bytes(content := path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=message), opened(path, EXPERIMENT):
        pass
    assert path.read_bytes() == content


def test_two_runs_cannot_share_a_file(path):
    with opened(path, EXPERIMENT), pytest.raises(InputError, match="another run"):  # noqa: SIM117
        with opened(path, EXPERIMENT):
            pass


def test_a_place_that_cannot_be_written(tmp_path):
    with pytest.raises(InputError, match="cannot write"), opened(tmp_path / "no" / "t", EXPERIMENT):
        pass
