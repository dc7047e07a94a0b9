"""Nothing that goes wrong damages what was there. tests/stress/kills.py kills a run many more times."""

import resource
import signal
import subprocess
import time

import pytest
from conftest import BIN, run


def with_little_room():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))


@pytest.mark.parametrize(
    "command", ["train mdn DATA --target rent --epochs 1", "predict MODEL DATA", "export MODEL"]
)
def test_a_full_disk_leaves_the_old_file(command, houses, price_model, tmp_path):
    (tmp_path / "out").write_text("old")
    words = [{"DATA": houses, "MODEL": price_model}.get(word, word) for word in command.split()]
    done = run(*words, "--out", tmp_path / "out", status=1, preexec_fn=with_little_room)
    assert "cannot write" in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


def test_a_closed_pipe_ends_the_command_quietly(houses, price_model):
    command = [BIN / "credence", "sample", price_model, houses, "-n", "1000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        job.stdout.close()
        assert job.stderr.read() == b""
    assert job.returncode == -signal.SIGPIPE


def test_a_killed_run_resumes_exactly(houses, tmp_path):
    train = ["train", "mdn", houses, "--target", "rent", "--hidden", "8", "--epochs", "6000", "--out"]
    # It prints more than a pipe holds, so it cannot end before the kill.
    command = [BIN / "credence", *train, tmp_path / "a", "--verbose", "--checkpoint-every", "0.01"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as job:
        while not (tmp_path / "a.checkpoint").exists():
            job.stderr.readline()
            time.sleep(0.001)
        job.kill()
    assert "afresh" not in run(*train, tmp_path / "a", "--resume").stderr
    run(*train, tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
