"""Event files with a row for TensorBoard's hparams view."""

from collections.abc import Mapping

from pacgym.envs.events import EventFile


class Events(EventFile):
    def hparams(self, step: int, options: Mapping[str, object], results: dict[str, float]) -> None:
        """A row of the hparams view.

        The list of columns is left out. TensorBoard would take one run's list for all runs, and
        without any it gathers the columns of every run.
        """
        from torch.utils.tensorboard.summary import hparams

        plain = {
            name: value if isinstance(value, int | float) else str(value)
            for name, value in options.items()
            if value is not None
        }
        for part in hparams(plain, results)[1:]:
            self.add(step, part)
        self.scalars(step, results)
