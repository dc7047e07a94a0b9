import json
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from conftest import columns, run


def write_series(path, rows, skipped=()):
    """Hourly, with a daily cycle and unit noise."""
    noise = np.random.default_rng(0).standard_normal(rows)
    start = datetime(2020, 1, 1, tzinfo=timezone.utc)
    lines = [
        f"{start + timedelta(hours=i):%Y-%m-%d %H:%M},{20 + 5 * np.sin(i * np.pi / 12) + noise[i]}"
        for i in range(rows)
        if i not in skipped
    ]
    path.write_text("\n".join(["when,load", *lines, ""]))
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    data = write_series(folder / "train.csv", 3000, skipped=range(100, 3000, 7))
    said = run(
        "train", "mdn", data, "--target", "load", "--lags", 4, "--horizon", 5, "--out", folder / "m"
    ).stderr
    assert "a step is 1 hour, by when" in said
    return folder / "m"


def test_a_long_file_streams_with_its_history(model, tmp_path):
    data = write_series(tmp_path / "long.csv", 70_000)
    truth = np.genfromtxt(data, delimiter=",", skip_header=1)[:, 1]
    predicted = columns(run("predict", model, data).stdout)["load_mean"]
    scores = json.loads(run("evaluate", model, data, "--json").stdout)
    assert (len(predicted), scores["rows"]) == (70_000, 69_995)
    assert np.sqrt(np.mean((predicted[:-5] - truth[5:]) ** 2)) == pytest.approx(scores["rmse"])
    assert scores["rmse"] == pytest.approx(1, abs=0.05)


def test_rows_out_of_order_are_refused(model, tmp_path):
    header, *lines = write_series(tmp_path / "t.csv", 50).read_text().splitlines()
    (tmp_path / "t.csv").write_text("\n".join([header, *reversed(lines)]))
    assert "sort" in run("predict", model, tmp_path / "t.csv", status=2).stderr
