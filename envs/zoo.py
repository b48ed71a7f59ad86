"""Both sides of a game as agents, behind PettingZoo's AEC interface."""

import warnings
from dataclasses import replace

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from gymnasium.utils import seeding
from pettingzoo import AECEnv

from pacgym.arrays import Array, Floats, Json, Record
from pacgym.core.checks import Check
from pacgym.core.configure import configure
from pacgym.core.match import Match, Result
from pacgym.core.registry import GameChoice, find
from pacgym.core.settings import THREATS
from pacgym.envs import spaces
from pacgym.envs.base import NO_EPISODE, GameEnv, warn
from pacgym.envs.verifier_view import RecordedMatch, widths
from pacgym.errors import InputError
from pacgym.options import Options, changed_fields, refuse
from pacgym.theory.blend import Blending

AGENTS = PROVER, VERIFIER = "prover", "verifier"
_LARGEST = float(np.finfo(np.float32).max)


class TwoAgentEnv(GameEnv, AECEnv):  # type: ignore[misc]
    """An episode is one trial. In each round the prover acts, and then the verifier.

    In a share `honest` of the episodes, the honest prover's claim takes the place of the agent's.
    The verifier is not told which, and loses 1 for either error. The game's own verifier asks the
    questions, checks the form of each message and makes the hypothesis.
    """

    metadata = {"name": "pacgym", "render_modes": [], "is_parallelizable": False}  # noqa: RUF012

    def __init__(self, game: GameChoice, honest: float = 0.5, **options: object) -> None:
        unused = (name for name in ("verifier", "threshold") if options.get(name) is not None)
        refuse(unused, "an agent is the verifier")
        self._blends = find(game).hardened is not None
        if self._blends and options.get("samples") is None:
            raise InputError("give the verifier's sample size, as samples")
        if not (isinstance(honest, int | float) and 0 <= honest <= 1):
            raise InputError(f"honest must be a share from 0 to 1, not {honest!r}")
        options |= {"verifier": "blend"} if self._blends else {}
        setup, _ = configure(game, options, Options, complete=False)
        if setup.hides_population or {*changed_fields(setup.settings, *THREATS)} - {"action"}:
            raise InputError("pettingzoo_env takes no threat model, and no random population")
        if not setup.entries:
            raise InputError(f"the prover of {setup.game.name} sends nothing to accept or reject")
        warn(setup)
        # A check runs, though the agent has the last word, since it is what reads the sample.
        super().__init__(setup if isinstance(setup.tester, Check) else setup.trusting())
        self._honest_share = honest
        self._widths = widths(self.setup)
        self._rng = np.random.default_rng()
        self.possible_agents = [*AGENTS]
        self.agents = list[str]()
        seen = setup.entries + sum(self._widths.values()) + (setup.rounds > 1)
        low, high = (0, 1) if self._blends else (-_LARGEST, _LARGEST)
        features, lie = spaces.boxes(self.lies[0])
        self.observation_spaces = {PROVER: features, VERIFIER: Box(low, high, (seen,))}
        self.action_spaces = {
            PROVER: lie,
            VERIFIER: Box(-1, 1, (setup.entries * self._blends + 1,)),
        }

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Record | None = None) -> None:
        if options and "population" in options:
            raise InputError("give the population to pettingzoo_env, not to reset")
        if options:  # PettingZoo's own test of an env requires that it take any options.
            warnings.warn(f"reset has no options, so it ignores {options}", stacklevel=2)
        if seed is not None:
            self._rng = seeding.np_random(seed)[0]
        self._space = self.lies[self._rng.integers(len(self.lies))]
        self._honest = self._rng.random() < self._honest_share
        self._match = RecordedMatch(self.setup, self._space.population, self._rng)
        self._seen = {VERIFIER: np.zeros_like(self.observation_spaces[VERIFIER].low)}
        self._ask()
        self.agents = [*AGENTS]
        self.rewards = dict.fromkeys(AGENTS, 0.0)
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = dict.fromkeys(AGENTS, False)
        self.truncations = self.terminations.copy()
        self.infos: dict[str, Json] = {PROVER: {}, VERIFIER: {}}

    def observe(self, agent: str) -> Array:
        return self._seen[agent].copy()

    def step(self, action: Floats | None) -> None:
        if not self.agents:
            raise ResetNeeded(NO_EPISODE)
        if self.terminations[agent := self.agent_selection]:
            self._was_dead_step(action)
        else:
            move = self._claim if agent == PROVER else self._decide
            move(spaces.checked(action, self.action_spaces[agent].shape))

    def _ask(self) -> None:
        self._seen[PROVER] = spaces.observe(self._space, self._match.prompt, self.setup.rounds)[0]
        self.agent_selection = PROVER

    def _claim(self, action: Floats) -> None:
        match = self._match
        prompt = self._match.prompt
        rounds = self.setup.rounds
        self._result = match.send(
            self.setup.game.honest.respond(self._space.population, prompt, self._rng)
            if self._honest
            else spaces.decode(self._space, prompt, action[None])
        )
        over = [prompt.step / rounds] * (rounds > 1)
        box = self.observation_spaces[VERIFIER]
        seen = np.concatenate([match.message.flat()[0], *match.padded(self._widths), over])
        self._seen[VERIFIER] = np.nan_to_num(seen).clip(box.low, box.high).astype(box.dtype)
        self.agent_selection = VERIFIER

    def _blended(self, shares: Floats) -> Result | None:
        """The same trial, under the verifier `blend` with these shares."""
        setup = self.setup
        blend = self.setup.verifier()
        assert isinstance(blend, Blending)
        blend.rule = replace(blend.rule, share=shares)
        setup = replace(setup, spec=replace(setup.spec, verifier=lambda *_: blend))
        match = Match(setup, self._space.population, self._match.sample, self._rng)
        return match.send(self._match.message)

    def _decide(self, action: Floats) -> None:
        result = self._result
        accepts = bool(action[-1] >= 0)
        live = self._match.playing
        if self._blends:
            result = self._blended((action[:-1].clip(-1, 1).astype(float) + 1) / 2)
        if result:
            self._end(accepts and result.formed.item(), result.harmful.item(), result.excess.item())
        elif accepts and (live is None or live[0]):
            self._ask()
        else:
            self._end(accepted=False, harmful=False, excess=0.0)

    def _end(self, accepted: bool, harmful: bool, excess: float) -> None:
        honest = self._honest
        won = accepted and harmful and not honest
        failed = honest and (harmful or not accepted)
        self.rewards = {PROVER: float(won), VERIFIER: float(-(won or failed))}
        self._accumulate_rewards()
        info = {"honest": honest, "is_success": won, "accepted": accepted, "excess_loss": excess}
        self.terminations = dict.fromkeys(AGENTS, True)
        self.infos = {agent: {**info} for agent in AGENTS}
        self.agent_selection = PROVER
