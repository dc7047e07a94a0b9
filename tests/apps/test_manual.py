"""The manual's code is code that the tests run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def snippets(language, *pages):
    return [
        pytest.param(code, id=f"{page}-{i}")
        for page in pages
        for i, code in enumerate(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    ]


def bare(code):
    return re.sub(r"//.*|\s", "", code)


@pytest.mark.parametrize("code", snippets("cpp", "docs/tutorial.md"))
def test_cpp_is_in_a_compiled_test(code):
    compiled = bare((ROOT / "tests/training/tutorial_test.cpp").read_text())
    for statement in bare(code).replace("#", ";#").split(";"):
        assert statement in compiled
