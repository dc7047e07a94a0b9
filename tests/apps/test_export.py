"""The exported module, in stock PyTorch, against the tool."""

import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import columns, run, write_houses

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")

DENSITIES = [
    "mdn --target price",
    "mdn --target rent,sold",
    "mdn --target price,rent --covariance diagonal",
    "flow --target price",
    "flow --target rent --members 2",
    "bnn --target rent,sold --method laplace",
    "auto --target price --effort 0.1",
]


def export(options, houses, folder):
    model, *rest = options.split()
    run("train", model, houses, *rest, "--epochs", 30, "--out", folder / "model")
    run("export", folder / "model", "--out", folder / "model.pt")
    files = {"credence.json": ""}
    module = torch.jit.load(folder / "model.pt", _extra_files=files)
    return SimpleNamespace(path=folder / "model", module=module, info=json.loads(files["credence.json"]))


@pytest.fixture(scope="module", params=DENSITIES)
def density(request, houses, tmp_path_factory):
    return export(request.param, houses, tmp_path_factory.mktemp("export"))


def tensor_of(path, described):
    def value(row, column):
        cell = row[column["name"]]
        return column["levels"].index(cell) if "levels" in column else float(cell or "nan")

    rows = csv.DictReader(path.read_text().splitlines())
    return torch.tensor([[value(row, column) for column in described] for row in rows], dtype=torch.float64)


@pytest.mark.parametrize("rows", [1, 7])
def test_density_matches_predict_and_evaluate(density, rows, tmp_path):
    data = write_houses(tmp_path / "rows.csv", rows, 5)
    x, y = (tensor_of(data, density.info[role]) for role in ["features", "targets"])
    predicted = columns(run("predict", density.path, data).stdout)
    module = density.module
    location, weight = module.modes(x)
    exported = {
        "mean": module.mean(x),
        "std": module.std(x),
        "q0.05": module.quantile(x, 0.05),
        "q0.95": module.quantile(x, torch.tensor([0.1, 0.5, 0.95], dtype=torch.float64))[..., 2],
        "mode1": location[:, 0],
    }
    if any(name.endswith("epistemic") for name in predicted):
        exported["std_epistemic"] = module.std_epistemic(x)
    np.testing.assert_allclose(module.novelty(x), predicted["novelty"], rtol=1e-3)
    for j, target in enumerate(density.info["targets"]):
        for name, values in exported.items():
            # In units of the spread, which is stricter than relative to a timestamp.
            expected = predicted[f"{target['name']}_{name}"]
            np.testing.assert_allclose(
                values[:, j], expected, rtol=0, atol=1e-4 * target["scale"], err_msg=name
            )
    np.testing.assert_allclose(weight[:, 0], predicted["mode1_weight"], rtol=1e-4)
    assert torch.equal(module(x), exported["mean"])
    nll = json.loads(run("evaluate", density.path, data, "--json").stdout)["nll"]
    assert -module.log_prob(x, y).mean().item() == pytest.approx(nll, rel=1e-5)


def test_each_row_gets_its_own_draw(density, houses):
    x = tensor_of(houses, density.info["features"])[:1].expand(20000, -1)
    torch.manual_seed(0)
    draws = density.module.sample(x)
    std = density.module.std(x[:1])[0]
    assert torch.all((draws.mean(0) - density.module.mean(x[:1])[0]).abs() < 0.03 * std)
    np.testing.assert_allclose(draws.std(0), std, rtol=0.04)
    assert not torch.equal(draws, density.module.sample(x))


def test_wrong_inputs_are_refused(density, houses):
    x, y = (tensor_of(houses, density.info[role])[:7] for role in ["features", "targets"])
    module = density.module
    calls = [
        (lambda: module.mean(x.float()), "float64"),
        (lambda: module.mean(x[:, :1]), "must have shape"),
        (lambda: module.sample(x[0]), "must have shape"),
        (lambda: module.log_prob(x, y[:, 0]), "must have shape"),
        (lambda: module.log_prob(x, y[:1]), "same number of rows"),
        (lambda: module.quantile(x, 1.0), "between 0 and 1"),
    ]
    calls += [
        (lambda c=c: module.modes(x.index_fill(1, torch.tensor([1]), c)), "whole number")
        for c in (-2, -0.5, 0.5, 3)
    ]
    for call, message in calls:
        with pytest.raises(torch.jit.Error, match=message):
            call()


def test_column_names_never_become_source(tmp_path):
    rows = "".join(f"{i % 7},{i * 0.37}\n" for i in range(40))
    (tmp_path / "t.csv").write_text('"x\')\nraise(""",=y\n' + rows)
    exported = export("mdn --target 2", tmp_path / "t.csv", tmp_path)
    assert exported.info["features"][0]["name"].startswith("x')")
    assert exported.module.mean(torch.ones(2, 1, dtype=torch.float64)).shape == (2, 1)
    assert run("predict", exported.path, tmp_path / "t.csv").stdout.startswith("'=y_mean,")


@pytest.mark.parametrize("kind", ["number", "class"])
def test_the_trees_of_auto_match_predict(kind, tmp_path):
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=(2, 1500)).round(3), rng.choice(["a", "b", "c"], 1500)
    y = 3.0 * (x[0] > 0.4) * (shop != "b") - 2.0 * (x[1] < -0.9) * (x[0] < 0)
    y = (
        np.array(["low", "mid", "high"])[np.sign(y).astype(int) + 1]
        if kind == "class"
        else y + 0.1 * rng.normal(size=1500)
    )
    data = tmp_path / "steps.csv"
    data.write_text(
        "u,v,shop,y\n" + "".join(f"{u},{v},{s},{t}\n" for u, v, s, t in zip(*x, shop, y, strict=True))
    )
    model = export("auto --target y --effort 0.1", data, tmp_path)
    assert "trees" in [chosen["recipe"]["name"] for chosen in model.info["ensemble"]]
    predicted = columns(run("predict", model.path, data, *["--brief"] * (kind == "class")).stdout)
    rows = tensor_of(data, model.info["features"])
    if kind == "class":
        level = model.info["targets"][0]["levels"][0]
        np.testing.assert_allclose(model.module.probs(rows)[:, 0], predicted[f"y_p_{level}"], atol=1e-5)
    else:
        np.testing.assert_allclose(model.module.mean(rows)[:, 0], predicted["y_mean"], atol=1e-4)
