"""The tool under mpirun."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BIN, run, write_houses

MPIRUN = os.environ.get("CREDENCE_MPIRUN")
ENVIRONMENT = os.environ | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
pytestmark = pytest.mark.skipif(not MPIRUN, reason="this build has no MPI")


def launch(ranks, *words):
    command = [MPIRUN, "-n", str(ranks), BIN / "credence", *map(str, words), "--threads", "1"]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=ENVIRONMENT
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


def launch_apart(*commands, folders=(".", "."), **variables):
    """Runs each command as one rank of a job, and returns the job's status and output."""
    words = [MPIRUN]
    for command, folder in zip(commands, folders, strict=True):
        words += ["-n", 1, "-wdir", Path(folder).resolve(), BIN / "credence", *command, ":"]
    done = subprocess.run(
        list(map(str, words[:-1])),
        capture_output=True,
        text=True,
        env=ENVIRONMENT | variables,
        timeout=120,
        check=False,
    )
    return done.returncode, done.stderr


def test_unrelated_commands_refuse_or_run_alone(houses, tmp_path):
    train = ["train", "mdn", houses, "--epochs", 2, "--target"]
    commands = [[*train, name, "--out", tmp_path / name] for name in ("rent", "price")]
    for other in (commands[1], ["train", "--no-such-option"], ["sweep", *commands[0][1:]]):
        status, output = launch_apart(commands[0], other)
        assert status == 2
        assert output.count("different commands or options") == output.count("CREDENCE_ALONE=1") == 2
    assert not list(tmp_path.iterdir())

    assert launch_apart(*commands, CREDENCE_ALONE="1")[0] == 0
    for name in ("rent", "price"):
        assert json.loads(run("info", tmp_path / name, "--json").stdout)["targets"][0]["name"] == name


def test_the_same_words_must_name_the_same_files(houses, tmp_path):
    folders = [tmp_path / "a", tmp_path / "b"]
    for seed, folder in enumerate(folders):
        folder.mkdir()
        write_houses(folder / "rows.csv", 100, seed)
    for command, complaint in (
        (["sweep", "mdn", "rows.csv", "--target", "rent"], "different data"),
        (["train", "mdn", houses, "--target", "rent", "--out", "m"], "different output files"),
    ):
        status, output = launch_apart(command, command, folders=folders)
        assert (status, output.count(complaint)) == (2, 2)


def test_each_rank_may_choose_its_threads_and_device(houses, tmp_path):
    train = ["train", "mdn", houses, "--target", "rent", "--epochs", 2, "--out", tmp_path / "m"]
    assert launch_apart([*train, "--threads", 1], [*train, "--device=cpu"])[0] == 0


def test_a_process_that_never_joins_ends_the_job(houses, tmp_path):
    train = ["train", "mdn", houses, "--target", "rent", "--out", tmp_path / "m"]
    status, output = launch_apart(train, ["--version"], CREDENCE_JOIN_SECONDS="1")
    assert status == 2
    assert "CREDENCE_ALONE=1" in output
