"""Which network plays, and the same one again from its weights."""

from collections.abc import Mapping

import torch

from pacgym.agents.ppo.base import Network
from pacgym.agents.ppo.memory import MemoryNetwork
from pacgym.agents.ppo.network import CellNetwork
from pacgym.agents.ppo.own import OwnNetwork
from pacgym.arrays import Floats
from pacgym.core.lies import LieSpace
from pacgym.core.setup import Style
from pacgym.core.usercode import UserCode
from pacgym.envs import spaces
from pacgym.errors import InputError


def new_network(lies: LieSpace, style: Style, code: UserCode | None, seed: int) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if code:
            return OwnNetwork(code, *_sizes(lies), lies.extras, style)
        if style.memory:
            return MemoryNetwork(lies.features_per_cell, lies.extras, style)
        return CellNetwork(lies, style)


def _sizes(lies: LieSpace) -> tuple[int, int]:
    return spaces.observation_space(lies).shape[0], spaces.action_space(lies).shape[0]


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
    if code and tuple(weights["sizes"]) != _sizes(lies):
        raise InputError("your network was trained on spaces of another size")
    network = new_network(lies, style, code, 0)
    try:
        network.restore({name: torch.tensor(value) for name, value in weights.items()})
    except RuntimeError:
        raise InputError("the stored weights do not fit this network") from None
    return network
