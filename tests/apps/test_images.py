import gzip
import json
import struct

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
