"""Time an audit of `dataset` on a large table, as docs/speed.md gives it.

Run it in two checkouts for a ratio.
"""

import argparse
import resource
import tempfile
import time

import numpy as np
import pandas as pd

import pacgym


def similar_means(claimed: pd.DataFrame, sample: pd.DataFrame) -> bool:
    return bool((claimed.mean() - sample.mean()).abs().max() < 0.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=10**6)
    table = np.random.default_rng(0).integers(8, size=(parser.parse_args().rows, 20))
    options = {"loss": "pairs", "samples": 2000, "max_calls": 10_000, "workers": 1}
    with tempfile.TemporaryDirectory() as out:
        found = pacgym.audit(
            "dataset", population=pd.DataFrame(table), verifier=similar_means, out=out, **options
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{found.verdict} in {found.calls:,} calls: {time.process_time():.0f} s, {peak:.1f} GB")


if __name__ == "__main__":
    main()
