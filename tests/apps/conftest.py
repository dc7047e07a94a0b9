"""Runs the built executables as a user would."""

import csv
import io
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

BIN = Path(os.environ["CREDENCE_BIN"])
RELEASED = Path(__file__).parent.parent / "fixtures" / "format-1"
RELEASED_NAMES = sorted(path.stem for path in RELEASED.glob("*.safetensors"))


def data_of_released(name):
    if name.startswith("vae") or "images" in name:
        return RELEASED / "train-images-idx3-ubyte"
    return RELEASED / {"style-vae": "styles", "mdn-dates": "dated-rows.csv"}.get(name, "rows.csv")


def run(*words, status=0, program="credence", **options):
    done = subprocess.run(
        [BIN / program, *map(str, words)], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == status, done.stderr
    return done


def columns(text):
    """CSV text as a dict of float columns."""
    names, *rows = csv.reader(io.StringIO(text))
    return {name: np.array([float(row[j] or "nan") for row in rows]) for j, name in enumerate(names)}


def write_houses(path, rows, seed):
    """A capped price on a grid and a continuous rent, from a number with gaps, a category and a timestamp."""
    rng = np.random.default_rng(seed)
    area, town, sold = rng.uniform(30, 200, rows), rng.integers(3, size=rows), rng.uniform(0, 1e4, rows)
    price = np.minimum(np.round(2000 * area + 4e4 * town + 3e4 * rng.standard_normal(rows), -2), 400_001)
    rent = 5 * area + 100 * rng.choice([-1, 1], rows) + 20 * rng.standard_normal(rows)
    lines = [
        f"{'' if i % 5 == 3 else area[i]},{['Leeds', 'York', 'Hull'][town[i]]},{price[i]},{1.7e9 + sold[i]},{rent[i]}"
        for i in range(rows)
    ]
    path.write_text("\n".join(["area,town,price,sold,rent", *lines, ""]))
    return path


@pytest.fixture(scope="session")
def houses(tmp_path_factory):
    return write_houses(tmp_path_factory.mktemp("data") / "houses.csv", 1500, 0)


@pytest.fixture(scope="session")
def price_model(houses):
    path = houses.with_name("price.safetensors")
    run("train", "mdn", houses, "--target", "price", "--ignore", "rent", "--out", path)
    return path
