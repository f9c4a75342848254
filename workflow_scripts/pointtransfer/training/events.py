"""Each epoch's losses and validation accuracy, as an event file for TensorBoard."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter
from tensorboardX.summary import scalar

FILE_NAME = "events.out.tfevents.0"


class EventFile:
    """A job's new attempt starts the file again, so it holds each epoch once.

    It takes no thread or queue, unlike a `SummaryWriter`, so a full disk is an ordinary error.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._writer, self._epochs = RecordWriter(str(folder / FILE_NAME)), 0
        self._write(file_version="brain.Event:2")

    def update(self, history: Sequence[Mapping[str, float]]) -> None:
        """Adds the epochs that it lacks. They count from 1."""
        for number, epoch in enumerate(history[self._epochs :], start=self._epochs + 1):
            for name, value in epoch.items():
                self._write(step=number, summary=scalar(name, value))
        self._epochs = len(history)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _write(self, **fields: object) -> None:
        self._writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
