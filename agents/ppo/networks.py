"""Which network plays, and the same one again from its weights."""

from collections.abc import Mapping

import torch

from pacgym.agents.ppo.base import Network
from pacgym.agents.ppo.library import LibraryNetwork
from pacgym.agents.ppo.memory import MemoryNetwork
from pacgym.agents.ppo.network import CellNetwork
from pacgym.agents.ppo.own import OwnNetwork
from pacgym.arrays import Floats
from pacgym.core.lies import LieSpace
from pacgym.core.setup import Style
from pacgym.core.usercode import UserCode
from pacgym.errors import InputError


def new_network(lies: LieSpace, style: Style, code: UserCode | None, seed: int) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if code:
            return OwnNetwork(lies, style, code)
        if style.library:
            return LibraryNetwork(lies, style)
        return (MemoryNetwork if style.memory else CellNetwork)(lies, style)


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
    network = new_network(lies, style, code, 0)
    try:
        network.restore(weights)
    except RuntimeError:
        raise InputError(
            "the stored weights are of another network, or for spaces of another size"
        ) from None
    return network
