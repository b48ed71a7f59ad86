"""Which network plays, and the same one again from its weights."""

from collections.abc import Mapping

import torch

from pacgym.agents.ppo.base import Network, extras_of
from pacgym.agents.ppo.memory import MemoryNetwork
from pacgym.agents.ppo.network import CellNetwork
from pacgym.agents.ppo.own import OwnNetwork
from pacgym.arrays import Floats
from pacgym.core.lies import LieSpace
from pacgym.core.setup import Style
from pacgym.core.usercode import UserCode
from pacgym.envs import spaces
from pacgym.errors import InputError


def new_network(
    lies: LieSpace, extras: int, style: Style, code: UserCode | None, seed: int
) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if code:
            return OwnNetwork(code, *_sizes(lies, extras), extras, style)
        if style.memory:
            return MemoryNetwork(lies.features_per_cell, extras, style)
        return CellNetwork(lies, extras, style)


def _sizes(lies: LieSpace, extras: int) -> tuple[int, int]:
    actions = spaces.action_space(lies, extras=extras > 0)
    return spaces.observation_space(lies).shape[0], actions.shape[0]


def frozen_network(
    weights: Mapping[str, Floats], lies: LieSpace, style: Style, code: UserCode | None
) -> Network:
    if ("sizes" in weights) != bool(code):
        raise InputError(
            "this run has the built-in network, so it takes none of yours"
            if code
            else "this run has your own network, which is run only if you name it: use "
            "pacgym.load(RUN_DIR, network=...) as the prover"
        )
    if (extras := extras_of(weights)) not in (0, lies.extras):
        raise InputError("the stored weights do not fit this game's actions")
    if code and tuple(weights["sizes"]) != _sizes(lies, extras):
        raise InputError("your network was trained on spaces of another size")
    network = new_network(lies, extras, style, code, 0)
    try:
        network.restore({name: torch.tensor(value) for name, value in weights.items()})
    except RuntimeError:
        raise InputError("the stored weights do not fit this network") from None
    return network
