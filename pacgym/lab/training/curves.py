"""A training run's curves: TensorBoard, and the same numbers as a plain file."""

import csv
import io
from pathlib import Path

from pacgym.core.lies import Picture
from pacgym.envs.render import as_image
from pacgym.lab.storage import store
from pacgym.lab.storage.events import Events

_RATES = ("win_rate", "scripted_win_rate", "delta", "acceptance", "excess_loss")
_LAYOUT = {
    "attack": {
        "win rate, best script and δ": ["Multiline", [f"attack/{tag}" for tag in _RATES[:3]]],
        "with acceptance and excess loss": ["Multiline", [f"attack/{tag}" for tag in _RATES]],
    }
}


class Curves:
    def __init__(self, folder: Path, rows: list[dict[str, float]]) -> None:
        self.rows, self._folder = rows, folder
        # Hides whatever a killed run wrote after its last checkpoint.
        self.events = Events(folder, purge_step=int(rows[-1]["step"]) + 1 if rows else 0)
        if not rows:
            self.events.add(0, self.events.summary.custom_scalars(_LAYOUT))

    def log(self, step: int, scalars: dict[str, float]) -> None:
        self.events.scalars(step, scalars)
        self.rows.append({"step": step, **scalars})
        text = io.StringIO()
        table = csv.DictWriter(text, list(self.rows[-1]), lineterminator="\n")
        table.writeheader()
        table.writerows(self.rows)
        store.write(self._folder / "metrics.csv", text.getvalue().encode())

    def show(self, step: int, picture: Picture, title: str) -> None:
        with store.dispensable("the picture of the lie"):
            image = self.events.summary.image("lie", as_image(picture, title), dataformats="HWC")
            self.events.add(step, image)
