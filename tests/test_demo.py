import runpy
from pathlib import Path

import pytest

import hopland as hl


def test_the_demo_asks_for_times_or_a_root_before_it_fits(tmp_path):
    analyse = runpy.run_path(str(Path(__file__).parents[1] / "tutorials" / "demo.py"))["analyse"]
    adata = hl.datasets.simulated(100, 30)
    adata.uns.clear()
    with pytest.raises(ValueError, match=r"`--time`.*The columns are .'time'"):
        analyse(adata, None, tmp_path)
    assert not adata.uns
