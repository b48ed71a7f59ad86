"""Env ids."""

import gymnasium

from pacgym.errors import InputError


def register_env(name: str, game: str) -> None:
    """Give Gymnasium an env id for the game that `find` knows by this name or reference."""
    if name in gymnasium.registry:
        if (other := gymnasium.registry[name].kwargs.get("game")) != game:
            raise InputError(f"{game} would have the env id {name}, which is that of {other}")
        return
    try:
        gymnasium.register(
            name,
            entry_point="pacgym.envs:ProverEnv",
            vector_entry_point="pacgym.envs:ProverVectorEnv",
            kwargs={"game": game},
        )
    except gymnasium.error.Error:
        raise InputError(f"{game!r} gives no env id: use letters, digits and hyphens") from None
