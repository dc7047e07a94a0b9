"""Kill training at random moments, and check that every file loads and that resuming changes nothing.

    python kills.py CREDENCE [KILLS]

A checkpoint is written after every few steps, so that many kills fall within a save.
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def main(tool, kills):
    rng = random.Random(0)
    folder = Path(tempfile.mkdtemp())
    data, out, checkpoint = folder / "rows.csv", folder / "model", folder / "model.checkpoint"
    data.write_text(
        "x,y\n" + "".join(f"{x},{rng.gauss(x * x, 0.1)}\n" for x in (rng.random() for _ in range(2000)))
    )
    train = [
        tool,
        "train",
        "mdn",
        data,
        "--target",
        "y",
        "--epochs",
        "150",
        "--threads",
        "1",
        "--checkpoint-every",
        "0",
        "--resume",
        "--out",
        out,
    ]
    start = time.perf_counter()
    subprocess.run([tool, "--version"], capture_output=True, check=True)
    loading = time.perf_counter() - start
    subprocess.run(train, capture_output=True, check=True)
    length, expected = time.perf_counter() - start - 2 * loading, out.read_bytes()
    killed = finished = 0
    while killed < kills or checkpoint.exists():
        with subprocess.Popen(train, stderr=subprocess.DEVNULL) as job:
            try:
                assert job.wait(loading + rng.uniform(0, length / 3) if killed < kills else None) == 0
                finished += 1
            except subprocess.TimeoutExpired:
                job.kill()
                killed += 1
        assert out.read_bytes() == expected
        if checkpoint.exists():
            subprocess.run([tool, "info", checkpoint], stdout=subprocess.DEVNULL, check=True)
    within = len(list(folder.glob("*.partial")))
    print(
        f"{killed} kills, {within} of them within a save; all {finished} resumed runs equal the uninterrupted one"
    )
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 200)
