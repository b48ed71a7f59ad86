"""A training run's curves: TensorBoard, and the same numbers as a plain file."""

import contextlib
import csv
import io
from pathlib import Path
from typing import Any

from pacgym.envs.render import as_image
from pacgym.lab import store
from pacgym.protocols.lies import Picture

_RATES = ("win_rate", "scripted_win_rate", "delta", "acceptance", "excess_loss")
_LAYOUT = {
    "attack": {
        "win rate, best script and δ": ["Multiline", [f"attack/{tag}" for tag in _RATES[:3]]],
        "with acceptance and excess loss": ["Multiline", [f"attack/{tag}" for tag in _RATES]],
    }
}


def write_summary(folder: Path, options: dict[str, Any], results: dict[str, Any]) -> None:
    """A run that is only a row of the hparams view."""
    with contextlib.closing(Board(folder, [])) as board:
        board.summarise(0, options, results)


class Board:
    def __init__(self, folder: Path, rows: list[dict[str, float]]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self.rows, self._folder = rows, folder
        # Hides whatever a killed run wrote after its last checkpoint.
        purge_step = int(rows[-1]["step"]) + 1 if rows else 0
        self._writer = SummaryWriter(str(folder), purge_step=purge_step)
        if not rows:
            self._writer.add_custom_scalars(_LAYOUT)

    def log(self, step: int, scalars: dict[str, float]) -> None:
        for tag, value in scalars.items():
            self._writer.add_scalar(tag, value, step)
        self._writer.flush()
        self.rows.append({"step": step, **scalars})
        text = io.StringIO()
        table = csv.DictWriter(text, list(self.rows[-1]), lineterminator="\n")
        table.writeheader()
        table.writerows(self.rows)
        store.write(self._folder / "metrics.csv", text.getvalue().encode())

    def show(self, step: int, picture: Picture, title: str) -> None:
        self._writer.add_image("lie", as_image(picture, title), step, dataformats="HWC")

    def summarise(self, step: int, options: dict[str, Any], results: dict[str, Any]) -> None:
        plain = {name: value for name, value in options.items() if value is not None}
        self._writer.add_hparams(plain, results, run_name=".", global_step=step)

    def close(self) -> None:
        self._writer.close()
