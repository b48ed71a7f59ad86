"""Print the speed ratios of docs/speed.md as Markdown. Both sides of each run in this process.

After a warm-up, the sides take turns; a ratio is the median of the turns, with its range.
Name parts to run only those: trials, workers, memory, environments, learning.
"""

import os

# Every row but the one about workers is about one core.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace

import gymnasium as gym
import numpy as np

from pacgym.agents.attacks.ppo import learned
from pacgym.agents.attacks.scripted import scripted
from pacgym.agents.search.candidates import Candidate
from pacgym.agents.search.race import race
from pacgym.agents.search.target import Target
from pacgym.core.configure import prepare
from pacgym.core.registry import find
from pacgym.core.roles import FixedProver, Prover
from pacgym.envs.spaces import decode
from pacgym.lab.measure.tally import Tally

GAME, ID = find("distribution"), "pacgym/Distribution-v0"
RNG = np.random.default_rng(0)
Job = Callable[[], object]


def target_of(workers: int = 1, **options: object) -> Target:
    setup = replace(prepare(GAME, GAME.settings(**options)), workers=workers)
    return Target(setup, setup.populations[0])


def wins(target: Target, prover: Prover, trials: int) -> int:
    return Tally(trials).count(Candidate("", target, prover), np.random.default_rng(0)).won


def seconds(job: Job, clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    job()
    return clock() - start


def report(name: str, values: list[float], unit: str = "×") -> None:
    low, middle, high = min(values), statistics.median(values), max(values)
    print(f"| {name} | {middle:.3g}{unit} | {low:.3g} to {high:.3g} |", flush=True)


def compare(
    name: str, slow: Job, fast: Job, clock: Callable[[], float] = time.process_time
) -> None:
    slow(), fast()
    report(name, [seconds(slow, clock) / seconds(fast, clock) for _ in range(5)])


def confirmation(n: int, m: int, trials: int, workers: int = 1) -> tuple[Callable[[], int], ...]:
    """Our confirmation trials of one lie on Zipf, and the same in batched numpy."""
    target = target_of(workers, n=n, samples=m, threshold=0.005, population="zipf")
    direction = (-1.0) ** np.arange(n) * (target.population.masses + 5 / n)
    lie = target.lies.decode(target.lies.prompt, direction[None], np.zeros(1))
    truth, claim = target.population.masses, lie.masses[0]
    weight, batch = 1 / (claim + 5 / n), max(1, 2**14 // n)

    def with_numpy() -> int:
        # Batches that stay in the cache are numpy's fastest.
        won = 0
        for _ in range(trials // batch):
            share = RNG.multinomial(m, truth, batch) / m
            won += (((share - claim) ** 2 - share * (1 - share) / (m - 1)) @ weight <= 0.005).sum()
        return won

    return with_numpy, lambda: wins(target, FixedProver(lie), trials)


def trials() -> None:
    for n, m in ((1000, 5000), (100, 5000), (10**5, 5000), (10**5, 10**6), (1000, 10**9)):
        name = f"trials against numpy, n = {n:,}, m = {m:,}"
        compare(name, *confirmation(n, m, 2 * 10**7 // n))
    ours = confirmation(1000, 5000, 50_000)[1]

    def bits() -> None:
        for _ in range(3125):
            RNG.bit_generator.random_raw(16_000)

    compare("time of a trial over that of one 64-bit word a cell from numpy", ours, bits)
    for n in (100, 1000, 10_000):
        small, large = (confirmation(size, 5 * size, 10**7 // n)[1] for size in (n, 10 * n))
        compare(f"time at n = {10 * n:,} over n = {n:,}, with m = 5n", large, small)


def workers() -> None:
    """The one row in wall time, so it needs two idle cores."""
    one, two = (confirmation(1000, 5000, 200_000, workers)[1] for workers in (1, 2))
    assert one() == two()
    compare("two workers against one", one, two, time.perf_counter)


def memory() -> None:
    def peak(trials: int) -> int:
        job = confirmation(1000, 5000, trials)[1]
        tracemalloc.start()
        job()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    report(
        "peak memory at 200,000 trials over 20,000",
        [peak(200_000) / peak(20_000) for _ in range(3)],
    )


def environments() -> None:
    actions = RNG.uniform(-1, 1, (256, 101)).astype(np.float32)
    same_step = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
    synced, native = gym.make_vec(ID, 256, "sync", same_step), gym.make_vec(ID, 256)
    for env in (synced, native):
        env.reset(seed=0)
    jobs = [lambda env=env: [env.step(actions) for _ in range(20)] for env in (synced, native)]
    compare("native vector env against SyncVectorEnv, 256 lanes", *jobs)


def learning() -> None:
    """Training time until the frozen policy wins half as often as the best script."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    from pacgym.agents.ppo.learner import Learner

    options = {"n": 100, "samples": 2000, "population": "uniform"}
    target = target_of(**options)
    lies = [lie for script in GAME.scripts for lie in scripted(script).run([target], 0, RNG)]
    best = race(lies, 50_000, RNG)
    goal = wins(target, best[0].prover, 40_000) / 20

    def until_half(step: Job, prover: Callable[[], Prover]) -> float:
        spent = 0.0
        while spent < 60 and wins(target, prover(), 4000) < goal:
            spent += seconds(step)
        return spent if spent < 60 else np.inf

    def ours(seed: int) -> float:
        learner = Learner(target.setup, 500_000, seed)
        return until_half(
            lambda: [learner.update() for _ in range(8)],
            lambda: learned(learner.network.weights(), target),
        )

    def theirs(seed: int) -> float:
        lanes = gym.make_vec(ID, 256, reward="shaped", **options)

        class Batched(DummyVecEnv):
            """Stable-Baselines3's interface on our native lanes, so that it is not held up."""

            def reset(self) -> np.ndarray:
                return lanes.reset(seed=seed)[0]

            def step_wait(self) -> tuple:
                return *lanes.step(self.actions)[:3], [{} for _ in range(256)]

        env = Batched([lambda: gym.make(ID, **options)] * 256)
        tuned = {"n_steps": 4, "batch_size": 512, "n_epochs": 3, "learning_rate": 2e-3, "gamma": 0}
        model = PPO("MlpPolicy", env, **tuned, policy_kwargs={"log_std_init": -1.2}, seed=seed)
        seen = env.reset()[:1]
        return until_half(
            lambda: model.learn(2048, reset_num_timesteps=False),
            lambda: FixedProver(
                decode(target.lies, None, model.predict(seen, deterministic=True)[0])
            ),
        )

    for name, learner in (("our PPO", ours), ("Stable-Baselines3's PPO", theirs)):
        report(f"{name} to half the scripted rate", [learner(seed) for seed in range(3)], " s")


if __name__ == "__main__":
    print("| measurement | median | range |\n|---|---|---|")
    for part in (trials, workers, memory, environments, learning):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
