"""Event files with the summaries that torch makes: hparams, images and a layout of charts."""

from collections.abc import Mapping

from pacgym.core.lies import Picture
from pacgym.envs.events import EventFile
from pacgym.envs.render import as_image
from pacgym.lab.storage import store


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

    def charts(self, group: str, tags: Mapping[str, list[str]]) -> None:
        """Curves that the Custom Scalars tab draws together, by the title of each chart."""
        from torch.utils.tensorboard.summary import custom_scalars

        self.add(0, custom_scalars({group: {k: ["Multiline", v] for k, v in tags.items()}}))

    def lie(self, step: int, picture: Picture, title: str) -> None:
        from torch.utils.tensorboard.summary import image

        with store.dispensable("the picture of the lie"):
            self.add(step, image("lie", as_image(picture, title), dataformats="HWC"))
