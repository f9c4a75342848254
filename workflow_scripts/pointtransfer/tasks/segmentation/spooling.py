"""Labelling a scene of any size: its points wait on disk, and one tile at a time is in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from pointtransfer.data.rooms.prepared import Cloud
from pointtransfer.data.rooms.tiles import as_tile, by_cell, tile_sides
from pointtransfer.data.sampling import turn_upright
from pointtransfer.io import point_labels
from pointtransfer.io.geometry import Shape

# From a tile and the sizes of its blocks, to each point's class and its probability.
Labeller = Callable[[Cloud, list[int]], tuple[np.ndarray, np.ndarray]]

_PLACE = [("part", "u4"), ("row", "u4")]
_FOUND = np.dtype([("row", "u4"), ("label", "i2"), ("confidence", "f4")])


class Spool:
    """A scene's finite points, upright and in blocks, in files of a scratch folder."""

    def __init__(
        self, folder: Path, up: str, block: float, with_colours: bool, channels: Sequence[str]
    ) -> None:
        self._folder, self._up, self._block = folder, up, block
        self._with_colours, self._channels = with_colours, channels
        measured = [("colour", "f4", 3 * with_colours), *((name, "f4") for name in channels)]
        self._row = np.dtype([*_PLACE, ("xyz", "f8", 3), *measured])
        self._sizes: list[int] = []  # of the parts, with the rows that are not finite
        self._corners = np.empty((0, 2))
        self._brightest = 0.0
        self._squares = dict.fromkeys(channels, 0.0)
        self.dropped_rows = 0

    def fill(self, parts: Iterable[Shape]) -> None:
        """A ValueError says what is wrong with them."""
        origin = None
        for number, part in enumerate(parts):
            finite = np.flatnonzero(np.isfinite(part.vertices).all(axis=1))
            self._sizes.append(len(part.vertices))
            self.dropped_rows += len(part.vertices) - len(finite)
            if len(finite):
                origin = part.vertices[finite[0]].copy() if origin is None else origin
                rows = self._measured(part)[finite]
                rows["part"], rows["row"] = number, finite
                rows["xyz"] = turn_upright(part.vertices[finite] - origin, self._up) / self._block
                ground = np.vstack([self._corners, rows["xyz"][:, :2]])
                self._corners = np.array([ground.min(0), ground.max(0)])
                self._append(f"part{number}", rows)
                for name in self._channels:
                    self._squares[name] += np.square(rows[name], dtype=float).sum()
        if origin is None:
            raise ValueError(f"it holds no {'finite ' * bool(self.dropped_rows)}points")

    @property
    def extent(self) -> np.ndarray:
        """(2,), in blocks."""
        return self._corners[1] - self._corners[0]

    @property
    def has_colours(self) -> bool:
        return self._brightest > 0

    @property
    def magnitudes(self) -> dict[str, float]:
        """Each channel's root mean square."""
        count = sum(self._sizes) - self.dropped_rows
        return {name: np.sqrt(total / count) for name, total in self._squares.items()}

    def typical_block(self) -> float:
        """The points in the block of a typical point."""
        blocks = np.empty(0, complex)
        sizes: np.ndarray = np.empty(0)
        for rows in self._parts():
            own = np.floor(rows["xyz"][:, :2] - self._corners[0]) @ [1, 1j]
            blocks, places = np.unique(np.r_[blocks, own], return_inverse=True)
            sizes = np.bincount(places, np.r_[sizes, np.ones(len(own))])
        return np.quantile(sizes, 0.5, weights=sizes, method="inverted_cdf")

    def labelled(self, label: Labeller) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each part, the class of each row, or -1 if it is not finite, and its confidence."""
        rng = np.random.default_rng(0)  # not the scene's, or moving it would draw other points
        for name in self._into_tiles():
            rows = self._take(name, self._row)
            tile = as_tile(rows["xyz"], rng)
            rows, colours = rows[tile.rows], point_labels.white(len(rows))
            if self.has_colours:
                colours = point_labels.as_bytes(rows["colour"], self._brightest)
            cloud = Cloud(tile.points, colours, {one: rows[one] for one in self._channels})
            found = np.rec.fromarrays([rows["row"], *label(cloud, tile.block_sizes)], _FOUND)
            for part in np.unique(rows["part"]):
                self._append(f"found{part}", found[rows["part"] == part])
        for part, size in enumerate(self._sizes):
            labels, confidence = np.full(size, -1), np.zeros(size, np.float32)
            own = self._take(f"found{part}", _FOUND)
            labels[own["row"]], confidence[own["row"]] = own["label"], own["confidence"]
            yield labels, confidence

    def _measured(self, part: Shape) -> np.ndarray:
        rows = np.zeros(len(part.vertices), self._row)
        columns = part.columns() if self._with_colours or self._channels else {}
        channels = point_labels.channels_in(columns)
        for name in self._channels:
            if name not in channels:
                raise ValueError(f"the model reads each point's {name}, and it has no such column")
            rows[name] = channels[name]
        if self._with_colours:
            if sum(map(str.isdecimal, columns)) > 3:
                raise ValueError(
                    "it is unclear which columns are r, g and b; name them in a header"
                )
            if (colours := point_labels.colour_columns(columns)) is not None:
                rows["colour"], self._brightest = colours, max(self._brightest, colours.max())
        return rows

    def _into_tiles(self) -> list[str]:
        tiles = set()
        for rows in self._parts():
            cells = (rows["xyz"][:, :2] - self._corners[0]) // tile_sides(self.extent)
            order, sizes = by_cell(cells)
            for own in np.split(order, np.cumsum(sizes)[:-1]):
                tiles.add(cell := tuple(cells[own[0]].tolist()))
                self._append(f"tile{cell}", rows[own])
        return [f"tile{cell}" for cell in sorted(tiles)]

    def _parts(self) -> Iterator[np.ndarray]:
        return (self._take(f"part{number}", self._row) for number in range(len(self._sizes)))

    def _append(self, name: str, rows: np.ndarray) -> None:
        with (self._folder / name).open("ab") as file:
            file.write(rows.tobytes())

    def _take(self, name: str, row: np.dtype) -> np.ndarray:
        path = self._folder / name
        return np.fromfile(path, row) if path.exists() else np.empty(0, row)
