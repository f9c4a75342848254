"""A scene from above: its points, with the true and the predicted boxes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pointtransfer.exhibits.style import CLASS_COLOURS, class_title
from pointtransfer.ops.boxes import corners
from pointtransfer.tasks.detection.found import Found

# Neighbouring labels get colours far apart. The palette is one short of SUN RGB-D's ten classes.
COLOURS = [*(CLASS_COLOURS[place] for place in (0, 6, 3, 4, 8, 2, 7, 1, 5)), "#D55E00"]
LOW_TO_HIGH = LinearSegmentedColormap.from_list("height", ["#CFCFCF", "#1A1A1A"])
SHADE = 0.3
MARGIN = 0.12


def draw_scene(
    axes: Axes,
    points: np.ndarray,
    true_boxes: np.ndarray,
    true_labels: np.ndarray,
    found: Found,
    classes: Sequence[str],
) -> list[Artist]:
    """Draws every box that it is given, and returns the handles for a legend.

    True boxes are shaded, with a wedge towards the front. Predicted ones are outlined, with a line
    from the centre to the front. Colour gives the class, and higher points are darker.
    """
    true, predicted = corners(true_boxes)[:, :4, :2], corners(found.boxes)[:, :4, :2]
    low, high = _window(points[:, :2], true, predicted)
    _draw_points(axes, points[((points[:, :2] >= low) & (points[:, :2] <= high)).all(1), :3])

    shades = to_rgba_array(_colours(true_labels), SHADE)
    wedges = np.stack([true[:, 1], _fronts(true), true[:, 2]], 1)
    for shapes in (true, wedges):
        axes.add_collection(PolyCollection(list(shapes), facecolors=shades, linewidths=0, zorder=0))
    headings = [predicted.mean(1), _fronts(predicted)]
    paths = np.stack([*headings, *predicted.swapaxes(0, 1), _fronts(predicted)], 1)
    axes.add_collection(
        LineCollection(list(paths), colors=_colours(found.labels), linewidths=0.8, zorder=3)
    )
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal")

    shown = np.union1d(true_labels, found.labels).astype(int)
    return [
        Patch(facecolor="black", alpha=SHADE, linewidth=0, label="True"),
        Patch(fill=False, edgecolor="black", linewidth=0.8, label="Predicted"),
        *(
            Line2D(
                [], [], color=colour, marker="s", linestyle="", label=class_title(classes[label])
            )
            for label, colour in zip(shown, _colours(shown), strict=True)
        ),
    ]


def _window(xy: np.ndarray, *outlines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Around the boxes and most of the points, since a few far ones would shrink the rest."""
    bulk = np.percentile(xy, [5, 95], axis=0) if len(xy) else xy
    held = np.concatenate([bulk, *(outline.reshape(-1, 2) for outline in outlines)])
    held = held[np.isfinite(held).all(1)]
    low, high = (held.min(0), held.max(0)) if len(held) else np.zeros((2, 2))
    margin = MARGIN * max(np.sqrt(np.prod(high - low)), 1)
    return low - margin, high + margin


def _draw_points(axes: Axes, xyz: np.ndarray) -> None:
    if len(xyz):
        x, y, z = xyz[np.argsort(xyz[:, 2])].T
        low, high = np.percentile(z, [2, 98])
        size = np.clip(12_000 / len(z), 0.3, 4)
        axes.scatter(x, y, size, z, cmap=LOW_TO_HIGH, vmin=low, vmax=high, lw=0, rasterized=True)


def _fronts(outlines: np.ndarray) -> np.ndarray:
    return (outlines[:, 0] + outlines[:, 3]) / 2


def _colours(labels: np.ndarray) -> list[str]:
    return [COLOURS[label % len(COLOURS)] for label in labels]
