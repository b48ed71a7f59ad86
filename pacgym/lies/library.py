"""A library of lies about a probability vector, and what the answers so far say of each.

The largest multiple of a lie that the verifier accepts is unknown. Its logarithm is modelled as a
Gaussian process over the library, so that an answer about one lie also tells of those like it.
A stored network ranks these very lies by these features, so a change here changes its meaning.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import erfcx

from pacgym.arrays import Bools, Floats, Ints
from pacgym.core.lies import LieSpace, ScalableLies
from pacgym.core.match import ROUNDING
from pacgym.core.message import Message
from pacgym.core.roles import Prompt
from pacgym.core.setup import Setup, Style
from pacgym.errors import InputError
from pacgym.lies.threatened import ThreatLies
from pacgym.populations.base import Population

# The logarithm's mean before any answer, the variance that all lies share, and an answer's own.
_PRIOR, _SHARED, _NOISE = -1.3, 0.25, 0.04
_MOST_LIES = 512
_MOST_ENTRIES = 2**23


def transfers(truth: Floats, harm: float, count: int) -> Floats:
    """Directions that move this much mass within a stretch of cells, or out of it.

    A stretch follows the cells' places, their masses or chance. In every so many of its cells
    the first few take and the others give, and it ends where those have given enough. Of
    `count` such draws, those are left out whose cells cannot give that much.
    """
    rng = np.random.default_rng(0)
    cells = len(truth)

    def pick(*options: float) -> Floats:
        return rng.choice(options, (count, 1))

    start = rng.integers(cells, size=(count, 1))
    place = np.arange(cells)
    rank = truth.argsort(kind="stable").argsort()
    chance = rng.exponential(size=(count, cells)) / (cells * truth + 0.1)
    keys = (place - start) % cells, (rank - start) % cells, chance
    order = np.choose(pick(0, 0, 0, 1, 2).astype(int), keys).argsort()
    period = np.round(cells ** np.maximum(rng.random((count, 1)) ** 2, pick(0, 0, 1)) + 0.6)
    takes = place % period < pick(0, 1, 1, 2, 2, 2).astype(int).choose([0, 1, period // 2])
    weight = np.minimum(truth[order], (cells * truth[order]) ** pick(0, 0.5, 1, 1) / cells)
    able = weight * ~takes
    owed = harm * pick(1, 1, 1, 1.5, 3, 10) - able.cumsum(axis=1) + able
    lost = owed.clip(0, able)
    # The cells past the stretch take only if none within it does.
    share = np.where(owed > 0, takes * (weight + pick(1e-3, 1e-3, 1) / cells), 1e-12 * weight)
    gained = _unit(share, 1) * lost.sum(axis=1, keepdims=True)
    moves = np.take_along_axis(gained - lost, order.argsort(), 1)
    return moves[lost.sum(axis=1) > 0.999 * harm]


def _unit(rows: Floats, norm: int = 2) -> Floats:
    return rows / (np.linalg.norm(rows, norm, axis=1, keepdims=True) + 1e-300)


class Library:
    """Harmful lies on one population, those of the game's scripts and then `transfers`."""

    def __init__(self, setup: Setup, lies: ScalableLies, count: int) -> None:
        from scipy.spatial.distance import cdist

        prompt = lies.prompt
        rng = np.random.default_rng(0)
        self.truth = truth = lies.true_message(prompt).flat()[0]
        proposed = (lie for script in setup.game.scripts for lie in script.propose(lies, rng))
        scripted = [m for m in proposed if isinstance(m, Message) and m.in_bounds(lies.settings)]
        moves = transfers(truth, lies.goal, 2 * count)[:count]
        decoded = lies.decode(prompt, moves, np.zeros(len(moves)))
        claims = decoded.join([*scripted, decoded])
        # `Belief` tells lies apart by their directions alone, so no two may share one.
        first = np.unique(_unit(claims.flat() - truth).round(6), return_index=True, axis=0)[1]
        harmful = np.flatnonzero(lies.harm(claims) > lies.settings.epsilon + ROUNDING)
        kept = np.resize(np.intersect1d(first, harmful), count)
        self.claims = claims.flat()[kept]
        offsets = self.claims - truth
        self.directions = _unit(offsets)
        # A sample's error in a cell grows as the root of its mass.
        scaled = offsets / np.sqrt(truth + 1 / len(truth)) / lies.goal
        sides = np.stack([scaled.clip(0), -scaled.clip(max=0)], axis=2)
        energy = np.log((sides**2).sum(axis=1) + 0.01)
        spectrum = _unit(np.abs(np.fft.rfft(offsets)))
        # Lies are alike if they move the same cells, at the same frequencies, as sharply.
        profile = np.hstack([0.7 * _unit(np.abs(scaled)), spectrum, 0.5 * energy])
        self.covariance = _SHARED + np.exp(-cdist(profile, profile, "sqeuclidean"), dtype="f")
        moved = (sides > 1e-6).mean(axis=1)
        self.features = np.column_stack([np.tanh(energy / 3), moved, kept < len(scripted)])


_LIBRARIES = WeakKeyDictionary[LieSpace, Library]()


class Belief(NamedTuple):
    """The Gaussian that stands for the posterior, in each trial."""

    library: Library
    mean: Floats
    """(trials, lies)."""
    explained: Floats
    """(trials, answers, lies): the covariance is the library's, less each row's outer product."""

    def after(self, claims: Floats, accepted: Bools) -> "Belief":
        """One more answer, by matching the moments of a probit likelihood."""
        library, mean, explained = self
        offsets = claims - library.truth
        trials = np.arange(len(mean))
        lie = (offsets @ library.directions.T).argmax(axis=1)
        sent, whole = np.linalg.norm([offsets, library.claims[lie] - library.truth], axis=2) + 1e-9
        shared = library.covariance[lie] - (explained[trials, None, :, lie] @ explained)[:, 0]
        scale = (2 * accepted - 1) / np.sqrt(shared[trials, lie] + _NOISE)
        expected = scale * (mean[trials, lie] - np.log(sent / whole))
        step = np.sqrt(2 / np.pi) / erfcx(-expected / np.sqrt(2))
        row = shared * (scale * np.sqrt(step * (step + expected)))[:, None]
        explained = np.concatenate([explained, row[:, None]], axis=1, dtype="f")
        return Belief(library, mean + shared * (scale * step)[:, None], explained)


class LibraryLies(ThreatLies):
    """A cell is a lie of the library. An action scores them all, and the best one is sent.

    Its last entry, from -1 to 0, takes that lie from nothing to its full size.
    """

    summary_size = 1
    mask = LieSpace.mask

    def __init__(self, setup: Setup, population: Population, style: Style) -> None:
        super().__init__(setup, population, style)
        totals = [each.total for each in self.box.fields]
        if totals != [1] or self.plain.rounds > 1 or not isinstance(self._usual, ScalableLies):
            raise InputError(
                "--action library, which pretrained plays, needs a built-in game whose one message "
                f"is a probability vector, such as distribution, and not {setup.game.name}"
            )
        self.cells = max(8, min(_MOST_LIES, 64 + 8 * self.cells, _MOST_ENTRIES // self.cells))
        self.features_per_cell = 7

    def _library(self, lies: ScalableLies) -> Library:
        if lies not in _LIBRARIES:
            _LIBRARIES[lies] = Library(self.plain, lies, self.cells)
        return _LIBRARIES[lies]

    def _belief(self, prompt: Prompt, rows: Ints, lies: ScalableLies) -> Belief:
        """In these trials, where the prover knows the same."""
        trials = np.arange(prompt.trials)[rows]
        mean = np.full((len(trials), self.cells), _PRIOR)
        return prompt.recalled(
            (self, lies.population),
            Belief(self._library(lies), mean, mean[:, None][:, :0]),
            lambda belief, last: belief.after(
                last.message.take(trials).flat(), last.accepted[rows]
            ),
        )

    def features(self, prompt: Prompt) -> Floats:
        """The belief's mean over 4 and its deviation over 2, and then the lie's own features."""

        def features(rows: Ints, lies: ScalableLies, _: Prompt) -> Floats:
            library, mean, explained = self._belief(prompt, rows, lies)
            variance = 1 + _SHARED - np.einsum("tal,tal->tl", explained, explained)
            found = np.empty((*mean.shape, self.features_per_cell), "f")
            found[..., 0] = (mean / 4).clip(-1, 1)
            found[..., 1] = np.sqrt(variance) / 2
            found[..., 2:] = library.features
            return found

        return self.arrays(prompt, features)

    def summary(self, prompt: Prompt) -> Floats:
        """One over the attempts that are left."""
        return np.array([[1 / (self.settings.attempts - len(prompt.history))]])

    def decode(self, prompt: Prompt, direction: Floats, size: Floats) -> Message:
        chosen = np.broadcast_to(direction.argmax(axis=1), prompt.trials)
        multiple = np.broadcast_to(2 * np.sqrt(size), prompt.trials).clip(max=1)[:, None]

        def claims(rows: Ints, lies: ScalableLies, _: Prompt) -> Floats:
            library = self._library(lies)
            own = multiple[rows]
            return own * library.claims[chosen[rows]] + (1 - own) * library.truth

        return self.box.message(self.arrays(prompt, claims))
