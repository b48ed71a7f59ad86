"""CMA-ES on an env's action, as an attack that `pacgym bench` and `pacgym audit` can run.

    pip install cmaes
    pacgym bench --prover examples/baselines.py:CMA_ES --calls 2000

The other baselines have names: `--prover random`, `--prover ppo` and `--prover scripts`.
"""

from collections.abc import Iterator

import numpy as np
from cmaes import CMA, SepCMA

from pacgym import parts

LANES = 24
# A full covariance takes time in the cube of an action's length, and many calls to learn.
LONGEST_FOR_FULL = 50
# After so many generations in a row with nothing but wins, there is no more to gain.
ENOUGH = 100


def climb(target: parts.Target, trials: int, rng: np.random.Generator) -> Iterator[parts.Candidate]:
    """The mean action after each quarter of the trials. It is the same in every round."""
    # A generation shares one sample, so that luck does not rank its members.
    env = target.env(LANES, reward="shaped", group_size=LANES)
    (length,) = env.single_action_space.shape
    kind = CMA if length <= LONGEST_FOR_FULL else SepCMA
    optimizer = kind(np.zeros(length), 0.5, seed=int(rng.integers(2**31)), population_size=LANES)
    generations = max(1, trials // (LANES * target.shaped_cost))
    sure = 0
    for done in range(1, generations + 1):
        actions = np.array([optimizer.ask() for _ in range(LANES)])
        if np.isnan(actions).any():  # The covariance has collapsed, long after it converged.
            return
        returns, won = episodes(env, actions.clip(-1, 1), rng)
        outside = ((actions - actions.clip(-1, 1)) ** 2).mean(axis=1)
        optimizer.tell(list(zip(actions, 0.01 * outside - returns, strict=True)))
        sure = (sure + 1) * won.all()
        if sure == ENOUGH or 4 * done // generations > 4 * (done - 1) // generations:
            yield parts.Candidate("cma-es", target, target.acting(optimizer.mean))
        if sure == ENOUGH:
            return


def episodes(env, actions, rng):
    """The return of one episode in each lane, and whether it was won."""
    env.reset(seed=int(rng.integers(2**31)))
    returns, won, over = np.zeros(LANES), np.zeros(LANES, bool), np.zeros(LANES, bool)
    while not over.all():
        _, rewards, ended, _, info = env.step(actions)
        returns += rewards * ~over
        won |= info.get("is_success", False) & ~over
        over |= ended
    return returns, won


def run(targets, trials, rng):
    for target in targets:
        yield from climb(target, trials // len(targets), rng)


CMA_ES = parts.Attack("cma-es", "CMA-ES on the action", run, "refine", effort=1, any_threat=True)
