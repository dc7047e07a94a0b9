"""Tables in every form give the clean file's result."""

import csv
import datetime
import gzip
import json

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
import torch
from conftest import columns, run

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")

START = datetime.datetime(2019, 1, 1, tzinfo=datetime.UTC)
DAYS = [START + datetime.timedelta(days=day) for day in range(900)]


def sales_text(spelling="%Y-%m-%d", days=DAYS):
    """Weekends sell 30 more, and Évry 10 more."""
    rng = np.random.default_rng(0)
    lines = ["id,when,town,sales"]
    for i, day in enumerate(days):
        sales = 100 + 30 * (day.weekday() >= 5) + 10 * (i % 3 == 0) + rng.normal()
        lines.append(f"{i:05},{day.strftime(spelling)},{'Évry' if i % 3 == 0 else 'Nice'},{sales:.3f}")
    return "\n".join(lines) + "\n"


def train(data, model, *options, **more):
    run("train", "mdn", data, "--target", "sales", "--components", 1, "--out", model, *options, **more)
    return model


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    data = tmp_path_factory.mktemp("sales") / "sales.csv"
    data.write_text(sales_text())
    model = train(data, data.with_name("model"))
    return data, model, run("predict", model, data).stdout


def test_a_date_gives_its_weekday_in_the_tool_and_the_export(clean, tmp_path):
    data, model, predicted = clean
    assert json.loads(run("evaluate", model, data, "--json").stdout)["rmse"] < 1.1
    assert "date, weekday, season" in run("info", model).stdout
    run("export", model, "--out", tmp_path / "m.pt")
    towns = json.loads(run("info", model, "--json").stdout)["features"][1]["levels"]
    x = [[day.timestamp() / 86400, towns.index("Nice" if i % 3 else "Évry")] for i, day in enumerate(DAYS)]
    mean = torch.jit.load(tmp_path / "m.pt").mean(torch.tensor(x, dtype=torch.float64))
    np.testing.assert_allclose(mean[:, 0], columns(predicted)["sales_mean"], rtol=1e-5)


def write_form(form, data, folder):
    """The file and the options that read it."""
    path = folder / ("t.parquet" if form == "parquet" else "t.csv.gz" if form == "gzip" else "t.csv")
    if form == "parquet":
        pyarrow.parquet.write_table(pyarrow.csv.read_csv(data), path, row_group_size=100)
    elif form == "gzip":
        path.write_bytes(gzip.compress(data.read_bytes()))
    elif form.startswith("%"):
        path.write_text(sales_text(form))
    else:
        path.write_text(sales_text(), encoding=form)
        return path, "--encoding", form
    return (path,)


@pytest.mark.parametrize(
    "form", ["parquet", "gzip", "windows-1252", "utf-16", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y"]
)
def test_other_forms_train_and_predict_alike(form, clean, tmp_path):
    data, model, predicted = clean
    path, *options = write_form(form, data, tmp_path)
    assert run("predict", model, path, *options).stdout == predicted
    assert run("predict", train(path, tmp_path / "m", *options), data).stdout == predicted


def test_standard_input_and_other_letter_case(clean, tmp_path):
    data, model, predicted = clean
    assert train("-", tmp_path / "m", input=data.read_text()).read_bytes() == model.read_bytes()
    assert run("predict", model, "-", input=data.read_text().swapcase()).stdout == predicted


def test_ambiguous_dates_follow_the_training_file_or_are_refused(clean, tmp_path):
    _, model, _ = clean
    early = sales_text("%d/%m/%Y", DAYS[:9])
    expected = run("predict", model, "-", input=sales_text(days=DAYS[:9])).stdout
    assert "--date-order" in run("predict", model, "-", input=early, status=2).stderr
    assert run("predict", model, "-", "--date-order", "dmy", input=early).stdout == expected
    day_first = train("-", tmp_path / "m", input=sales_text("%d/%m/%Y"))
    assert run("predict", day_first, "-", input=early).stdout == expected
    wrong = sales_text().replace("2019-02-03", "2019-02-30")
    assert "line 35: '2019-02-30'" in run("predict", model, "-", input=wrong, status=2).stderr


def test_unreadable_files_name_the_cure(clean, tmp_path):
    data, model, _ = clean
    latin, *_ = write_form("windows-1252", data, tmp_path)
    assert "--encoding" in run("predict", model, latin, status=2).stderr
    assert "is not utf-8 text" in run("predict", model, latin, "--encoding", "utf-8", status=2).stderr
    assert "no encoding 'elvish'" in run("predict", model, latin, "--encoding", "elvish", status=2).stderr
    (whole,) = write_form("parquet", data, tmp_path)
    whole.write_bytes(whole.read_bytes()[:-9])
    assert "cannot read" in run("predict", model, whole, status=2).stderr


def test_keep_copies_cells_as_they_are_and_as_text(clean):
    _, model, _ = clean
    rows = 'Town,when,note\nNICE,2020-01-01,007\nnice,2020-01-02,=1+1\nLyon,2020-01-03,"a,b"\nNice,,NA\n'
    done = run("predict", model, "-", "--keep", "note,town", input=rows)
    kept = [row[:2] for row in csv.reader(done.stdout.splitlines())]
    assert kept == [["note", "town"], ["007", "NICE"], ["'=1+1", "nice"], ["a,b", "Lyon"], ["NA", "Nice"]]
    assert "no column 'absent'" in run("predict", model, "-", "--keep", "absent", input=rows, status=2).stderr


def test_naive_bayes_reads_a_date_as_a_time(tmp_path):
    text = "when,era\n" + "".join(
        f"{day:%d.%m.%Y},{'old' if i < 450 else 'new'}\n" for i, day in enumerate(DAYS)
    )
    run("train", "naive-bayes", "-", "--target", "era", "--out", tmp_path / "m", input=text)
    answer = run("predict", tmp_path / "m", "-", input="when\n2018-06-01\n2022-06-01\n").stdout
    assert [line.split(",")[0] for line in answer.splitlines()] == ["era_predicted", "old", "new"]
