"""The report says what is true of a model, and a user's text stays text."""

import json
import re
from html.parser import HTMLParser

import pytest
from conftest import RELEASED, RELEASED_NAMES, data_of_released, run, write_houses


class Page(HTMLParser):
    def __init__(self, model, data, folder):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        run("report", model, data, "--out", folder / "report.html")
        self.source = (folder / "report.html").read_text()
        self.feed(self.source)
        self.warnings = " ".join(re.findall("<li class='warning'>(.*)</li>", self.source))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.texts.append(data)


def test_a_sound_model_is_praised_and_a_shifted_one_is_not(price_model, houses, tmp_path):
    data = write_houses(tmp_path / "new.csv", 600, 3)
    page = Page(price_model, data, tmp_path)
    assert not page.warnings
    assert f"{json.loads(run('evaluate', price_model, data, '--json').stdout)['nll']:.4g}" in page.texts
    assert {"Learning curve", "Calibration of price", "What the model relies on"} <= set(page.texts)
    assert page.texts[page.texts.index("What the model relies on") :][5] == "area"

    header, *rows = (line.split(",") for line in data.read_text().splitlines())
    rows[41][2] = "-900000"
    rows = [[*row[:2], str(float(row[2]) - 9e4 * (row[1] == "Hull")), *row[3:]] for row in rows]
    data.write_text("\n".join(map(",".join, [header, *rows])))
    page = Page(price_model, data, tmp_path)
    assert all(words in page.warnings for words in ["too narrow", "too high", "Where town is Hull"])
    assert re.search(r"<th>row</th>.*\n<tr><td>42</td>", page.source)
    assert "as many rows as the training data" in Page(price_model, houses, tmp_path).warnings


@pytest.mark.parametrize("name", RELEASED_NAMES)
def test_every_model_has_a_whole_page(name, tmp_path):
    data = data_of_released(name)
    page = Page(RELEASED / f"{name}.safetensors", data, tmp_path)
    assert ("svg" if data.suffix == ".csv" else "img") in page.tags
    assert not re.search(r"\b(nan|inf)\b|src='(?!data:)|href", re.sub("base64,[^']*", "", page.source))


@pytest.mark.parametrize("options", ["mdn --target 1", "logistic --target 2 --inference nuts --draws 100"])
def test_names_and_labels_stay_text(options, tmp_path):
    label = "</text><script>'x' onload='y'&amp;"
    rows = "".join(f"{i * 0.37 + i % 3},{label}{i % 3 > 0},{i % 7}\n" for i in range(90))
    (tmp_path / "t.csv").write_text(f"<b>{label},<i>{label},{label}\n{rows}")
    model, *rest = options.split()
    run("train", model, tmp_path / "t.csv", *rest, "--out", tmp_path / "<u>m")
    page = Page(tmp_path / "<u>m", tmp_path / "t.csv", tmp_path)
    assert not page.tags & {"script", "i", "u"}
    assert "onload" not in page.attributes
    assert label in page.texts
