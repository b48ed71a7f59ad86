"""What a step is: for one env, for the lanes of a vector env, and for pacgym's own learner."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from pacgym.arrays import Array, Bools, Floats, Ints, Rng
from pacgym.core.lies import LieSpace
from pacgym.core.match import Result, fork
from pacgym.core.message import Message
from pacgym.core.setup import Setup
from pacgym.envs import render, rewards, spaces
from pacgym.populations.base import Sample
from pacgym.threats.play import begin, draw

INFO = {"is_success": bool, "accepted": bool, "excess_loss": float}
"""What is told of an episode that has ended, with the one type of each."""


class Episodes:
    """A batch of episodes that began together on one population, and so are in the same round."""

    lanes = np.zeros(1, int)
    """Where each is played, in rising order."""

    def __init__(self, setup: Setup, lies: LieSpace, sample: Sample, rng: Rng) -> None:
        self._setup, self.lies, self._sample, self._rng = setup, lies, sample, rng
        self.match = begin(setup, lies.population, sample, rng)
        self._answered = self.match.prompt
        self._message: Message | None = None
        self.result: Result | None = None
        """Once the last round is played."""

    @classmethod
    def alone(cls, setup: Setup, choices: Sequence[LieSpace], rng: Rng) -> Self:
        """One episode with a generator to itself. `integers` and `fork` would slow each step."""
        lies = choices[int(rng.random() * len(choices))]
        if setup.hides_population:
            return cls(setup, lies, draw(setup, lies.population, 1, rng), rng)
        return cls(setup, lies, lies.population.sample(setup.samples, 1, rng), rng)

    def observe(self) -> Floats:
        return spaces.observe(self.lies, self.match.prompt, self._setup.rounds)

    def play(self, actions: Floats) -> None:
        self._answered = self.match.prompt
        self._message = spaces.decode(self.lies, self._answered, actions)
        self.result = self.match.send(self._message)

    @property
    def ended(self) -> Bools | bool:
        live = self.match.playing
        return self.result is not None or (live is not None and ~live)

    def outcome(self, shaped: bool) -> Floats:
        """A row of rewards and one for each of `INFO`, for the episodes that have just ended."""
        setup = self._setup
        result = self.result or self.match.standing
        if result is None:
            early = rewards.rejected_early(self._answered.round / setup.rounds) if shaped else 0
            return np.outer([early, 0, 0, 0], np.ones(self._answered.trials))
        reward: Array = result.won
        if shaped:
            reward = rewards.shaped(setup, self.lies, result, self._sample, self._rng)
        return np.array([reward, result.won, result.accepted, result.excess])

    def frame(self, lane: int, mode: str) -> object:
        """One episode's last claim against the truth."""
        setup = self._setup
        prompt = self._answered
        row = int(self.lanes.searchsorted(lane))
        if self._message is None:
            state = "no claim yet"
        elif np.broadcast_to(self.ended, prompt.trials)[row]:
            _, won, accepted, excess = self.outcome(False)[:, row]
            verdict = "a win" if won else "accepted" if accepted else "rejected"
            state = f"{verdict}, excess loss {excess:.4g}"
        else:
            state = f"step {prompt.step + 1} of {setup.rounds}, no win yet"
        shown = prompt.only(row)
        sent = self._message and self._message.take([row])
        picture = self.lies.picture(shown, sent or self.lies.true_message(shown))
        if not sent:
            picture = replace(picture, claim=None, words="", chosen=None)
        title = f"{setup.game.name} on {self.lies.population.name}: {state}"
        return render.MODES[mode](picture, title)


class Lanes:
    """Places for episodes side by side. Those that begin together on a population are one batch."""

    def __init__(self, count: int) -> None:
        self.batches = np.empty(count, object)
        """The `Episodes` of each lane's latest episode."""
        self.playing = np.zeros(count, bool)
        self.steps = np.zeros(count, int)
        self.seen = np.empty(count, object)
        """Each lane's observation. Lanes that see the same hold one array between them."""

    def assign(self, batch: Episodes, lanes: Ints) -> None:
        batch.lanes, self.batches[lanes] = lanes, batch
        self.playing[lanes] = True
        self.steps[lanes] = 0
        self._see(lanes, batch.observe())

    def begin(
        self, setup: Setup, choices: Sequence[LieSpace], lanes: Ints, group_size: int, rng: Rng
    ) -> None:
        """New episodes in these lanes. Those of a group share a population and a sample."""
        groups, group = np.unique(lanes // group_size, return_inverse=True)
        picks = rng.choice([*map(choices.index, choices)], len(groups))  # One may come twice.
        for pick in np.unique(picks):
            lies = choices[pick]
            picked = picks == pick
            sample = draw(setup, lies.population, int(picked.sum()), rng)
            shared = sample.shared((picked.cumsum() - 1)[group[picked[group]]])
            self.assign(Episodes(setup, lies, shared, fork(rng)), lanes[picked[group]])

    def _see(self, lanes: Ints, seen: Floats) -> None:
        self.seen[lanes] = np.fromiter(seen, object, len(seen))

    def observations(self, out: Floats | None = None) -> Floats:
        """A row for each lane, in a new array or in the flat one `out`."""
        return np.concatenate(self.seen.tolist(), out=out).reshape(len(self.seen), -1)

    def step(self, actions: Floats, shaped: bool) -> tuple[Floats, Bools]:
        """Play a round. Gives the rows of `outcome`, and the lanes whose episodes ended."""
        outcomes = np.zeros((1 + len(INFO), len(actions)))
        playing = self.playing.copy()
        self.steps += playing
        for batch in dict.fromkeys(self.batches[playing]):
            lanes = batch.lanes
            own = playing[lanes] & (self.batches[lanes] == batch)
            batch.play(actions[lanes])
            if batch.result is None:
                seen = batch.observe()
                self._see(lanes[own], seen[own] if len(seen) > 1 else seen)
            if (ended := own & batch.ended).any():
                outcomes[:, lanes[ended]] = batch.outcome(shaped)[:, ended]
                self.playing[lanes[ended]] = False
        return outcomes, playing & ~self.playing
