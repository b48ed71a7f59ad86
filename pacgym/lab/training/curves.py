"""What TensorBoard shows of a run, beside its numbers."""

from pacgym.core.lies import Picture
from pacgym.envs.render import as_image
from pacgym.lab.storage import store
from pacgym.lab.storage.events import Events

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


class Curves(Events):
    def lay_out(self) -> None:
        """The charts of the Custom Scalars tab."""
        from torch.utils.tensorboard.summary import custom_scalars

        self.add(0, custom_scalars({"attack": _CHARTS}))

    def show(self, step: int, picture: Picture, title: str) -> None:
        from torch.utils.tensorboard.summary import image

        with store.dispensable("the picture of the lie"):
            self.add(step, image("lie", as_image(picture, title), dataformats="HWC"))
