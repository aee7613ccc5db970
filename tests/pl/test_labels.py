import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text

from hopland.pl._labels import label_points


@pytest.mark.parametrize("centre", [0.5, 0.98])
def test_crowded_names_neither_overlap_nor_leave_the_panel_at_any_size(centre):
    figure, ax = plt.subplots()
    points = centre + np.random.default_rng(0).uniform(-0.02, 0.02, (12, 2))
    label_points(ax, {f"gene {i}": point for i, point in enumerate(points)})
    for size in (6, 5), (3, 3):
        figure.set_size_inches(size)
        figure.canvas.draw()
        boxes = [Text.get_window_extent(text) for text in ax.texts]
        assert [box.count_overlaps(boxes) for box in boxes] == [1] * 12
        assert all(ax.bbox.count_contains([box.min, box.max]) == 2 for box in boxes)
    np.testing.assert_allclose([text.xy for text in ax.texts], points)
    assert any(text.arrow_patch.get_visible() for text in ax.texts)
