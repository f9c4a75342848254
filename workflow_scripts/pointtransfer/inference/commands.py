"""`pointtransfer embed` and `pointtransfer predict`: the device, and writing the answer."""

import csv
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import TextIO

import numpy as np
import torch

from pointtransfer.core.errors import UserError
from pointtransfer.core.files import replacing
from pointtransfer.core.resources import Resources
from pointtransfer.core.spreadsheets import as_text
from pointtransfer.inference import shapes
from pointtransfer.inference.finding import find_files
from pointtransfer.inference.stored import Stored
from pointtransfer.training.devices import claim_device

_FILES_A_CORE = 64  # for fewer, starting workers and threaded kernels takes longer than the work


@dataclass(frozen=True)
class Request:
    weights: Path
    files: Sequence[Path]
    output: Path | None
    up: str | None
    points: int | None
    plugin: Path | None
    device: str
    cores: int | None

    def embed(self) -> None:
        stored, files = self._open(".csv", ".npz")
        device, cores = self._claim(len(files) // _FILES_A_CORE)
        found = shapes.features_of(stored, files, self.up, self.points, device, cores)
        if self.output and self.output.suffix.lower() == ".npz":
            with replacing(self.output) as draft, draft.open("wb") as file:
                np.savez(file, files=list(map(str, files)), features=found.features)
            return
        header = ["file", *(f"f{number}" for number in range(found.features.shape[1]))]
        pairs = zip(files, found.features, strict=True)
        # Nine digits give a float32 back exactly.
        self._write(header, ([_text(f), *map("{:.9g}".format, row.tolist())] for f, row in pairs))

    def predict(self) -> None:
        stored, files = self._open(".csv")
        if stored.is_for_scenes:
            self._write(["file", "x", "y", "z", "class", "confidence"], self._points(stored, files))
            return
        device, cores = self._claim(len(files) // _FILES_A_CORE)
        found = shapes.classes_of(stored, files, self.up, self.points, device, cores)
        classes = map(as_text, found.classes)
        rows = zip(map(_text, files), classes, _shares(found.confidence), strict=True)
        self._write(["file", "class", "confidence"], rows)

    def _points(self, stored: Stored, files: Sequence[Path]) -> Iterator[Sequence[object]]:
        from pointtransfer.inference.scenes import label_points

        if self.points:
            raise UserError("--points is for shapes. Every point of a scene gets a class.")
        names = np.array(list(map(as_text, stored.classes)), object)
        for scene in label_points(stored, files, self.up, self._claim()[0]):
            columns = *scene.xyz.T.tolist(), names[scene.labels], _shares(scene.confidence)
            yield from zip(repeat(_text(scene.file)), *columns)

    def _open(self, *endings: str) -> tuple[Stored, list[Path]]:
        if self.output and (self.output.is_dir() or self.output.suffix.lower() not in endings):
            raise UserError(f"--output {self.output}: expected a {' or '.join(endings)} file.")
        return Stored.open(self.weights, self.plugin), find_files(self.files, but=self.output)

    def _claim(self, most_cores: int = sys.maxsize) -> tuple[torch.device, int]:
        """The device, and how many cores to use."""
        cores = max(1, min(self.cores or _usable_cores(), most_cores))
        return claim_device(Resources(cores, self.device)), cores

    def _write(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        with self._destination() as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(header)
            table.writerows(rows)

    @contextmanager
    def _destination(self) -> Iterator[TextIO]:
        if not self.output:
            yield sys.stdout
            return
        with (
            replacing(self.output) as draft,
            draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
        ):
            yield file


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _shares(confidence: np.ndarray) -> Iterator[str]:
    return map("{:.4f}".format, confidence.tolist())


def _text(file: Path) -> str:
    """The same path, spelt so that no spreadsheet takes it for a formula."""
    return str(file) if as_text(str(file)) == str(file) else f"./{file}"
