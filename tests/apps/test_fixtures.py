"""Files that a released version saved, and what it predicted from them. They are never made again."""

import numpy as np
import pytest
from conftest import RELEASED, RELEASED_NAMES, data_of_released, run


@pytest.mark.parametrize("name", RELEASED_NAMES)
def test_a_released_file_predicts_what_it_did(name):
    now = run("predict", RELEASED / f"{name}.safetensors", data_of_released(name)).stdout.splitlines()
    then = (RELEASED / f"{name}.csv").read_text().splitlines()
    assert now[0] == then[0]
    np.testing.assert_allclose(
        *(np.genfromtxt(lines[1:6], delimiter=",") for lines in (now, then)), rtol=2e-3, atol=2e-3
    )


@pytest.mark.parametrize("path", sorted(RELEASED.with_name("fuzzed").iterdir()), ids=lambda path: path.name)
def test_what_the_fuzzer_found_is_refused(path, tmp_path):
    words = (
        ["info", path]
        if path.name.startswith("model")
        else ["train", "mdn", path, "--target", 1, "--out", tmp_path / "m"]
    )
    assert path.name in run(*words, status=2).stderr
