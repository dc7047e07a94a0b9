"""Draws tables that mix ordinary troubles at random, fits each with the defaults, and counts the fits whose 90%
intervals hold 80% to 97% of fresh rows. The exit status is 1 if fewer than 95% of them do.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.random import Generator

MODELS = ["mdn", "flow", "bnn", "auto"]
TARGETS = ["plain", "heavy tails", "price", "count", "mostly zero", "proportion"]
TROUBLES = {
    "copies": 0.25,
    "groups": 0.35,
    "later dates": 0.25,
    "new gaps": 0.3,
    "new categories": 0.25,
    "many levels": 0.2,
    "typos": 0.25,
}
FRESH_ROWS = 2000
Columns = dict[str, np.ndarray]


def labels(prefix: str, codes: np.ndarray) -> np.ndarray:
    return np.array([f"{prefix}{code}" for code in codes])


class World:
    """One table's law. Its training rows come first, and then the fresh ones."""

    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        self.troubles = [name for name, chance in TROUBLES.items() if rng.random() < chance]
        self.target = str(rng.choice(TARGETS))
        self.size = int(np.exp(rng.uniform(np.log(600 if "groups" in self.troubles else 150), np.log(4000))))
        self.total = self.size + FRESH_ROWS
        self.is_fresh = np.arange(self.total) >= self.size
        self.columns: Columns = {}
        self.ignored: list[str] = []

        width = int(rng.integers(2, 9))
        x = rng.normal(size=(self.total, width))
        signal = self.add_groups(x) if "groups" in self.troubles else np.zeros(self.total)
        x[:, 1:] += rng.uniform(0, 0.8) * x[:, :1]
        slopes = rng.normal(size=width) * (rng.random(width) < 0.7)
        signal += x @ slopes / np.sqrt(width) + rng.uniform(0, 1) * np.sin(1.5 * x[:, 0])
        signal += rng.uniform(0, 0.3) * x[:, 0] * x[:, 1] + self.add_categories()
        if "later dates" in self.troubles:
            signal += self.add_dates()
        self.add_numbers(x)
        spread = rng.uniform(0.2, 0.8) * np.exp(rng.uniform(0, 0.3) * np.tanh(x[:, 1]))
        self.columns["y"] = self.observe(signal, spread)

    def add_groups(self, x: np.ndarray) -> np.ndarray:
        """Half the fresh rows are of new groups. Some features hardly change within a group."""
        rng = self.rng
        count = self.size // int(rng.integers(3, 11))
        group = rng.integers(count, size=self.total)
        is_new = self.is_fresh & (rng.random(self.total) < 0.5)
        group[is_new] = count + np.arange(is_new.sum())
        steady = int(rng.integers(1, x.shape[1] + 1))
        traits = rng.normal(size=(count + FRESH_ROWS, steady))
        x[:, :steady] = traits[group] + rng.choice([0, 0.03]) * x[:, :steady]
        key = rng.choice(["text", "number", "ignored"])
        self.columns["customer"] = 1000 + group if key == "number" else labels("C", group)
        if key == "ignored":
            self.ignored = ["--ignore", "customer"]
        return rng.normal(0, rng.uniform(0.3, 1.2), count + FRESH_ROWS)[group]

    def add_categories(self) -> np.ndarray:
        rng = self.rng
        count = int(rng.integers(15, 50) if "new categories" in self.troubles else rng.integers(2, 8))
        shop = rng.integers(count, size=self.total)
        if "new categories" in self.troubles:
            is_new = self.is_fresh & (rng.random(self.total) < 0.4)
            shop[is_new] = count + np.arange(is_new.sum())
        self.columns["shop"] = labels("s", shop)
        effect = rng.normal(0, rng.uniform(0.2, 1), count + FRESH_ROWS)[shop]
        if "many levels" in self.troubles:
            product = rng.zipf(1.2, self.total) % self.size
            self.columns["product"] = labels("p", product)
            effect += rng.normal(0, rng.uniform(0.2, 0.8), self.size)[product]
        return effect

    def add_dates(self) -> np.ndarray:
        """The level walks. Each fresh row has a future of its own, since one future is one draw of luck."""
        rng = self.rng
        step, trend = rng.uniform(0.01, 0.06), rng.choice([0, 0.002])
        day = np.where(self.is_fresh, rng.integers(730, 910, self.total), rng.integers(0, 730, self.total))
        walk = rng.normal(0, step, 730).cumsum()
        ahead = np.maximum(day - 729, 0)
        self.columns["day"] = np.datetime64("2021-01-01") + day
        return walk[day - ahead] - walk.mean() + rng.normal(0, step * np.sqrt(ahead)) + trend * (day - 365)

    def add_numbers(self, x: np.ndarray) -> None:
        rng = self.rng
        cells = np.column_stack([50 + 10 * x[:, 0], np.exp(0.5 * x[:, 1]), x[:, 2:]]).round(4)
        if "typos" in self.troubles:
            slips = rng.random(cells.shape) < 0.01 / cells.shape[1] * np.where(self.is_fresh, 4, 0.2)[:, None]
            cells[slips] *= rng.choice([0, 10, 100], slips.sum())
        if "new gaps" in self.troubles:
            chance = rng.uniform(0.1, 0.6, cells.shape[1]) * (rng.random(cells.shape[1]) < 0.6)
            cells[self.is_fresh[:, None] & (rng.random(cells.shape) < chance)] = np.nan
        self.columns |= {f"x{j}": column for j, column in enumerate(cells.T)}

    def observe(self, signal: np.ndarray, spread: np.ndarray) -> np.ndarray:
        rng = self.rng
        noise = rng.standard_t(3, self.total) if self.target == "heavy tails" else rng.normal(size=self.total)
        value = signal + spread * noise
        if self.target == "price":
            return np.exp(9 + 0.5 * value).round()
        if self.target == "count":
            return rng.poisson(np.exp(1 + 0.5 * value))
        if self.target == "mostly zero":
            return np.where(value + rng.normal(size=self.total) > 1, np.exp(5 + 0.7 * value), 0).round(2)
        return (1 / (1 + np.exp(-value)) if self.target == "proportion" else value).round(5)

    def write(self, path: Path, fresh: bool) -> None:
        rows = np.flatnonzero(self.is_fresh == fresh)
        if "copies" in self.troubles and not fresh:
            evenly = self.rng.random() < 0.5
            rows = self.rng.permutation(rows.repeat(3 if evenly else self.rng.geometric(0.55, len(rows))))
        with path.open("w", newline="") as file:
            cells = [[str(cell).replace("nan", "") for cell in own[rows]] for own in self.columns.values()]
            csv.writer(file).writerows([list(self.columns), *zip(*cells, strict=True)])


def study_one(tool: str, seed: int, number: int, model: str, keep: Path | None) -> tuple[str, float]:
    world = World(np.random.default_rng([seed, number]))
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep / str(number) if keep else Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        training, fresh, saved = folder / "training.csv", folder / "fresh.csv", folder / "model"
        world.write(training, fresh=False)
        world.write(fresh, fresh=True)

        def run(*words: object) -> str:
            command = [tool, *map(str, words), "--threads", "1"]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout

        run("train", model, training, "--target", "y", "--out", saved, *world.ignored)
        coverage = json.loads(run("evaluate", saved, fresh, "--json"))["coverage_90"]
    about = ", ".join([world.target, *world.troubles])
    print(f"{number:4} {model:5}{world.size:5} rows  {coverage:.3f}  {about}", flush=True)
    return model, coverage


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("credence")
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--models", default=",".join(MODELS), help="they take the tables in turn")
    parser.add_argument("--keep", type=Path, help="leave each table's files in this folder")
    given = parser.parse_args()
    models = given.models.split(",")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        fits = list(
            pool.map(
                lambda i: study_one(given.credence, given.seed, i, models[i % len(models)], given.keep),
                range(given.tables),
            )
        )
    print("\nmodel  fits  under 80%  over 97%  least  median")
    for name in [*models, "all"]:
        own = np.array([coverage for model, coverage in fits if name in (model, "all")])
        low, high = int((own < 0.8).sum()), int((own > 0.97).sum())
        print(f"{name:5}{len(own):6}{low:11}{high:10}{own.min():7.3f}{np.median(own):8.3f}")
    share = 1 - (low + high) / len(fits)
    print(f"{share:.1%} of the fits cover 80% to 97% of their fresh rows.")
    return int(share < 0.95)


if __name__ == "__main__":
    sys.exit(main())
