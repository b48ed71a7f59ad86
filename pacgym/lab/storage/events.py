"""TensorBoard's event files.

`SummaryWriter` writes from a thread, where a full disk gives a traceback or a hang. This writes
the same records at once, so that the error is the caller's.
"""

import time
from pathlib import Path
from typing import Any

from pacgym.lab.storage import store


class Events:
    def __init__(self, folder: Path, purge_step: int = 0) -> None:
        """TensorBoard hides what earlier files in the folder hold from `purge_step` on."""
        from tensorboard.compat.proto.event_pb2 import SessionLog
        from torch.utils.tensorboard import summary

        self.summary: Any = summary
        # It reads a folder's files in the order of their names.
        self._path = folder / f"events.out.tfevents.{time.time():017.6f}"
        self._write(0, file_version="brain.Event:2")
        self._write(purge_step, session_log=SessionLog(status=SessionLog.START))

    def _write(self, step: int, **content: Any) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        event = Event(wall_time=time.time(), step=step, **content)
        with store.explained("write", self._path), self._path.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())

    def add(self, step: int, summary: Any) -> None:
        self._write(step, summary=summary)

    def scalars(self, step: int, values: dict[str, Any]) -> None:
        for tag, value in values.items():
            self.add(step, self.summary.scalar(tag, value))

    def hparams(self, step: int, options: dict[str, Any], results: dict[str, Any]) -> None:
        """A row of the hparams view.

        The list of columns is left out. TensorBoard would take one run's list for all runs, and
        without any it gathers the columns of every run.
        """
        plain = {name: value for name, value in options.items() if value is not None}
        for part in self.summary.hparams(plain, results)[1:]:
            self.add(step, part)
        self.scalars(step, results)
