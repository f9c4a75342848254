"""A training job's state on disk, from which its next attempt carries on."""

import io
import logging
import pickle
import time
from typing import Any

import torch

from pointtransfer.core.cell import Cell
from pointtransfer.core.errors import UserError
from pointtransfer.core.files import replacing
from pointtransfer.core.records import read_brief
from pointtransfer.core.resources import Resources
from pointtransfer.ops import sharing

log = logging.getLogger(__name__)

FORMAT = 1


class Checkpoint:
    def __init__(self, cell: Cell, resources: Resources) -> None:
        self._path, self._interval = cell.checkpoint, resources.checkpoint_seconds
        self._origin = [cell.digest, *(read_brief(n)["made"] for n in cell.needs if not n.shared)]
        self._started = self._saved = time.monotonic()

    @property
    def seconds(self) -> float:
        """That the cell has taken, over all its attempts."""
        return round(time.monotonic() - self._started, 2)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved >= self._interval

    def save(self, state: dict[str, Any]) -> None:
        if sharing.leads():
            about = {"format": FORMAT, "origin": self._origin, "seconds": self.seconds}
            content = io.BytesIO()  # torch's own writer hides what is wrong with the disk
            torch.save(about | {"state": state}, content)
            with replacing(self._path) as draft:
                draft.write_bytes(content.getbuffer())
        self._saved = time.monotonic()

    def load(self) -> dict[str, Any] | None:
        if not self._path.exists():
            return None
        try:
            stored = torch.load(io.BytesIO(self._path.read_bytes()), "cpu", weights_only=True)
        except (RuntimeError, EOFError, ValueError, pickle.UnpicklingError):
            log.warning("%s is damaged, so training starts again.", self._path)
            return None
        if stored["format"] > FORMAT:
            raise UserError(f"{self._path} was written by a newer pointtransfer.")
        if stored["origin"] != self._origin:
            return None
        self._started -= stored["seconds"]
        return stored["state"]
