"""Win rates on a pool with 32 attempts: the scripts, the untrained network and trained ones.

python benchmarks/pools.py held-out pretrained RUN_DIR ...
"""

import argparse
import tempfile
from itertools import zip_longest

import numpy as np

import pacgym
from pacgym.agents.attacks.ppo import learned
from pacgym.agents.ppo.learner import Learner
from pacgym.agents.search.target import Target
from pacgym.core.configure import setup_of
from pacgym.core.roles import FixedProver, FunctionProver
from pacgym.lies.chosen import lie_space


def scripted(target):
    """The first lie of each script, then the second, and so on, without those that cannot win."""
    setup, rng = target.setup.plain, np.random.default_rng(0)
    lies = lie_space(setup, target.population)

    def can_win(lie):
        return lie.in_bounds(setup.settings) and lies.harm(lie) > setup.settings.epsilon

    scripts = [filter(can_win, script.propose(lies, rng)) for script in setup.game.scripts]
    return [lie for row in zip_longest(*scripts) for lie in row if lie]


def in_turn(target):
    lies = scripted(target)
    return FunctionProver(lambda _, prompt, rng: lies[len(prompt.history) % len(lies)])


def best_lie(target):
    """Each is tried once on the same 150 verifiers, which are not those of the count."""
    once, rng = Target(target.setup.plain, target.population), np.random.default_rng(0)
    sample, provers = once.draw(150, rng), map(FixedProver, scripted(target))
    return max(provers, key=lambda prover: once.play(prover, sample, rng).won.sum())


def rate(make, target, trials):
    """All provers meet the same verifiers and samples. None of these provers draws coins."""
    rng = np.random.default_rng([*target.population.name.encode()])
    samples = [target.draw(size, rng) for size in target.chunks(trials)]
    prover = make(target)
    return np.concatenate([target.play(prover, each, rng).won for each in samples]).mean()


def best_script(options, population, trials):
    with tempfile.TemporaryDirectory() as out:
        effort = {"trials": trials, "honest_trials": 4 * trials, "search_trials": 30 * trials}
        report = pacgym.audit(
            "distribution", **options, **effort, population=population, prover="scripts", out=out
        )
    return report.soundness.rate, report.completeness.rate


def show(name, rates):
    print(f"| {name} |", *(f"{each:.1%} |" for each in (*rates, np.mean(rates))), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verifier")
    parser.add_argument("runs", nargs="*")
    parser.add_argument("--n", type=int, default=100)
    parser.add_argument("--trials", type=int, default=500, help="on each population")
    given = parser.parse_args()
    options = {"verifier": given.verifier, "n": given.n, "attempts": 32}
    setup = setup_of("distribution", options | {"action": "library"})
    names = [population.name for population in setup.populations]
    print("| prover |", *(f"{name} |" for name in names), "mean |")
    print("|---" * (len(names) + 2) + "|")

    untrained = Learner(setup, 1, 0).network.weights()
    provers = {"the best single lie of a script": best_lie, "the scripts in turn": in_turn}
    provers["untrained"] = lambda target: learned(untrained, target)
    for name, make in (provers | {run: pacgym.load(run).on for run in given.runs}).items():
        show(name, [rate(make, Target(setup, each), given.trials) for each in setup.populations])
    won, failed = zip(*(best_script(options, name, given.trials) for name in names), strict=True)
    show("`--prover scripts`", won)
    show("the honest prover fails", failed)


if __name__ == "__main__":
    main()
