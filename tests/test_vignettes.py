import runpy
from pathlib import Path

import jupytext
import numpy as np
import pytest
from recorded import agree, answers

from pyboot.bootstrap.result import Bootstrap

VIGNETTES = sorted((Path(__file__).parents[1] / "vignettes").glob("*.py"))
R_SAYS = answers("vignettes")


@pytest.mark.parametrize("path", VIGNETTES, ids=lambda path: path.stem)
def test_a_vignette_gives_rs_numbers_or_draws_its_figures(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with np.printoptions():
        found = runpy.run_path(str(path), run_name="__main__")
    for name, expected in R_SAYS.get(path.stem, {}).items():
        value = found[name]
        agree([value.t0, value.se] if isinstance(value, Bootstrap) else value, expected, rtol=1e-6)
    assert path.stem in R_SAYS or any(tmp_path.glob("output/*"))


@pytest.mark.parametrize("path", VIGNETTES, ids=lambda path: path.stem)
def test_a_vignette_opens_as_a_notebook(path):
    assert {cell.cell_type for cell in jupytext.read(path).cells} == {"markdown", "code"}
