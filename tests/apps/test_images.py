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
