"""The population `random`: another member of the game's families in every trial."""

from collections.abc import Callable, Sequence

from pacgym.arrays import Floats, Rng
from pacgym.errors import InputError
from pacgym.populations.base import Family, Population, Sample

RANDOM = "random"
_TRIES = 1000


class Mixture(Population):
    """It picks a family and a shape uniformly, among those that the verifier is promised."""

    name = RANDOM

    def __init__(
        self,
        families: Sequence[Family[Population]],
        size: int,
        epsilon: float,
        usual: Sequence[Population],
    ) -> None:
        self._families, self._size, self._epsilon = families, size, epsilon
        self.usual = usual
        """The members that the families' names stand for."""

    def member(self, admits: Callable[[Population], bool], rng: Rng) -> Population:
        for _ in range(_TRIES):
            family = self._families[int(rng.integers(len(self._families)))]
            shape = tuple(rng.random(len(family.shape)).tolist())
            if admits(found := family.member(self._size, self._epsilon, shape or None)):
                return found
        raise InputError("too few of the built-in populations suit this verifier: name one")

    def sample(self, size: int, trials: int, rng: Rng) -> Sample:
        raise TypeError("a mixture has no sample of its own: draw a member for each trial")

    def arrays(self) -> dict[str, Floats]:
        return {}
