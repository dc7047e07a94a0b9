"""The tool under mpirun."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BIN, run

MPIRUN = os.environ.get("CREDENCE_MPIRUN")
pytestmark = pytest.mark.skipif(not MPIRUN, reason="this build has no MPI")


def launch(ranks, *words):
    environment = os.environ | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    command = [MPIRUN, "-n", str(ranks), BIN / "credence", *map(str, words), "--threads", "1"]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    )


def finish(job, succeeds=True):
    output = job.communicate(timeout=120)[0]
    assert (job.returncode == 0) == succeeds, output
    return output


def kill_a_rank_of(out, once_there):
    while not all(path.exists() for path in once_there):
        time.sleep(0.01)
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_text().split("\0")
        except OSError:
            continue
        if words[0].endswith("credence") and str(out) in words:
            return os.kill(int(process.name), signal.SIGKILL)
    pytest.fail("the job ended before a rank was lost")


def nll(model, data):
    return json.loads(run("evaluate", model, data, "--json").stdout)["nll"]


def test_a_lost_rank_ends_the_job_and_one_process_resumes_it(houses, tmp_path):
    train = ["train", "mdn", houses, "--target", "rent", "--hidden", 16, "--out"]
    assert finish(launch(2, *train, tmp_path / "two", "--verbose")).count("in 2 ranks") == 1
    run(*train, tmp_path / "one")
    assert nll(tmp_path / "two", houses) == pytest.approx(nll(tmp_path / "one", houses), abs=0.1)

    job = launch(2, *train, tmp_path / "lost", "--epochs", 100_000, "--checkpoint-every", 0.05)
    kill_a_rank_of(tmp_path / "lost", [tmp_path / "lost.checkpoint"])
    finish(job, succeeds=False)
    assert "afresh" not in run(*train, tmp_path / "lost", "--resume").stderr
    assert nll(tmp_path / "lost", houses) == pytest.approx(nll(tmp_path / "one", houses), abs=0.1)


def test_an_ensemble_resumes_every_ranks_members_exactly(houses, tmp_path):
    train = ["train", "mdn", houses, "--target", "rent", "--hidden", 8, "--members", 2, "--epochs", 8000]
    job = launch(2, *train, "--out", tmp_path / "a", "--checkpoint-every", 0.02)
    kill_a_rank_of(tmp_path / "a", [tmp_path / "a.checkpoint", tmp_path / "a.checkpoint.rank1"])
    finish(job, succeeds=False)
    run(*train, "--out", tmp_path / "a", "--resume", "--log", tmp_path / "log")
    run(*train, "--out", tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert not any(json.loads(line)["step"] == 60 for line in (tmp_path / "log").read_text().splitlines())
    assert not list(tmp_path.glob("*.checkpoint")) + list(tmp_path.glob("*.rank1"))


def test_bad_input_ends_every_rank(houses, tmp_path):
    job = launch(2, "train", "mdn", houses, "--target", "absent", "--out", tmp_path / "m")
    assert "no column 'absent'" in finish(job, succeeds=False)
