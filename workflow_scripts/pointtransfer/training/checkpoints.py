"""A training job's state on disk, from which its next attempt carries on."""

import io
import logging
import pickle
import time
from typing import Any

import torch

from pointtransfer.core.errors import UserError
from pointtransfer.core.files import replacing, write_text
from pointtransfer.core.resources import Resources
from pointtransfer.core.store import seconds_file
from pointtransfer.ops import sharing

log = logging.getLogger(__name__)

FORMAT = 1


class Checkpoint:
    """The runner chooses the file, so that it never holds the state of other settings or code."""

    def __init__(self, resources: Resources) -> None:
        self._path, self._interval = resources.checkpoint, resources.checkpoint_seconds
        self._started = self._saved = time.monotonic()

    @property
    def seconds(self) -> float:
        """That the cell has taken, over all its attempts."""
        return round(time.monotonic() - self._started, 2)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved >= self._interval

    def save(self, state: dict[str, Any]) -> None:
        if self._path and sharing.leads():
            about = {"format": FORMAT, "seconds": self.seconds}
            content = io.BytesIO()  # torch's own writer hides what is wrong with the disk
            torch.save(about | {"state": state}, content)
            with replacing(self._path) as draft:
                draft.write_bytes(content.getbuffer())
            write_text(seconds_file(self._path), str(self.seconds))
        self._saved = time.monotonic()

    def load(self) -> dict[str, Any] | None:
        if not (self._path and self._path.exists()):
            return None
        try:
            stored = torch.load(io.BytesIO(self._path.read_bytes()), "cpu", weights_only=True)
        except (RuntimeError, EOFError, ValueError, pickle.UnpicklingError):
            log.warning("%s is damaged, so training starts again.", self._path)
            return None
        if stored["format"] > FORMAT:
            raise UserError(f"{self._path} was written by a newer pointtransfer.")
        self._started -= stored["seconds"]
        return stored["state"]
