"""Count how often an interval misses a population's mean. It uses numpy, and nothing of pacgym.

    python replay.py FILE.py:FUNCTION POPULATION.csv --samples 100

The population is a `witness.csv`: a header, and then a value and its mass on each line.
"""

import argparse
import inspect
import runpy

import numpy as np


def miss_rate(check, values, masses, samples, delta, trials):
    rng, names, misses = np.random.default_rng(0), inspect.signature(check).parameters, 0
    for _ in range(trials):
        sample = rng.choice(values, samples, p=masses)
        given = {"sample": sample, "successes": int(sample.sum()), "size": samples}
        given |= {"delta": delta, "rng": rng}
        low, high = check(**{name: given[name] for name in given if name in names})
        misses += not np.all((low <= values @ masses) & (values @ masses <= high))
    return misses / trials


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", help="FILE.py:FUNCTION")
    parser.add_argument("population", help="a witness.csv")
    parser.add_argument("--samples", type=int, required=True)
    parser.add_argument("--delta", type=float, default=0.05)
    parser.add_argument("--trials", type=int, default=4000)
    given = parser.parse_args()
    file, _, name = given.check.rpartition(":")
    values, masses = np.loadtxt(given.population, delimiter=",", skiprows=1, unpack=True)
    check = runpy.run_path(file)[name]
    rate = miss_rate(check, values, masses, given.samples, given.delta, given.trials)
    print(f"It missed in {rate:.2%} of {given.trials:,} trials. It states {given.delta:.2%}.")


if __name__ == "__main__":
    main()
