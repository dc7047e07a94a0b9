"""Regression by formula, against what made the data."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import run
from test_jobs import Job

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def train(job, rows, formula, *options, status=0):
    return job.train("regression", rows, "--formula", formula, *options, status=status)


def info(job):
    return json.loads(run("info", job.model, "--json").stdout)


def coefficients(job):
    return {own["name"]: own for own in info(job)["coefficients"]}


def grouped(rng, rows, groups, first=0):
    """Rows in groups, and a predictor whose intercept and slope vary."""
    x, g, effects = rng.normal(size=rows), rng.integers(groups, size=rows), rng.normal(size=(groups, 2))
    effects = (effects - effects.mean(0)) / effects.std(0)
    table = {"x": x, "g": g + first, "n": rng.integers(1, 90, rows)}
    return table, 0.5 + 0.6 * x + 0.6 * effects[g, 0] + 0.2 * effects[g, 1] * x


FAMILIES = {
    "normal": lambda rng, eta, n: eta + rng.normal(size=len(n)),
    "student-t": lambda rng, eta, n: eta + rng.standard_t(3, len(n)),
    "lognormal": lambda rng, eta, n: np.exp(eta + 0.5 * rng.normal(size=len(n))),
    "gamma": lambda rng, eta, n: rng.gamma(3, np.exp(eta) / 3),
    "poisson": lambda rng, eta, n: rng.poisson(n * np.exp(eta)),
    "negative-binomial": lambda rng, eta, n: rng.poisson(n * rng.gamma(2, np.exp(eta) / 2)),
    "binomial": lambda rng, eta, n: rng.binomial(n, 1 / (1 + np.exp(-eta))),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_finds_its_slope_covers_new_groups_and_exports(family, job):
    rng = np.random.default_rng(0)
    (rows, eta), (new, new_eta) = grouped(rng, 800, 80), grouped(rng, 1000, 1000, first=1000)
    rows["y"], new["y"] = FAMILIES[family](rng, eta, rows["n"]), FAMILIES[family](rng, new_eta, new["n"])
    counts = family in ("poisson", "negative-binomial", "binomial")
    options = ["--exposure", "n"] if counts else []
    train(job, rows, "y ~ x + (x | g)", "--family", family, "--chains", 2, *options)
    slope = coefficients(job)["x"]
    assert abs(slope["mean"] - 0.6) < 3.5 * slope["std"] < 0.25
    assert info(job)["diagnostics"]["divergences"] == 0
    assert job.scores(new)["coverage_90"] == pytest.approx(0.9, abs=0.05)

    known = int(info(job)["features"][1]["levels"][3])
    answer = job.ask("predict", {"x": [1, "", 1], "g": [known, known, -5], "n": [70] * 3})
    x = torch.tensor([[1, 3, 70], [np.nan, 3, 70], [1, -1, 70]], dtype=torch.float64)[:, : 2 + counts]
    assert np.isfinite(job.ask("sample", {"x": [""], "g": [known], "n": [70]})["y"]).all()
    module = job.export()
    assert module.quantile(x, 0.95)[:, 0].numpy() == pytest.approx(answer["y_q0.95"], rel=1e-5)
    assert module.mean(x[:1]).item() == pytest.approx(answer["y_mean"][0], rel=1e-5)


def test_the_family_is_chosen_from_the_target(job):
    rng = np.random.default_rng(0)
    z = rng.normal(size=300)
    for family, y in {
        "normal": np.round(100 + 15 * z),
        "lognormal": np.exp(z),
        "negative-binomial": rng.poisson(np.exp(z)),
        "bernoulli": np.where(z > 0, "yes", "no"),
        "ordinal": 1 + np.digitize(z, [-1, 0, 1]),
    }.items():
        train(job, {"y": y}, "y ~ 1", "--draws", 50)
        assert info(job)["options"]["family"] == family


def test_ordinal_words_need_their_order_and_keep_it(job):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    rows = {
        "x": x,
        "y": np.array(["low", "medium", "high"])[np.digitize(x + rng.logistic(size=1500), [-1, 1])],
    }
    assert "--order" in train(job, rows, "y ~ x", status=2).stderr
    train(job, rows, "y ~ x", "--order", "low,medium,high")
    answer = job.ask("predict", {"x": [1]}, "--brief")
    assert [answer["y_p_low"][0], answer["y_p_high"][0]] == pytest.approx([0.119, 0.5], abs=0.04)
    assert job.export()(torch.ones(1, 1, dtype=torch.float64))[0, 2].item() == pytest.approx(
        answer["y_p_high"][0]
    )


def test_a_smooth_term_follows_a_curve_and_goes_on_straight(job):
    rng = np.random.default_rng(0)
    x, grid = rng.uniform(0, 8, 500), np.linspace(0.5, 7.5, 15)
    train(job, {"x": x, "y": np.sin(x) + 0.2 * rng.normal(size=500)}, "y ~ s(x)")
    assert job.ask("predict", {"x": grid})["y_mean"] == pytest.approx(np.sin(grid), abs=0.1)
    beyond = job.ask("predict", {"x": [10, 12, 14]})
    assert np.diff(beyond["y_mean"], 2) == pytest.approx([0], abs=1e-6)
    assert beyond["y_std"][2] > 2 * 0.2
    location, _ = job.export().modes(torch.tensor([[10.0]], dtype=torch.float64))
    assert location.item() == pytest.approx(beyond["y_mode1"][0])


def test_nested_and_crossed_groups_share_out_the_variance(job):
    rng = np.random.default_rng(0)
    school, room, rater = (rng.integers(count, size=1500) for count in (40, 4, 30))
    y = rng.normal(size=(40, 4))[school, room] + 2 * rng.normal(size=30)[rater] + 0.3 * rng.normal(size=1500)
    train(
        job, {"school": school, "room": room, "rater": rater, "y": y}, "y ~ (1 | school/room) + (1 | rater)"
    )
    found = coefficients(job)
    assert found["sd(intercept | school)"]["lower_95"] < 0.1
    for name, truth in {"sd(intercept | school:room)": 1, "sd(intercept | rater)": 2, "sigma": 0.3}.items():
        assert abs(found[name]["mean"] - truth) < 3 * found[name]["std"]
    assert info(job)["diagnostics"]["warnings"] == []


def test_a_year_needs_no_centring(job):
    rng = np.random.default_rng(0)
    t, kind, g = rng.integers(-3, 4, 900), rng.integers(2, size=900), rng.integers(30, size=900)
    y = t * (0.5 * kind + 0.3 * rng.normal(size=30)[g]) + 0.2 * t**2 + rng.normal(size=900)
    rows = {"year": 2020 + t, "kind": kind, "g": g, "y": y}
    train(job, rows, "y ~ year * kind + I(year^2) + (year | g)")
    found = coefficients(job)
    for name, truth in {"year:kind": 0.5, "I(year^2)": 0.2, "sd(year | g)": 0.3}.items():
        assert abs(found[name]["mean"] - truth) < 3 * found[name]["std"] < truth / 2
    new = job.ask("predict", {"year": [2020, 2023], "kind": [0, 0], "g": [99, 99]})
    assert new["y_std"] == pytest.approx([1, np.hypot(1, 0.9)], rel=0.12)


def test_weights_and_censoring_undo_their_biases(job):
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    time, end = np.exp(1 + 0.5 * x + 0.7 * rng.normal(size=4000)), rng.uniform(1, 6, 4000)
    seen = time < end
    kept = seen | (rng.random(4000) < 0.3)
    rows = {"x": x, "y": np.minimum(time, end), "seen": 1 * seen, "w": np.where(seen, 3, 10)}
    train(job, {name: own[kept] for name, own in rows.items()}, "y ~ x", "--event", "seen", "--weight", "w")
    found = coefficients(job)
    assert [found[name]["mean"] for name in ("intercept", "x", "sigma")] == pytest.approx(
        [1, 0.5, 0.7], abs=0.05
    )


def test_odd_names_stay_text_and_arviz_opens_the_draws(job):
    rng = np.random.default_rng(0)
    rows, eta = grouped(rng, 200, 5)
    rows = {"<script>": rows["x"], "g": rows["g"], "the y": eta + rng.normal(size=200)}
    train(job, rows, "`the y` ~ `<script>` + (`<script>` | g)", "--draws-out", job.folder / "draws.csv")
    assert "script" not in job.report(rows).tags
    recipe = Path(__file__).parents[2] / "apps" / "examples" / "read_draws.py"
    text = subprocess.check_output([sys.executable, recipe, job.folder / "draws"], text=True)
    summary = {row[""]: row for row in csv.DictReader(io.StringIO(text))}
    for figure in ("mean", "r_hat", "ess_bulk"):
        assert float(summary["sigma"][figure]) == pytest.approx(coefficients(job)["sigma"][figure], rel=0.02)
    level = info(job)["features"][1]["levels"][3]
    answer = job.ask("predict", {"<script>": [0], "g": [level]})["the y_mean"][0]
    assert float(summary["intercept"]["mean"]) + float(summary["g[3, 0]"]["mean"]) == pytest.approx(answer)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + + z", [], "y ~ x + + z\n          ^"),
        ("y ~ w", [], "'w'"),
        ("y ~ log(x)", [], "log(x) is not a finite number in a row where x is 0"),
        ("y ~ x", ["--family", "poisson"], "the value 0.5"),
        ("y ~ y", [], "both sides"),
        ("y ~ log(c)", [], "'c' is a category"),
        ("y ~ C(c, ref = z)", [], "no level 'z'"),
        ("y ~ x", ["--epochs", 3], "--draws"),
    ],
)
def test_a_mistake_is_named(formula, options, message, job):
    rows = {"x": [0, 1, 2, 3], "c": list("aabb"), "y": [0.5, 2, 1, 4]}
    assert message in train(job, rows, formula, *options, status=2).stderr
    assert not job.model.exists()
