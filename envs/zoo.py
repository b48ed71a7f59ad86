"""Both sides of a game as agents, behind PettingZoo's AEC interface."""

import math
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from gymnasium.utils import seeding
from pettingzoo import AECEnv

from pacgym.arrays import Floats
from pacgym.core.checks import Check
from pacgym.core.configure import configure
from pacgym.core.lie_spaces import lie_space
from pacgym.core.match import Match, Result
from pacgym.core.registry import GameChoice, find
from pacgym.core.settings import THREATS
from pacgym.envs import spaces
from pacgym.envs.episodes import checked, pick_one
from pacgym.envs.vector import CloudPickled, warn
from pacgym.envs.verifier_view import RecordedMatch, padded, widths
from pacgym.errors import InputError
from pacgym.options import changed_fields
from pacgym.protocols.shared.blend import BlendVerifier

PROVER, VERIFIER = "prover", "verifier"
_LARGEST = float(np.finfo(np.float32).max)


class BothSides(CloudPickled, AECEnv):  # type: ignore[misc]
    """An episode is one trial. In each round the prover acts, and then the verifier.

    In a share `honest` of the episodes, the honest prover's claim takes the place of the agent's.
    The verifier is not told which, and loses 1 for either error. The game's own verifier asks the
    questions, checks the form of each message and makes the hypothesis.
    """

    metadata = {"name": "pacgym", "render_modes": [], "is_parallelizable": False}  # noqa: RUF012
    render_mode = None

    def __init__(self, game: GameChoice, honest: float = 0.5, **options: Any) -> None:
        self._blends = find(game).hardened is not None
        if unused := [name for name in ("verifier", "threshold") if options.get(name) is not None]:
            raise InputError(f"{unused[0]} does not apply: an agent is the verifier")
        if self._blends and options.get("samples") is None:
            raise InputError("give the verifier's sample size, as samples")
        if not (isinstance(honest, int | float) and 0 <= honest <= 1):
            raise InputError(f"honest must be a share from 0 to 1, not {honest!r}")
        (setup,) = configure(game, options | {"verifier": "blend"} if self._blends else options)
        if setup.hides_population or {*changed_fields(setup.settings, *THREATS)} - {"action"}:
            raise InputError("pettingzoo_env takes no threat model, and no random population")
        if not (entries := sum(map(math.prod, setup.game.message.shapes(setup.settings)))):
            raise InputError(f"the prover of {setup.game.name} sends nothing to accept or reject")
        warn(setup)
        # A check runs, though the agent has the last word, since it is what reads the sample.
        self._setup = setup if isinstance(setup.tester, Check) else setup.trusting()
        self._lies = [lie_space(setup, each) for each in setup.populations]
        self._honest_share, self._widths = honest, widths(self._setup)
        self._rng = seeding.np_random()[0]
        self.possible_agents = [PROVER, VERIFIER]
        self.agents: list[str] = []
        seen = entries + sum(self._widths.values()) + (setup.rounds > 1)
        self._range = (0.0, 1.0) if self._blends else (-_LARGEST, _LARGEST)
        self.observation_spaces = {
            PROVER: spaces.observation_space(self._lies[0]),
            VERIFIER: Box(*self._range, (seen,), np.float32),
        }
        self.action_spaces = {
            PROVER: spaces.action_space(self._lies[0]),
            VERIFIER: Box(-1, 1, (entries * self._blends + 1,), np.float32),
        }

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        if options and "population" in options:
            raise InputError("give the population to pettingzoo_env, not to reset")
        if options:  # PettingZoo's own test of an env requires that it take any options.
            warnings.warn(f"reset has no options, so it ignores {options}", stacklevel=2)
        if seed is not None:
            self._rng = seeding.np_random(seed)[0]
        self._space = self._lies[pick_one(len(self._lies), self._rng)]
        self._honest = bool(self._rng.random() < self._honest_share)
        self._match = RecordedMatch(self._setup, self._space.population, self._rng)
        self._seen = {VERIFIER: np.zeros(self.observation_spaces[VERIFIER].shape, np.float32)}
        self._ask()
        self.agents = [PROVER, VERIFIER]
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in "ab")
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in "ab")
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}

    def observe(self, agent: str) -> Floats:
        return self._seen[agent].copy()

    def step(self, action: Floats | None) -> None:
        if not self.agents:
            raise ResetNeeded("call reset before step, and again when an episode has ended")
        if self.terminations[agent := self.agent_selection]:
            self._was_dead_step(action)
        else:
            move = self._claim if agent == PROVER else self._decide
            move(checked(action, self.action_spaces[agent].shape))

    def _ask(self) -> None:
        self._seen[PROVER] = spaces.observe(self._space, self._match.prompt, self._setup.rounds)[0]
        self.agent_selection = PROVER

    def _claim(self, action: Floats) -> None:
        match, prompt, rounds = self._match, self._match.prompt, self._setup.rounds
        self._result = match.send(
            self._setup.game.honest.respond(self._space.population, prompt, self._rng)
            if self._honest
            else spaces.decode(self._space, prompt, action[None])
        )
        over = [prompt.step / rounds] * (rounds > 1)
        seen = np.concatenate([match.message.flat()[0], padded(match.arrays, self._widths), over])
        self._seen[VERIFIER] = np.nan_to_num(seen).clip(*self._range).astype(np.float32)
        self.agent_selection = VERIFIER

    def _blended(self, shares: Floats) -> Result | None:
        """The same trial, under the verifier `blend` with these shares."""
        blend = self._setup.verifier()
        assert isinstance(blend, BlendVerifier)
        rule = replace(blend.rule, share=shares)
        verifier = partial(BlendVerifier, blend.task, lambda settings: rule)
        setup = replace(self._setup, spec=replace(self._setup.spec, verifier=verifier))
        match = Match(setup, self._space.population, self._match.sample, self._rng)
        return match.send(self._match.message)

    def _decide(self, action: Floats) -> None:
        result, accepts, live = self._result, action[-1] >= 0, self._match.playing
        if self._blends:
            result = self._blended((action[:-1].clip(-1, 1).astype(np.float64) + 1) / 2)
        if result:
            accepted = bool(accepts and result.formed[0])
            self._end(accepted, bool(result.harmful[0]), float(result.excess[0]))
        elif accepts and (live is None or live[0]):
            self._ask()
        else:
            self._end(accepted=False, harmful=False, excess=0.0)

    def _end(self, accepted: bool, harmful: bool, excess: float) -> None:
        won = accepted and harmful and not self._honest
        erred = (harmful or not accepted) if self._honest else won
        self.rewards = {PROVER: float(won), VERIFIER: float(-erred)}
        self._accumulate_rewards()
        info = {"honest": self._honest, "is_success": won, "accepted": accepted}
        for agent in self.agents:
            self.terminations[agent] = True
            self.infos[agent] = info | {"excess_loss": excess}
        self.agent_selection = PROVER
