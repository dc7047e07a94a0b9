import csv
import json

import numpy as np
import pytest
import torch
from conftest import columns, run

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


def write_mail(path, rows, seed, labels=("ham", "spam")):
    rng = np.random.default_rng(seed)
    words = np.array(["lunch", "at", "noon", "WIN", "cash", "now"])
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["kind", "body", "size"])
        for k in rng.integers(len(labels), size=rows):
            writer.writerow(
                [labels[k], ", ".join(rng.choice(words[k : k + 4], 5)) + "!", 1000 + k + rng.normal()]
            )
    return path


def predictions(model, data):
    return list(csv.DictReader(run("predict", model, data).stdout.splitlines()))


def test_update_equals_one_fit_even_with_a_new_class_and_a_streamed_file(tmp_path):
    first = write_mail(tmp_path / "first.csv", 40_000, 0)
    second = write_mail(tmp_path / "second.csv", 300, 1, ("ham", "spam", "advert"))
    (tmp_path / "all.csv").write_text(first.read_text() + second.read_text().split("\n", 1)[1])
    options = ["--target", "kind", "--text", "body", "--out"]
    run("train", "naive-bayes", first, *options, tmp_path / "a")
    run("update", tmp_path / "a", second, "--out", tmp_path / "a")
    run("train", "naive-bayes", tmp_path / "all.csv", *options, tmp_path / "b")
    assert json.loads(run("info", tmp_path / "b", "--json").stdout)["training"]["rows"] == 40_300
    updated, at_once = (predictions(tmp_path / name, second) for name in "ab")
    assert list(updated[0]) == ["kind_predicted", "kind_p_advert", "kind_p_ham", "kind_p_spam", "novelty"]
    for name in list(updated[0])[1:]:
        np.testing.assert_allclose(
            *([float(row[name]) for row in rows] for rows in (updated, at_once)), rtol=1e-8
        )


def test_exported_naive_bayes_takes_word_counts(tmp_path):
    data = write_mail(tmp_path / "mail.csv", 200, 0)
    run("train", "naive-bayes", data, "--target", "kind", "--text", "body", "--out", tmp_path / "m")
    run("export", tmp_path / "m", "--out", tmp_path / "m.pt")
    words = json.loads(run("info", tmp_path / "m", "--json").stdout)["features"][1]["levels"]
    row = next(csv.DictReader(data.read_text().splitlines()))
    counts = [row["body"].lower().rstrip("!").split(", ").count(word) for word in words]
    module = torch.jit.load(tmp_path / "m.pt")
    x = torch.tensor([[float(row["size"]), *counts]], dtype=torch.float64)
    assert module(x)[0, 1].item() == pytest.approx(float(predictions(tmp_path / "m", data)[0]["kind_p_spam"]))
    with pytest.raises(torch.jit.Error, match="whole number"):
        module.log_prob(x, torch.tensor([[2.0]], dtype=torch.float64))


def test_logistic_reports_coefficients_and_the_usual_scores(tmp_path):
    data = write_mail(tmp_path / "mail.csv", 3000, 0)
    done = run("train", "logistic", data, "--target", "kind", "--ignore", "body", "--out", tmp_path / "m")
    assert "Logit of kind = spam" in done.stdout
    size, intercept = json.loads(run("info", tmp_path / "m", "--json").stdout)["coefficients"]
    assert abs(size["mean"] - 1) < 3 * size["std"] < 0.2
    assert intercept["name"] == "intercept"
    assert abs(intercept["mean"] + 1000.5) < 3 * intercept["std"]

    rows = predictions(tmp_path / "m", data)
    p = np.array([float(row["kind_p_spam"]) for row in rows])
    y = np.array([row["kind"] == "spam" for row in csv.DictReader(data.read_text().splitlines())])
    scores = json.loads(run("evaluate", tmp_path / "m", data, "--json").stdout)
    assert scores["nll"] == pytest.approx(-np.log(np.where(y, p, 1 - p)).mean())
    assert scores["brier"] == pytest.approx(((p - y) ** 2).mean())
    assert scores["accuracy"] == pytest.approx(((p > 0.5) == y).mean())
    assert scores["ece"] < 0.04
    assert all(0 < float(row["kind_mutual_information"]) < 0.01 for row in rows)


def test_nuts_writes_the_draws_that_it_reports(tmp_path):
    data = write_mail(tmp_path / "mail.csv", 300, 0)
    options = ["--target", "kind", "--ignore", "body", "--inference", "nuts", "--out", tmp_path / "m"]
    done = run("train", "logistic", data, *options, "--chains", 2, "--draws-out", tmp_path / "draws.csv")
    assert "R-hat" in done.stderr
    texts = [(tmp_path / f"draws_{chain}.csv").read_text().splitlines() for chain in (1, 2)]
    chains = [columns("\n".join(line for line in text if line[0] != "#")) for text in texts]
    slopes = np.concatenate([chain["coefficients.1"] for chain in chains])
    info = json.loads(run("info", tmp_path / "m", "--json").stdout)
    assert len(slopes) == 2000
    assert info["coefficients"][0]["mean"] == pytest.approx(slopes.mean(), rel=1e-5)
    assert info["diagnostics"]["r_hat"] < 1.01
    short = run("train", "logistic", data, *options, "--draws", 20)
    assert "effective" in short.stderr
