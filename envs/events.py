"""TensorBoard's event files, written without torch.

`SummaryWriter` writes from a thread, where a full disk gives a traceback or a hang. This writes
the same records at once, so that the error is the caller's.
"""

import io
import time
from collections.abc import Mapping
from pathlib import Path

from pacgym.errors import explained


def append(path: Path, content: bytes) -> None:
    with explained("write", path), path.open("ab") as file:
        file.write(content)


class EventFile:
    def __init__(self, folder: Path, purge_step: int = 0) -> None:
        """TensorBoard hides what earlier files in the folder hold from `purge_step` on."""
        from tensorboard.compat.proto.event_pb2 import SessionLog

        # It reads a folder's files in the order of their names.
        self._path = folder / f"events.out.tfevents.{time.time():017.6f}"
        self._write(0, file_version="brain.Event:2")
        self._write(purge_step, session_log=SessionLog(status=SessionLog.START))

    def _write(self, step: int, **content: object) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        event = Event(wall_time=time.time(), step=step, **content)
        record = io.BytesIO()
        RecordWriter(record).write(event.SerializeToString())
        append(self._path, record.getvalue())

    def add(self, step: int, summary: object) -> None:
        self._write(step, summary=summary)

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        from tensorboard.compat.proto.summary_pb2 import Summary

        entries = [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
        self.add(step, Summary(value=entries))
