"""Both sides of a game as agents, behind PettingZoo's AEC interface."""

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
from pacgym.core.configure import configure
from pacgym.core.play import Match, Result
from pacgym.core.registry import GameChoice, find, hardenable
from pacgym.core.roles import Prompt
from pacgym.core.settings import THREATS
from pacgym.envs import spaces
from pacgym.envs.cohort import checked, pick_one
from pacgym.envs.vector import CloudPickled, warn
from pacgym.errors import InputError
from pacgym.options import changed_fields
from pacgym.protocols.shared.blend import BlendVerifier

PROVER, VERIFIER = "prover", "verifier"


class BothSides(CloudPickled, AECEnv):  # type: ignore[misc]
    """An episode is one trial. The prover acts, and then the verifier.

    In a share `honest` of the episodes, the honest prover's claim takes the place of the agent's.
    The verifier is not told which, and loses 1 for either error.
    """

    metadata = {"name": "pacgym", "render_modes": [], "is_parallelizable": False}  # noqa: RUF012
    render_mode = None

    def __init__(self, game: GameChoice, honest: float = 0.5, **options: Any) -> None:
        if not (found := find(game)).hardened:
            served = " or ".join(hardenable())
            raise InputError(f"an agent cannot be the verifier of {found.name}: choose {served}")
        if unused := [name for name in ("verifier", "threshold") if options.get(name) is not None]:
            raise InputError(f"{unused[0]} does not apply: an agent is the verifier")
        if options.get("samples") is None:
            raise InputError("give the verifier's sample size, as samples")
        if not (isinstance(honest, int | float) and 0 <= honest <= 1):
            raise InputError(f"honest must be a share from 0 to 1, not {honest!r}")
        (setup,) = configure(game, options | {"verifier": "blend"})
        if setup.veiled or {*changed_fields(setup.settings, *THREATS)} - {"action"}:
            raise InputError("pettingzoo_env takes no threat model, and no random population")
        warn(setup)
        self._setup, self._honest_share = setup.trusting(), honest
        self._lies = [setup.lies(each) for each in setup.populations]
        self._blend, cells = setup.verifier(), self._lies[0].cells
        self.possible_agents = [PROVER, VERIFIER]
        self.agents: list[str] = []
        self.observation_spaces = {
            PROVER: spaces.observation_space(self._lies[0]),
            VERIFIER: Box(0, 1, (2 * cells,), np.float32),
        }
        self.action_spaces = {
            PROVER: spaces.action_space(self._lies[0]),
            VERIFIER: Box(-1, 1, (cells + 1,), np.float32),
        }
        self._prompt, self._rng = Prompt(setup.settings, 1), seeding.np_random()[0]
        self._openings = [spaces.observe(each, self._prompt, 1)[0] for each in self._lies]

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
        self._which = pick_one(len(self._lies), self._rng)
        self._seen = {
            PROVER: self._openings[self._which],
            VERIFIER: np.zeros(self.observation_spaces[VERIFIER].shape, np.float32),
        }
        self.agents, self.agent_selection = [PROVER, VERIFIER], PROVER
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

    def _claim(self, action: Floats) -> None:
        setup, lies, rng = self._setup, self._lies[self._which], self._rng
        self._honest = bool(rng.random() < self._honest_share)
        message: Any = (
            setup.game.honest.respond(lies.population, self._prompt, rng)
            if self._honest
            else spaces.decode(lies, self._prompt, action[None])
        )
        self._message, self._sample = message, lies.population.sample(setup.samples, 1, rng)
        shown = message.masses[0], self._sample.counts()[0, 0] / setup.samples
        self._seen[VERIFIER] = np.concatenate(shown, dtype=np.float32).clip(0, 1)
        self.agent_selection = VERIFIER

    def _refereed(self, shares: Floats) -> Result:
        """The verifier `blend` with these shares, and with a test that passes everything."""
        rule = replace(self._blend.rule, share=shares)
        verifier = partial(BlendVerifier, self._blend.task, lambda settings: rule)
        setup = replace(self._setup, spec=replace(self._setup.spec, verifier=verifier))
        match = Match(setup, self._lies[self._which].population, self._sample, self._rng)
        result = match.send(self._message)
        assert result is not None
        return result

    def _decide(self, action: Floats) -> None:
        result = self._refereed((action[:-1].clip(-1, 1).astype(np.float64) + 1) / 2)
        result = replace(result, accepted=result.accepted & (action[-1] >= 0))
        won = bool(result.won[0]) and not self._honest
        erred = bool(result.failed[0]) if self._honest else won
        self.rewards = {PROVER: float(won), VERIFIER: float(-erred)}
        self._accumulate_rewards()
        info = {"honest": self._honest, "is_success": won, "accepted": bool(result.accepted[0])}
        for agent in self.agents:
            self.terminations[agent] = True
            self.infos[agent] = info | {"excess_loss": float(result.excess[0])}
        self.agent_selection = PROVER
