import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from pointtransfer.exhibits.figures.scene_boxes import draw_scene
from pointtransfer.tasks.detection.found import Found

CLASSES = ("bed", "table", "night_stand")
TRUE = np.array([[0, 0, 0, 4, 2, 1, np.pi / 2]])
FOUND = Found(np.array([[6, 0, 0, 4, 2, 1, np.pi]]), np.array([2]), np.array([0.9]))
WHITE = pytest.approx((1, 1, 1))


def drawn(points, true, found):
    """The legend's handles by name, and a function that gives the colour at a place."""
    canvas = FigureCanvasAgg(Figure((3, 2), dpi=300))
    axes = canvas.figure.subplots()
    handles = draw_scene(axes, points, true, np.zeros(len(true), int), found, CLASSES)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255

    def colour(x, y):
        column, row = axes.transData.transform((x, y)).astype(int)
        return tuple(pixels[row, column])

    return {handle.get_label(): handle for handle in handles}, colour


def test_boxes_lie_where_they_are_and_point_to_their_fronts():
    legend, colour = drawn(np.empty((0, 4)), TRUE, FOUND)
    assert list(legend) == ["True", "Predicted", "Bed", "Night stand"]
    assert colour(1.2, 0) == WHITE
    assert sum(colour(0.7, -1.7)) < sum(colour(0.7, 1.7)) < 3  # the wedge is wide at the back
    ink = pytest.approx(to_rgb(legend["Night stand"].get_color()), abs=0.01)
    assert colour(5, 0) == ink
    assert colour(7, 1) == ink
    assert colour(7, 0) == WHITE


def test_a_few_far_points_do_not_shrink_the_scene():
    points = np.random.default_rng(0).uniform(-3, 3, (500, 3))
    points[:5] *= 100
    axes = Figure().subplots()
    draw_scene(axes, points, TRUE, np.array([0]), FOUND, CLASSES)
    assert -5 < axes.get_xlim()[0] < -3 and 8 < axes.get_xlim()[1] < 10
    assert len(axes.collections[0].get_offsets()) == 495


@pytest.mark.parametrize("points", [0, 1])
def test_an_empty_scene_is_drawn(points):
    legend, _ = drawn(np.ones((points, 3)), TRUE[:0], FOUND.where([]))
    assert list(legend) == ["True", "Predicted"]
