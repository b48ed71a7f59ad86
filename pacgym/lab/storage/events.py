"""Event files with the summaries that torch makes: images and hparams."""

from pathlib import Path
from typing import Any

from pacgym.envs.events import EventFile


class Events(EventFile):
    def __init__(self, folder: Path, purge_step: int = 0) -> None:
        from torch.utils.tensorboard import summary

        super().__init__(folder, purge_step)
        self.summary: Any = summary

    def hparams(self, step: int, options: dict[str, Any], results: dict[str, Any]) -> None:
        """A row of the hparams view.

        The list of columns is left out. TensorBoard would take one run's list for all runs, and
        without any it gathers the columns of every run.
        """
        plain = {
            name: value if isinstance(value, int | float | str) else str(value)
            for name, value in options.items()
            if value is not None
        }
        for part in self.summary.hparams(plain, results)[1:]:
            self.add(step, part)
        self.scalars(step, results)
