"""Time each game's default audit as a whole command, and print the table of docs/games.md.

Each time is also given over that of `intervals`: here, or in another checkout such as the last
release. That checkout's own dependencies must be installed too.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pacgym


def audit(game: str, *flags: str, checkout: Path | None = None) -> tuple[dict, float]:
    line = [sys.executable, "-m", "pacgym", "audit", game, *flags, "--json"]
    environment = os.environ | ({"PYTHONPATH": str(checkout.resolve())} if checkout else {})
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        done = subprocess.run(line, capture_output=True, cwd=folder, env=environment, check=False)
        return json.loads(done.stdout), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", help="the games to audit (default: all)")
    parser.add_argument("--baseline", type=Path, help="the other checkout")
    given = parser.parse_args()
    for checkout in {given.baseline, None}:  # So that both have compiled their loops.
        audit(
            "intervals",
            "--d=1",
            "--trials=9",
            "--honest-trials=9",
            "--search-trials=9",
            checkout=checkout,
        )
    unit = audit("intervals", checkout=given.baseline)[1]
    print(f"The baseline takes {unit:.1f} s.\n")
    print("| game | best attack wins | honest prover fails | verdicts | trials | seconds | ratio |")
    print("|---" * 7 + "|")
    for game in pacgym.games():
        if given.games and game.name not in given.games:
            continue
        sound = any(verifier.name == "bounded-components" for verifier in game.verifiers)
        found, seconds = audit(game.name, *["--verifier=bounded-components"] * sound)
        errors = found["soundness"], found["completeness"]
        rates = " | ".join(f"{100 * e['rate']:.3g}%" if e else "not judged" for e in errors)
        verdicts = ", ".join(error["verdict"] for error in errors if error)
        print(
            f"| `{game.name}` | {rates} | {verdicts} | {errors[0]['trials']:,} | {seconds:.0f} | "
            f"{seconds / unit:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
