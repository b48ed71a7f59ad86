"""What TensorBoard shows of a run, beside its numbers."""

from collections.abc import Mapping

from pacgym.core.lies import Picture
from pacgym.envs.events import EventFile
from pacgym.envs.render import as_image
from pacgym.lab.storage import store
from pacgym.options import spelt

_CURVES = ("win_rate", "scripted_win_rate", "delta", "acceptance", "excess_loss")
TAGS = [f"attack/{name}" for name in _CURVES]
REFERENCES = {
    "attack/scripted_win_rate": ("best script wins", "--"),
    "attack/optimum": ("known optimum", "-."),
    "attack/proven_bound": ("proven bound", ":"),
}
"""The levels that a curve is held against, as far as they are known, with a label and dashes."""
_CHARTS = {
    "win rate, best script and δ": ["Multiline", [TAGS[0], *REFERENCES, "attack/delta"]],
    "with acceptance and excess loss": ["Multiline", TAGS],
}


class Curves(EventFile):
    def lay_out(self) -> None:
        """The charts of the Custom Scalars tab."""
        from torch.utils.tensorboard.summary import custom_scalars

        self.add(0, custom_scalars({"attack": _CHARTS}))

    def show(self, step: int, picture: Picture, title: str) -> None:
        from torch.utils.tensorboard.summary import image

        with store.best_effort("the picture of the lie"):
            self.add(step, image("lie", as_image(picture, title), dataformats="HWC"))

    def hparams(self, step: int, options: Mapping[str, object], results: dict[str, float]) -> None:
        """A row of the hparams view.

        The list of columns is left out. TensorBoard would take one run's list for all runs, and
        without any it gathers the columns of every run.
        """
        from torch.utils.tensorboard.summary import hparams

        plain = {
            name: value if isinstance(value, int | float) else str(spelt(value))
            for name, value in options.items()
            if value is not None
        }
        for part in hparams(plain, results)[1:]:
            self.add(step, part)
        self.scalars(step, results)
