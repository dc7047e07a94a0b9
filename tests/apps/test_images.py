import gzip
import json
import struct
import zlib

import numpy as np
import pytest
from conftest import columns, run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """IDX files of 6 x 9 images, each with one bright row."""
    folder = tmp_path_factory.mktemp("idx")
    for name, count in [("train", 400), ("t10k", 50)]:
        images = np.zeros((count, 6, 9), np.uint8)
        images[np.arange(count), np.arange(count) % 6] = 255
        data = struct.pack(">4I", 0x803, *images.shape) + images.tobytes()
        (folder / f"{name}-images-idx3-ubyte.gz").write_bytes(gzip.compress(data))
    return folder


def png_size(path):
    return struct.unpack(">2I", path.read_bytes()[16:24])


@pytest.mark.parametrize("options", ["vae --latents 4 --hidden 32", "flow --coupling additive --hidden 16"])
def test_images_train_score_encode_and_draw(options, folder, tmp_path):
    model, *rest = options.split()
    run("train", model, folder, *rest, "--epochs", 150, "--learning-rate", 0.01, "--out", tmp_path / "m")
    scores = json.loads(run("evaluate", tmp_path / "m", folder, "--json").stdout)
    assert scores["rows"] == 50
    assert scores["nll_kind"] == "upper bound"
    if model == "vae":
        assert np.log(6) - 0.1 < scores["nll"] < -scores["elbo"] < 5
    else:
        assert scores["bits_per_dim"] == pytest.approx(scores["nll"] / np.log(2) / 54)
        assert scores["log_density"] == pytest.approx(54 * np.log(256) - scores["nll"], rel=0.02)
    assert columns(run("predict", tmp_path / "m", folder).stdout)["z4"].shape == (50,)

    pairs = np.stack(list(columns(run("sample", tmp_path / "m", folder, "-n", 6).stdout).values()), 1)
    assert np.abs(pairs[0::2] - pairs[1::2]).mean() < 3
    run("sample", tmp_path / "m", "-n", 9, "--out", tmp_path / "new.png")
    run("sample", tmp_path / "m", folder, "-n", 3, "--interpolate", 7, "--out", tmp_path / "between.png")
    (width, height), (wider, same_height) = png_size(tmp_path / "new.png"), png_size(tmp_path / "between.png")
    assert (wider - width, same_height) == (4 * (9 + 2), height)


def test_a_bnn_classifies_images_and_doubts_strange_ones(folder, tmp_path):
    for name, count in [("train", 400), ("t10k", 50)]:
        images = f"{name}-images-idx3-ubyte.gz"
        (tmp_path / images).write_bytes((folder / images).read_bytes())
        labels = struct.pack(">2I", 0x801, count) + bytes(i % 6 for i in range(count))
        (tmp_path / f"{name}-labels-idx1-ubyte").write_bytes(labels)
    run("train", "bnn", tmp_path, "--hidden", 16, "--epochs", 300, "--out", tmp_path / "m")
    assert json.loads(run("evaluate", tmp_path / "m", tmp_path, "--json").stdout)["accuracy"] == 1

    strange = tmp_path / "strange" / "t10k-images-idx3-ubyte"
    strange.parent.mkdir()
    strange.write_bytes(struct.pack(">4I", 0x803, 20, 6, 9) + np.random.default_rng(0).bytes(20 * 54))
    usual, odd = (columns(run("predict", tmp_path / "m", data).stdout) for data in (tmp_path, strange))
    assert odd["novelty"].min() > 1 >= usual["novelty"].max()
    assert odd["label_mutual_information"].mean() > 3 * usual["label_mutual_information"].mean()
    assert "no labels" in run("train", "bnn", folder, "--out", tmp_path / "m", status=2).stderr


def test_style_vae_writes_a_text_and_goes_between_styles(tmp_path):
    def png(rows):
        parts = [
            b"IHDR" + struct.pack(">2I5B", len(rows[0]), len(rows), 8, 0, 0, 0, 0),
            b"IDAT" + zlib.compress(b"".join(b"\0" + bytes(row) for row in rows)),
            b"IEND",
        ]
        return b"\x89PNG\r\n\x1a\n" + b"".join(
            struct.pack(">I", len(p) - 4) + p + struct.pack(">I", zlib.crc32(p)) for p in parts
        )

    styles, model, out = tmp_path / "styles", tmp_path / "m", tmp_path / "text.png"
    for weight in 1, 2, 3:
        (styles / str(weight)).mkdir(parents=True)
        for top, character in enumerate("一二三四五", 2):
            rows = [
                [0 if top <= y < top + weight and 1 < x < 10 else 255 for x in range(12)] for y in range(12)
            ]
            (styles / str(weight) / f"{character}.png").write_bytes(png(rows))
    assert (
        "5 characters in 3 styles"
        in run("train", "style-vae", styles, "--size", 16, "--epochs", 40, "--out", model).stderr
    )
    assert json.loads(run("evaluate", model, styles, "--json").stdout)["pixel_error"] < 0.2
    run("write", model, styles / "1" / "一.png", styles / "1" / "二.png", "--text", "五 四\n三", "--out", out)
    assert png_size(out) == (3 * 16, 2 * 20)
    run("write", model, styles / "1", "--text", "五四", "--towards", styles / "3", "--out", out)
    assert png_size(out) == (2 * 16, 5 * 20)
    assert "'六'" in run("write", model, styles / "1", "--text", "六", "--out", out, status=2).stderr
    run("report", model, styles, "--out", tmp_path / "report.html")
    run(styles, styles / "2", "四三二一", out, "--epochs", 1, program="train_style_vae")
    assert png_size(out) == (4 * 32, 40)
