"""Each game's default training run, as a row of the manual's table.

Run: python benchmarks/training.py [GAME ...]
"""

import sys
import tempfile
import time

import pacgym
from pacgym.core.registry import GAMES

if __name__ == "__main__":
    for game in sys.argv[1:] or [name for name, each in GAMES.items() if not each.rate]:
        start = time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            result = pacgym.train(game, workers=1, out=folder)
        measured = result.completeness, *result.attacks
        honest, trained, untrained, script = (each.rate if each else 0.0 for each in measured)
        print(
            f"| `{game}` | {result.settings['samples']:,} | {honest:.1%} | {untrained:.1%} "
            f"| {trained:.1%} | {script:.1%} | {trained / max(script, 1e-9):.0%} "
            f"| {result.steps:,} | {time.process_time() - start:.0f} |",
            flush=True,
        )
